"""What is left to spend before a pull: trials, a cost, seconds, or all at a price."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor

from botorch_gittins.data.history import DURATION
from botorch_gittins.optimiser.costs import Costs
from botorch_gittins.optimiser.step import Step
from botorch_gittins.space.search import maximise

# A trial is started only if it would end in time this many standard deviations late.
_CAUTION = 1.0


class Budget:
    """`left` is in the units of `costs`, once the running trials have been paid for."""

    def __init__(self, costs: Costs, left: float = math.inf) -> None:
        self._costs, self.left = costs, left

    def cost(self, U: Tensor) -> Tensor:
        """What a pull is expected to take from the budget."""
        return self._costs.expected(U)

    def slack(self, U: Tensor) -> Tensor | None:
        """Positive where a trial may be started; None if it may be anywhere."""
        return None

    def why_spent(self) -> str | None:
        """The reason that no further trial can be paid for, if none can."""
        return "The budget is spent." if self.left <= 0 else None

    def describe(self) -> str:
        return f"{self.left:g} of the budget is left."


class Deadline(Budget):
    """Seconds on the wall clock, from the start of the first trial that we suggested.

    Every worker has them all, so `left` is their product.
    """

    def __init__(self, step: Step, seconds: float) -> None:
        history, self._step = step.history, step
        rows = history.suggested & np.isfinite(history.times[0])
        began = np.sort(history.times[0, rows])
        ended = np.sort(np.nan_to_num(history.times[1, rows], nan=history.now))
        self._seconds = seconds - (history.now - began.min(initial=history.now))

        ended_before = ended.searchsorted(began, "right")
        at_once = np.arange(1, len(began) + 1) - ended_before
        workers = max(1 + step.running, at_once.max(initial=0))
        # The seconds that a worker spends between trials, as on a suggestion.
        gaps = (began - ended[ended_before - 1])[ended_before > 0]
        self._overhead = float(np.median(gaps)) if len(gaps) else 0.0
        super().__init__(step.models.costs(DURATION), self._seconds * workers)

    def cost(self, U: Tensor) -> Tensor:
        return super().cost(U) + self._overhead

    def slack(self, U: Tensor) -> Tensor:
        """The seconds to spare if a trial ran rather long; all while none has ended."""
        late = self._costs.upper(U, _CAUTION).nan_to_num(0, math.inf)
        return self._seconds - self._overhead - late

    def why_spent(self) -> str | None:
        step, history = self._step, self._step.history
        _, slack = maximise(
            lambda X: self.slack(step.unit(X)).numpy(),
            step.space,
            history.X[history.in_reach][-64:],
            step.rng(),
            rounds=0,
        )
        return None if slack > 0 else "No trial is likely to end in time."

    def describe(self) -> str:
        return f"{self._seconds:g} seconds are left."
