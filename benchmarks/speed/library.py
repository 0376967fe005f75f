"""The indices, and BoTorch's interface."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

import botorch_gittins as bg
from benchmarks.speed.timing import Case, readings, seconds


def default_gp(X: Tensor, y: Tensor) -> SingleTaskGP:
    model = SingleTaskGP(X, y[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def indices() -> Iterator[Case]:
    for size, repeats in ((10, 200), (10**6, 5)):
        mean, variance, other = torch.rand(3, size, dtype=torch.float64)
        calls = {
            "gaussian_index": partial(
                bg.gaussian_index, mean, variance, other, horizon=50
            ),
            "pandora_index": partial(
                bg.pandora_index, mean, variance, 1e6 * 1e-36**other
            ),
        }
        for name, call in calls.items():
            yield f"`{name}`, {size:,} points", {"Ours": seconds(call, repeats)}
    solves: dict[str, dict[str, Any]] = {
        "discount 0.99, n = 1..100": {"n": range(1, 101), "discount": 0.99},
        "discount 0.999, n = 1..100": {"n": range(1, 101), "discount": 0.999},
        "horizon 1,000, n = 1": {"n": 1, "horizon": 1000},
        "horizon 1e9, n = 1": {"n": 1, "horizon": 10**9},
    }
    for name, options in solves.items():
        yield (
            f"`solve_gaussian`, {name}",
            {"Ours": seconds(partial(bg.solve_gaussian, **options))},
        )
    smooth = partial(
        bg.solve_gaussian,
        range(1, 101),
        discount=0.99,
        interpolant="squared_exponential",
    )
    yield (
        "The first of these with the squared-exponential GP",
        {"Ours": seconds(smooth)},
    )


def optimisers() -> Iterator[Case]:
    default_gp(*readings(10, 2))  # the first fit pays for imports
    for count, dim, q in ((35, 4, 1), (120, 7, 1), (300, 12, 1), (45, 5, 8)):
        X, y = readings(count, dim)
        start = time.perf_counter()
        model = default_gp(X, y)
        fit_seconds = time.perf_counter() - start
        bounds = X.new_tensor([[0.0] * dim, [1.0] * dim])
        makers: dict[str, Callable[[], Any]] = {
            "Ours": partial(bg.GittinsAcquisition, model, horizon=50),
            "Ours by `optimize_acqf`": partial(
                bg.GittinsAcquisition, model, horizon=50
            ),
            "qLogNEI": partial(qLogNoisyExpectedImprovement, model, X),
        }
        if q == 1:
            makers["LogEI"] = partial(LogExpectedImprovement, model, y.max())
        times, values = {}, dict[str, float]()
        for name, make in makers.items():
            # The number of steps depends on the starts, so three seeds are averaged.
            start = time.perf_counter()
            for seed in range(3):
                torch.manual_seed(seed)
                found: Any
                if name == "Ours":
                    found = bg.optimize_index(make(), bounds, q, seed=seed)[1]
                else:
                    found = optimize_acqf(make(), bounds, q, 20, 1024, sequential=True)[
                        1
                    ]
                values[name] = values.get(name, 0) + found.mean().item() / 3
            times[name] = (time.perf_counter() - start) / 3
        print("Mean values found:", values)
        yield f"Search, q = {q}, {count} observations, {dim} dimensions", times
        if q == 1:
            yield (
                f"`fit_gp`, {count} observations, {dim} dimensions",
                {
                    "Ours": seconds(partial(bg.fit_gp, X, y, bounds=bounds)),
                    "Stock": fit_seconds,
                },
            )
