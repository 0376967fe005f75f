"""Run the suite with varying costs: `python -m benchmarks.cost`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.optimization.costs import BUDGET, PRICES, PROBLEMS, cost_run
from benchmarks.optimization.suite import available
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results

# The rival ignores the price, so one long run serves for all of them.
PLANS = [
    *product(("Pandora", "LogEI", "LogEI per cost"), [0.0]),
    *product(["Pandora"], PRICES),
    ("LogEI per cost", 1.0),
]


def _compact(rows: list[Row]) -> Iterator[Row]:
    """The regret and the spend when the budget is gone, or at the stop."""
    for row in rows:
        # The trial that crosses the budget does not count.
        within = max(0, np.searchsorted(row["spent"], BUDGET, "right").item() - 1)
        last = -1 if row["price"] else within
        if row["price"] < 1:
            yield {**row, "simple": row["simple"][last], "spent": row["spent"][last]}
    fixed = pd.DataFrame(row for row in rows if row["price"] == 1)
    for (_, runs), price in product(fixed.groupby("problem", sort=False), PRICES):
        spent, simple = np.array([list(runs.spent), list(runs.simple)])
        best = (simple + price * spent).mean(0).argmin()
        ends = runs.assign(price=price, simple=simple[:, best], spent=spent[:, best])
        yield from ends.to_dict("records")


def main() -> None:
    parser = command_line(__doc__, seeds=8)
    parser.add_argument("--half", choices=PROBLEMS, default="reporting")
    arguments = parser.parse_args()
    jobs = [
        {"problem": problem, "method": method, "price": price, "seed": seed}
        for seed, problem, (method, price) in product(
            range(arguments.seeds), available(PROBLEMS[arguments.half]), PLANS
        )
    ]
    log = arguments.logs / "cost.jsonl"
    rows = run_jobs(cost_run, jobs, log, arguments.workers, arguments.scheduler)
    write_results(f"cost_{arguments.half}", list(_compact(rows)))


if __name__ == "__main__":
    main()
