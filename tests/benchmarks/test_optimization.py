"""The quick loop's models and rivals are BoTorch's, and the runner is repeatable."""

import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.sampling import SobolQMCNormalSampler
from dask.distributed import LocalCluster
from gpytorch.mlls import ExactMarginalLogLikelihood

from benchmarks.optimization.client import client_run
from benchmarks.optimization.quick import data, open_campaign, quick_run, step_rng
from benchmarks.optimization.rivals import METHODS, Step
from benchmarks.optimization.suite import SETTINGS, Campaign
from benchmarks.optimization.surrogate import Fit, Posterior
from benchmarks.runner import run_jobs
from botorch_gittins import GittinsAcquisition, fit_gp


def both_models(setting, model, pending=0):
    campaign = Campaign(SETTINGS[setting], 0)
    domain = open_campaign(campaign, 0, 16)
    X, y = data(campaign)
    if model == "ours":
        encoding = domain.encoding
        options = {"levels": encoding.levels, "categories": encoding.categories}
        gp = fit_gp(X, y, bounds=encoding.bounds, **options)
    else:
        gp = SingleTaskGP(X, y[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(gp.likelihood, gp))
    fit = Fit(model, domain, X, y)
    points = domain.space.sample(50, step_rng(0, 0))
    posterior = Posterior(fit, torch.cat([X, points[:pending]]), y)
    return gp, Step(posterior, 20, 40, step_rng(1, 0)), points


@pytest.mark.parametrize("setting", ["hartmann3", "arylation"])
def test_the_quick_index_is_the_acquisitions(setting):
    gp, step, X = both_models(setting, "ours", pending=2)
    fit = step.posterior.fit
    quick = fit.centre + fit.scale * METHODS["Gittins"](step)(X)
    real = GittinsAcquisition(gp, horizon=22, X_pending=X[:2])(X[:, None])
    torch.testing.assert_close(quick, real, atol=1e-5, rtol=1e-5)


def test_the_default_model_and_log_ei_are_botorchs():
    gp, step, X = both_models("hartmann3", "default")
    fit = step.posterior.fit
    best = fit.centre + fit.scale * step.posterior.y.max()
    quick = fit.scale * METHODS["LogEI"](step)(X).exp()
    real = LogExpectedImprovement(gp, best)(X[:, None]).exp()
    torch.testing.assert_close(quick, real, atol=0.03 * real.max().item(), rtol=0)


@pytest.mark.parametrize("pending", [0, 2])
def test_noisy_ei_is_botorchs(pending):
    gp, step, X = both_models("hartmann3", "ours", pending)
    sampler = SobolQMCNormalSampler(torch.Size([4096]), seed=0)
    tried = step.posterior.points
    real = qLogNoisyExpectedImprovement(gp, tried, sampler, prune_baseline=False)(
        X[:, None]
    )
    quick = step.posterior.fit.scale * METHODS["qLogNEI"](step)(X)
    torch.testing.assert_close(quick, real.exp(), atol=0.1 * quick.max().item(), rtol=0)


@pytest.mark.parametrize("model", ["default", "ours"])
def test_thompson_draws_have_the_posteriors_moments(model):
    _, step, X = both_models("levy4", model)
    draws = torch.stack([METHODS["Thompson"](step)(X) for _ in range(1000)])
    mean, variance, _ = step.posterior.at(X)
    assert ((draws.mean(0) - mean) / variance.sqrt()).abs().max() < 0.15
    assert (draws.var(0) / variance).tolist() == pytest.approx([1] * 50, rel=0.25)


def test_every_method_opens_alike_and_improves():
    traces = [quick_run("branin", method, "ours", 0)["trace"] for method in METHODS]
    assert len({tuple(trace[:3]) for trace in traces}) == 1
    assert all(len(trace) == 30 and min(trace[3:]) < min(trace[:3]) for trace in traces)


def test_the_demos_rivals_open_as_the_strategy_does():
    ours, rival = (
        client_run("demo", method, 0)["trace"] for method in ("Gittins", "UCB 2")
    )
    assert ours[:3] == rival[:3]
    assert ours != rival


def test_the_runner_resumes_and_agrees_with_dask(tmp_path):
    jobs = [
        {"setting": "branin", "method": "Thompson", "model": "ours", "seed": s}
        for s in range(3)
    ]
    log = tmp_path / "runs.jsonl"
    rows = run_jobs(quick_run, jobs, log, workers=1)
    log.write_bytes(log.read_bytes()[:-40])
    redone = []

    def counting(**job):
        redone.append(job)
        return quick_run(**job)

    assert run_jobs(counting, jobs, log, workers=1) == rows
    assert redone == jobs[2:]
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        address = cluster.scheduler_address
        assert (
            run_jobs(quick_run, jobs, tmp_path / "dask.jsonl", scheduler=address)
            == rows
        )
