"""How the rows of a table compare with an experiment's trials."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from botorch_gittins.data.results import Results
from botorch_gittins.data.runs import Run
from botorch_gittins.data.sheet import brief
from botorch_gittins.data.trial import Status, Trial

# Continuous settings this close, as a share of their ranges, are the same.
_ROUNDING = 5e-3
# A setting is not taken to have been rounded by more than this share of its range.
_COARSE = 0.05
# The position of a trial in the history, for the positions of some rows in the table.
Pairs = dict[int, int]


class Comparison:
    """Rows go by their position in `runs`, and trials by theirs in `history`.

    Attributes:
        told: The rows, as a history of their own.
        numbers: Each trial's index.
        next_number: The first index that no trial has.
        single: Which trials have an index to themselves, unlike the arms of a batch.
        finished: Which of those have ended, and were not refunded.
    """

    def __init__(self, runs: Sequence[Run], history: Results) -> None:
        self.runs, self.history, space = runs, history, history.space
        told = [Trial(run.point, Status.COMPLETED, run.readings) for run in runs]
        self.told = Results(space, told, history.goal)
        counts = np.array([space.columns[i].count for i in space.inputs])
        self._slack = _ROUNDING * np.isinf(counts) + 1e-9
        self.numbers = np.array([trial.number for trial in history.trials], int)
        self.next_number = int(self.numbers.max(initial=-1)) + 1
        numbers, arms = np.unique(self.numbers, return_counts=True)
        self.single = np.isin(self.numbers, numbers[arms == 1])
        self.running = self.single & (history.status == Status.RUNNING)
        self.finished = self.single & history.counted & ~self.running

    def gaps(self, row: int, trials: np.ndarray | int) -> np.ndarray:
        """How far apart each setting is, as a share of its range."""
        gaps = abs(self.history.U[trials] - self.told.U[row])
        return np.nan_to_num(gaps, nan=1).clip(0, 1)

    def same_settings(self, row: int, trial: int) -> bool:
        return bool((self.gaps(row, trial) <= self._slack).all())

    def same_result(self, row: int, trials: np.ndarray | int) -> np.ndarray:
        return _are_equal(self.history.rewards[trials], self.told.rewards[row])

    def contradicts(self, row: int, trial: int) -> bool:
        """Whether the row has another value of a metric than a finished trial has."""
        old, new = self.history.trials[trial].readings, self.runs[row].readings
        shared = [m for m in old.keys() & new.keys() if np.isfinite(old[m].mean)]
        is_same = all(_are_equal(old[m].mean, new[m].mean) for m in shared)
        return bool(self.finished[trial]) and not is_same

    def pair(
        self,
        rows: Iterable[int],
        among: np.ndarray,
        *,
        settings: bool = True,
        result: bool = False,
    ) -> Pairs:
        """Each row, in turn, takes the nearest trial left that it agrees with."""
        left, pairs = among.copy(), {}
        for row in rows:
            trials = np.flatnonzero(left)
            trials = trials[self.same_result(row, trials)] if result else trials
            gaps = (self.gaps(row, trials) / self._slack).max(-1)
            if len(trials) and (gaps.min() <= 1 or not settings):
                pairs[row] = trials[gaps.argmin()]
                left[pairs[row]] = False
        return pairs

    def pair_rounded(self, rows: list[int], among: np.ndarray) -> Pairs:
        """Rows that differ from a trial only by having fewer decimal places."""
        new, old = (np.c_[x.X, x.rewards] for x in (self.told, self.history))
        columns = self.history.space.columns
        widest = [_COARSE * (p.high - p.low) * np.isinf(p.count) for p in columns]
        slack = np.minimum([*widest, np.inf], [_last_place(x) / 2 for x in new[rows].T])
        pairs = {}
        for row in rows:
            # A running trial has no result to differ by.
            trials = np.flatnonzero(among)
            trials = trials[~(abs(old[trials] - new[row]) > slack + 1e-9).any(-1)]
            if len(trials) and not self.same_settings(row, trials[0]):
                pairs[row] = trials[0]
        return pairs

    def labels(self, rows: Iterable[int]) -> str:
        """Some rows, for a message."""
        return brief([self.runs[row].label for row in rows])


def _are_equal(old: Any, new: float) -> np.ndarray:
    """Ax saves ten decimal places, and a table may be float32."""
    return abs(old - new) <= 1e-9 + 2e-7 * abs(new)


def _last_place(x: np.ndarray) -> float:
    """0.01 if the numbers are written to two decimal places."""
    return next((10.0**-d for d in range(7) if np.allclose(x, x.round(d), 2e-7, 0)), 0)
