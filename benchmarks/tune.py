"""Tune the default prior on the development half: `python -m benchmarks.tune`.

Ten seeds cannot show a difference of 5%. So each pair of runs shares a problem and a
seed, and gets opposite random changes of all the settings at once. Each round steps
along the regression of relative regret on those changes. It prints the mean of the
later
rounds.
"""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.optimization.campaign import Campaign
from benchmarks.optimization.ours import Loop
from benchmarks.optimization.suite import DEVELOPMENT, available
from benchmarks.runner import command_line, run_jobs
from botorch_gittins.model.gp.prior import Prior
from botorch_gittins.model.outliers.detection import fit_posterior
from botorch_gittins.optimiser.rules import GittinsRule

# The size of each setting's changes: added to it, or to its logarithm.
ADDED = {
    "length_by_dim": 0.12,
    "scale_by_dim": 0.3,
    "scale_by_discrete": 0.4,
    "inflation_by_dim": 0.4,
    "level": 0.25,
    "level_by_dim": 0.2,
    "level_by_count": 0.2,
    "level_by_discrete": 0.3,
    "quadratic": 0.12,
    "warping": 0.6,
}
SCALED = {
    "length": 0.2,
    "length_by_spacing": 0.25,
    "length_by_category": 0.25,
    "length_spread": 0.3,
    "common_spread": 0.3,
    "scale": 0.3,
    "scale_spread": 0.3,
    "inflation": 0.5,
    "crowding": 0.4,
    "noise": 0.7,
    "warped_noise": 0.7,
    "roughness": 0.8,
    "level_spread": 0.4,
    "coarse_quadratic": 0.6,
    "quadratic_spread": 0.4,
    "tilt_spread": 0.6,
    "effect_spread": 0.5,
    "warping_spread": 0.3,
}
# Simple regret counts for this much beside cumulative regret, each over its mean.
SIMPLE, RATE = 0.08, 10


def moved(steps: np.ndarray) -> dict[str, float]:
    """The prior's settings, so many changes from today's."""
    settings = {k: x for k, x in asdict(Prior()).items() if isinstance(x, float)}
    for (name, size), step in zip((ADDED | SCALED).items(), steps, strict=True):
        now, change = settings[name], size * step
        settings[name] = float(now + change if name in ADDED else now * np.exp(change))
    return {name: round(value, 4) for name, value in settings.items()}


def tuning_run(problem: str, seed: int, settings: str) -> dict[str, Any]:
    campaign, prior = Campaign(problem, seed), Prior(**json.loads(settings))
    rule = GittinsRule(budget=campaign.problem.budget, seed=seed)
    return Loop(campaign, rule, fit=lambda _, data: fit_posterior(data, prior)).finish()


def main() -> None:
    parser = command_line(__doc__, seeds=8)
    parser.add_argument("--rounds", type=int, default=14)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    problems = [
        name for name in available(DEVELOPMENT) if DEVELOPMENT[name].budget < 100
    ]
    path, seen = [np.zeros(len(ADDED | SCALED))], list[pd.DataFrame]()
    for turn in range(arguments.rounds):
        first = arguments.first_seed + turn * arguments.seeds
        pairs = [
            (p, s) for p in problems for s in range(first, first + arguments.seeds)
        ]
        signs = np.random.default_rng(first).choice([-1, 1], (len(pairs), len(path[0])))
        jobs = [
            {
                "problem": p,
                "seed": s,
                "settings": json.dumps(moved(path[-1] + way * sign)),
            }
            for (p, s), sign in zip(pairs, signs, strict=True)
            for way in (1, -1)
        ]
        where = arguments.logs / "tune.jsonl", arguments.workers, arguments.scheduler
        runs = pd.DataFrame(run_jobs(tuning_run, jobs, *where)).set_index("problem")
        seen.append(runs := runs[["cumulative", "simple"]])
        means = pd.concat(seen).groupby("problem").mean().clip(1e-3)
        loss = (runs / means.loc[runs.index]).to_numpy() @ [1, SIMPLE]
        # One catastrophic run should not turn a whole round.
        slope = (loss[::2] - loss[1::2]).clip(-1.5, 1.5) @ signs / (2 * len(pairs))
        path.append(path[-1] - RATE * slope)
        print(
            dict(zip(ADDED | SCALED, path[-1].round(1).tolist(), strict=True)),
            flush=True,
        )
    print(moved(np.mean(path[len(path) // 2 :], 0)))


if __name__ == "__main__":
    main()
