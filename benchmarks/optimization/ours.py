"""Campaigns run by the product's optimiser, with no front end in between."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from benchmarks.optimization.campaign import Campaign, Point
from benchmarks.optimization.client import client_for
from benchmarks.optimization.peers import optuna_study
from benchmarks.optimization.rivals import UCB, LogEI, Thompson
from botorch_gittins.ax.goal import read_goal
from botorch_gittins.ax.hooks import client_parts
from botorch_gittins.ax.space import read_space
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.optimiser.models import Fitter
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import GittinsRule, Rule
from botorch_gittins.optuna import GittinsSampler
from botorch_gittins.utils.errors import NotEnoughDataError

BETAS = (0.25, 1, 2, 4)
RULES: dict[str, Callable[..., Rule]] = {
    "Gittins": GittinsRule,
    "Pandora": PandoraRule,
    "LogEI": LogEI,
    "Thompson": Thompson,
    **{f"UCB {beta}": partial(UCB, beta=beta) for beta in BETAS},
}


class Loop:
    """Asks and tells, on the space and the goal that a `Client` would have."""

    def __init__(
        self,
        campaign: Campaign,
        rule: Rule,
        costs: bool = False,
        fit: Fitter | None = None,
        related: Sequence[Sequence[Trial]] = (),
    ) -> None:
        experiment, _ = client_parts(client_for(campaign))
        self.campaign, self._costs, self.trials = campaign, costs, list[Trial]()
        space, goal = read_space(experiment.search_space), read_goal(experiment)
        self._read = partial(
            Optimiser, space, goal=goal, rule=rule, fit=fit, related=related
        )
        self.optimiser = self._read([])
        # The new points that a model chose, each with the optimiser that held it.
        self.chosen: list[tuple[Optimiser, Point]] = []

    def run(self, count: int) -> None:
        """Run a batch of trials."""
        for point, figures in self.optimiser.suggest(count):
            if "mean" in figures and point not in self.campaign.points:
                self.chosen.append((self.optimiser, point))
            results = self.campaign.run(point)
            status = Status.COMPLETED if results else Status.FAILED
            readings = {name: Reading(y) for name, y in (results or {}).items()}
            if self._costs:
                readings["cost"] = Reading(self.campaign.cost(point))
            self.trials.append(Trial(point, status, readings, suggested=True))
        self.optimiser = self._read(list(self.trials))

    def finish(self) -> dict[str, Any]:
        """Spend the budget, and return the campaign's summary."""
        start = time.process_time()
        while size := self.campaign.next_batch():
            self.run(size)
        summary = self.campaign.summary(self.recommended())
        return {**summary, "seconds": time.process_time() - start}

    def coverage(self) -> float:
        """How often a point's true value lay in its 90% interval when it was chosen."""
        hits = []
        for optimiser, point in self.chosen:
            (mean,), (variance,) = optimiser.predict("y", [point])
            hits.append(
                abs(self.campaign.truth(point)[0] - mean) <= 1.645 * variance**0.5
            )
        return float(np.mean(hits))

    def recommended(self) -> Point:
        """The recommendation or, if there is none, the last point tried."""
        with suppress(NotEnoughDataError):
            return self.optimiser.recommend()[1]
        return self.trials[-1].point


def our_run(problem: str, method: str, seed: int) -> dict[str, Any]:
    """One campaign of one of `RULES`, or of `GittinsSampler` through Optuna."""
    campaign = Campaign(problem, seed)
    if method == "GittinsSampler":
        sampler = partial(GittinsSampler, budget=campaign.problem.budget)
        return campaign.summary(
            optuna_study(sampler, campaign, seed, lambda study: study.trials[-1])
        )
    loop = Loop(campaign, RULES[method](budget=campaign.problem.budget, seed=seed))
    summary = loop.finish()
    if method != "Gittins":
        return summary
    return {**summary, "coverage": loop.coverage(), "sd": campaign.sd}
