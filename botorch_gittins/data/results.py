"""A history read in the light of a goal: what has a result, and what failed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from botorch_gittins.data.goal import Goal
from botorch_gittins.data.history import History
from botorch_gittins.data.trial import Status, Trial
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError
from botorch_gittins.utils.rows import group_rows

# A metric that this many results have left out is not going to be reported.
_PATIENCE = 5


class Results(History):
    """A `History` that knows which metrics count."""

    def __init__(
        self, space: Space, trials: Sequence[Trial], goal: Goal, now: float = math.nan
    ) -> None:
        super().__init__(space, trials, now)
        self.goal = goal

    def check(self) -> None:
        """Raise on results that cannot be used."""
        for metric in self.goal.metrics:
            means = self.readings(metric)[0]
            # Infinitely bad is a failure, but nothing can be infinitely good.
            best = np.sign(self.goal.objective.get(metric, np.nan)) * np.inf
            for row in ((means == best) & self.counted).nonzero()[0]:
                raise InputError(
                    f"Trial {self.trials[row].number} reports "
                    f"{metric}={means[row]}. Attach a finite value, or fail the trial."
                )
            self.check_reported(f"The goal names {metric!r}", metric, _PATIENCE)

    @cached_property
    def went_wrong(self) -> np.ndarray:
        """Which trials ended without a usable result, a fact that is itself learnt.

        They failed, were abandoned, gave NaN or infinity for a metric of the goal, or
        ended without the objective once it had begun to be reported. A repeat that was
        stopped before it reported was only skipped.
        """
        needed, objective = self.goal.metrics, self.goal.objective
        ended = np.isin(self.status, [Status.COMPLETED, Status.STOPPED])
        is_read = np.any([np.isfinite(self.readings(m)[0]) for m in objective], 0)
        begun = is_read.cumsum() > 0
        wrong = np.isin(self.status, [Status.FAILED, Status.ABANDONED])
        whole = np.all([np.isfinite(self.readings(m)[0]) for m in needed], 0)
        for row in (ended & ~whole).nonzero()[0]:
            readings = self.trials[row].readings
            stated = [readings[m].mean for m in needed if m in readings]
            missing = not is_read[row] and (begun[row] or not readings)
            wrong[row] = missing or not all(map(math.isfinite, stated))
        if (skipped := self._unreported).any():
            keys = self.space.keys(self.X)
            wrong[skipped] = ~np.isin(keys[skipped], keys[is_read & self.counted])
        return wrong

    @cached_property
    def _unreported(self) -> np.ndarray:
        """Which trials were stopped before they said anything of the objective."""
        rows = self.status == Status.STOPPED
        for row in rows.nonzero()[0]:
            rows[row] = self.trials[row].readings.keys().isdisjoint(self.goal.objective)
        return rows

    @cached_property
    def failed(self) -> np.ndarray:
        """Those that went wrong, and say something about the space as it now is."""
        return self.went_wrong & self.in_reach

    @cached_property
    def wasted(self) -> np.ndarray:
        """Those that went wrong, or were refunded for any other reason."""
        return self.went_wrong | ~self.counted

    @cached_property
    def crashed(self) -> np.ndarray:
        """Those that went wrong of themselves, rather than being abandoned."""
        return self.went_wrong & (self.status != Status.ABANDONED)

    def has_read(self, metric: str) -> np.ndarray:
        """Which trials give the model of `metric` a reading."""
        rows = np.isfinite(self.readings(metric)[0]) & self.counted & self.in_reach
        return rows & ~self.failed if metric in self.goal.objective else rows

    @cached_property
    def has_result(self) -> np.ndarray:
        """Which trials have read a metric of the objective."""
        return np.any([self.has_read(m) for m in self.goal.objective], 0)

    @cached_property
    def rewards(self) -> np.ndarray:
        """Each trial's reading of the objective, signed so that larger is better."""
        terms = self.goal.objective.items()
        return np.sum([weight * self.readings(m)[0] for m, weight in terms], 0)

    @property
    def metrics(self) -> list[str]:
        """The metrics that can be modelled."""
        names = {metric for trial in self.trials for metric in trial.readings}
        return sorted(metric for metric in names if self.has_read(metric).any())

    @cached_property
    def tried(self) -> np.ndarray:
        """The distinct points at which the objective has been read."""
        X = self.X[self.has_result]
        return X[group_rows(X)[0]]

    @cached_property
    def dropped(self) -> np.ndarray:
        """Points that were abandoned and have no result, or that the user skips."""
        abandoned = (self.status == Status.ABANDONED) & self.in_reach
        X, keys = self.X[abandoned], self.space.keys
        X = X[~np.isin(keys(X), keys(self.tried))] if len(X) else X
        return np.vstack([X, self.X[self._unreported & self.in_reach]])

    @cached_property
    def result_count(self) -> int:
        """How many readings the least read metric of the objective has."""
        return min(self.has_read(m).sum() for m in self.goal.objective)

    def is_noisy(self, metrics: Sequence[str]) -> bool | None:
        """Whether any of these metrics is noisy; None if nothing shown says so."""
        exact = []
        for metric in metrics:
            rows = self.has_read(metric) & (self.status == Status.COMPLETED)
            X, (means, variances) = self.X[rows], self.readings(metric)[:, rows]
            distinct = len(group_rows(X)[0])
            if (variances > 0).any() or len(group_rows(np.c_[X, means])[0]) > distinct:
                return True
            exact.append(distinct < len(X) or (variances == 0).any())
        return False if all(exact) else None

    @cached_property
    def objective_is_noisy(self) -> bool | None:
        return self.is_noisy(list(self.goal.objective))
