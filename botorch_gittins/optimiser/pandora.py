"""The rule for the best point for the money."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.acquisition.indices import log_gain, pandora
from botorch_gittins.acquisition.outcomes import Index
from botorch_gittins.acquisition.stopping import decide, trusted_after
from botorch_gittins.model.belief import Belief
from botorch_gittins.optimiser.deadline import Deadline
from botorch_gittins.optimiser.evidence import Evidence
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optimiser.step import Step
from botorch_gittins.utils.arguments import check_range
from botorch_gittins.utils.decision import StopDecision

NOTHING_LEFT = "Every arm has been tried, and without noise a repeat shows nothing new."
# The score of a trial that may be late, which is below any index.
_LATE = -1e200
# Where one noisy reading says too little to be worth its price, several may be.
_READINGS = (1, 3, 9)
# While the noise is unknown, no point is repeated until there are this many results.
_DISTINCT = 15
# The default model is kept wide so that it explores, and promises about this many times
# the gain that follows. A price is raised to match.
_OPTIMISM = 2.5
# Readings that span this many trials' prices have shown the objective's scale.
_SCALE_SEEN = 5


@dataclass(frozen=True, kw_only=True)
class Pandora(Rule):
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

    def check_history(self, evidence: Evidence) -> None:
        evidence.costs(self.cost_metric)

    def _is_noisy(self, step: Step) -> bool | None:
        stated = self.noise_variance
        return step.evidence.is_noisy if stated is None else stated > 0

    def avoided(self, step: Step) -> np.ndarray:
        noisy = self._is_noisy(step)
        if noisy is None and step.evidence.result_count >= _DISTINCT:
            return np.vstack([step.dropped, step.pending[0]])
        return super().avoided(step) if noisy else step.taken

    def may_repeat(self, step: Step) -> bool:
        return self._is_noisy(step) is not False

    def _left(self, step: Step) -> float:
        """What is left of the budget once the running trials have been paid for."""
        if self.budget is not None:
            return self.budget - step.spent
        if self.seconds is not None:
            deadline = Deadline(step, self.seconds)
            return deadline.left * deadline.workers
        if self.cost_budget is None:
            return math.inf
        costs = step.evidence.costs(self.cost_metric)
        return self.cost_budget - costs.spent(step.unit(step.planned))

    def _cost(self, step: Step) -> Callable[[Tensor], Tensor]:
        if self.seconds is not None:
            return Deadline(step, self.seconds).cost
        return step.evidence.costs(self.cost_metric).expected

    def has_time(self, step: Step, x: np.ndarray) -> bool:
        if self.seconds is None:
            return True
        return bool(Deadline(step, self.seconds).slack(step.unit(x[None])) > 0)

    def score(self, step: Step, index: Index) -> Callable[[Tensor], Tensor]:
        """Under a deadline, trials that may be late come last, the quickest first."""
        score = step.score(index)
        if self.seconds is None:
            return score
        deadline = Deadline(step, self.seconds)

        def in_time(U: Tensor) -> Tensor:
            slack = deadline.slack(U)
            return score(U).where(slack > 0, _LATE * (1 - slack))

        return in_time

    def index(self, step: Step) -> Index:
        cost = self._cost(step)
        optimism = _OPTIMISM if step.evidence.is_default else 1
        rate = optimism * self.price if self.price else self._exchange_rate(step)
        each = cost(step.unit(step.ranking[0][:1])).item()
        affordable = [n for n in _READINGS if n == 1 or n * each <= self._left(step)]
        readings = torch.tensor(affordable if self.may_repeat(step) else [1])[:, None]

        def index(U: Tensor, belief: Belief) -> Tensor:
            """The best of the boxes that each hold some readings of the point."""
            repeated = belief._replace(
                noise_variance=belief.noise_variance / readings[..., None]
            )
            return pandora(repeated, rate * cost(U) * readings).amax(0)

        return index

    def _exchange_rate(self, step: Step) -> float:
        """What a unit of cost is worth, in the objective's units, under a budget.

        For a last trial it is the best expected improvement per cost: the rate at which
        Weitzman's rule is just ready to stop. With more trials left, each is worth
        less, by a power of their number that was tuned: too high a rate does more harm.
        """
        cost, outcomes = self._cost(step), step.outcomes
        leader = outcomes.reward.at(step.unit(step.ranking[0][:1]))
        best = leader.expected.item()

        def log_ratio(U: Tensor) -> Tensor:
            feasible = torch.special.log_ndtr(-outcomes.risk(U))
            return log_gain(outcomes.reward.at(U), best) + feasible - cost(U).log()

        x, value = step.best(log_ratio, self.avoided(step), rounds=1)
        each = cost(step.unit(x[None])).item()
        # When no gain is in sight, the rate is tiny but still in the reward's scale.
        scale = leader.total_variance(noisy=True).sqrt().item()
        trials = max(self._left(step) / each, 1)
        return max(math.exp(value), 1e-26 * scale / each) / trials**1.3

    def should_stop(self, step: Step) -> StopDecision:
        """Weitzman's rule at the price; with a budget, whether it has been spent."""
        evidence, margin, left = step.evidence, math.inf, self._left(step)
        if self.seconds is not None and not Deadline(step, self.seconds).has_room():
            return StopDecision(True, -math.inf, "No trial is likely to end in time.")
        if evidence.is_ready:
            # While the noise is unknown, a repeat may still be worth its price.
            avoid = step.dropped if self.may_repeat(step) else step.taken
            index = step.best(self.score(step, self.index(step)), avoid)[1]
            if index == -math.inf and step.cautious:
                return self.should_stop(replace(step, cautious=False))
            margin = float(index - step.ranking[1]) if index > -math.inf else -math.inf
        if left <= 0:
            return StopDecision(True, margin, "The budget is spent.")
        if margin <= 0 and step.is_waiting:
            return StopDecision(False, margin, "Trials are still running.")
        if margin == -math.inf:
            return StopDecision(True, margin, NOTHING_LEFT)
        if self.seconds is not None:
            left = Deadline(step, self.seconds).left
        if self.price is None:
            return StopDecision(False, margin, f"{left:g} of the budget is left.")
        if margin == math.inf:
            return StopDecision(False, margin, "No trial has a feasible result yet.")
        terms = evidence.goal.objective.items()
        spread = sum(
            abs(w) * (np.nanmax(y) - np.nanmin(y))
            for m, w in terms
            for y in [evidence.observations(m).y]
        )
        needed = trusted_after(len(step.space.inputs), spread > 0)
        each = self.price * self._cost(step)(step.unit(evidence.contenders)).mean()
        if spread > _SCALE_SEEN * each:
            needed = self.default_initial_trials
        if step.space.grid is not None:
            needed = min(needed, len(step.space.grid) - len(step.dropped))
        return decide(margin, len(evidence.tried), needed)
