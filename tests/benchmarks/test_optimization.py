"""The suite is what it says, our rows are the product's, and the runner is sound."""

import numpy as np
import pytest
from dask.distributed import LocalCluster

from benchmarks.optimization.campaign import Campaign
from benchmarks.optimization.client import client_for, run_client
from benchmarks.optimization.costs import BUDGET, cost_run
from benchmarks.optimization.ours import RULES, Loop
from benchmarks.optimization.peers import peer_run
from benchmarks.optimization.suite import DEVELOPMENT, PROBLEMS, REPORTING
from benchmarks.runner import run_jobs
from botorch_gittins.ax import gittins_strategy, pandora_strategy, recommend


@pytest.mark.parametrize(
    ("problem", "method", "strategy"),
    [
        ("branin-constraint", "Gittins", gittins_strategy),
        ("suzuki-plates", "Gittins", gittins_strategy),
        ("gp4-failures", "Pandora", pandora_strategy),
        ("car", "Pandora", pandora_strategy),
    ],
)
def test_our_rows_suggest_what_the_client_does(problem, method, strategy):
    options = {"budget": PROBLEMS[problem].budget, "seed": 3}
    loop, campaign = (
        Loop(Campaign(problem, 3), RULES[method](**options)),
        Campaign(problem, 3),
    )
    while size := loop.campaign.next_batch():
        loop.run(size)
    client = client_for(campaign)
    client.set_generation_strategy(strategy(**options))
    run_client(client, campaign)
    assert campaign.points == loop.campaign.points
    assert recommend(client) == loop.recommended()


def test_the_halves_share_no_source():
    sources = [{p.source for p in half.values()} for half in (DEVELOPMENT, REPORTING)]
    assert not set.intersection(*sources)


@pytest.mark.parametrize("name", [n for n, p in PROBLEMS.items() if not p.is_table])
def test_no_point_beats_the_stated_best(name):
    campaign = Campaign(name, 1)
    X = np.random.default_rng(0).random((500, len(campaign.parameters)))
    truths = [campaign.truth(dict(zip(campaign.parameters, x, strict=True))) for x in X]
    allowed = [y for y, beyond in truths if beyond <= 0 or not campaign.problem.trouble]
    assert max(allowed) <= campaign.best + 1e-6 * campaign.sd


def test_every_rule_opens_alike_and_improves():
    curves = [
        Loop(Campaign("demo", 0), rule(budget=30)).finish()["curve"]
        for rule in RULES.values()
    ]
    assert len({tuple(curve) for curve in curves}) > len(curves) / 2
    assert sum(c[-1] - c[-2] for c in curves) < sum(c[0] for c in curves)


def test_a_peer_records_its_version():
    assert peer_run("branin", "Optuna TPESampler", 0)["version"].startswith("optuna ")


def test_a_cost_run_ends_with_its_budget():
    spent = cost_run("branin", "Pandora", 0.0, 0)["spent"]
    assert spent[-2] < BUDGET <= spent[-1]


def test_the_runner_resumes_until_the_code_changes_and_agrees_with_dask(tmp_path):
    def square(seed):
        done.append(seed)
        return {"square": seed**2}

    def run(**options):
        done.clear()
        return run_jobs(
            square, jobs, tmp_path / "runs.jsonl", 1, code=[tmp_path], **options
        )

    done, jobs = [], [{"seed": seed} for seed in range(3)]
    rows = run()
    (log,) = tmp_path.glob("*.jsonl")
    log.write_bytes(log.read_bytes()[:-5])
    assert (run(), done) == (rows, [2])
    (tmp_path / "code.py").write_text("changed = True")
    assert (run(), done) == (rows, [0, 1, 2])
    (tmp_path / "code.py").write_text("changed = 2")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        assert run(scheduler=cluster.scheduler_address) == rows
