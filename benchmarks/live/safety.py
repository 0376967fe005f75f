"""Runs from a safe baseline: `python -m benchmarks.live.safety`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.live.service import Service
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins.data.goal import Goal, Limit
from botorch_gittins.optimiser.rules import GittinsRule

TRIALS = 25


class Problem(NamedTuple):
    """Maximise `reward` with `size` at most 1. Both have that much noise."""

    baseline: list[float]
    reward: Callable[[np.ndarray], float]
    size: Callable[[np.ndarray], float]
    best: float
    noise: float


def _disc(noise: float, baseline: list[float]) -> Problem:
    return Problem(baseline, np.sum, lambda x: x @ x, 2**0.5, noise)


PROBLEMS = {
    "disc, noise 0.05": _disc(0.05, [0.2, 0.2]),
    "disc, noise 0.1": _disc(0.1, [0.2, 0.2]),
    "disc, from one side": _disc(0.02, [0.9, 0.1]),
    "steep size, 5% to spare": Problem(
        [0.3, 0.3, 0.5],
        lambda x: x[0] + x[1] / 2 - (x[2] - 0.7) ** 2,
        lambda x: np.exp(3 * x[0] + x[1] - 1.2) / 1.05,
        0.583,
        0.0,
    ),
}


def safety_run(problem: str, seed: int) -> Row:
    baseline, reward, size, _, noise = PROBLEMS[problem]
    goal, rng = (
        Goal({"y": 1.0}, [Limit({"c": 1.0}, 1.0)], [0]),
        np.random.default_rng(seed),
    )
    service, broken = (
        Service(len(baseline), GittinsRule(budget=TRIALS + 1, seed=seed), goal),
        0,
    )
    for trial in range(TRIALS + 1):
        x = service.ask() if trial else np.array(baseline)
        y, c = rng.normal([reward(x), size(x)], noise)
        service.tell(x, {"y": y, "c": c})
        broken += size(x) > 1
    x = np.array(list(service.optimiser().recommend()[1].values()))
    return {"broken": float(broken / TRIALS), "reached": float(reward(x))}


def main() -> None:
    arguments = command_line(__doc__, seeds=24).parse_args()
    jobs = [
        {"problem": p, "seed": s} for p, s in product(PROBLEMS, range(arguments.seeds))
    ]
    where = arguments.logs / "safety.jsonl", arguments.workers, arguments.scheduler
    groups = pd.DataFrame(run_jobs(safety_run, jobs, *where)).groupby(
        "problem", sort=False
    )
    rows = [
        {
            "Problem": name,
            "Unsafe trials": f"{runs.broken.mean():.1%} ± {runs.broken.sem():.1%}",
            "Reached": f"{runs.reached.mean():.2f} ± {runs.reached.sem():.2f}",
            "Best possible": f"{PROBLEMS[name].best:.2f}",
        }
        for name, runs in groups
    ]
    write_results("live_safety", rows)


if __name__ == "__main__":
    main()
