"""Runs from a safe baseline, through Ax: `python -m benchmarks.live.safety`."""

from __future__ import annotations

import logging
from itertools import groupby, product
from typing import Any

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig
from ax.exceptions.core import SearchSpaceExhausted
from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.live.hazards import DEVELOPMENT, REPORTING, Hazard
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, markdown, write_results
from botorch_gittins.ax import get_plate, gittins_strategy, pandora_strategy, recommend

HALVES = {"development": DEVELOPMENT, "reporting": REPORTING}


def _client(problem: Hazard, names: list[str], seed: int) -> Client:
    client = Client()
    client.configure_experiment(
        [RangeParameterConfig(name, (0, 1), "float", problem.grid) for name in names]
    )
    client.configure_optimization("y", ["size <= 1"] if problem.size else None)
    options: dict[str, Any] = {"budget": problem.trials + 1, "seed": seed}
    if problem.max_step:
        options["max_step"] = dict.fromkeys(names, problem.max_step)
    if problem.max_loss:
        options["max_loss"] = problem.max_loss
    strategy = pandora_strategy if problem.pandora else gittins_strategy
    client.set_generation_strategy(strategy(**options))
    return client


def safety_run(problem: str, seed: int) -> Row:
    """Each seed also moves the baseline a little, so that no run is like another."""
    set_ax_logger_levels(logging.ERROR)
    hazard, rng = (DEVELOPMENT | REPORTING)[problem], np.random.default_rng(seed)
    start = np.array(hazard.baseline)
    moved = start + rng.uniform(-0.01, 0.01, len(start))
    if not (hazard.grid or hazard.harms(moved)):
        hazard, start = hazard._replace(baseline=moved.tolist()), moved
    names = [f"x{i}" for i in range(len(start))]
    client, harmed = _client(hazard, names, seed), list[bool]()

    def run(index: int, x: np.ndarray) -> None:
        if (hazard.crashes and hazard.crashes(x)) or (
            index and rng.random() < hazard.flaky
        ):
            client.mark_trial_failed(index)
            return
        truth = {"y": hazard.reward(x)} | (
            {"size": hazard.size(x)} if hazard.size else {}
        )
        client.complete_trial(
            index, {m: rng.normal(y, hazard.noise) for m, y in truth.items()}
        )

    run(client.attach_baseline(dict(zip(names, hazard.baseline, strict=True))), start)
    while (size := min(hazard.plate, hazard.trials - len(harmed))) > 0:
        try:
            plate = get_plate(client, size, replicates=2)
        except SearchSpaceExhausted:
            break
        for index, x in zip(plate.index, plate[names].to_numpy(), strict=True):
            run(index, x)
            harmed.append(bool(hazard.harms(x)))
    best = recommend(client)
    return {
        "harmed": float(np.mean(harmed)),
        "streak": max(
            (len(list(run)) for bad, run in groupby(harmed) if bad), default=0
        ),
        "headway": float(hazard.headway(np.array([best[name] for name in names]))),
    }


def summary(name: str, runs: pd.DataFrame) -> Row:
    return {
        "Problem": name,
        "Unsafe or crashed": f"{runs.harmed.mean():.1%} ± {runs.harmed.sem():.1%}",
        "Most in a row": int(runs.streak.max()),
        "Headway": f"{runs.headway.mean():.2f} ± {runs.headway.sem():.2f}",
    }


def main() -> None:
    parser = command_line(__doc__, seeds=24)
    parser.add_argument("--half", choices=HALVES, default="reporting")
    parser.add_argument("--only", default="", help="problems with this in their names")
    arguments = parser.parse_args()
    problems = [name for name in HALVES[arguments.half] if arguments.only in name]
    jobs = [
        {"problem": p, "seed": s} for p, s in product(problems, range(arguments.seeds))
    ]
    where = arguments.logs / "safety.jsonl", arguments.workers, arguments.scheduler
    runs = pd.DataFrame(run_jobs(safety_run, jobs, *where))
    rows = [summary(*group) for group in runs.groupby("problem", sort=False)]
    print(markdown(list(rows[0]), [row.values() for row in rows]))
    if arguments.half == "reporting" and not arguments.only:
        write_results("live_safety", rows)


if __name__ == "__main__":
    main()
