import pytest

from benchmarks.random_experiment import RandomExperiment
from benchmarks.random_study import random_stream, random_study


@pytest.mark.parametrize("seed", range(30))
def test_a_random_experiment_keeps_its_invariants(seed):
    assert RandomExperiment(seed).run(12) > 0


@pytest.mark.parametrize("seed", range(10))
def test_so_do_a_random_study_and_a_random_stream(seed):
    assert random_study(seed, 12) + random_stream(seed, 20) == 32
