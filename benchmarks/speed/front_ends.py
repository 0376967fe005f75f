"""Ax's `Client` and Optuna's `Study`."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import optuna
import pandas as pd
import torch
from ax.api.client import Client
from optuna.trial import TrialState
from torch import Tensor

from benchmarks.optimization.client import make_client
from benchmarks.speed.timing import Case, readings, reward, seconds
from botorch_gittins.ax import (
    attach_table,
    bandit_strategy,
    complete_split,
    get_plate,
    get_split,
    gittins_strategy,
    pandora_strategy,
    recommend,
    report,
    should_stop,
)
from botorch_gittins.ax.decisions import own_adapter
from botorch_gittins.optuna import GittinsSampler, PandoraSampler


def _point(x: list[float], labels: int) -> dict[str, Any]:
    """The first `labels` columns become categories of five values."""
    return {f"x{i}": "abcde"[int(5 * u)] if i < labels else u for i, u in enumerate(x)}


def _result(point: Any) -> float:
    x = [
        ("abcde".index(u) + 0.5) / 5 if isinstance(u, str) else u
        for u in point.values()
    ]
    return reward(torch.tensor(x)).item()


def filled_client(X: Tensor, y: Tensor, labels: int = 0) -> Client:
    client = make_client(
        {f"x{i}": list("abcde") if i < labels else None for i in range(X.shape[-1])}
    )
    attach_table(
        client, pd.DataFrame([_point(x, labels) for x in X.tolist()]).assign(y=y)
    )
    return client


def _ask(client: Client) -> float:
    """Time a suggestion that follows a new result, so that it includes a fit."""
    start = time.perf_counter()
    ((index, point),) = client.get_next_trials(1).items()
    elapsed = time.perf_counter() - start
    client.complete_trial(index, {"y": _result(point)})
    return elapsed


def suggestions(
    count: int,
    dim: int,
    distinct: int | None = None,
    labels: int = 0,
    rival: bool = False,
) -> Case:
    client, times = filled_client(*readings(count, dim, distinct), labels), {}
    makers: dict[str, Any] = {"Ours": gittins_strategy, "Pandora": pandora_strategy}
    for name in ["Stock"] * rival + list(makers):
        if name in makers:
            client.set_generation_strategy(makers[name](budget=count + 60, seed=0))
        # The stock client's first suggestion is the centre, with no model behind it.
        times[name] = float(
            np.median([_ask(client) for _ in range(4 if count <= 200 else 2)][1:])
        )
    repeats = f" on {distinct} points" if distinct else ""
    kinds = f", {labels} of them categories" if labels else ""
    return (
        f"`get_next_trials`, {count:,} trials{repeats}, {dim} dimensions{kinds}",
        times,
    )


def client() -> Iterator[Case]:
    for count, dim, labels in ((25, 5, 0), (180, 7, 0), (40, 4, 4), (90, 6, 3)):
        yield suggestions(count, dim, labels=labels, rival=True)


def scale() -> Iterator[Case]:
    for count, dim, distinct in ((200, 50, None), (12_000, 2, 6)):
        yield suggestions(count, dim, distinct)


def overhead() -> Iterator[Case]:
    """What a suggestion through Ax takes, and the optimiser's share of that."""
    for count in (1000, 10_000, 100_000):
        client = filled_client(*readings(count, 6))
        client.set_generation_strategy(gittins_strategy(budget=2 * count, seed=0))
        whole = _ask(client)
        own = seconds(own_adapter(client).optimiser.suggest, 1)
        yield f"{count:,} trials", {"Ours": own, "Through Ax": whole}


def _asking(sampler: Any, X: Tensor, y: Tensor, steps: int = 0) -> float:
    """Time `Study.ask`. With `steps`, every other trial was pruned at one of them."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    box: Any = {
        name: optuna.distributions.FloatDistribution(0, 1)
        for name in _point(X[0].tolist(), 0)
    }
    run, times = optuna.create_study(sampler=sampler, direction="maximize"), []
    for i, (x, value) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
        is_pruned = steps and i % 2
        reported = 1 + i % (steps - 1) if is_pruned else steps
        run.add_trial(
            optuna.create_trial(
                state=TrialState.PRUNED if is_pruned else TrialState.COMPLETE,
                params=_point(x, 0),
                distributions=box,
                value=None if is_pruned else value,
                intermediate_values={s: value - 1 / (1 + s) for s in range(reported)},
            )
        )
    for _ in range(10):
        start = time.perf_counter()
        trial = run.ask(box)
        times.append(time.perf_counter() - start)
        run.tell(trial, _result(trial.params))
    return float(np.median(times[1:]))


def study() -> Iterator[Case]:
    sizes = [(50, 3, 0), (50, 7, 0), (300, 3, 0), (300, 7, 0), (300, 7, 50)]
    for count, dim, steps in [*sizes, (2000, 7, 0), (2000, 7, 50)]:
        samplers: dict[str, Any] = {
            "Ours": GittinsSampler(budget=count + 60, seed=0),
            "Pandora": PandoraSampler(budget=count + 60, seed=0),
        }
        if count <= 300:
            samplers["GPSampler"] = optuna.samplers.GPSampler(seed=0)
        X, y = readings(count, dim)
        pruned = f", {steps} steps, half pruned" if steps else ""
        yield (
            f"`Study.ask`, {count:,} trials, {dim} dimensions{pruned}",
            {name: _asking(sampler, X, y, steps) for name, sampler in samplers.items()},
        )


def _loading(client: Client) -> float:
    with tempfile.TemporaryDirectory() as folder:
        client.save_to_json_file(path := f"{folder}/client.json")
        return seconds(partial(Client.load_from_json_file, path), 1)


def calls() -> Iterator[Case]:
    """The other public calls."""
    for count in (60, 1500):
        X, y = readings(count, 5)
        times = {"`attach_table`": seconds(partial(filled_client, X, y), 1)}
        (client := filled_client(X, y)).set_generation_strategy(
            pandora_strategy(price=0.01)
        )
        times["`recommend`"] = seconds(partial(recommend, client), 2)
        times["`should_stop`"] = seconds(partial(should_stop, client), 2)
        times["Loading JSON"] = _loading(client)
        client.set_generation_strategy(gittins_strategy(budget=2 * count))
        times["`get_plate` of 12"] = seconds(partial(get_plate, client, 12), 1)
        yield from (
            (f"{name}, {count:,} trials", {"Ours": t}) for name, t in times.items()
        )
    client, rng = (
        make_client({"x": [f"arm {i}" for i in range(20)]}),
        np.random.default_rng(0),
    )
    client.set_generation_strategy(
        bandit_strategy(budget=10**7, outcome="binary", floor=0.01)
    )

    def day() -> None:
        index, split = get_split(client, 10_000)
        complete_split(client, index, split.assign(y=rng.binomial(split.pulls, 0.02)))

    for _ in range(90):
        day()
    times = {
        "`get_split` and `complete_split`": seconds(day),
        "`report`": seconds(partial(report, client)),
        "`should_stop`": seconds(partial(should_stop, client)),
        "Loading JSON": _loading(client),
    }
    yield from (
        (f"{name}, 20 arms and 90 days", {"Ours": t}) for name, t in times.items()
    )
