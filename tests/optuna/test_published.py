"""The sampler tests that Optuna publishes, but for those of several objectives."""

from functools import partial

import pytest
from optuna.testing import pytest_samplers as published

from botorch_gittins.optuna import GittinsSampler, PandoraSampler


class TestSamplers(
    published.BasicSamplerTestCase,
    published.RelativeSamplerTestCase,
    published.SingleOnlySamplerTestCase,
):
    @pytest.fixture(params=[GittinsSampler, PandoraSampler])
    def sampler(self, request):
        return partial(request.param, budget=30, initial_trials=1)
