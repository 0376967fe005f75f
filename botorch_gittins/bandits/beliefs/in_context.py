"""What a contextual belief holds about the arms in one context."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.record import Record
from botorch_gittins.utils.arguments import Numbers


class InContext(Belief):
    """The arms as they are in one context. It is for choosing, and learns nothing."""

    posterior = ("_mean", "_variance", "noise_variance", "relevance")
    # The noise in this context, over the one noise that a linear model learns for all.
    widening: np.ndarray | float = 1.0

    def __init__(
        self, record: Record, moments: np.ndarray, pulls_here: Callable[[], np.ndarray]
    ) -> None:
        super().__init__(record.arms)
        self._pulls_here = pulls_here
        self.pulls, self.totals = record.pulls, record.totals
        self.pending, self.retired = record.pending, record.retired
        self._assigned = record._assigned
        self._mean, self._variance, self.noise_variance, self.relevance = (
            torch.from_numpy(moments)
        )

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def variance(self) -> Tensor:
        return self._variance

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        error = super().draws(count, rng) - self.estimate
        return self.estimate + np.sqrt(self.widening) * error

    def exposure(self) -> tuple[np.ndarray, float]:
        return self._pulls_here(), 0.0

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Any = None
    ) -> Tensor:
        """What a pull teaches serves only the share of visitors that are like this."""
        if horizon is not None:
            return super().gittins_index(horizon=1 + (horizon - 1) * self.relevance)
        gamma = torch.as_tensor(discount, dtype=torch.float64)
        future = gamma / (1 - gamma) * self.relevance
        return super().gittins_index(discount=future / (1 + future))

    def _condition(self, pulls: Tensor, totals: Tensor) -> None:
        gain = self._variance / (self.noise_variance + pulls * self._variance)
        self._mean = self._mean + gain * (totals - pulls * self._mean)
        self._variance = gain * self.noise_variance

    def update(self, *_: Any, **__: Any) -> None:
        raise TypeError("Update the `ContextualBelief` itself, with `context`.")
