"""Time the entry points beside their rivals: `python -m benchmarks.speed`.

Times are the least wall-clock time of several repeats, so run it on an idle machine.
"""

from __future__ import annotations

import argparse
import warnings

import torch

from benchmarks.speed.front_ends import calls, client, overhead, scale, study
from benchmarks.speed.library import indices, optimisers
from benchmarks.speed.processes import process
from benchmarks.tables import Row, write_results

GROUPS = {
    group.__name__: group
    for group in (indices, optimisers, client, study, calls, scale, overhead, process)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--groups", choices=GROUPS, nargs="+", default=list(GROUPS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.groups:
        rows: list[Row] = []
        for threads in arguments.threads:
            torch.set_num_threads(threads)
            for work, times in GROUPS[name]():
                rows.append({"work": work, "threads": threads, **times})
                print(rows[-1], flush=True)
        write_results(f"speed_{name}", rows)


if __name__ == "__main__":
    main()
