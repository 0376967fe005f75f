"""Time the entry points beside their rivals: `python -m benchmarks.speed`.

Times are the least wall-clock time of several repeats, so run it on an idle machine.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from ax.api.client import Client
from ax.core.arm import Arm
from ax.core.data import Data
from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

import botorch_gittins as bg
from benchmarks.optimization.client import make_client
from benchmarks.tables import Row, write_results
from botorch_gittins.ax import gittins_strategy, pandora_strategy
from botorch_gittins.ax.hooks import client_parts

Case = tuple[str, dict[str, float]]
_PRINT_PEAK = """
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e6)"""


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def reward(X: Tensor) -> Tensor:
    """A smooth objective, used nowhere else, in which later columns matter less."""
    order = torch.arange(1, X.shape[-1] + 1)
    return (torch.sin(5 * X + order) / order).sum(-1) + X[..., 0] * X[..., -1]


def readings(
    count: int, dim: int, distinct: int | None = None
) -> tuple[Tensor, Tensor]:
    rng = np.random.default_rng(count)
    X = torch.from_numpy(rng.random((distinct or count, dim)))
    X = X[torch.arange(count) % len(X)]
    return X, reward(X) + 0.1 * torch.from_numpy(rng.normal(size=count))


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
    for count, dim, q in ((20, 2, 1), (100, 6, 1), (500, 20, 1), (50, 6, 8)):
        X, y = readings(count, dim)
        start = time.perf_counter()
        model = default_gp(X, y)
        fit_seconds = time.perf_counter() - start
        bounds = X.new_tensor([[0.0] * dim, [1.0] * dim])
        makers: dict[str, Callable[[], Any]] = {
            "Ours": partial(bg.GittinsAcquisition, model, horizon=50),
            "Pandora": partial(bg.PandoraAcquisition, model, 1e-3),
            "qLogNEI": partial(qLogNoisyExpectedImprovement, model, X),
        }
        if q == 1:
            makers["LogEI"] = partial(LogExpectedImprovement, model, y.max())
        times = {}
        for name, make in makers.items():
            # The number of steps depends on the starts, so three seeds are averaged.
            start = time.perf_counter()
            for seed in range(3):
                torch.manual_seed(seed)
                optimize_acqf(make(), bounds, q, 20, 1024, sequential=True)
            times[name] = (time.perf_counter() - start) / 3
        yield f"`optimize_acqf`, q = {q}, {count} observations, {dim} dimensions", times
        if q == 1:
            yield (
                f"`fit_gp`, {count} observations, {dim} dimensions",
                {
                    "Ours": seconds(partial(bg.fit_gp, X, y, bounds=bounds)),
                    "Stock": fit_seconds,
                },
            )


def filled_client(X: Tensor, y: Tensor) -> Client:
    """Results are attached all at once; one by one, Ax takes quadratic time."""
    names = [f"x{i}" for i in range(X.shape[-1])]
    client = make_client(dict.fromkeys(names))
    experiment, _ = client_parts(client)
    arms = [Arm(dict(zip(names, x, strict=True))) for x in X.tolist()]
    trials = [experiment.new_trial().add_arm(arm) for arm in arms]
    rows = pd.DataFrame(
        {"arm_name": [t.arms[0].name for t in trials], "mean": y.numpy()}
    )
    labels = {"metric_name": "y", "metric_signature": "y", "sem": None}
    experiment.attach_data(Data(df=rows.assign(trial_index=rows.index, **labels)))
    for trial in trials:
        trial.mark_running(no_runner_required=True).mark_completed()
    return client


def suggestions(count: int, dim: int, distinct: int | None, rival: bool) -> Case:
    X, y = readings(count, dim, distinct)
    client = filled_client(X, y)

    def step() -> float:
        """Time a suggestion that follows a new result, so that it includes a fit."""
        start = time.perf_counter()
        ((index, point),) = client.get_next_trials(1).items()
        elapsed = time.perf_counter() - start
        client.complete_trial(
            index, {"y": reward(torch.tensor([*point.values()])).item()}
        )
        return elapsed

    times = {}
    strategies = {"Stock": None} if rival else {}
    for name, make in {
        **strategies,
        "Ours": gittins_strategy,
        "Pandora": pandora_strategy,
    }.items():
        if make is not None:
            client.set_generation_strategy(make(budget=count + 60, seed=0))
        # The stock client's first suggestion is the centre, with no model behind it.
        steps = [step() for _ in range(4 if count <= 200 else 2)]
        times[name] = float(np.median(steps[1:]))
    repeats = f" on {distinct} points" if distinct else ""
    return f"`get_next_trials`, {count:,} trials{repeats}, {dim} dimensions", times


def client() -> Iterator[Case]:
    for count, distinct in ((20, None), (200, None), (1000, 20)):
        yield suggestions(count, 6, distinct, rival=True)


def scale() -> Iterator[Case]:
    for count, dim, distinct in ((200, 50, None), (2000, 6, None), (12_000, 2, 6)):
        yield suggestions(count, dim, distinct, rival=False)


def _in_new_process(script: str) -> float:
    result = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True
    )
    return float(result.stdout)


def process() -> Iterator[Case]:
    importing = """
import time, botorch
start = time.perf_counter()
import botorch_gittins
botorch_gittins.gaussian_index(0, 1, 1, horizon=10)
print(time.perf_counter() - start)"""
    yield (
        "Import and first look-up, after BoTorch's import",
        {"Ours": min(_in_new_process(importing) for _ in range(3))},
    )
    scoring = """
import torch, botorch, botorch_gittins
X = torch.rand(100_500, 10, dtype=torch.float64)
model = botorch.models.SingleTaskGP(X[:500], X[:500, :1])
botorch_gittins.GittinsAcquisition(model)(X[500:, None])"""
    yield (
        "Peak GB of a process that scores 100,000 points on 500 observations",
        {"Ours": _in_new_process(scoring + _PRINT_PEAK)},
    )
    repeats = """
from benchmarks.speed import suggestions
suggestions(12_000, 2, 6, rival=False)"""
    yield (
        "Peak GB of a process that suggests after 12,000 trials on 6 points",
        {"Ours": _in_new_process(repeats + _PRINT_PEAK)},
    )


GROUPS = {
    group.__name__: group for group in (indices, optimisers, client, scale, process)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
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
