"""A run's track record: which trials went well, and so which setting is in use."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch

from botorch_gittins.acquisition.outcomes import Risk
from botorch_gittins.data.trial import Status
from botorch_gittins.optimiser.evidence import Evidence

# Crashes are remembered, and a setting to go back to is sought, over this many trials.
RECENT = 200
# A point is clearly unsafe if it breaks a limit by this many standard deviations.
CLEARLY = 2.0


class Track:
    """The trials of a history, sorted into good, bad and still under way.

    A *good* trial neither failed nor broke a limit. The *anchor* is the last of them:
    the setting in use, from which steps are measured and to which a run can go back.

    Args:
        evidence: The history, its models and its limits.
        planned: Points suggested that the history does not have yet.
        risk: How near points are to breaking a limit.
    """

    def __init__(self, evidence: Evidence, planned: np.ndarray, risk: Risk) -> None:
        self._history, self._limits = evidence.history, evidence.limits
        self._planned, self._risk = planned, risk

    def risks(self, X: np.ndarray) -> np.ndarray:
        """By how many standard deviations the points break a limit; -inf if unknown."""
        if not (self._limits.are_known and len(X)):
            return np.full(len(X), -np.inf)
        return self._risk(torch.from_numpy(self._history.space.unit(X))).numpy()

    @cached_property
    def bad(self) -> np.ndarray:
        """Which trials failed or broke a limit."""
        return self._history.crashed | (self._limits.broken & self._history.counted)

    @cached_property
    def good(self) -> np.ndarray:
        """Which did neither. A suggestion still running may never have been used."""
        history = self._history
        in_use = (history.status != Status.RUNNING) | ~history.suggested
        if self._limits.safe_start:
            # A trial of the user's, whose limits were not read, could be anywhere.
            in_use &= history.suggested | self._limits.met
        is_sound = history.counted & ~self.bad & np.isfinite(history.X).all(-1)
        in_use[[row for row in history.goal.baseline if is_sound[row]][:1]] = True
        return in_use & is_sound

    @cached_property
    def standing(self) -> np.ndarray:
        """The rows of the latest good trials, but for those since shown to be bad.

        The anchor is last. Free history is first, as it is older than the run.
        """
        history, rows = self._history, self.good.nonzero()[0]
        rows = rows[np.argsort(~history.free[rows], kind="stable")][-RECENT:]
        bad = self.bad.nonzero()[0][-RECENT:]
        is_same = (history.X[rows, None] == history.X[bad]).all(-1)
        bad_repeats = (is_same & (rows[:, None] < bad)).sum(-1)
        is_unsafe = self.risks(history.X[rows]) > CLEARLY
        return rows[(bad_repeats < 2) & ~(is_unsafe & history.in_reach[rows])]

    @cached_property
    def ran(self) -> np.ndarray:
        """The rows of the good and bad trials; of free ones, if there are no others."""
        history = self._history
        ran = (self.good | self.bad) & np.isfinite(history.X).all(-1)
        own = ran & ~history.free
        return np.flatnonzero(own if own.any() else ran)

    @cached_property
    def under_way(self) -> np.ndarray:
        """The points that have been suggested since the last trial that ended."""
        history = self._history
        ended = (history.status != Status.RUNNING) & ~history.free
        rows = np.arange(np.flatnonzero(ended).max(initial=-1) + 1, len(ended))
        rows = rows[(history.status[rows] == Status.RUNNING) & ~self.good[rows]]
        return np.vstack([history.X[rows], self._planned])

    @property
    def setbacks(self) -> int:
        """How many of the last two trials were bad suggestions, counting back."""
        if len(self.under_way):
            return 0
        bad = self.bad & self._history.suggested
        return int(bad[self.ran[-2:]][::-1].cumprod().sum())
