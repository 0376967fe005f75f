"""The optimiser that every front end calls."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from botorch_gittins.data.context import in_context
from botorch_gittins.data.goal import Goal
from botorch_gittins.data.results import Results
from botorch_gittins.data.trial import Status, Trial
from botorch_gittins.optimiser.batch import Plate, Suggestion, plan
from botorch_gittins.optimiser.limits import Limits
from botorch_gittins.optimiser.models import Fitter, Models
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.recommendation import recommend
from botorch_gittins.optimiser.rules import GittinsRule, Rule
from botorch_gittins.optimiser.step import Step
from botorch_gittins.space.space import Point, Space
from botorch_gittins.utils.decision import StopDecision
from botorch_gittins.utils.errors import (
    ExhaustedError,
)


class Optimiser:
    """Suggests, recommends and stops. Answers depend on the arguments alone.

    Args:
        space: Where to look.
        trials: Every trial so far.
        goal: What to maximise.
        rule: How to choose.
        fit: A model to use in place of the default one.
        related: The trials of each earlier campaign.
        now: The time, in seconds since the epoch.
    """

    def __init__(
        self,
        space: Space,
        trials: Sequence[Trial],
        goal: Goal,
        rule: Rule,
        fit: Fitter | None = None,
        related: Sequence[Sequence[Trial]] = (),
        now: float = math.nan,
    ) -> None:
        self.rule, self._fit, self._related = rule, fit, related
        self._read(Results(space, trials, goal.guarding(rule.max_loss), now))

    def _read(self, history: Results) -> None:
        self.history = history
        self.models = Models(history, self._fit, self._related, self.rule.drifts)
        self.limits = Limits(history, self.models)

    def using(self, rule: Rule) -> Optimiser:
        """This optimiser with another rule. The two share their fitted models."""
        other = copy.copy(self)
        other.rule = rule
        return other

    def repeating(self) -> Optimiser:
        """One that takes the best posterior mean, within the same limits."""
        kept = ("noise_variance", "max_step", "max_loss", "safety", "seed")
        options = {name: getattr(self.rule, name) for name in kept}
        return self.using(GittinsRule(discount=0.0, initial_trials=0, **options))

    def step(self, context: Point | None = None, planned: Sequence[Trial] = ()) -> Step:
        """The state before the next pull, with `planned` trials running too."""
        space = in_context(self.history, context)
        X = space.encode([trial.point for trial in planned])
        X = X.repeat(np.array([trial.pulls for trial in planned], int), 0)
        seed = int(self.rule.seed or 0)
        return Step(
            self.history,
            self.models,
            self.limits,
            space,
            seed,
            self.rule.noise_variance,
            X,
            self.rule.max_step or {},
            self.rule.safety,
        )

    @torch.inference_mode()
    def suggest(
        self,
        count: int = 1,
        context: Point | None = None,
        planned: Sequence[Trial] = (),
        plate: Plate | None = None,
    ) -> list[Suggestion]:
        """The next `count` pulls, or as many as could show anything new.

        Args:
            count: How many to run together. Each is chosen with those before pending.
            context: Values at which to fix some parameters.
            planned: Trials suggested since the history was read.
            plate: What else holds for the batch.
        """
        step = self.step(context, planned)
        step.check()
        self.rule.check_history(step)
        self.rule.check_room([*self.history.trials, *planned])
        suggestions = plan(self.rule, step, count, plate or Plate())
        if not suggestions:
            remedy = f"Ask for {len(planned)}." if planned else "Call `recommend`."
            raise ExhaustedError(f"{step.why_empty()} {remedy}")
        return suggestions

    @torch.inference_mode()
    def score(
        self,
        points: Sequence[Point],
        context: Point | None,
        planned: Sequence[Trial] = (),
    ) -> list[float]:
        """What the next pull maximises, at `points`."""
        step = self.step(context or self.history.context, planned)
        step.require()
        U = step.unit(step.space.encode(points))
        return self.rule.score(step, self.rule.index(step))(U).tolist()

    @torch.inference_mode()
    def predict(
        self,
        metric: str,
        points: Sequence[Point],
        noisy: bool = False,
        held_out: bool = False,
    ) -> np.ndarray:
        """The means and variances of a metric at `points`, `2 x n`.

        Args:
            metric: Any metric that has been read.
            points: Where to predict.
            noisy: Whether to predict a reading, rather than the true value.
            held_out: Whether to ignore the readings at `points`.
        """
        U = torch.from_numpy(self.history.space.unit(self.history.space.encode(points)))
        models = self.models
        posterior = models.without(metric, U) if held_out else models.posterior(metric)
        belief = posterior.at(U)
        return torch.stack([belief.expected, belief.total_variance(noisy)]).numpy()

    @torch.inference_mode()
    def arms_left(self, wanted: int) -> int:
        """How many of the pulls `wanted` have a point left, in the latest context."""
        step = self.step(self.history.context)
        if self.rule.may_repeat(step) or (grid := step.space.grid) is None:
            return wanted
        if step.region.is_cautious or self.history.goal.limits:
            return len(plan(self.rule, step, wanted, Plate()))
        is_new = ~np.isin(step.space.keys(grid), step.space.keys(step.taken))
        return min(wanted, int(is_new.sum()))

    @torch.inference_mode()
    def recommend(self, context: Point | None = None) -> tuple[Trial, dict[str, Any]]:
        """The trial whose arm has the best posterior mean, and that arm in `context`.

        Only arms that lie in the space and probably meet the constraints compete, and
        those with a final result and a reading of each constraint come first.
        """
        return recommend(self._without_estimates().step(context))

    def _without_estimates(self) -> Optimiser:
        """A stopped trial's result is a guess, which must not outvote a real one."""
        history, other = self.history, copy.copy(self)
        stopped = history.status == Status.STOPPED
        if stopped.any() and (history.has_result & ~stopped).any():
            trials = [
                t._replace(status=Status.STALE) if is_stopped else t
                for t, is_stopped in zip(history.trials, stopped, strict=True)
            ]
            other._read(Results(history.space, trials, history.goal, history.now))
        return other

    @torch.inference_mode()
    def why_stop(self, context: Point | None = None) -> str | None:
        """The reason of `should_stop`, if it would; quicker, as it needs no margin."""
        assert isinstance(self.rule, PandoraRule)
        step = self.step(self.history.context if context is None else context)
        if self.rule.price is None and self.rule.may_repeat(step):
            return self.rule.why_spent(step)
        decision = self.rule.should_stop(step)
        return decision.reason if decision else None

    @torch.inference_mode()
    def should_stop(self, context: Point | None = None) -> StopDecision:
        """Whether a `PandoraRule` should stop, in `context` or else the latest one."""
        assert isinstance(self.rule, PandoraRule)
        context = self.history.context if context is None else context
        return self.rule.should_stop(self.step(context))
