"""The Ax generator, which holds a strategy's options and shows Ax its models."""

from __future__ import annotations

from typing import Any

from ax.core.search_space import SearchSpaceDigest
from ax.generators.torch.botorch_modular.generator import BoTorchGenerator
from ax.generators.torch.botorch_modular.surrogate import Surrogate, SurrogateSpec
from botorch.models import ModelList

from botorch_gittins.ax.hooks import surrogate_of
from botorch_gittins.ax.own_model import OwnPosterior, digest
from botorch_gittins.model.botorch.marginals import MarginalModel
from botorch_gittins.optimiser.optimiser import Optimiser


class IndexGenerator(BoTorchGenerator):
    """Holds a strategy's options, and the user's own model if any."""

    def __init__(
        self, options: dict[str, Any], surrogate_spec: SurrogateSpec | None = None
    ) -> None:
        # Otherwise Ax would cross-validate by a formula that bypasses the adapter.
        super().__init__(surrogate_spec=surrogate_spec, refit_on_cv=True)
        self.options = options


class FittedGenerator(IndexGenerator):
    """Shows Ax's analyses the models that decide. They take unit coordinates."""

    def __init__(self, generator: IndexGenerator, optimiser: Optimiser) -> None:
        super().__init__(generator.options, generator.surrogate_spec)
        self._history, self._models = optimiser.history, optimiser.models

    @property
    def can_predict(self) -> bool:
        return bool(self._history.metrics)

    @property
    def search_space_digest(self) -> SearchSpaceDigest:
        return digest(self._history.space.input_names, self._models.encoding)

    @property
    def surrogate(self) -> Surrogate:
        metrics = self._history.metrics
        models = [
            p.model if isinstance(p, OwnPosterior) else MarginalModel(p)
            for p in map(self._models.posterior, metrics)
        ]
        return surrogate_of(
            models[0] if len(models) == 1 else ModelList(*models), metrics
        )
