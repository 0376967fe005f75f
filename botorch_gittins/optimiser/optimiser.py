"""The optimiser that every front end calls."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from botorch_gittins.optimiser.batch import Plate, Suggestion, plan
from botorch_gittins.optimiser.context import in_context
from botorch_gittins.optimiser.errors import (
    ExhaustedError,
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
        suggestions = plan(
            self.rule, self.step(context, planned), count, plate or Plate()
        )
        if not suggestions:
            remedy = f"Ask for {len(planned)}." if planned else "Call `recommend`."
            raise ExhaustedError(f"{NOTHING_LEFT} {remedy}")
        return suggestions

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
