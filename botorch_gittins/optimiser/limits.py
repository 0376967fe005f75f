"""The goal's limits: which trials met them, and by how much other points would not."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import torch

from botorch_gittins.data.goal import Limit
from botorch_gittins.data.results import Results
from botorch_gittins.model.posterior import Posterior
from botorch_gittins.optimiser.models import Models
from botorch_gittins.utils.errors import InputError


class Limits:
    """An *excess* is a limit's weighted sum less its bound. It must not be positive."""

    def __init__(self, history: Results, models: Models) -> None:
        self._history, self._models = history, models
        self._limits, self._baseline = history.goal.limits, list(history.goal.baseline)

    @cached_property
    def _bounds(self) -> list[float]:
        """NaN while a limit's metrics, or its baseline, have not been read."""
        has_read = self._history.has_read
        return [
            self._bound(limit)
            if all(has_read(metric).any() for metric in limit.weights)
            else math.nan
            for limit in self._limits
        ]

    def _sums(self, limit: Limit) -> np.ndarray:
        readings = self._history.readings
        return np.sum([w * readings(m)[0] for m, w in limit.weights.items()], 0)

    @torch.no_grad()
    def _bound(self, limit: Limit) -> float:
        if not limit.relative:
            return limit.bound
        history, rows = self._history, self._baseline
        if not rows:
            raise InputError(
                f"The constraint on {list(limit.weights)} is relative, and there is no "
                "baseline trial. Attach one."
            )
        if history.in_reach[rows[0]]:
            point = torch.from_numpy(history.U[rows[:1]])
            level = self._models.sum(limit.weights).at(point).expected.item()
        else:
            sums = self._sums(limit)[rows]
            finite = sums[np.isfinite(sums)]
            level = finite.mean() if len(finite) else math.nan
        return level + abs(level) * limit.bound

    @property
    def are_known(self) -> bool:
        """Whether every limit has a model and a value."""
        return all(map(math.isfinite, self._bounds))

    @cached_property
    def excesses(self) -> list[Posterior]:
        pairs = zip(self._limits, self._bounds, strict=True)
        return [self._models.sum(limit.weights, -bound) for limit, bound in pairs]

    @cached_property
    def met(self) -> np.ndarray:
        """Which trials met every limit. A baseline has until it is read not to."""
        history = self._history
        excess = np.full(len(history.trials), -np.inf)
        for limit, bound in zip(self._limits, self._bounds, strict=True):
            excess = np.maximum(excess, self._sums(limit) - bound)
        met = excess <= 0
        met[self._baseline] = ~(excess > 0)[self._baseline]
        return met & history.counted & history.in_reach

    @cached_property
    def safe_start(self) -> bool:
        """Whether there are limits, and the user has given a trial that meets them."""
        given = ~self._history.suggested
        given[self._baseline] = True
        return bool(self._limits and (given & self.met).any())
