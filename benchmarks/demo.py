"""A chemistry campaign by four rules: `python -m benchmarks.demo`."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.optimization.campaign import Campaign
from benchmarks.optimization.ours import our_run
from benchmarks.optimization.plots import plot_curves
from benchmarks.optimization.suite import DEMO
from benchmarks.runner import run_jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--plot", type=Path, default=Path("runs/demo.png"))
    arguments = parser.parse_args()
    print(
        f"Direct arylation: {DEMO.budget} trials among 1,728 measured reactions",
        "(Shields et al., 2021), read with simulated noise of 5 points of yield.",
        "All methods share the optimiser, its model and the seeds.",
        sep="\n",
    )
    jobs = [
        {"problem": "demo", "method": method, "seed": seed}
        for seed in range(arguments.seeds)
        for method in ("Gittins", "LogEI", "UCB 2", "Thompson")
    ]
    with tempfile.TemporaryDirectory() as folder:
        runs = pd.DataFrame(run_jobs(our_run, jobs, Path(folder, "demo.jsonl")))

    problem = Campaign("demo", 0)
    runs["curve"] = [np.array(curve) * problem.sd for curve in runs.curve]
    regret = runs.cumulative * problem.sd
    ours = regret[runs.method == "Gittins"].set_axis(range(arguments.seeds))
    table = pd.DataFrame(
        {
            "total yield": DEMO.budget * problem.best - regret,
            "cumulative regret": regret,
            "regret less Gittins's": regret - runs.seed.map(ours),
            "yield of best point": problem.best - runs.simple * problem.sd,
        }
    ).groupby(runs.method, sort=False)
    print(f"\nTrue yields, as mean ± standard error over {arguments.seeds} seeds:\n")
    print(table.agg(lambda x: f"{x.mean():.0f} ± {x.sem():.0f}").to_string())
    plot_curves(
        {"Direct arylation": (DEMO.budget, runs)}, "points of yield", arguments.plot
    )
    print(f"\nPlot: {arguments.plot}")


if __name__ == "__main__":
    main()
