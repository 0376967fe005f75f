"""How the noise of a reward depends on its mean, and the likelihood that follows.

A variance function defines a quasi-likelihood (Wedderburn, 1974). For the quadratic
ones here it is that of the normal, Poisson, binomial, gamma or negative binomial.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, xlogy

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

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest mean."""
        high = -self.linear / self.square if self.square < 0 else math.inf
        return -math.inf if self.constant else 0.0, high

    def link(self, mean: np.ndarray) -> np.ndarray:
        """The scale on which effects add: the mean, its log or its log odds."""
        low, high = self.support
        if low < 0:
            return mean
        return logit(mean / high) if high < math.inf else np.log(mean)

    def inverse_link(self, eta: np.ndarray) -> np.ndarray:
        low, high = self.support
        if low < 0:
            return eta
        return (
            high * expit(eta.clip(-30, 30))
            if high < math.inf
            else np.exp(eta.clip(-100, 230))
        )

    def gradient(self, mean: np.ndarray) -> np.ndarray:
        """The slope of the mean against the link."""
        low, high = self.support
        return np.ones_like(mean) if low < 0 else mean * (1 - mean / high)

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Twice the log likelihood that one pull of average `y` loses at `mean`."""
        c, a, b = self
        if c:
            return (y - mean) ** 2 / self(mean)
        if not a:
            return 2 * (y / mean - 1 + np.log(mean) - np.log(y + 1e-300)) / b
        events = xlogy(y, y / mean)
        if not b:
            return 2 * (events - y + mean) / a
        rest = (a + b * y).clip(0)
        return 2 * (events - xlogy(rest, rest / (a + b * mean).clip(1e-300)) / b) / a

    def score_bound(self, y: np.ndarray, error: np.ndarray) -> np.ndarray:
        """The mean `m` with `m - y = error * sqrt(V(m))`, as in Wilson's interval."""
        k, slope = error**2, self.linear + 2 * self.square * y
        curvature = (1 - k * self.square).clip(0.05)
        root = np.sqrt((k * slope) ** 2 + 4 * curvature * k * self(y).clip(0))
        step = (k * slope + np.sign(error) * root) / (2 * curvature)
        return (y + step).clip(*self.support)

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
        return (total + event / 2 + 1e-30) / weight.clip(1e-9)

    def inside(self, mean: np.ndarray, level: np.ndarray) -> np.ndarray:
        """`mean`, kept a tenth of the way from each end of the range to `level`."""
        low, high = self.support
        return mean.clip(level / 10 if low == 0 else low, 0.9 * high + level / 10)
