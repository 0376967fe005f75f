"""MABWiser and Vowpal Wabbit: `python -m benchmarks.contexts.peers`."""

from __future__ import annotations

import time
from importlib.metadata import version
from itertools import product

import numpy as np
import pandas as pd
from mabwiser.mab import MAB, LearningPolicy
from vowpalwabbit import Workspace

from benchmarks.contexts.visitors import REPORTING, Visitors, visitors
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import ROOT, Row, write_results

_ALPHAS, _RIDGES, _TUNING_SEEDS = (0.03, 0.1, 0.3, 1.0), (1.0, 10.0), range(1000, 1004)


def _mabwiser(stream: Visitors, policy: object, seed: int) -> list[int]:
    """It fits no intercept, so it is given one. The first batch is split evenly."""
    arms, chosen = list(range(stream.rates.shape[-1])), list[int]()
    bandit, X = (
        MAB(arms, policy, seed=seed),
        np.c_[stream.features, 1 + 0 * stream.luck],
    )
    for rows in stream.batches():
        served = bandit.predict(X[rows]) if chosen else np.resize(arms, stream.batch)
        served = np.atleast_1d(served)
        bandit.partial_fit(served, stream.rewards(rows, served), X[rows])
        chosen += served.tolist()
    return chosen


def _wabbit(stream: Visitors, seed: int) -> list[int]:
    arms, chosen = stream.rates.shape[-1], list[int]()
    learner = Workspace(f"--cb_explore {arms} --quiet --random_seed {seed}")
    rng = np.random.default_rng(seed)
    for rows in stream.batches():
        texts = [
            "| " + " ".join(f"f{i}:{x[i]}" for i in x.nonzero()[0])
            for x in stream.features[rows]
        ]
        chances = np.array([learner.predict(text) for text in texts])
        served = np.array([rng.choice(arms, p=p / p.sum()) for p in chances])
        results = zip(texts, served, stream.rewards(rows, served), chances, strict=True)
        for text, arm, reward, chance in results:
            learner.learn(f"{arm + 1}:{-reward}:{chance[arm]} {text}")
        chosen += served.tolist()
    return chosen


def peer_run(problem: str, method: str, alpha: float, ridge: float, seed: int) -> Row:
    stream, start = visitors(problem, seed), time.process_time()
    if method == "Vowpal Wabbit":
        package, chosen = "vowpalwabbit", _wabbit(stream, seed)
    else:
        policy = getattr(LearningPolicy, method)(alpha=alpha, l2_lambda=ridge)
        package, chosen = "mabwiser", _mabwiser(stream, policy, seed)
    return {
        "regret": stream.regret(chosen),
        "seconds": time.process_time() - start,
        "version": f"{package} {version(package)}",
    }


def main() -> None:
    arguments = command_line(__doc__, seeds=24).parse_args()
    where = arguments.logs / "contexts.jsonl", arguments.workers, arguments.scheduler
    keys = ["problem", "method", "alpha", "ridge"]

    def run(plans: list[tuple], seeds: range) -> list[Row]:
        jobs = [dict(zip(keys, p, strict=True), seed=s) for p in plans for s in seeds]
        return run_jobs(peer_run, jobs, *where, code=[ROOT / "benchmarks" / "contexts"])

    grid = list(product(REPORTING, ("LinUCB", "LinTS"), _ALPHAS, _RIDGES))
    means = pd.DataFrame(run(grid, _TUNING_SEEDS)).groupby(keys).regret.mean()
    best = means.groupby(keys[:2]).idxmin().tolist()
    best += [(problem, "Vowpal Wabbit", 0.0, 0.0) for problem in REPORTING]
    write_results("contexts_peers", run(best, range(arguments.seeds)))


if __name__ == "__main__":
    main()
