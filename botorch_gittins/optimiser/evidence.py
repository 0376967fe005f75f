"""A history read in the light of a goal: what was tried, and the models of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import torch

from botorch_gittins.model.cells import MOST_EXACT
from botorch_gittins.model.covariates import Hint, fit_default
from botorch_gittins.model.default import DefaultPosterior
from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.fitting import check_size
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.posterior import Posterior, WeightedSum
from botorch_gittins.optimiser.costs import Costs
from botorch_gittins.optimiser.errors import InputError, NotEnoughDataError
from botorch_gittins.optimiser.goal import Goal, Limit
from botorch_gittins.optimiser.history import History, Status, Trial
from botorch_gittins.utils.rows import group_rows, row_keys, thinned

# Fits a model to the named metric.
Fit = Callable[[str, Observations], Posterior]
# A metric that this many results have left out is not going to be reported.
_PATIENCE = 5


class Evidence:
    """Fits each metric's model when it is first needed.

    Args:
        history: The trials.
        goal: What to maximise.
        fit: A model to use in place of the default one.
        related: The trials of each earlier campaign.
        drifts: Whether the world may change from trial to trial.
    """

    def __init__(
        self,
        history: History,
        goal: Goal,
        fit: Fit | None = None,
        related: Sequence[Sequence[Trial]] = (),
        drifts: bool = False,
    ) -> None:
        self.history, self.goal, self._fit = history, goal, fit
        self._related = [Evidence(History(history.space, t), goal) for t in related]
        self.is_default = fit is None
        self._drifts, self._hints = drifts, dict[str, list[Hint]]()
        self.encoding = Encoding.of(history.space, history.context)
        self._posteriors: dict[str, Posterior] = {}
        self._costs: dict[str | None, Costs] = {}

    def check(self) -> None:
        """Raise on results that cannot be used."""
        history = self.history
        if self._fit:
            check_size(len(self.tried))
            if self._related:
                raise InputError(
                    "Only the default model can use related campaigns. Leave out "
                    "`surrogate_spec`."
                )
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

    def shortlist(self, rows: np.ndarray) -> np.ndarray:
        """Of many trials, the highest, the latest, and some from all through."""
        if len(rows) <= MOST_EXACT:
            return rows
        terms = self.goal.objective.items()
        reward = sum(w * self.history.readings(m)[0, rows] for m, w in terms)
        size, order = MOST_EXACT // 4, np.argsort(rows)
        best = np.lexsort([-np.asarray(reward), ~self.is_safe[rows]])[:size]
        return rows[np.unique([best, order[-size:], order[thinned(len(rows), size)]])]

    @cached_property
    def contenders(self) -> np.ndarray:
        """`tried`, or the shortlist of it."""
        rows = self.has_result.nonzero()[0]
        if len(rows) <= MOST_EXACT or len(self.tried) <= MOST_EXACT:
            return self.tried
        X = self.history.X[self.shortlist(rows)]
        return X[group_rows(X)[0]]

    @cached_property
    def is_safe(self) -> np.ndarray:
        """Which trials met every limit. A baseline has until it is read not to."""
        history = self.history
        excess = np.full(len(history.trials), -np.inf)
        for limit in self.goal.limits:
            total = sum(w * history.readings(m)[0] for m, w in limit.weights.items())
            known = all(self.has_read(m).any() for m in limit.weights)
            excess = np.maximum(
                excess, total - (self._bound(limit) if known else np.nan)
            )
        safe = excess <= 0
        safe[list(self.goal.baseline)] = ~(excess > 0)[list(self.goal.baseline)]
        return safe & history.counted & history.in_reach

    @cached_property
    def starts_safe(self) -> bool:
        """Whether there are limits, and the user has given a trial that meets them."""
        if not self.goal.limits:
            return False
        given = ~self.history.asked
        given[list(self.goal.baseline)] = True
        return bool((given & self.is_safe).any())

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

    def _rows(self, metric: str) -> np.ndarray:
        return self.has_read(metric) | (self.failed & (metric in self.goal.objective))

    def observations(self, metric: str) -> Observations:
        history, direction = (
            self.history,
            float(np.sign(self.goal.objective.get(metric, 0))),
        )
        means, variances = np.where(
            self.has_read(metric), history.readings(metric), np.nan
        )
        everything = Observations(
            history.U, means, variances, history.pulls, self.encoding, direction
        )
        return everything.only(self._rows(metric))

    def hints(self, metric: str) -> list[Hint]:
        """What each earlier campaign that read `metric` predicts of it."""
        if metric not in self._hints:
            read = [e for e in self._related if e.has_read(metric).sum() > 1]
            self._hints[metric] = [Hint(e.observations(metric)) for e in read]
        return self._hints[metric]

    @property
    def promise(self) -> list[Hint]:
        """The hints about the objective."""
        return [hint for metric in self.goal.objective for hint in self.hints(metric)]

    def _fitted(self, metric: str, kept: np.ndarray | slice = slice(None)) -> Posterior:
        data = self.observations(metric).only(kept)
        if self._fit:
            return self._fit(metric, data)
        rows = self._rows(metric).nonzero()[0][kept]
        clocks = self.history.clocks(rows) if self._drifts else []
        return fit_default(data, self.hints(metric), clocks)

    def posterior(self, metric: str) -> Posterior:
        if metric not in self._posteriors:
            self._posteriors[metric] = self._fitted(metric)
        return self._posteriors[metric]

    def without(self, metric: str, U: torch.Tensor) -> Posterior:
        """The posterior had the points `U` not been read."""
        if isinstance(posterior := self.posterior(metric), DefaultPosterior):
            return posterior.without(U)
        read = row_keys(self.observations(metric).U)
        return self._fitted(metric, ~np.isin(read, row_keys(U.numpy())))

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
