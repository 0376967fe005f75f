"""A history with its models and limits: all that is known before a decision."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from botorch_gittins.data.results import Results
from botorch_gittins.model.cells import MOST_EXACT
from botorch_gittins.optimiser.limits import Limits
from botorch_gittins.optimiser.models import Models
from botorch_gittins.utils.errors import NotEnoughDataError
from botorch_gittins.utils.rows import group_rows, thinned


@dataclass(frozen=True, eq=False)
class Evidence:
    history: Results
    models: Models
    limits: Limits

    @property
    def is_ready(self) -> bool:
        """Whether every metric of the goal has a model, and every limit a value."""
        return self.history.result_count > 0 and self.limits.are_known

    def check(self) -> None:
        """Raise on results that cannot be used."""
        self.models.check()
        self.history.check()

    def require(self) -> None:
        """Raise unless `is_ready`."""
        self.check()
        if not self.is_ready:
            raise NotEnoughDataError(
                "Complete a trial inside the search space, and any baseline, with "
                "every metric of the objective and constraints: "
                f"{self.history.goal.metrics}."
            )

    def shortlist(self, rows: np.ndarray) -> np.ndarray:
        """Of many trials, the highest, the latest, and some from all through."""
        if len(rows) <= MOST_EXACT:
            return rows
        size, order = MOST_EXACT // 4, np.argsort(rows)
        best = np.lexsort([-self.history.rewards[rows], ~self.limits.met[rows]])[:size]
        return rows[np.unique([best, order[-size:], order[thinned(len(rows), size)]])]

    @cached_property
    def contenders(self) -> np.ndarray:
        """The points tried, or the shortlist of them."""
        history = self.history
        if len(history.tried) <= MOST_EXACT:
            return history.tried
        X = history.X[self.shortlist(history.has_result.nonzero()[0])]
        return X[group_rows(X)[0]]
