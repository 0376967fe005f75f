"""The quick loop: one campaign of any method, with the same search for all."""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import Generator, Tensor

from benchmarks.optimization.problems import Function, Table
from benchmarks.optimization.rivals import METHODS, Step
from benchmarks.optimization.suite import SETTINGS, Campaign
from benchmarks.optimization.surrogate import Domain, Fit, Posterior
from botorch_gittins.acquisition.search import search
from botorch_gittins.ax.gittins import GittinsAdapter

# Rivals as users run them open as Ax does: the centre, then four Sobol points.
INITIAL = {"default": 5, "ours": GittinsAdapter.initial_trials}


@cache
def domain_of(problem: Function | Table) -> Domain:
    return Domain(problem)


def step_rng(seed: int, trial: int) -> Generator:
    """The source of a trial's candidates, which is the same for every method."""
    return Generator().manual_seed(1000 * seed + trial)


def open_campaign(campaign: Campaign, seed: int, trials: int) -> Domain:
    """Run the initial design."""
    domain = domain_of(campaign.objective)
    for point in domain.space.design(seed, 0)[:trials]:
        campaign.run(point)
    return domain


def data(campaign: Campaign) -> tuple[Tensor, Tensor]:
    return torch.stack(campaign.points), torch.tensor(
        campaign.readings, dtype=torch.float64
    )


def quick_run(setting: str, method: str, model: str, seed: int) -> dict[str, Any]:
    """One campaign of a method in `METHODS`, on the `"default"` model or `"ours"`."""
    campaign = Campaign(SETTINGS[setting], seed)
    budget, batch = campaign.setting.budget, campaign.setting.batch
    domain = open_campaign(campaign, seed, -(-INITIAL[model] // batch) * batch)
    fit = None
    while True:
        points, readings = data(campaign)
        done = len(readings)
        if fit is None or done == budget or fit.is_stale(points, readings):
            fit = Fit(model, domain, points, readings)
        if done == budget:
            return campaign.summary(Posterior(fit, points, readings).ranked[0])
        for trial in range(done, min(done + batch, budget)):
            posterior = Posterior(fit, points, readings)
            own = step_rng(-1 - seed, trial)
            score = METHODS[method](Step(posterior, budget - trial, budget, own))
            best, _ = search(
                score, domain.space, posterior.ranked, step_rng(seed, trial)
            )
            points = torch.cat([points, best[:1]])
        for point in points[done:]:
            campaign.run(point)
