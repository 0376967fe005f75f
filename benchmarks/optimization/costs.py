"""The quick loop for the best point: equal costs, varying costs, and a price."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.optimization.problems import Table
from benchmarks.optimization.quick import data, open_campaign, step_rng
from benchmarks.optimization.rivals import Step, log_ei, noisy_ei
from benchmarks.optimization.suite import Campaign, Setting
from benchmarks.optimization.surrogate import Fit, Posterior
from botorch_gittins import pandora_index
from botorch_gittins.acquisition.pandora import revealed_variance
from botorch_gittins.acquisition.search import Score, search
from botorch_gittins.acquisition.stopping import (
    exchange_rate,
    log_expected_improvement,
    trusted_after,
)
from botorch_gittins.ax.pandora import PandoraAdapter
from botorch_gittins.ax.situation import among

# Budgets are in trials of average cost.
DEVELOPMENT = {
    "gp4": Setting("gp4", 50, 0.0),
    "branin": Setting("branin", 25, 0.0),
    "hartmann3": Setting("hartmann3", 30, 0.1),
    "levy4": Setting("levy4", 40, 0.0),
    "naval": Setting("naval", 40, 0.0),
    "lda": Setting("lda", 20, 0.0),
}
REPORTING = {
    "gp2": Setting("gp2", 30, 0.1),
    "gp8": Setting("gp8", 50, 0.0),
    "hartmann6": Setting("hartmann6", 50, 0.0),
    "ackley5": Setting("ackley5", 40, 0.0),
    "rosenbrock4": Setting("rosenbrock4", 25, 0.0),
    "parkinsons": Setting("parkinsons", 40, 0.0),
    "svm": Setting("svm", 20, 0.0),
}
TABLES = ("naval", "lda", "parkinsons", "svm")
HALF = "Pandora, half the budget"
PRICES = (0.1, 0.01, 0.001)
FIXED_RATES = (0.01, 0.0001)
# Runs with a price end here at the latest, and so does the fixed number of trials.
MOST_TRIALS = 100


def cost_function(campaign: Campaign, costs: str) -> Callable[[Tensor], Tensor]:
    """The true cost of `n x d` points, scaled to average 1 over the domain."""
    problem = campaign.objective
    if costs == "equal":
        return lambda X: X.new_ones(len(X))
    if isinstance(problem, Table) and problem.seconds is not None:
        seconds = problem.seconds.mean(-1) / problem.seconds.mean()
        return lambda X: seconds[X.long().unbind(-1)]
    return lambda X: (1 + 20 * (X if costs == "rising" else 1 - X).mean(-1)) / 11


@dataclass(frozen=True)
class Purchase:
    """What a method knows when it chooses. Prices are in standardised units."""

    step: Step
    cost: Score
    left: float
    maximise: Callable[[Score], tuple[Tensor, float]]

    @property
    def incumbent(self) -> float:
        return self.step.posterior.means.max().item()

    def belief(self, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance, _ = self.step.posterior.at(X)
        return mean, revealed_variance(
            variance, X.new_tensor(self.step.posterior.noise)
        )

    def index(self, rate: float) -> Score:
        return lambda X: pandora_index(*self.belief(X), rate * self.cost(X))

    def own_rate(self) -> float:
        """The rate that `pandora_strategy` sets from what is left of the budget."""

        def log_ratio(X: Tensor) -> Tensor:
            mean, variance = self.belief(X)
            gain = log_expected_improvement(mean - self.incumbent, variance.sqrt())
            return gain - self.cost(X).log()

        x, best = self.maximise(log_ratio)
        return exchange_rate(best, self.left / self.cost(x[None]).item())

    def score(self, method: str) -> Score:
        if method == "Pandora":
            return self.index(self.own_rate())
        if method.startswith("Fixed rate"):
            return self.index(float(method.split()[-1]))
        if method == "LogEI per cost":
            improvement = log_ei(self.step)
            return lambda X: improvement(X) - self.cost(X).log()
        return {"qLogNEI": noisy_ei, "LogEI": log_ei}[method](self.step)


def cost_run(
    setting: str,
    costs: str,
    method: str,
    price: float,
    seed: int,
    grids: Path | None = None,
) -> dict[str, Any]:
    """One campaign; `spent` and `simple` are the cost and regret after each trial.

    With `price` 0 it runs until the budget is spent. Otherwise `"Pandora"` runs until
    it stops, and other methods for `MOST_TRIALS`. Every method has the strategy's
    model, initial design and rule for repeats, and learns the cost from what it has
    paid.
    """
    campaign = Campaign({**DEVELOPMENT, **REPORTING}[setting], seed, grids)
    problem, true_cost = campaign.objective, cost_function(campaign, costs)
    domain = open_campaign(campaign, seed, PandoraAdapter.initial_trials)
    repeats = campaign.setting.noise > 0
    budget = MOST_TRIALS if price else campaign.setting.budget
    if method == HALF:
        method, budget = "Pandora", budget // 2
    fit, recommended = None, []
    while True:
        points, readings = data(campaign)
        paid, done = true_cost(points), len(readings)
        if fit is None or fit.is_stale(points, readings):
            fit = Fit("ours", domain, points, readings)
            if costs != "equal":
                cost_fit = Fit("ours", domain, points, paid.log(), direction=0)
        posterior = Posterior(fit, points, readings)
        recommended.append(posterior.ranked[0])
        left = budget - paid.sum().item()
        if left <= 0 or done >= 4 * budget:
            break

        def maximise(
            score: Score, posterior: Posterior = posterior, done: int = done
        ) -> tuple[Tensor, float]:
            avoid = posterior.points[: 0 if repeats else done]
            best, values = search(
                lambda X: score(X).masked_fill(among(X, avoid), -torch.inf),
                domain.space,
                posterior.ranked,
                step_rng(seed, done),
            )
            return best[0], values[0].item()

        cost = true_cost if costs == "equal" else _learnt(cost_fit, points, paid)
        purchase = Purchase(
            Step(posterior, 1, 1, step_rng(seed, 0)), cost, left, maximise
        )
        if price and method == "Pandora":
            x, index = maximise(purchase.index(price * problem.sd / fit.scale.item()))
            distinct = len(points.unique(dim=0))
            if index <= purchase.incumbent and distinct >= trusted_after(
                problem.dim, [readings]
            ):
                break
        else:
            x, _ = maximise(purchase.score(method))
        campaign.run(x)
    return {
        "budget": budget,
        "spent": paid.cumsum(0)[PandoraAdapter.initial_trials - 1 :]
        .round(decimals=3)
        .tolist(),
        "simple": campaign.regret(torch.stack(recommended)).round(decimals=6).tolist(),
    }


def _learnt(fit: Fit, points: Tensor, paid: Tensor) -> Score:
    """The mean of the log-normal cost that the strategy's cost model predicts."""
    log_cost = Posterior(fit, points, paid.log())

    def expected(X: Tensor) -> Tensor:
        mean, variance, _ = log_cost.at(X)
        return (
            fit.centre
            + fit.scale * mean
            + fit.scale**2 * (variance + log_cost.noise) / 2
        ).exp()

    return expected
