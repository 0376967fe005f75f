"""What a front end knows of an experiment's trials, in the user's units."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from botorch_gittins.optimiser.errors import InputError
from botorch_gittins.space.parameters import Range
from botorch_gittins.space.space import Point, Space

# A trial outside the box informs the model if it is within this many widths of it.
_REACH = 0.5
# The metric that is each suggested trial's seconds, unless the trials report it.
DURATION = "duration"
# The times of trials say no more than their order does until they span these seconds.
_LONG = 3600


class Status(IntEnum):
    RUNNING = 0
    COMPLETED = 1
    STOPPED = 2
    """Ended early, so its readings are not final."""
    FAILED = 3
    ABANDONED = 4
    STALE = 5
    """Never run, so it says nothing about its point."""

    @property
    def is_refunded(self) -> bool:
        """Whether the trial gives its budget back."""
        return self >= Status.FAILED


class Reading(NamedTuple):
    """One metric's mean over the pulls of a trial."""

    mean: float
    variance: float = math.nan
    """The square of the standard error; NaN if none was reported."""
    samples: float = math.nan
    """How many samples the mean is said to be of; NaN if that was not reported."""


class Trial(NamedTuple):
    """One arm of one trial."""

    point: Point
    status: Status = Status.RUNNING
    readings: Mapping[str, Reading] = {}
    pulls: int = 1
    """How many pulls it is."""
    number: int = -1
    """What the user knows the trial by."""
    context: tuple[str, ...] | None = None
    """The parameters that were fixed when it was suggested; None if it was attached."""
    began: float = math.nan
    """When it started, in seconds since the epoch."""
    ended: float = math.nan
    free: bool = False
    """Whether it was attached as history that takes none of the budget."""

    @property
    def charge(self) -> int:
        """The pulls that it takes from the budget."""
        return 0 if self.free or self.status.is_refunded else self.pulls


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
        self.asked = np.array([trial.context is not None for trial in trials], bool)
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
            and (np.diff(x[self.asked]) >= 0).all()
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
                    self.asked, np.diff(self.times, axis=0)[0].clip(0), np.nan
                )
            self._readings[metric] = found
        return self._readings[metric]

    def has_read(self, metric: str) -> np.ndarray:
        """Which trials give the model a reading of `metric`."""
        return np.isfinite(self.readings(metric)[0]) & self.counted & self.in_reach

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
        asked = [trial for trial in self.trials if trial.context is not None]
        return {
            name: asked[-1].point.get(name)
            for name in self.space.parameters
            if asked and all(name in (trial.context or ()) for trial in asked)
        }
