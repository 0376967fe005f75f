"""Our side of the comparison: `python -m benchmarks.contexts`."""

from __future__ import annotations

import time
from itertools import product

import numpy as np

from benchmarks.contexts.visitors import DEVELOPMENT, REPORTING, visitors
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins import bandits


def our_run(problem: str, seed: int) -> Row:
    stream, start, chosen = visitors(problem, seed), time.process_time(), list[int]()
    belief = bandits.ContextualBelief(stream.rates.shape[-1])
    policy, rng = bandits.Gittins(horizon=len(stream.luck)), np.random.default_rng(seed)
    for rows in stream.batches():
        features = stream.features[rows]
        if "segments" in problem:
            features = features.argmax(-1).astype(str)
        distinct, who = np.unique(features, axis=0, return_inverse=True)
        # Until results come back, the same visitor gets the same answer.
        arms = np.array([policy.choose(belief.at(x), seed=rng) for x in distinct])[
            who.ravel()
        ]
        belief.update(arms, stream.rewards(rows, arms), context=features)
        chosen += arms.tolist()
    return {"regret": stream.regret(chosen), "seconds": time.process_time() - start}


if __name__ == "__main__":
    parser = command_line(__doc__, seeds=24)
    parser.add_argument(
        "--half", choices=["development", "reporting"], default="reporting"
    )
    arguments = parser.parse_args()
    problems = REPORTING if arguments.half == "reporting" else DEVELOPMENT
    jobs = [
        {"problem": p, "seed": s} for s, p in product(range(arguments.seeds), problems)
    ]
    where = arguments.logs / "contexts.jsonl", arguments.workers, arguments.scheduler
    write_results(f"contexts_{arguments.half}", run_jobs(our_run, jobs, *where))
