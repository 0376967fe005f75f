"""Very long histories, on an idle machine: `python -m benchmarks.live.endless`."""

from __future__ import annotations

import time
import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.live.service import Service
from benchmarks.optimization.campaign import Campaign
from benchmarks.optimization.statistics import paired
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins.model import cells
from botorch_gittins.optimiser.rules import GittinsRule

_DIM, _HISTORY, _NEXT = 6, 1500, 20


def long_run(campaign: Campaign, count: int, rule: GittinsRule, seed: int) -> Service:
    """A history like a long run's: an evolution strategy's, which keeps some spread."""
    rng, service = np.random.default_rng(seed), Service(_DIM, rule)
    centre, spread = np.full(_DIM, 0.5), 0.3
    for _ in range(20):
        X = rng.normal(centre, spread, (count // 20, _DIM)).clip(0, 1)
        y = campaign.values(X) + campaign.problem.noise * campaign.sd * rng.normal(
            size=len(X)
        )
        for x, value in zip(X, y, strict=True):
            service.tell(x, {"y": value})
        centre, spread = (
            X[y.argsort()[-len(y) // 5 :]].mean(0),
            max(0.85 * spread, 0.05),
        )
    return service


def regret_run(exact: bool, seed: int) -> Row:
    """The regret of the next trials, with the history rounded or not."""
    campaign = Campaign("hartmann6", seed)
    service = long_run(
        campaign, _HISTORY, GittinsRule(budget=2 * _HISTORY, seed=seed), seed
    )
    with patch.object(cells, "MOST_EXACT", 10**4 if exact else cells.MOST_EXACT):
        for _ in range(_NEXT):
            x = service.ask()
            point = dict(zip(campaign.parameters, x, strict=True))
            service.tell(x, campaign.run(point) or {})
    return {"regret": campaign.summary(point)["cumulative"]}


def cost(count: int, rule: GittinsRule) -> str:
    service, times = long_run(Campaign("hartmann6", 0), count, rule, 0), []
    for _ in range(2):
        start = time.perf_counter()
        service.ask()
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    service.ask()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{min(times):.2f} s, {peak / 1e6:.0f} MB"


def main() -> None:
    arguments = command_line(__doc__, seeds=12).parse_args()
    rules = {
        "With a budget": GittinsRule(budget=10**6),
        "With a discount": GittinsRule(discount=0.999),
    }
    rows = [
        {
            "Trials": f"{count:,}",
            **{name: cost(count, rule) for name, rule in rules.items()},
        }
        for count in (1000, 10_000, 100_000)
    ]
    write_results("live_endless", rows)
    jobs = [
        {"exact": e, "seed": s} for s in range(arguments.seeds) for e in (False, True)
    ]
    where = arguments.logs / "endless.jsonl", arguments.workers, arguments.scheduler
    runs = pd.DataFrame(run_jobs(regret_run, jobs, *where))
    table = runs.pivot(index="seed", columns="exact", values="regret")
    ratio = paired(table[False], table[True])
    write_results(
        "live_rounding",
        [{"History": f"{_HISTORY:,}", "Regret over the exact model's": ratio}],
    )


if __name__ == "__main__":
    main()
