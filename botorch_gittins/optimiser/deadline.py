"""What is left of a budget in seconds of the wall clock."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor

from botorch_gittins.optimiser.history import DURATION, Status
from botorch_gittins.optimiser.step import Step
from botorch_gittins.space.search import maximise

# A trial is started only if it would end in time this many standard deviations late.
_CAUTION = 1.0


class Deadline:
    """The clock runs from the start of the first trial that was suggested.

    Attributes:
        left: The seconds until the deadline.
        overhead: The seconds that a worker spends between trials, as on a suggestion.
        workers: How many trials have been running at once.
    """

    def __init__(self, step: Step, seconds: float) -> None:
        history, self._costs = step.evidence.history, step.evidence.costs(DURATION)
        self._step = step
        began, ended = history.times[:, history.asked & np.isfinite(history.times[0])]
        elapsed = history.now - began.min(initial=history.now)
        ended = np.nan_to_num(ended, nan=history.now)
        at_once = np.arange(1, len(began) + 1) - np.sort(ended).searchsorted(
            np.sort(began), "right"
        )
        running = (history.status == Status.RUNNING).sum() + len(step.planned)
        self.left, self.workers = (
            seconds - elapsed,
            max(1 + running, at_once.max(initial=0)),
        )
        # The time from a start back to the end before it.
        before = np.sort(ended).searchsorted(began, "right") - 1
        gaps = (began - np.sort(ended)[before])[before >= 0]
        self.overhead = float(np.median(gaps)) if len(gaps) else 0.0

    def cost(self, U: Tensor) -> Tensor:
        """The seconds for which a trial is expected to hold a worker."""
        return self._costs.expected(U) + self.overhead

    def slack(self, U: Tensor) -> Tensor:
        """The seconds to spare if a trial ran rather long; all while none has ended."""
        late = self._costs.upper(U, _CAUTION).nan_to_num(0, math.inf)
        return self.left - self.overhead - late

    def has_room(self) -> bool:
        """Whether any trial is likely to end in time."""
        step, X = self._step, self._step.evidence.history.X
        starts = X[step.evidence.history.in_reach][-64:]
        slack = maximise(
            lambda X: self.slack(step.unit(X)).numpy(),
            step.space,
            starts,
            step.rng(),
            rounds=0,
        )
        return bool(slack[1] > 0)
