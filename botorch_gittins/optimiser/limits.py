"""The goal's limits: which trials met them, and by how much other points would not."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.data.goal import Limit
from botorch_gittins.data.results import Results
from botorch_gittins.model.posterior import Posterior
from botorch_gittins.optimiser.models import Models
from botorch_gittins.utils.errors import InputError
from botorch_gittins.utils.rows import group_rows

# Whole readings at this many settings show that a metric is a count.
_COUNTS = 5
# A model that misses a reading by this share of their range has only smoothed it.
_SMOOTHING = 0.005
# A pass counts as -1 and a fail as this, so that their mean is 0 well short of the
# edge.
_FAILED = 3.0


class _Excess:
    """One limit's weighted sum less its bound, which must not be positive."""

    def __init__(self, limit: Limit, history: Results, models: Models) -> None:
        self._limit, self._history, self._models = limit, history, models
        terms = limit.weights.items()
        self._sums = np.sum([w * history.readings(m)[0] for m, w in terms], 0)
        self._is_read = all(history.has_read(m).any() for m in limit.weights)

    @cached_property
    def _level(self) -> float:
        """The baseline's sum, for a relative limit; NaN until that can be known."""
        history, rows = self._history, list(self._history.goal.baseline)
        if not self._limit.relative:
            return 0.0
        if not rows:
            raise InputError(
                f"The limit on {list(self._limit.weights)} is relative, and there is "
                "no baseline trial. Attach one, or in Optuna enqueue one."
            )
        if not history.in_reach[rows[0]]:
            finite = self._sums[rows][np.isfinite(self._sums[rows])]
            return finite.mean() if len(finite) else math.nan
        if not self._is_read:
            return math.nan
        with torch.no_grad():
            point = torch.from_numpy(history.U[rows[:1]])
            return self._models.sum(self._limit.weights).at(point).expected.item()

    @property
    def is_known(self) -> bool:
        return self._is_read and math.isfinite(self._level)

    @cached_property
    def readings(self) -> np.ndarray:
        """Each trial's; NaN where it is not known."""
        sums, X, rows = self._sums, self._history.X, self._history.goal.baseline
        bound = self._limit.bound_at(self._level)
        if self._limit.relative:
            # The baseline is the level, whatever noise there was in its reading.
            sums = np.where(
                (X[rows[0]] == X).all(-1) & np.isfinite(sums), self._level, sums
            )
        return sums - bound

    def _settings(self, rows: np.ndarray) -> int:
        return len(group_rows(self._history.X[rows])[0])

    @cached_property
    def _modelled(self) -> tuple[Posterior | None, bool]:
        """The posterior, if one is needed; and whether it is of passing or failing.

        A metric such as `max(0, size - 7)` sits on the bound wherever the limit is met.
        Taken as it is, no point would ever have a margin of safety. A flag that has one
        value for every pass is like it.
        """
        limit, history, excess = self._limit, self._history, self.readings
        bound = limit.bound_at(self._level)
        read = np.isfinite(excess) & history.counted & history.in_reach
        on_bound, passed = read & (excess == 0), read & (excess <= 0)
        inside, has_failed = passed & ~on_bound, (read & ~passed).any()
        is_flat = len(set(excess[passed])) == 1 and self._settings(passed) > 1
        is_flag = (on_bound.any() and not inside.any()) or (is_flat and has_failed)
        if limit.relative or len(limit.weights) > 1 or not (is_flag or on_bound.any()):
            return self._models.sum(limit.weights, -bound), False
        (metric,) = limit.weights
        if is_flag:
            if not has_failed:
                return None, True
            labels = np.where(read, np.where(passed, -1.0, _FAILED), np.nan)
            return self._models.of_values(metric, labels), True
        if not (excess[read] % 1).any() and self._settings(read) >= _COUNTS:
            return self._models.sum(limit.weights, -bound - 0.5), False
        if self._settings(on_bound) > 1:
            values = np.where(on_bound, np.median(excess[inside]), excess)
            return self._models.of_values(metric, np.where(read, values, np.nan)), True
        return self._models.sum(limit.weights, -bound), False

    @property
    def posterior(self) -> Posterior | None:
        return self._modelled[0]

    @property
    def tripped(self) -> np.ndarray:
        """Which trials broke it, if it only says whether a trial passed."""
        return (self.readings > 0) & (self.is_known and self._modelled[1])

    def holds(self, U: Tensor, readings: np.ndarray, is_exact: bool) -> np.ndarray:
        """Whether it holds at some points, given any readings of their own.

        A reading is believed, unless noise may have made it look better than it is.
        """
        posterior, is_classified = self._modelled
        if posterior is None:
            return np.ones(len(U), bool)
        predicted = posterior.at(U)
        is_likely = (predicted.sigmas_above_zero() <= 0).numpy()
        is_noisy = self._history.is_noisy(list(self._limit.weights))
        if is_noisy is False or (is_noisy is None and (is_classified or is_exact)):
            return np.where(np.isnan(readings), is_likely, readings <= 0)
        if is_noisy is None:
            spread = np.ptp(self._sums[np.isfinite(self._sums)])
            is_likely |= (predicted.expected.numpy() <= _SMOOTHING * spread) & (
                readings <= 0
            )
        return is_likely & ~(readings > 0)


