"""The way from the GP's own scale back to the user's units."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.model.prediction import Prediction


def nearness(Z: Tensor, others: Tensor, dim: int) -> Tensor:
    """How much readings at `others` say about the noise at `Z`, in `dim` dimensions."""
    return (torch.cdist(Z, others).square() * (-12 / dim)).exp()


class Scale(torch.nn.Module):
    """Turns a belief about the standardised `z` into one about the outcome.

    Args:
        dim: The number of parameters.
        units: The outcome at `z = 0`, its slope and curvature there, the noise that is
            constant in `z`, and the least and greatest `z` read.
        Z: The features of some of the points read.
        noises: Their weights, and their other noise times those, as it would be at
            `z = 0`.
    """

    units: Tensor
    Z: Tensor
    noises: Tensor

    def __init__(
        self,
        dim: int,
        units: list[float],
        Z: np.ndarray,
        noises: np.ndarray,
    ) -> None:
        super().__init__()
        self._dim = dim
        self.register_buffer("units", torch.tensor(units, dtype=torch.float64))
        self.register_buffer("Z", torch.from_numpy(Z))
        self.register_buffer("noises", torch.from_numpy(noises))

    def forward(self, Z: Tensor, latent: Prediction) -> Prediction:
        anchor, unit, curvature, warped, low, high = self.units.tolist()
        # Far from every reading, the noise is the average one.
        sums = (nearness(Z, self.Z, self._dim) + 0.1 / len(self.Z)) @ self.noises
        weight, total = sums.view(*latent.mean.shape, 2).unbind(-1)
        squeeze = (-2 * curvature * unit * latent.mean.clamp(low, high)).exp()
        noise = total / weight * squeeze + warped
        return latent._replace(noise_variance=noise, curvature=curvature * unit).times(
            unit, anchor
        )
