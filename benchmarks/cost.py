"""Run the suite for the best point for the money: `python -m benchmarks.cost`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.optimization.costs import (
    DEVELOPMENT,
    FIXED_RATES,
    HALF,
    PRICES,
    REPORTING,
    TABLES,
    cost_run,
)
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results

METHODS = [
    "Pandora",
    "qLogNEI",
    "LogEI",
    *(f"Fixed rate {rate}" for rate in FIXED_RATES),
]
PER_COST = "LogEI per cost"


def _jobs(setting: str, seed: int) -> Iterator[Row]:
    varying = ["measured"] if setting in TABLES else ["rising", "falling"]
    plans = [("equal", method, 0.0) for method in METHODS]
    plans += [
        (costs, method, 0.0)
        for costs in varying
        for method in (*METHODS, PER_COST, HALF)
    ]
    plans += [(varying[0], "Pandora", price) for price in PRICES]
    # These ignore the price, so one long run serves for all three.
    plans += [(varying[0], method, 1.0) for method in ("qLogNEI", PER_COST)]
    for costs, method, price in plans:
        yield {
            "setting": setting,
            "costs": costs,
            "method": method,
            "price": price,
            "seed": seed,
        }


def _compact(rows: list[Row]) -> Iterator[Row]:
    """The regret when the budget is spent, or the regret and the spend."""
    for row in rows:
        job = {
            name: row[name] for name in ("setting", "costs", "method", "price", "seed")
        }
        spent, simple = row["spent"], row["simple"]
        if row["price"] == 0:
            # The trial that crosses the budget does not count.
            last = max(0, np.searchsorted(spent, row["budget"], "right").item() - 1)
            yield {**job, "regret": simple[last]}
        elif row["method"] == "Pandora":
            yield {**job, "regret": simple[-1], "spent": spent[-1]}

    fixed = pd.DataFrame(row for row in rows if row["price"] == 1)
    for _, runs in fixed.groupby(["setting", "method"]):
        length = runs.spent.map(len).min()
        spent, simple = (
            np.array([x[:length] for x in runs[name]]) for name in ("spent", "simple")
        )
        for price in PRICES:
            best = (simple + price * spent).mean(0).argmin()
            ends = runs.assign(
                price=price, regret=simple[:, best], spent=spent[:, best]
            )
            yield from ends.drop(columns="simple").to_dict("records")


def main() -> None:
    parser = command_line(__doc__, seeds=20)
    parser.add_argument(
        "--half", choices=["reporting", "development"], default="reporting"
    )
    parser.add_argument(
        "--grids", type=Path, help="the CSV file of the LDA and SVM grids"
    )
    arguments = parser.parse_args()
    settings = list(REPORTING if arguments.half == "reporting" else DEVELOPMENT)
    if arguments.grids is None:
        print("Skipping the LDA and SVM grids, which need --grids.")
        settings = [name for name in settings if name not in ("lda", "svm")]
    rows = run_jobs(
        partial(cost_run, grids=arguments.grids),
        [
            job
            for seed in range(arguments.seeds)
            for name in settings
            for job in _jobs(name, seed)
        ],
        arguments.logs / "cost.jsonl",
        arguments.workers,
        arguments.scheduler,
    )
    write_results(f"cost_{arguments.half}", list(_compact(rows)))


if __name__ == "__main__":
    main()
