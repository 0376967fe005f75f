"""Many random experiments through every interface: `python -m benchmarks.soak`."""

from __future__ import annotations

import logging
import sys
import traceback
from typing import Any

import optuna
from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.properties.random_experiment import RandomExperiment
from benchmarks.properties.random_study import random_stream, random_study
from benchmarks.properties.run import MACHINES, run_machine
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import write_results

# Of each machine, for each seed.
_RUNS = 3


def soak_run(seed: int) -> dict[str, Any]:
    """Random experiments and the machines; their suggestions, or the fault."""
    set_ax_logger_levels(logging.ERROR)
    optuna.logging.set_verbosity(logging.ERROR)
    try:
        made = (
            RandomExperiment(seed).run(20)
            + random_study(seed, 16)
            + random_stream(seed, 30)
        )
        for machine in MACHINES:
            run_machine(machine, seed, _RUNS, steps=25)
        return {"suggestions": made, "fault": None}
    except Exception:
        return {"suggestions": 0, "fault": traceback.format_exc()}


def main() -> None:
    arguments = command_line(__doc__, seeds=20).parse_args()
    jobs = [{"seed": seed} for seed in range(arguments.seeds)]
    log = arguments.logs / "soak.jsonl"
    rows = run_jobs(soak_run, jobs, log, arguments.workers, arguments.scheduler)
    faults = [f"Seed {row['seed']}: {row['fault']}" for row in rows if row["fault"]]
    print(*faults, sep="\n")
    total = sum(row["suggestions"] for row in rows)
    write_results(
        "soak",
        [
            {
                "Random experiments": 3 * len(rows),
                "Their suggestions": total,
                "Runs of the machines": _RUNS * len(MACHINES) * len(rows),
                "Faults": len(faults),
            }
        ],
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
