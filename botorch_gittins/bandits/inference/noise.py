"""How the noise of a reward depends on its mean."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio


class NoiseLaw(NamedTuple):
    """One pull's variance is a dispersion times `constant + linear m + square m^2`.

    With no constant the mean `m` is positive, and with a negative square it is also
    below `-linear / square`.
    """

    constant: float = 0.0
    linear: float = 0.0
    square: float = 0.0

    def __call__(self, mean: Any) -> Any:
        return self.constant + mean * (self.linear + self.square * mean)

    def slope(self, mean: np.ndarray) -> np.ndarray:
        return self.linear + 2 * self.square * mean

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest mean."""
        high = -self.linear / self.square if self.square < 0 else math.inf
        return -math.inf if self.constant else 0.0, high

    def level(
        self, weight: np.ndarray, total: np.ndarray, dispersion: Any
    ) -> np.ndarray:
        """The mean over all arms, kept half an event from the ends of its range."""
        weight, total = weight.sum(-1, keepdims=True), total.sum(-1, keepdims=True)
        low, high = self.support
        if low < 0:
            return ratio(total, weight)
        if high < math.inf:
            return (total + high / 2) / (weight + 1)
        event = np.mean(dispersion, -1, keepdims=True) * self.linear
        return (total + event / 2 + 1e-150) / weight.clip(1e-9)

    def inside(self, mean: np.ndarray, level: np.ndarray) -> np.ndarray:
        """`mean`, kept a tenth of the way from each end of the range to `level`."""
        low, high = self.support
        return mean.clip(level / 10 if low == 0 else low, 0.9 * high + level / 10)
