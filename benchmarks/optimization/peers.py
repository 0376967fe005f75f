"""Other packages, as their users run them. Each returns the point it recommends."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import optuna
import torch
from botorch.acquisition import UpperConfidenceBound, qUpperConfidenceBound
from botorch.acquisition.objective import ConstrainedMCObjective
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf, optimize_acqf_discrete
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

from benchmarks.optimization.campaign import Campaign, Point
from benchmarks.optimization.client import client_for, run_client


def stock_client(campaign: Campaign, seed: int) -> Point:
    client = client_for(campaign)
    # By default it allows five trials at a time before any has a result.
    if campaign.problem.batch > 5:
        client.configure_generation_strategy(
            initialization_budget=campaign.problem.batch
        )
    run_client(client, campaign)
    return client.get_best_parameterization()[0]


def _candidates(campaign: Campaign) -> tuple[Tensor, Callable[[int], Point]]:
    """Every row of a table, with ranks in [0, 1] and categories one-hot."""
    levels = {name: values or [] for name, values in campaign.parameters.items()}
    cells = torch.cartesian_prod(*(torch.arange(len(v)) for v in levels.values()))
    columns = [
        torch.eye(len(values))[cell]
        if isinstance(values[0], str)
        else cell[:, None] / (len(values) - 1)
        for cell, values in zip(cells.T, levels.values(), strict=True)
    ]
    return torch.cat(columns, -1).double(), lambda row: {
        name: levels[name][i] for name, i in zip(levels, cells[row], strict=True)
    }


def ucb_loop(campaign: Campaign, seed: int) -> Point:
    """A default `SingleTaskGP` and UCB with beta 1, after five random points.

    A failed trial is entered as the worst reading so far; without that, the loop would
    repeat it for ever. Batches and constraints use the Monte Carlo UCB.
    """
    dim, is_table = len(campaign.parameters), campaign.problem.is_table
    if is_table:
        choices, row_at = _candidates(campaign)
        X = choices[torch.randperm(len(choices))[:10]]
    else:
        X = torch.quasirandom.SobolEngine(dim, True, seed).draw(10).double()
    X = X[: max(5, campaign.problem.batch)]

    def point(x: Tensor) -> Point:
        if is_table:
            return row_at(int((choices == x).all(-1).nonzero()))
        return dict(zip(campaign.parameters, x.tolist(), strict=True))

    rows: list[list[float]] = []
    while True:
        for x in X[len(rows) :]:
            rows.append(list((campaign.run(point(x)) or {"y": torch.nan}).values()))
        Y = X.new_tensor(rows)
        Y = Y.nan_to_num(min(Y[~Y.isnan()].tolist(), default=0))
        model = SingleTaskGP(X, Y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if not (q := campaign.next_batch()):
            break
        acquisition: Any
        if Y.shape[-1] > 1:
            objective = ConstrainedMCObjective(
                lambda Y, X: Y[..., 0],
                [lambda Y: Y[..., 1]],
                infeasible_cost=max(0, -Y[:, 0].min().item()),
            )
            acquisition = qUpperConfidenceBound(model, 1.0, objective=objective)
        else:
            kind = UpperConfidenceBound if q == 1 else qUpperConfidenceBound
            acquisition = kind(model, 1.0)
        if is_table:
            new, _ = optimize_acqf_discrete(acquisition, q, choices, unique=False)
        else:
            bounds = X.new_tensor([[0] * dim, [1] * dim])
            new, _ = optimize_acqf(acquisition, bounds, q, 10, 256, sequential=True)
        X = torch.cat([X, new])
    mean = model.posterior(X).mean
    return point(X[(mean[:, 0] - 1e9 * mean[:, 1:].clamp_min(0).sum(-1)).argmax()])


def optuna_study(
    sampler: Any, campaign: Campaign, seed: int, best: Any = None
) -> Point:
    """Ordered levels are given to the sampler as consecutive integers."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))

    def suggest(trial: optuna.Trial, name: str, values: list[Any] | None) -> Any:
        if values is None:
            return trial.suggest_float(name, 0, 1)
        if isinstance(values[0], str):
            return trial.suggest_categorical(name, values)
        return values[trial.suggest_int(name, 0, len(values) - 1)]

    while size := campaign.next_batch():
        batch = []
        for _ in range(size):
            trial = study.ask()
            point = {k: suggest(trial, k, v) for k, v in campaign.parameters.items()}
            batch.append((trial, point))
        for trial, point in batch:
            if (readings := campaign.run(point)) is None:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
            else:
                if "c" in readings:
                    trial.set_constraint("c", readings["c"])
                study.tell(trial, readings["y"])
    return campaign.points[(best(study) if best else study.best_trial).number]


# Each peer's package, and its run.
PEERS: dict[str, tuple[str, Callable[[Campaign, int], Point]]] = {
    "Stock Client": ("ax-platform", stock_client),
    "BoTorch UCB loop": ("botorch", ucb_loop),
    "Optuna GPSampler": ("optuna", partial(optuna_study, optuna.samplers.GPSampler)),
    "Optuna TPESampler": ("optuna", partial(optuna_study, optuna.samplers.TPESampler)),
}


def peer_run(problem: str, method: str, seed: int) -> dict[str, Any]:
    """One campaign of one of `PEERS`."""
    campaign, (package, run) = Campaign(problem, seed), PEERS[method]
    start = time.process_time()
    with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
        # `Client(random_seed=...)` would repeat the same draws at every trial.
        torch.manual_seed(seed)
        best = run(campaign, seed)
    return {
        **campaign.summary(best),
        "seconds": time.process_time() - start,
        "version": f"{package} {version(package)}",
    }
