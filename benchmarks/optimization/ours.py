"""Campaigns run by the product's optimiser, with no front end in between."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from benchmarks.optimization.campaign import Campaign, Point
from benchmarks.optimization.client import client_for
from benchmarks.optimization.rivals import UCB, LogEI, Thompson
from botorch_gittins.ax.goal import read_goal
from botorch_gittins.ax.hooks import client_parts
from botorch_gittins.ax.space import read_space
from botorch_gittins.optimiser.errors import NotEnoughDataError
from botorch_gittins.optimiser.history import Reading, Status, Trial
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.pandora import Pandora
from botorch_gittins.optimiser.rules import Gittins, Rule

BETAS = (0.25, 1, 2, 4)
RULES: dict[str, Callable[..., Rule]] = {
    "Gittins": Gittins,
    "Pandora": Pandora,
    "LogEI": LogEI,
    "Thompson": Thompson,
    **{f"UCB {beta}": partial(UCB, beta=beta) for beta in BETAS},
}


class Loop:
    """Asks and tells, on the space and the goal that a `Client` would have."""

    def __init__(self, campaign: Campaign, rule: Rule, costs: bool = False) -> None:
        experiment, _ = client_parts(client_for(campaign))
        self.campaign, self._costs, self.trials = campaign, costs, list[Trial]()
        space, goal = read_space(experiment.search_space), read_goal(experiment)
        self._read = partial(Optimiser, space, goal=goal, rule=rule)
        self.optimiser = self._read([])

    def run(self, count: int) -> None:
        """Run a batch of trials."""
        for point, _ in self.optimiser.suggest(count):
            results = self.campaign.run(point)
            status = Status.COMPLETED if results else Status.FAILED
            readings = {name: Reading(y) for name, y in (results or {}).items()}
            if self._costs:
                readings["cost"] = Reading(self.campaign.cost(point))
            self.trials.append(Trial(point, status, readings, context=()))
        self.optimiser = self._read(list(self.trials))

    def recommended(self) -> Point:
        """The recommendation or, if there is none, the last point tried."""
        with suppress(NotEnoughDataError):
            return self.optimiser.recommend()[1]
        return self.trials[-1].point


def our_run(problem: str, method: str, seed: int) -> dict[str, Any]:
    """One campaign of one of `RULES`."""
    campaign = Campaign(problem, seed)
    loop = Loop(campaign, RULES[method](budget=campaign.problem.budget, seed=seed))
    start = time.process_time()
    while size := campaign.next_batch():
        loop.run(size)
    return {
        **campaign.summary(loop.recommended()),
        "seconds": time.process_time() - start,
    }
