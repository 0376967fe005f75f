"""What a front end knows of an experiment's trials, in the user's units."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.space.parameters import Range
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError

# A trial outside the box informs the model if it is within this many widths of it.
_REACH = 0.5
# The metric that is each suggested trial's seconds, unless the trials report it.
DURATION = "duration"
# The times of trials say no more than their order does until they span these seconds.
_LONG = 3600


class History:
    """Trials as arrays over a space, with an entry for each."""

    def __init__(
        self, space: Space, trials: Sequence[Trial], now: float = math.nan
    ) -> None:
        self.space, self.trials, self.now = space, trials, now
        self.X = space.encode([trial.point for trial in trials])
        self.U = space.unit(self.X)
        self.status = np.array([trial.status for trial in trials], int)
        self.pulls = np.array([trial.pulls for trial in trials], int)
        self.counted = self.status < Status.FAILED
        self.suggested = np.array([trial.suggested for trial in trials], bool)
        self.free = np.array([trial.free for trial in trials], bool)
        self._readings: dict[str, np.ndarray] = {}

    @cached_property
    def in_reach(self) -> np.ndarray:
        """Which trials say something about the space as it now is."""
        ordered = np.array([self.space.columns[i].ordered for i in self.space.inputs])
        ordered &= ~np.isin(self.space.input_names, self.rising)
        near = (abs(self.U - 0.5) <= 0.5 + _REACH) | ~ordered
        return near.all(-1) & np.isfinite(self.X).all(-1)

    @cached_property
    def times(self) -> np.ndarray:
        """When each trial began and ended, `2 x n`."""
        return np.array(
            [[t.began for t in self.trials], [t.ended for t in self.trials]]
        )

    def clocks(self, rows: np.ndarray) -> list[np.ndarray]:
        """The times of some trials and then of now, by order and by the clock."""
        order, began = self.pulls.cumsum(), self.times[0, rows]
        clocks = [np.r_[(order - self.pulls / 2)[rows], order[-1] + 0.5]]
        # Trials that were attached in a moment took place at times that are not known.
        if len(began) > 4 and np.ptp(np.quantile(began, [0.25, 0.5])) > _LONG / 4:
            clocks.append(np.r_[began, np.fmax(self.now, began.max())])
        return clocks

    @cached_property
    def rising(self) -> list[str]:
        """The context's ranges that have never fallen. Like time, they need no end."""
        return [
            name
            for x, (name, p) in zip(
                self.X.T, self.space.parameters.items(), strict=True
            )
            if name in self.context
            and isinstance(p, Range)
            and (np.diff(x[self.suggested]) >= 0).all()
        ]

    def readings(self, metric: str) -> np.ndarray:
        """The means and their variances, `2 x n`; NaN where there is none."""
        if metric not in self._readings:
            none = Reading(math.nan)
            rows = [trial.readings.get(metric, none) for trial in self.trials]
            found = np.array(
                [[r.mean for r in rows], [r.variance for r in rows]], float
            )
            if metric == DURATION and np.isnan(found).all():
                found[0] = np.where(
                    self.suggested, np.diff(self.times, axis=0)[0].clip(0), np.nan
                )
            self._readings[metric] = found
        return self._readings[metric]

    def warn_of_missing_values(self) -> None:
        unknown = zip(self.space.parameters, np.isnan(self.X).T, strict=True)
        if names := [
            name
            for name, rows in unknown
            if any(name not in trial.point for trial in compress(self.trials, rows))
        ]:
            warnings.warn(
                f"Some trials have no value of {names}, so their results cannot be "
                "used. Give a parameter that is added later a `backfill_value`.",
                stacklevel=2,
            )

    def check_reported(self, need: str, metric: str, patience: int) -> None:
        """Raise if `patience` trials have ended with results, and none has `metric`."""
        if metric == DURATION or any(metric in trial.readings for trial in self.trials):
            return
        ended = [t for t in self.trials if t.status == Status.COMPLETED and t.readings]
        if len(ended) >= patience:
            raise InputError(
                f"{need}, but the trials report {list(ended[-1].readings)}. Report it "
                "with each trial's results, or correct the name."
            )

    @cached_property
    def context(self) -> dict[str, object]:
        """The parameters that every suggestion has fixed, with their latest values."""
        asked = [trial for trial in self.trials if trial.suggested]
        return {
            name: asked[-1].point.get(name)
            for name in self.space.parameters
            if asked and all(name in trial.context for trial in asked)
        }
