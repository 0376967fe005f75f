"""An experiment as an A/B test: its arms, its beliefs, and what they show."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from botorch_gittins import bandits
from botorch_gittins.bandits.abtest.beliefs import (
    Played,
    metric_belief,
    objective_belief,
    pooled_belief,
    read_results,
)
from botorch_gittins.bandits.abtest.options import BanditOptions
from botorch_gittins.bandits.decisions.verdict import Verdict
from botorch_gittins.data.context import in_context
from botorch_gittins.data.goal import Goal, Limit
from botorch_gittins.data.history import History
from botorch_gittins.data.trial import Status, Trial
from botorch_gittins.space.sampling import nonempty
from botorch_gittins.space.space import Point, Space
from botorch_gittins.utils.decision import StopDecision
from botorch_gittins.utils.errors import (
    InputError,
    NotEnoughDataError,
    NotSupportedError,
)

MAX_ARMS = 100_000


def _list_arms(space: Space) -> np.ndarray:
    if space.size == math.inf:
        endless = {n: p for n, p in space.parameters.items() if p.count == math.inf}
        raise NotSupportedError(
            f"`bandit_strategy` needs a finite set of arms, and cannot list {endless}. "
            "Use choice parameters, or `gittins_strategy`."
        )
    if space.size > MAX_ARMS:
        raise NotSupportedError(
            f"The search space has {space.size:,} arms, and `bandit_strategy` takes at "
            f"most {MAX_ARMS:,}. Use `gittins_strategy`, which learns across arms."
        )
    return nonempty(space.listed())


def _variance(belief: bandits.FamilyBelief) -> np.ndarray:
    return belief.variance.numpy() + belief.fit.conjugate.shared_variance


class ABTest:
    """Arms go by position: those of the space, then tried ones that have left it.

    The latter are retired, and their results still show each period's level. `metrics`
    has each metric's key, by its name.
    """

    def __init__(
        self,
        space: Space,
        trials: Sequence[Trial],
        goal: Goal,
        options: BanditOptions,
        context: Point | None,
        control: Point | None,
        metrics: Mapping[str, str],
    ) -> None:
        self._metrics = metrics
        self.trials, self.goal, self.options = trials, goal, options
        self.space = space = in_context(History(space, trials), context)
        self._rows, self._former = _list_arms(space), list[Point]()
        self._positions: dict[Any, int] = {
            key: i for i, key in enumerate(space.keys(self._rows).tolist())
        }
        here = [t for t in trials if (context or {}).items() <= t.point.items()]
        self.played = list(
            zip(self.positions([t.point for t in here]), here, strict=True)
        )
        self._context = context or {}
        # The baseline names one segment, and is the control in all of them.
        self.control = (
            self.positions([{**control, **self._context}])[0] if control else 0
        )
        self.spent = sum(t.budget_used for t in trials)

    def positions(self, points: Sequence[Point]) -> list[int]:
        found = []
        for point, key in zip(
            points, self.space.keys(self.space.encode(points)).tolist(), strict=True
        ):
            if key not in self._positions:
                key = frozenset(point.items())
                if key not in self._positions:
                    self._positions[key] = len(self._positions)
                    self._former.append(point)
            found.append(self._positions[key])
        return found

    def point(self, arm: int) -> Point:
        listed = len(self._rows)
        return (
            self.space.decode(self._rows[arm])
            if arm < listed
            else self._former[arm - listed]
        )

    @cached_property
    def _results(self) -> Any:
        return read_results(self.played, self.goal, self.options.outcome == "binary")

    @cached_property
    def samples(self) -> int:
        """How many samples a pull stands for, by the finished trials."""
        ended = [r for r in self._results if r.trial.status != Status.RUNNING]
        return max(
            1,
            round(
                sum(r.samples for r in ended)
                / max(1, sum(r.trial.pulls for r in ended))
            ),
        )

    @cached_property
    def belief(self) -> bandits.FamilyBelief:
        belief = objective_belief(
            len(self._positions), self._results, self.options, self.goal
        )
        if len(self.played) < len(self.trials):
            belief = self._pooled(belief)
        belief.retire(range(len(self._rows), len(self._positions)))
        read = {(r.trial.number, r.arm): r.samples for r in self._results}
        running = [(arm, t) for arm, t in self.played if t.status == Status.RUNNING]
        due = [
            max(0, self.samples * t.pulls - read.get((t.number, arm), 0))
            for arm, t in running
        ]
        belief.add_pending([arm for arm, _ in running], due)
        return belief

    def _pooled(self, own: bandits.FamilyBelief) -> bandits.FamilyBelief:
        """The belief in this context, given the results of all the others too."""
        context, space = self._context, self.space
        moved = space.encode([{**trial.point, **context} for trial in self.trials])
        groups: dict[tuple[Any, ...], list[tuple[int, Trial]]] = {}
        for key, trial in zip(space.keys(moved).tolist(), self.trials, strict=True):
            values = tuple(trial.point.get(name) for name in context)
            if key not in self._positions:
                key = frozenset({**trial.point, **context}.items())
            if key in self._positions and None not in values:
                groups.setdefault(values, []).append((self._positions[key], trial))

        def described(values: Iterable[Any]) -> list[Any]:
            pairs = zip(map(space.parameters.__getitem__, context), values, strict=True)
            return [p.number(x) if p.ordered else str(x) for p, x in pairs]

        contexts = [(described(values), played) for values, played in groups.items()]
        return pooled_belief(
            own, described(context.values()), contexts, self.options, self.goal
        )

    def _other(
        self, weights: Any, played: Played | None = None, maximize: bool = False
    ) -> bandits.FamilyBelief:
        """A belief about a weighted sum of any metrics."""
        results = read_results(self.played if played is None else played, Goal(weights))
        return metric_belief(len(self._positions), results, maximize)

    @cached_property
    def guardrails(self) -> list[bandits.Guardrail]:
        return [self._guardrail(limit) for limit in self.goal.limits]

    def _guardrail(self, limit: Limit) -> bandits.Guardrail:
        """A lower limit comes as an upper one on the negated metric."""
        base = self.control if limit.relative else None
        if list(limit.weights.values()) == [-1]:
            belief = self._other(dict.fromkeys(limit.weights, 1.0), maximize=True)
            return bandits.Guardrail(belief, None, -limit.bound, base)
        return bandits.Guardrail(self._other(limit.weights), limit.bound, None, base)

    def allowed(self, among: Sequence[Point] | None = None) -> list[Any]:
        """The arms to serve: not shown to be unsafe, nor abandoned without a result."""
        arms: set[Any] = set(range(len(self._rows)))
        if among is not None:
            named = [{**self.space.fixed, **point} for point in among]
            keys = self.space.keys(self.space.encode(named)).tolist()
            if not named or not set(keys) <= self._positions.keys():
                raise InputError(
                    f"`among` must list arms of the search space; got {among}."
                )
            arms = {self._positions[key] for key in keys}
        for guardrail in self.guardrails:
            arms = set(guardrail.allowed(arms))
        return self._besides_abandoned(arms)

    def _besides_abandoned(self, arms: set[Any]) -> list[Any]:
        abandoned = {
            arm for arm, trial in self.played if trial.status == Status.ABANDONED
        }
        return sorted(arms - (abandoned - {r.arm for r in self._results}) or arms)

    @property
    def variance(self) -> np.ndarray:
        return _variance(self.belief)

    def best(self) -> int:
        """The tried arm with the best posterior mean, of those probably safe."""
        good = (self.belief.servable() & (self.belief.pulls > 0)).numpy()
        if not good.any():
            raise NotEnoughDataError(
                "Complete a trial that reports the objective first."
            )
        for guardrail in self.guardrails:
            good &= (guardrail.holds().mean(0) >= 0.5) & (
                guardrail.belief.pulls > 0
            ).numpy()
        if not good.any():
            raise NotEnoughDataError(
                "No arm tried so far is likely to meet the outcome constraints. Run "
                "more trials, or loosen them."
            )
        return int(self.belief.recommend(good.nonzero()[0].tolist()))

    def predict(
        self, metric: str, arms: list[int], noisy: bool, held_out: bool
    ) -> np.ndarray:
        """The means and variances of a metric, `2 x n`."""
        played = [(arm, t) for arm, t in self.played if not (held_out and arm in arms)]
        if abs(self.goal.objective.get(metric, 0)) == len(self.goal.objective):
            results = read_results(played, self.goal, self.options.outcome == "binary")
            belief = objective_belief(
                len(self._positions), results, self.options, self.goal
            )
        else:
            belief = self._other({metric: 1.0}, played)
        variance = _variance(belief) + noisy * belief.noise_variance.numpy()
        return np.array([belief.mean.numpy(), variance])[:, arms]

    def label(self, arm: int) -> str:
        """An arm's value, or its values if several parameters vary."""
        shown = [
            (n, v)
            for n, v in self.point(arm).items()
            if n in self.space.input_names and n not in self.space.fixed
        ]
        return (
            str(shown[0][1])
            if len(shown) == 1
            else ", ".join(f"{n}={v}" for n, v in shown)
        )

    def report(self) -> pd.DataFrame:
        """`bandits.report`, with every other metric that has been read."""
        read = {key for _, trial in self.played for key in trial.readings}
        read -= self.goal.objective.keys() if len(self.goal.objective) == 1 else set()
        metrics = {
            name: self._other({key: 1.0})
            for name, key in self._metrics.items()
            if key in read
        }
        table = bandits.report(self.belief, self.control, self.guardrails, metrics)
        unnamed = table.filter(regex=r"^guardrail_\d+_mean").columns
        return table.drop(columns=unnamed).rename(index=self.label)

    def should_stop(self, error_rate: float = 0.05) -> StopDecision:
        """`bandits.should_stop`, or the end of the budget. A winner is its point."""
        arms = self._besides_abandoned(set(range(len(self._rows))))
        decision = Verdict(
            self.belief.serving(arms), self.guardrails, error_rate, self.label
        ).decision()
        if self._context:
            decision = decision._replace(
                reason=f"For {self._context}: {decision.reason}"
            )
        if decision.winner is not None:
            return decision._replace(winner=self.point(decision.winner))
        is_running = any(trial.status == Status.RUNNING for trial in self.trials)
        if not (decision or is_running) and self.spent >= (
            self.options.budget or math.inf
        ):
            reason = f"The budget is spent. {decision.reason}"
            return StopDecision(True, decision.margin, reason)
        return decision
