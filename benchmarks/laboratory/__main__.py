"""Our side, through the public calls: `python -m benchmarks.laboratory`."""

from __future__ import annotations

import time
from itertools import product

from benchmarks.laboratory.bench import LISTS, PLATE, PLATES, Bench, names
from benchmarks.optimization.client import make_client
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins.ax import attach_table, get_plate, gittins_strategy, set_candidates


def our_run(problem: str, replicates: int, seed: int) -> Row:
    bench, start = Bench(problem, seed), time.process_time()
    levels = {name: sorted(x.unique().tolist()) for name, x in bench.conditions.items()}
    client = make_client(levels)
    client.set_generation_strategy(gittins_strategy(budget=PLATE * PLATES, seed=seed))
    if problem in LISTS:
        set_candidates(client, bench.conditions)
    for _ in range(PLATES):
        attach_table(client, bench.run(get_plate(client, PLATE, replicates=replicates)))
    return {**bench.summary(), "seconds": time.process_time() - start}


if __name__ == "__main__":
    arguments = command_line(__doc__, seeds=6).parse_args()
    plans = product(range(arguments.seeds), names(), (PLATE, 1))
    jobs = [{"problem": p, "replicates": most, "seed": seed} for seed, p, most in plans]
    where = arguments.logs / "laboratory.jsonl", arguments.workers, arguments.scheduler
    write_results("laboratory", run_jobs(our_run, jobs, *where))
