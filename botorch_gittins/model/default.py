"""The default model's posterior: a GP of warped readings, and mishaps beside it."""

from __future__ import annotations

from typing import Self

import torch
from torch import Tensor

from botorch_gittins.model.belief import Belief
from botorch_gittins.model.exact import ExactPosterior
from botorch_gittins.model.mishaps import Mishaps
from botorch_gittins.model.posterior import Posterior
from botorch_gittins.model.scale import Scale


class Reading(torch.nn.Module):
    """From the GP's belief at some features to the belief about a trial there."""

    def __init__(self, scale: Scale, mishaps: Mishaps | None) -> None:
        super().__init__()
        self.scale, self.mishaps = scale, mishaps

    def forward(self, Z: Tensor, latent: Belief) -> Belief:
        Z = Z.reshape(-1, Z.shape[-1])
        belief = self.scale.forward(Z, latent)
        return belief if self.mishaps is None else self.mishaps.forward(Z, belief)


class DefaultPosterior(Posterior):
    def __init__(self, latent: ExactPosterior, reading: Reading) -> None:
        self._latent, self._reading = latent, reading

    def at(self, X: Tensor, others: Tensor | None = None) -> Belief:
        return self._reading.forward(
            self._latent.features(X), self._latent.at(X, others)
        )

    def without(self, X: Tensor) -> Self:
        """The posterior, with the same settings, had `n x d` points not been read."""
        return type(self)(self._latent.without(X), self._reading)
