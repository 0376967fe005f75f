"""How the rows of a table compare with an experiment's trials."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from botorch_gittins.data.results import Results
from botorch_gittins.data.runs import Run
from botorch_gittins.data.sheet import brief
from botorch_gittins.data.trial import Status, Trial

# Continuous settings this close, as a share of their ranges, are the same.
_ROUNDING = 5e-3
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
        """Ax saves ten decimal places, and a table may be float32."""
        reward = self.told.rewards[row]
        return abs(self.history.rewards[trials] - reward) <= 1e-9 + 2e-7 * abs(reward)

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

    def labels(self, rows: Iterable[int]) -> str:
        """Some rows, for a message."""
        return brief([self.runs[row].label for row in rows])
