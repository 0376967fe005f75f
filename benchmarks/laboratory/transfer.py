"""Starting from an earlier campaign: `python -m benchmarks.laboratory.transfer`."""

from __future__ import annotations

from itertools import product

import numpy as np

from benchmarks.optimization.campaign import Campaign
from benchmarks.optimization.ours import Loop
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.optimiser.rules import GittinsRule

# Each problem, and the one on the same grid whose random trials it is given.
PAIRS = {
    "development": {
        "protein": "slice",
        "parkinsons": "protein",
        "slice": "naval",
        "naval": "parkinsons",
    },
    "reporting": {
        "car": "vehicle",
        "phoneme": "segment",
        "segment": "car",
        "vehicle": "phoneme",
        "cifar100": "imagenet",
        "imagenet": "cifar100",
    },
}
SOURCES, EARLIER, BUDGET = ("none", "related", "unrelated", "reversed"), 150, 25


def earlier_trials(problem: str, source: str, seed: int) -> list[Trial]:
    campaign, rng = Campaign(problem, seed), np.random.default_rng(seed)
    grid = {name: values or [] for name, values in campaign.parameters.items()}
    points = [
        {k: v[rng.integers(len(v))] for k, v in grid.items()} for _ in range(EARLIER)
    ]
    y = np.array([(campaign.run(point) or {})["y"] for point in points])
    if source == "unrelated":
        # Each parameter has a random effect, which wanders along its levels.
        walks = {
            k: rng.normal(size=len(v)).cumsum() / len(v) ** 0.5 for k, v in grid.items()
        }
        y = np.array([sum(walks[k][grid[k].index(p[k])] for k in p) for p in points])
    y = -y if source == "reversed" else y
    return [
        Trial(p, Status.COMPLETED, {"y": Reading(x)})
        for p, x in zip(points, y, strict=True)
    ]


def transfer_run(problem: str, other: str, source: str, seed: int) -> Row:
    related = [] if source == "none" else [earlier_trials(other, source, seed)]
    campaign = Campaign(problem, seed)
    loop = Loop(campaign, GittinsRule(budget=BUDGET, seed=seed), related=related)
    for _ in range(BUDGET):
        loop.run(1)
    return {"cumulative": campaign.summary(loop.recommended())["cumulative"]}


if __name__ == "__main__":
    parser = command_line(__doc__, seeds=10)
    parser.add_argument("--half", choices=PAIRS, default="reporting")
    arguments = parser.parse_args()
    plans = product(PAIRS[arguments.half].items(), range(arguments.seeds), SOURCES)
    jobs = [
        {"problem": p, "other": o, "source": s, "seed": seed}
        for (p, o), seed, s in plans
    ]
    where = arguments.logs / "transfer.jsonl", arguments.workers, arguments.scheduler
    write_results(f"transfer_{arguments.half}", run_jobs(transfer_run, jobs, *where))
