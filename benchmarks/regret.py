"""Run the cumulative-regret suite: `python -m benchmarks.regret`."""

from __future__ import annotations

from itertools import product

import numpy as np

from benchmarks.optimization.client import client_run
from benchmarks.optimization.quick import INITIAL, quick_run
from benchmarks.optimization.rivals import METHODS
from benchmarks.optimization.suite import DEVELOPMENT, REPORTING
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results

# The methods whose regret over time is kept, at each tenth of the budget.
PLOTTED = {
    "Gittins": "ours",
    "qLogNEI": "default",
    "Thompson": "default",
    "UCB 2": "default",
}


def _compact(rows: list[Row]) -> list[Row]:
    for row in rows:
        tenths = np.cumsum(row.pop("trace")).reshape(10, -1)[:, -1]
        if PLOTTED.get(row["method"], "") == row.get("model"):
            row["curve"] = tenths.round(2).tolist()
    return rows


def main() -> None:
    parser = command_line(__doc__, seeds=30)
    parser.add_argument("--client-seeds", type=int, default=4)
    parser.add_argument(
        "--half", choices=["reporting", "development"], default="reporting"
    )
    arguments = parser.parse_args()
    settings = REPORTING if arguments.half == "reporting" else DEVELOPMENT
    where = arguments.workers, arguments.scheduler

    jobs = [
        {"setting": setting, "method": method, "model": model, "seed": seed}
        for seed, setting, method, model in product(
            range(arguments.seeds), settings, METHODS, INITIAL
        )
    ]
    rows = run_jobs(quick_run, jobs, arguments.logs / "quick.jsonl", *where)
    write_results(f"regret_{arguments.half}", _compact(rows))

    jobs = [
        {"setting": setting, "method": method, "seed": seed}
        for seed, setting, method in product(
            range(arguments.client_seeds), settings, ["stock", "Gittins"]
        )
    ]
    rows = run_jobs(client_run, jobs, arguments.logs / "client.jsonl", *where)
    write_results(f"client_{arguments.half}", _compact(rows))


if __name__ == "__main__":
    main()
