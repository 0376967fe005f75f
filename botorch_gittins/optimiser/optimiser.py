"""The optimiser that every front end calls."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from botorch_gittins.optimiser.context import in_context
from botorch_gittins.optimiser.errors import (
    ExhaustedError,
    InputError,
    NotEnoughDataError,
)
from botorch_gittins.optimiser.evidence import Evidence, Fit
from botorch_gittins.optimiser.goal import Goal
from botorch_gittins.optimiser.history import History, Status, Trial
from botorch_gittins.optimiser.pandora import NOTHING_LEFT, Pandora
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optimiser.step import Step
from botorch_gittins.space.space import Point, Space
from botorch_gittins.utils.decision import StopDecision
from botorch_gittins.utils.rows import group_rows

# A plate is planned at this many values of its shared parameters.
_PLANS = 4


class Suggestion(NamedTuple):
    """A point to try, and the figures behind the choice."""

    point: dict[str, Any]
    figures: dict[str, Any]
    """The `horizon` and, after the initial design, the reward's `mean`, `bonus` and
    `noise_variance`."""


def _worth(plan: list[Suggestion]) -> tuple[int, float]:
    """A fuller plate is better, and then one with the greater sum of indices."""
    return len(plan), sum(f.get("mean", 0) + f.get("bonus", 0) for _, f in plan)


class Plate(NamedTuple):
    """How the pulls of a batch are tied to one another."""

    replicates: int | None = None
    """The most pulls that any one point may get."""
    shared: Sequence[str] = ()
    """The parameters that have one value for all of them."""
    to_follow: int = 0
    """How many further pulls of the same batch will be asked for later."""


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
        fit: Fit | None = None,
        related: Sequence[Sequence[Trial]] = (),
        now: float = math.nan,
    ) -> None:
        self.rule, self.history = rule, History(space, trials, now)
        self.evidence = Evidence(self.history, goal, fit, related, rule.drifts)

    def using(self, rule: Rule) -> Optimiser:
        """This optimiser with another rule. The two share their fitted models."""
        other = copy.copy(self)
        other.rule = rule
        return other

    def step(self, context: Point | None = None, planned: Sequence[Trial] = ()) -> Step:
        """The state before the next pull, with `planned` trials running too."""
        space = in_context(self.history, context)
        X = space.encode([trial.point for trial in planned])
        X = X.repeat(np.array([trial.pulls for trial in planned], int), 0)
        seed = int(self.rule.seed or 0)
        return Step(
            space,
            self.evidence,
            seed,
            self.rule.noise_variance,
            X,
            self.rule.max_step or {},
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
        self.evidence.check()
        self.rule.check_history(self.evidence)
        self.rule.check_room([*self.history.trials, *planned])
        plate, step = plate or Plate(), self.step(context, planned)
        step = replace(step, to_follow=count - 1 + plate.to_follow)
        if unknown := set(plate.shared) - step.space.parameters.keys():
            raise InputError(
                f"`shared` names {sorted(unknown)}. Use some of "
                f"{list(step.space.parameters)}."
            )
        suggestions = self._batch(step, count, plate.replicates)
        if plate.shared and suggestions:
            # The values that a free batch would use are the ones worth sharing.
            values = dict.fromkeys(
                tuple((name, point[name]) for name in plate.shared if name in point)
                for point, _ in suggestions
            )
            spaces = [step.space.fixing(dict(items)) for items in list(values)[:_PLANS]]
            plans = (
                self._batch(replace(step, space=s), count, plate.replicates)
                for s in spaces
            )
            suggestions = max(plans, key=_worth)
        if not suggestions:
            remedy = f"Ask for {len(planned)}." if planned else "Call `recommend`."
            raise ExhaustedError(f"{NOTHING_LEFT} {remedy}")
        return suggestions

    def _batch(
        self, step: Step, count: int, replicates: int | None
    ) -> list[Suggestion]:
        suggestions, chosen = list[Suggestion](), list[np.ndarray]()
        while len(suggestions) < count:
            # Where nothing is left near the safe points, the search must leave them.
            choice = self._choose(step) or self._choose(
                step := replace(step, cautious=False)
            )
            if choice is None:
                break
            x, figures = choice
            figures = {"horizon": self.rule.horizon(step.spent), **figures}
            suggestions.append(Suggestion(self._point(step, x), figures))
            chosen.append(x)
            if replicates and step.is_full(np.array(chosen), [x]).sum() >= replicates:
                step = replace(step, full=(*step.full, x))
            step = step.after(x)
        return suggestions

    def _choose(self, step: Step) -> tuple[np.ndarray, dict[str, Any]] | None:
        rule, evidence = self.rule, self.evidence
        if (wanted := rule.initial_trials) is None:
            wanted = 2 if evidence.promise else rule.default_initial_trials
        if (
            step.designed < wanted
            or evidence.result_count < min(wanted, 2)
            or not evidence.is_ready
        ):
            x, is_new = step.design_point()
            may_repeat = rule.may_repeat(step) and not step.is_full(x[None])[0]
            return (x, {}) if is_new or may_repeat else None
        score = rule.score(step, index := rule.index(step))
        x, value = step.best(score, rule.avoided(step))
        if value == -math.inf and rule.may_repeat(step):
            x, value = step.best(score, step.planned[:0])
        if value == -math.inf:
            return None
        u = step.unit(x[None])
        belief = step.outcomes.reward.at(u)
        mean = belief.expected.item()
        return x, {
            "mean": mean,
            "bonus": index(u, belief).item() - mean,
            "noise_variance": belief.unwarped().noise_variance.mean().item(),
        }

    def _point(self, step: Step, x: np.ndarray) -> dict[str, Any]:
        """The values of `x`: those of an earlier trial, if only rounding parts them."""
        space, X = step.reach, self.evidence.contenders
        same = X[space.keys(X) == space.keys(x[None])]
        same = same[space.contains(same)] if len(same) else same
        return space.decode(same[0] if len(same) else x)

    @torch.inference_mode()
    def score(
        self,
        points: Sequence[Point],
        context: Point | None,
        planned: Sequence[Trial] = (),
    ) -> list[float]:
        """What the next pull maximises, at `points`."""
        self.evidence.require()
        step = self.step(context or self.history.context, planned)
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
        evidence = self.evidence
        posterior = (
            evidence.without(metric, U) if held_out else evidence.posterior(metric)
        )
        belief = posterior.at(U)
        return torch.stack([belief.expected, belief.total_variance(noisy)]).numpy()

    def arms_left(self) -> int | None:
        """How many more pulls `suggest` can give in the latest context, if few."""
        step = self.step(self.history.context)
        if self.rule.may_repeat(step) or (grid := step.space.grid) is None:
            return None
        return int((~np.isin(step.space.keys(grid), step.space.keys(step.taken))).sum())

    @torch.inference_mode()
    def recommend(self, context: Point | None = None) -> tuple[Trial, dict[str, Any]]:
        """The trial whose arm has the best posterior mean, and that arm in `context`.

        Only arms that lie in the space and probably meet the constraints compete, and
        those with a final result come first.
        """
        step, history = self.step(context), self.history
        self.evidence.require()
        space, rows = step.space, self.evidence.has_result.nonzero()[0]
        rows = rows[np.argsort(history.status[rows] != Status.COMPLETED, kind="stable")]
        rows = rows[group_rows(history.X[rows])[0]]
        X = space.with_fixed(history.X[rows])
        # A context must not move an arm to a branch in which it was never tried.
        same_branch = (space.active(X) == space.active(history.X[rows])).all(-1)
        if not (inside := space.contains(X) & same_branch).any():
            raise NotEnoughDataError(
                "No arm with a result lies in the search space"
                f"{f' with {context}' if context else ''}. Complete a trial there."
            )
        inside &= np.isin(rows, self.evidence.shortlist(rows[inside]))
        for among in (inside & (history.status[rows] == Status.COMPLETED), inside):
            if among.any():
                order, mean = step.outcomes.ranking(step.unit(X[among]))
                if mean > -math.inf:
                    best = int(order[0])
                    return history.trials[rows[among][best]], space.decode(
                        X[among][best]
                    )
        raise NotEnoughDataError(
            "No arm tried so far is likely to meet the outcome constraints. Run more "
            "trials, or loosen them."
        )

    @torch.inference_mode()
    def should_stop(self, context: Point | None = None) -> StopDecision:
        """Whether a `Pandora` rule should stop, in `context` or else the latest one."""
        assert isinstance(self.rule, Pandora)
        self.evidence.check()
        context = self.history.context if context is None else context
        return self.rule.should_stop(self.step(context))
