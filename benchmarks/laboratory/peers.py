"""BayBE, in an environment that has it: `python -m benchmarks.laboratory.peers`."""

from __future__ import annotations

import time
import warnings
from importlib.metadata import version
from itertools import product
from typing import Any

from baybe import Campaign
from baybe.acquisition import qUCB
from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
from baybe.recommenders import BotorchRecommender, TwoPhaseMetaRecommender
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget
from baybe.utils.random import temporary_seed

from benchmarks.laboratory.bench import PLATE, PLATES, Bench, names
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import ROOT, Row, write_results


def baybe_run(problem: str, method: str, seed: int) -> Row:
    """Its defaults; or UCB at its default beta, with repeats allowed."""
    bench, start, options = Bench(problem, seed), time.process_time(), dict[str, Any]()
    parameters = [
        (
            NumericalDiscreteParameter
            if column.dtype.kind in "fi"
            else CategoricalParameter
        )(name, column.unique().tolist())
        for name, column in bench.conditions.items()
    ]
    if method == "BayBE, UCB":
        options = {
            "recommender": TwoPhaseMetaRecommender(
                recommender=BotorchRecommender(acquisition_function=qUCB())
            ),
            "allow_recommending_already_measured": True,
            "allow_recommending_already_recommended": True,
        }
    with temporary_seed(seed), warnings.catch_warnings(action="ignore"):
        space = SearchSpace.from_dataframe(bench.conditions, parameters)
        campaign = Campaign(space, NumericalTarget("y"), **options)
        for _ in range(PLATES):
            campaign.add_measurements(bench.run(campaign.recommend(PLATE)))
    seconds = time.process_time() - start
    return {**bench.summary(), "seconds": seconds, "version": version("baybe")}


if __name__ == "__main__":
    arguments = command_line(__doc__, seeds=6).parse_args()
    plans = product(range(arguments.seeds), names(), ("BayBE", "BayBE, UCB"))
    jobs = [{"problem": p, "method": m, "seed": seed} for seed, p, m in plans]
    where = arguments.logs / "baybe.jsonl", arguments.workers, arguments.scheduler
    rows = run_jobs(baybe_run, jobs, *where, code=[ROOT / "benchmarks" / "laboratory"])
    write_results("laboratory_peers", rows)
