"""The default GP prior: a Matern 5/2 kernel, a trend, and roughness.

    k(x, z) = scale matern(|(x - z) / lengths|) + basis(x)' diag(spreads^2) basis(z)
              + roughness [x = z]

The formulas take NumPy arrays for the fit, and tensors for the posterior.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.model.encoding import Encoding

# Points nearer than this many length scales are the same point.
SAME = 1e-6


def matern(distance: Any) -> tuple[Any, Any]:
    """The correlation `k(r)` at scaled distances, and `-k'(r) / r`."""
    r = distance * math.sqrt(5)
    decay = (-r).exp() if isinstance(r, Tensor) else np.exp(-r)
    linear = decay + r * decay
    return linear + r * r * decay / 3, linear * (5 / 3)


class Trend(NamedTuple):
    """Normal priors on the coefficients of `trend_basis`, and its `quadratic`."""

    means: np.ndarray
    spreads: np.ndarray
    quadratic: np.ndarray


def trend_basis(Z: Tensor, quadratic: Tensor) -> Tensor:
    """A constant, a weighted quadratic that averages 0, and a slope a feature."""
    centred = Z - 0.5
    height = ((1 - 12 * centred.square().clamp_max(0.25)) @ quadratic).unsqueeze(-1)
    return torch.cat([torch.ones_like(height), height, centred], -1)


class MaternProcess(torch.nn.Module):
    """That prior, with its settings."""

    lengths: Tensor
    sizes: Tensor
    quadratic: Tensor
    trend: Tensor

    def __init__(
        self,
        encoding: Encoding,
        lengths: np.ndarray,
        scale: float,
        roughness: float,
        trend: Trend,
    ) -> None:
        super().__init__()
        self.features, self._is_rough = encoding, roughness > 0
        self.register_buffer("lengths", torch.from_numpy(lengths[encoding.source]))
        self.register_buffer("sizes", torch.from_numpy(np.array([scale, roughness])))
        self.register_buffer("quadratic", torch.from_numpy(trend.quadratic))
        self.register_buffer("trend", torch.from_numpy(np.array(trend[:2])))

    def mean(self, Z: Tensor) -> Tensor:
        return trend_basis(Z, self.quadratic) @ self.trend[0]

    def variance(self, Z: Tensor) -> Tensor:
        return (
            self.sizes.sum()
            + trend_basis(Z, self.quadratic).square() @ self.trend[1] ** 2
        )

    def covariance(self, Z: Tensor, others: Tensor) -> Tensor:
        lengths, (scale, roughness) = self.lengths, self.sizes
        distance = torch.cdist((Z - 0.5) / lengths, (others - 0.5) / lengths)
        left, right = (
            trend_basis(x, self.quadratic) * self.trend[1] for x in (Z, others)
        )
        total = (left @ right.mT).addcmul(scale, matern(distance)[0])
        return total + roughness * (distance < SAME) if self._is_rough else total