class Limits:
    """All the limits of a history's goal."""

    def __init__(self, history: Results, models: Models) -> None:
        self._history = history
        self._all = [_Excess(limit, history, models) for limit in history.goal.limits]

    @property
    def are_known(self) -> bool:
        """Whether every limit has a model and a value."""
        return all(excess.is_known for excess in self._all)

    @cached_property
    def excesses(self) -> list[Posterior]:
        """The posteriors of the amounts by which they are broken."""
        return [e.posterior for e in self._all if e.posterior is not None]

    @cached_property
    def _readings(self) -> np.ndarray:
        shape = len(self._all), len(self._history.trials)
        return np.reshape([excess.readings for excess in self._all], shape)

    @cached_property
    def are_read(self) -> np.ndarray:
        """Which trials have a reading of every limit."""
        return np.asarray(np.isfinite(self._readings).all(0))

    @cached_property
    def broken(self) -> np.ndarray:
        """Which trials were read to break a limit."""
        return np.asarray((self._readings > 0).any(0))

    @cached_property
    def tripped(self) -> np.ndarray:
        """Which broke one that, like a crash, gives no warning of its edge."""
        none = np.zeros(len(self._history.trials), bool)
        return np.asarray(np.any([none, *(e.tripped for e in self._all)], 0))

    @cached_property
    def met(self) -> np.ndarray:
        """Which trials met every limit. A baseline has until it is read not to."""
        history, baseline = self._history, list(self._history.goal.baseline)
        met = np.asarray((self._readings <= 0).all(0))
        met[baseline] = ~self.broken[baseline]
        return met & history.counted & ~history.went_wrong

    @cached_property
    def given_safe(self) -> np.ndarray:
        """The trials that the user gave, if there are limits and they meet them."""
        given = ~self._history.suggested
        given[list(self._history.goal.baseline)] = True
        return given & self.met & bool(self._all)

    @property
    def safe_start(self) -> bool:
        """Whether the run is to keep near the trials that are known to be safe."""
        history = self._history
        # The search space may since have moved away from the trial that was given.
        near = self.given_safe | (self.met & history.suggested & self.given_safe.any())
        return bool((near & history.in_reach).any())

    def hold(
        self, U: Tensor, rows: np.ndarray, moved: np.ndarray, is_exact: bool
    ) -> np.ndarray:
        """Whether all hold at the points of those trials, some `moved` by a context.

        `is_exact` is whether the user has stated that there is no noise.
        """
        held = np.ones(len(rows), bool)
        for excess in self._all:
            own = np.where(moved, np.nan, excess.readings[rows])
            held &= excess.holds(U, own, is_exact)
        return held
