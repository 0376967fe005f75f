"""The rule for the best point for the money."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.acquisition.indices import log_gain, repeated_pandora
from botorch_gittins.acquisition.outcomes import Index
from botorch_gittins.acquisition.stopping import (
    OPTIMISM,
    STILL_RUNNING,
    decide,
    points_needed,
)
from botorch_gittins.data.trial import Status
from botorch_gittins.optimiser.budget import Budget, Deadline
from botorch_gittins.optimiser.detours import way_across
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optimiser.step import Step
from botorch_gittins.utils.arguments import check_range
from botorch_gittins.utils.decision import StopDecision

# The score of a trial that may be late, which is below any index.
_LATE = -1e200
# While the noise is unknown, no point is repeated until there are this many results.
_DISTINCT = 15
# With no budget of trials, this many failures in a row end a run.
_PATIENCE = 30


@dataclass(frozen=True, kw_only=True)
class PandoraRule(Rule):
    """Weitzman's index at a given price, or at the one that a budget implies."""

    cost_metric: str | None = None
    cost_budget: float | None = None
    price: float | None = None
    seconds: float | None = None
    default_initial_trials: ClassVar[int] = 5

    def check(self) -> None:
        super().check()
        ways = ("budget", "cost_budget", "price", "seconds")
        given = {name: value for name, value in self.saved().items() if name in ways}
        if len(given) != 1:
            raise ValueError(
                "Give exactly one of `budget`, `cost_budget`, `price` and `seconds`; "
                f"got {given}."
            )
        for name, value in given.items():
            check_range(name, value, 0, open_low=True)
        if not isinstance(self.cost_metric, str | None):
            raise TypeError(
                f"`cost_metric` must be a metric's name; got {self.cost_metric!r}."
            )
        if self.cost_budget is not None and self.cost_metric is None:
            raise ValueError(
                f"`cost_budget={self.cost_budget}` needs `cost_metric`, the name of "
                "the metric that reports what each trial cost."
            )
        if self.seconds is not None and self.cost_metric is not None:
            raise ValueError(
                "`seconds` is spent by the clock, so "
                f"`cost_metric={self.cost_metric!r}` "
                "would be unused. Leave it out, or give `cost_budget` instead."
            )
        if self.budget is not None and self.cost_metric is not None:
            raise ValueError(
                f"`budget` counts trials of equal cost, so `cost_metric="
                f"{self.cost_metric!r}` would be unused. Give `cost_budget` instead."
            )

    def check_history(self, step: Step) -> None:
        step.models.costs(self.cost_metric)

    def avoided(self, step: Step) -> np.ndarray:
        if step.is_noisy is None and step.history.result_count >= _DISTINCT:
            return np.vstack([step.dropped, step.pending[0]])
        return super().avoided(step) if step.is_noisy else step.taken

    def may_repeat(self, step: Step) -> bool:
        return step.is_noisy is not False

    def budget_at(self, step: Step) -> Budget:
        """What is left to spend, whichever way the budget was stated."""
        if self.seconds is not None:
            return Deadline(step, self.seconds)
        costs = step.models.costs(self.cost_metric)
        if self.budget is not None:
            return Budget(costs, self.budget - step.spent)
        if self.cost_budget is not None:
            spent = costs.spent(step.unit(step.planned))
            return Budget(costs, self.cost_budget - spent)
        return Budget(costs)

    def has_time(self, step: Step, x: np.ndarray) -> bool:
        slack = self.budget_at(step).slack(step.unit(x[None]))
        return slack is None or bool(slack > 0)

    def score(self, step: Step, index: Index) -> Callable[[Tensor], Tensor]:
        """Under a deadline, trials that may be late come last, the quickest first."""
        score, budget = step.score(index), self.budget_at(step)

        def in_time(U: Tensor) -> Tensor:
            if (slack := budget.slack(U)) is None:
                return score(U)
            return score(U).where(slack > 0, _LATE * (1 - slack))

        return in_time

    def index(self, step: Step) -> Index:
        budget = self.budget_at(step)
        if self.price is None:
            rate = self._exchange_rate(step, budget)
        else:
            rate = self.price * (OPTIMISM if step.models.is_default else 1)
        most = budget.left / budget.cost(step.incumbent).item()
        most = most if self.may_repeat(step) else 1
        return lambda U, belief: repeated_pandora(belief, rate * budget.cost(U), most)

    def _exchange_rate(self, step: Step, budget: Budget) -> float:
        """What a unit of cost is worth, in the objective's units, under a budget.

        For a last trial it is the best expected improvement per cost: the rate at which
        Weitzman's rule is just ready to stop. With more trials left, each is worth
        less, by a power of their number that was tuned: too high a rate does more harm.
        """
        outcomes = step.outcomes
        leader = outcomes.reward.at(step.incumbent)
        best = leader.expected.item()

        def log_ratio(U: Tensor) -> Tensor:
            feasible = torch.special.log_ndtr(-outcomes.risk(U))
            gain = log_gain(outcomes.reward.at(U), best)
            return gain + feasible - budget.cost(U).log()

        x, value = step.best(log_ratio, self.avoided(step), rounds=1)
        each = budget.cost(step.unit(x[None])).item()
        # When no gain is in sight, the rate is tiny but still in the reward's scale.
        scale = leader.total_variance(noisy=True).sqrt().item()
        trials = max(budget.left / each, 1)
        return max(math.exp(value), 1e-26 * scale / each) / trials**1.3

    def why_spent(self, step: Step) -> str | None:
        """The reason that the run cannot go on, whatever it might find."""
        # Failures are refunded, so they alone would never spend a budget.
        patience = max(int(self.budget or _PATIENCE), 10)
        history = step.history
        wasted = history.wasted[history.status != Status.RUNNING]
        if wasted[-patience:].sum() >= patience:
            return f"The last {patience} trials all failed. Check the objective."
        return self.budget_at(step).why_spent()

    def should_stop(self, step: Step) -> StopDecision:
        """Weitzman's rule at the price; with a budget, whether it has been spent."""
        step.check()
        budget, margin = self.budget_at(step), self._margin(step)
        if reason := self.why_spent(step):
            return StopDecision(True, margin, reason)
        if margin <= 0 and step.running:
            return StopDecision(False, margin, STILL_RUNNING)
        if margin == -math.inf:
            return StopDecision(True, margin, step.why_empty())
        if self.price is None:
            return StopDecision(False, margin, budget.describe())
        if margin == math.inf:
            return StopDecision(False, margin, "No trial has a feasible result yet.")
        each = self.price * budget.cost(step.unit(step.contenders)).mean().item()
        return decide(margin, len(step.history.tried), _points_needed(step, each))

    def _margin(self, step: Step) -> float:
        """The best index less the incumbent's mean."""
        if not step.is_ready:
            return math.inf
        # While the noise is unknown, a repeat may still be worth its price.
        avoid = step.dropped if self.may_repeat(step) else step.taken
        _, index = step.best(self.score(step, self.index(step)), avoid)
        if index == -math.inf and (found := way_across(self, step)):
            _, index = found
        return float(index - step.ranking[1]) if index > _LATE else -math.inf


def _points_needed(step: Step, price: float) -> float:
    """How many distinct points the model must have seen before it may stop a run."""
    history, grid = step.history, step.space.grid
    means = step.models.reward.at(step.unit(step.contenders)).expected
    has_varied = np.ptp(history.rewards[history.has_result]) != 0
    spread = (means.max() - means.min()).item() if has_varied else 0.0
    needed = points_needed(len(step.space.inputs), spread / price)
    return needed if grid is None else min(needed, len(grid) - len(history.dropped))
