"""A history read in the light of a goal: what was tried, and the models of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch

from botorch_gittins.model.default import DefaultPosterior
from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.fitting import fit_posterior
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.posterior import Posterior, WeightedSum
from botorch_gittins.optimiser.costs import Costs
from botorch_gittins.optimiser.errors import InputError, NotEnoughDataError
from botorch_gittins.optimiser.goal import Goal, Limit
from botorch_gittins.optimiser.history import History, Status
from botorch_gittins.utils.rows import group_rows, row_keys

# Fits a model to the named metric.
Fit = Callable[[str, Observations], Posterior]
# A metric that this many results have left out is not going to be reported.
_PATIENCE = 5


class Evidence:
    """Fits each metric's model when it is first needed."""

    def __init__(self, history: History, goal: Goal, fit: Fit | None = None) -> None:
        self.history, self.goal, self._fit = history, goal, fit
        self.encoding = Encoding.of(history.space, history.context)
        self._posteriors: dict[str, Posterior] = {}
        self._costs: dict[str | None, Costs] = {}

    def check(self) -> None:
        """Raise on results that cannot be used."""
        history = self.history
        for metric in self.goal.metrics:
            means = history.readings(metric)[0]
            # Infinitely bad is a failure, but nothing can be infinitely good.
            best = np.sign(self.goal.objective.get(metric, np.nan)) * np.inf
            for row in ((means == best) & history.counted).nonzero()[0]:
                raise InputError(
                    f"Trial {history.trials[row].number} reports "
                    f"{metric}={means[row]}. Attach a finite value, or fail the trial."
                )
            history.check_reported(f"The goal names {metric!r}", metric, _PATIENCE)

    @cached_property
    def failed(self) -> np.ndarray:
        """Which trials ended without a usable result, a fact that is itself learnt.

        They failed, were abandoned, gave NaN or infinity for a metric of the goal, or
        were completed without the objective once it had begun to be reported.
        """
        history, needed = self.history, self.goal.metrics
        completed = history.status == Status.COMPLETED
        is_read = np.any(
            [np.isfinite(history.readings(m)[0]) for m in self.goal.objective], 0
        )
        begun = is_read.cumsum() > 0
        failed = np.isin(history.status, [Status.FAILED, Status.ABANDONED])
        whole = np.all([np.isfinite(history.readings(m)[0]) for m in needed], 0)
        for row in (completed & ~whole).nonzero()[0]:
            readings = history.trials[row].readings
            stated = [readings[m].mean for m in needed if m in readings]
            missing = not is_read[row] and (begun[row] or not readings)
            failed[row] = missing or not all(map(math.isfinite, stated))
        return failed & history.in_reach

    def has_read(self, metric: str) -> np.ndarray:
        """Which trials give the model of `metric` a reading."""
        rows = self.history.has_read(metric)
        return rows & ~self.failed if metric in self.goal.objective else rows

    @cached_property
    def has_result(self) -> np.ndarray:
        """Which trials have read a metric of the objective."""
        return np.any([self.has_read(m) for m in self.goal.objective], 0)

    @property
    def metrics(self) -> list[str]:
        """The metrics that can be modelled."""
        names = {metric for trial in self.history.trials for metric in trial.readings}
        return sorted(metric for metric in names if self.has_read(metric).any())

    @cached_property
    def tried(self) -> np.ndarray:
        """The distinct points at which the objective has been read."""
        X = self.history.X[self.has_result]
        return X[group_rows(X)[0]]

    @cached_property
    def result_count(self) -> int:
        """How many readings the least read metric of the objective has."""
        return min(self.has_read(m).sum() for m in self.goal.objective)

    @cached_property
    def is_ready(self) -> bool:
        """Whether every metric of the goal has a model, and every limit a value."""
        return all(self.has_read(m).any() for m in self.goal.metrics) and all(
            math.isfinite(self._bound(limit)) for limit in self.goal.limits
        )

    def require(self) -> None:
        """Raise unless `is_ready`."""
        self.check()
        if not self.is_ready:
            raise NotEnoughDataError(
                "Complete a trial inside the search space, and any baseline, with "
                f"every metric of the objective and constraints: {self.goal.metrics}."
            )

    def observations(self, metric: str) -> Observations:
        history, read = self.history, self.has_read(metric)
        direction = float(np.sign(self.goal.objective.get(metric, 0)))
        means, variances = np.where(read, history.readings(metric), np.nan)
        everything = Observations(
            history.U, means, variances, history.pulls, self.encoding, direction
        )
        return everything.only(read | self.failed if direction else read)

    def posterior(self, metric: str) -> Posterior:
        if metric not in self._posteriors:
            data = self.observations(metric)
            fitted = self._fit(metric, data) if self._fit else fit_posterior(data)
            self._posteriors[metric] = fitted
        return self._posteriors[metric]

    def without(self, metric: str, U: torch.Tensor) -> Posterior:
        """The posterior had the points `U` not been read."""
        if isinstance(posterior := self.posterior(metric), DefaultPosterior):
            return posterior.without(U)
        assert self._fit is not None
        data = self.observations(metric)
        return self._fit(
            metric, data.only(~np.isin(row_keys(data.U), row_keys(U.numpy())))
        )

    def costs(self, metric: str | None) -> Costs:
        if metric not in self._costs:
            self._costs[metric] = Costs(self.history, metric)
        return self._costs[metric]

    def _sum(self, weights: Mapping[str, float], offset: float = 0.0) -> Posterior:
        return WeightedSum([(w, self.posterior(m)) for m, w in weights.items()], offset)

    @cached_property
    def reward(self) -> Posterior:
        return self._sum(self.goal.objective)

    @cached_property
    def excesses(self) -> list[Posterior]:
        """For each limit, the amount by which it is broken."""
        return [self._sum(c.weights, -self._bound(c)) for c in self.goal.limits]

    @torch.no_grad()
    def _bound(self, limit: Limit) -> float:
        """NaN while it depends on a baseline about which nothing is known."""
        if not limit.relative:
            return limit.bound
        history, rows = self.history, list(self.goal.baseline)
        if not rows:
            raise InputError(
                f"The constraint on {list(limit.weights)} is relative, and there is no "
                "baseline trial. Attach one."
            )
        if history.in_reach[rows[0]]:
            point = torch.from_numpy(history.U[rows[0]])
            level = self._sum(limit.weights).at(point[None]).expected.item()
        else:
            sums = sum(
                w * history.readings(m)[0, rows] for m, w in limit.weights.items()
            )
            level = float(
                np.ma.masked_invalid(sums).mean(keepdims=True).filled(np.nan)[0]
            )
        return level + abs(level) * limit.bound

    @cached_property
    def is_noisy(self) -> bool | None:
        """Whether the objective's readings are noisy; None if nothing shown says so."""
        history, exact = self.history, []
        for metric in self.goal.objective:
            rows = history.has_read(metric) & (history.status == Status.COMPLETED)
            X, (means, variances) = history.X[rows], history.readings(metric)[:, rows]
            distinct = len(group_rows(X)[0])
            if (variances > 0).any() or len(group_rows(np.c_[X, means])[0]) > distinct:
                return True
            exact.append(distinct < len(X) or (variances == 0).any())
        return False if all(exact) else None
