"""The Ax generator, which holds a strategy's options and shows Ax its models."""

from __future__ import annotations

from typing import Any

from ax.core.search_space import SearchSpaceDigest
from ax.generators.torch.botorch_modular.generator import BoTorchGenerator
from ax.generators.torch.botorch_modular.surrogate import Surrogate, SurrogateSpec
from botorch.models import ModelListGP

from botorch_gittins.ax.hooks import surrogate_of
from botorch_gittins.ax.own_model import OwnModel, digest
from botorch_gittins.model.gp import fit_gp
from botorch_gittins.optimiser.evidence import Evidence


class IndexGenerator(BoTorchGenerator):
    """Ax's analyses read the model here. It takes unit coordinates.

    Args:
        options: The strategy's options.
        surrogate_spec: The user's own model, if any.
    """

    evidence: Evidence

    def __init__(
        self, options: dict[str, Any], surrogate_spec: SurrogateSpec | None = None
    ) -> None:
        # Otherwise Ax would cross-validate by a formula that bypasses the adapter.
        super().__init__(surrogate_spec=surrogate_spec, refit_on_cv=True)
        self.options = options

    def own_fit(self, names: list[str]) -> OwnModel | None:
        return OwnModel(self.surrogate_spec, names) if self.surrogate_spec else None

    @property
    def can_predict(self) -> bool:
        return bool(self.evidence.metrics)

    @property
    def search_space_digest(self) -> SearchSpaceDigest:
        return digest(self.evidence.history.space.input_names, self.evidence.encoding)

    @property
    def surrogate(self) -> Surrogate:
        history, models = self.evidence.history, list[Any]()
        own = self.own_fit(history.space.input_names)
        for metric in self.evidence.metrics:
            data = self.evidence.observations(metric)
            models.append(
                own.model(metric, data)
                if own
                else fit_gp(
                    *data[:3],
                    bounds=list(zip(*self.search_space_digest.bounds, strict=True)),
                    levels=data.encoding.levels,
                    categories=data.encoding.categories,
                    maximize=data.direction > 0 if data.direction else None,
                )
            )
        model = models[0] if len(models) == 1 else ModelListGP(*models)
        return surrogate_of(model, self.evidence.metrics)
