"""The default model's posterior: a GP of warped readings, and outliers beside it."""

from __future__ import annotations

from typing import Self

import torch
from torch import Tensor

from botorch_gittins.model.gp.exact import ExactPosterior
from botorch_gittins.model.gp.scale import Scale
from botorch_gittins.model.outliers.risk import OutlierRisk
from botorch_gittins.model.posterior import Posterior
from botorch_gittins.model.prediction import Prediction


class OutcomeModel(torch.nn.Module):
    """From the GP's belief at some features to the belief about a trial there."""

    def __init__(self, scale: Scale, outliers: OutlierRisk | None) -> None:
        super().__init__()
        self.scale, self.outliers = scale, outliers

    def forward(self, Z: Tensor, latent: Prediction) -> Prediction:
        Z = Z.reshape(-1, Z.shape[-1])
        belief = self.scale.forward(Z, latent)
        return belief if self.outliers is None else self.outliers.forward(Z, belief)


class DefaultPosterior(Posterior):
    def __init__(self, latent: ExactPosterior, outcome: OutcomeModel) -> None:
        self._latent, self._outcome = latent, outcome

    def at(self, X: Tensor, others: Tensor | None = None) -> Prediction:
        return self._outcome.forward(
            self._latent.features(X), self._latent.at(X, others)
        )

    def without(self, X: Tensor) -> Self:
        """The posterior, with the same settings, had `n x d` points not been read."""
        return type(self)(self._latent.without(X), self._outcome)
