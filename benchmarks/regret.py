"""Run the regret suite: `python -m benchmarks.regret`, or with `--peers` the peers."""

from __future__ import annotations

from itertools import product

from benchmarks.optimization.ours import BETAS, our_run
from benchmarks.optimization.peers import PEERS, peer_run
from benchmarks.optimization.suite import HALVES, available
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import ROOT, write_results

METHODS = ["Gittins", "Pandora", "LogEI", *(f"UCB {beta}" for beta in BETAS)]


def main() -> None:
    parser = command_line(__doc__, seeds=24)
    parser.add_argument("--half", choices=HALVES, default="reporting")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--peer-seeds", type=int, default=8)
    parser.add_argument("--stock-seeds", type=int, default=4)
    arguments = parser.parse_args()
    name = "peers" if arguments.peers else "regret"
    seeds = dict.fromkeys(METHODS, arguments.seeds)
    seeds["GittinsSampler"] = arguments.peer_seeds
    if arguments.peers:
        seeds = dict.fromkeys(PEERS, arguments.peer_seeds)
        seeds["Stock Client"] = arguments.stock_seeds
    jobs = [
        {"problem": problem, "method": method, "seed": seed}
        for seed, problem, method in product(
            range(max(seeds.values())), available(HALVES[arguments.half]), seeds
        )
        if seed < seeds[method]
    ]
    where = arguments.logs / f"{name}.jsonl", arguments.workers, arguments.scheduler
    if arguments.peers:
        rows = run_jobs(peer_run, jobs, *where, code=[ROOT / "benchmarks"])
    else:
        rows = run_jobs(our_run, jobs, *where)
        # Only our own curves are plotted.
        rows = [r if r["method"] == "Gittins" else {**r, "curve": None} for r in rows]
    write_results(f"{name}_{arguments.half}", rows)


if __name__ == "__main__":
    main()
