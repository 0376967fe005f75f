"""Campaigns for the best point when trials vary in cost: to a budget, or at a price."""

from __future__ import annotations

from typing import Any

from benchmarks.optimization.campaign import Campaign
from benchmarks.optimization.ours import Loop
from benchmarks.optimization.rivals import LogEI
from botorch_gittins.optimiser.pandora import PandoraRule

PROBLEMS = {
    "development": ["gp2", "gp8", "branin", "dixon", "parkinsons", "lda", "svm"],
    "reporting": [
        "peaks2",
        "hartmann6",
        "ackley-irrelevant",
        "rosenbrock",
        "phoneme",
        "vehicle",
        "cifar100",
    ],
}
# Budgets are in trials of average cost, and prices in the objective's standard
# deviations for such a trial.
BUDGET, PRICES = 30, (0.1, 0.01, 0.001)
# No run goes on for more trials than this.
MOST_TRIALS = 120


def cost_run(problem: str, method: str, price: float, seed: int) -> dict[str, Any]:
    """One campaign; `spent` and `simple` are the cost and regret after each trial.

    With `price` 0 it has a budget. Otherwise `"Pandora"` runs until it stops, and other
    methods, which know nothing of prices, for `MOST_TRIALS`.
    """
    campaign = Campaign(problem, seed)
    options: dict[str, Any] = {"cost_metric": "cost", "seed": seed}
    options.update({"price": price * campaign.sd} if price else {"cost_budget": BUDGET})
    ours = method == "Pandora"
    rule = (
        PandoraRule(**options) if ours else LogEI(**options, per_cost=method != "LogEI")
    )
    loop, spent, simple = Loop(campaign, rule, costs=True), [0.0], list[float]()
    while len(simple) < MOST_TRIALS and (price or spent[-1] < BUDGET):
        if price and ours and loop.optimiser.should_stop():
            break
        loop.run(1)
        spent.append(spent[-1] + campaign.cost(campaign.points[-1]))
        simple.append(campaign.regret(loop.recommended()))
    return {"spent": spent[1:], "simple": simple}
