"""Gittins against the field on independent arms: `python -m benchmarks.bandits.field`.

Rivals with a parameter are tuned on one seed and reported on others. Finished blocks
of runs are kept in `runs/`, so an interrupted command resumes.
"""

from __future__ import annotations

import torch

from benchmarks.bandits.rivals import (
    BayesUCB,
    InformationDirected,
    OptimisticGittins,
    ScaledThompson,
)
from benchmarks.runner import run_jobs
from benchmarks.tables import ROOT, Row, write_results
from botorch_gittins import bandits

PULLS, BLOCK, TUNING_SEED = 500, 1000, 1000
PROBLEMS: dict[str, bandits.FamilyBelief] = {
    "10 Bernoulli arms": bandits.BetaBelief(10, learn=False),
    "10 Gaussian arms": bandits.GaussianBelief(10, learn=False),
    "5 arms of unequal noise": bandits.GaussianBelief(
        5, noise_variance=[sd**2 for sd in (0.1, 0.25, 1, 4, 10)], learn=False
    ),
}
LEARNING = "Gittins, with the default belief"
FIXED = {
    LEARNING: bandits.Gittins(horizon=PULLS),
    "Gittins": bandits.Gittins(horizon=PULLS),
    "Information-directed": InformationDirected(),
    "Greedy": bandits.EpsilonGreedy(0),
}
TUNABLE = {
    "Thompson": (ScaledThompson, (1, 0.7, 0.5, 0.35, 0.25)),
    "Bayes-UCB": (BayesUCB, (0.3, 1, 3, 10, 30, 100)),
    "Optimistic Gittins": (OptimisticGittins, (3, 1, 0.3, 0.1, 0.03, 0.01)),
}


def play(problem: str, policy: str, scale: float, seed: int, runs: int) -> Row:
    rule = FIXED[policy] if policy in FIXED else TUNABLE[policy][0](scale)
    truth = PROBLEMS[problem]
    belief = truth.copy()
    belief.learn = policy == LEARNING
    result = bandits.simulate(rule, belief, PULLS, runs=runs, seed=seed, truth=truth)
    return {"regret": result.cumulative_regret.tolist()}


def regrets(problem: str, policy: str, scale: float, seeds: range) -> torch.Tensor:
    job = {"problem": problem, "policy": policy, "scale": scale, "runs": BLOCK}
    jobs = [job | {"seed": seed} for seed in seeds]
    rows = run_jobs(play, jobs, ROOT / "runs" / "bandits_field.jsonl", workers=1)
    return torch.tensor([x for row in rows for x in row["regret"]], dtype=torch.float64)


def compare(problem: str) -> list[Row]:
    entries = [(policy, "as published", 1.0) for policy in (*FIXED, *TUNABLE)]
    tuning = range(TUNING_SEED, TUNING_SEED + 1)
    for policy, (_, scales) in TUNABLE.items():
        means = {s: float(regrets(problem, policy, s, tuning).mean()) for s in scales}
        entries.append((policy, "tuned", min(means, key=means.__getitem__)))
    most = 20 if isinstance(PROBLEMS[problem], bandits.BetaBelief) else 5
    gittins, rows = regrets(problem, "Gittins", 1, range(most)), []
    for policy, setting, scale in entries:
        # Slow rivals play only the first of the blocks that Gittins plays.
        blocks = {"Gittins": most, "Thompson": most, "Information-directed": 2}.get(
            policy, 5
        )
        regret = regrets(problem, policy, scale, range(blocks))
        rows.append(
            {
                "problem": problem,
                "policy": policy,
                "setting": setting,
                "scale": scale,
                "runs": len(regret),
                "regret": bandits.Estimate.of(regret),
                "excess": bandits.Estimate.of(regret - gittins[: len(regret)]),
            }
        )
    return rows


if __name__ == "__main__":
    write_results(
        "bandits_field", [row for problem in PROBLEMS for row in compare(problem)]
    )
