"""A campaign through `ax.Client`."""

from __future__ import annotations

import logging
import time
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels
from torch import Tensor

from benchmarks.optimization.ax_rivals import rival_strategy
from benchmarks.optimization.problems import Function, Table
from benchmarks.optimization.suite import SETTINGS, Campaign
from botorch_gittins.ax import gittins_strategy, recommend


def make_client(problem: Function | Table) -> Client:
    """A client that maximises `y` over the problem's domain."""
    set_ax_logger_levels(logging.ERROR)
    client = Client()
    parameters: list[RangeParameterConfig | ChoiceParameterConfig] = []
    if isinstance(problem, Table):
        for name, values in problem.levels.items():
            kind: Any = type(values[0]).__name__
            parameters.append(ChoiceParameterConfig(name, values, kind, kind != "str"))
    else:
        for i in range(problem.dim):
            parameters.append(RangeParameterConfig(f"x{i}", (0.0, 1.0), "float"))
    client.configure_experiment(parameters)
    client.configure_optimization("y")
    return client


def _point(problem: Function | Table, parameters: Mapping[str, Any]) -> Tensor:
    if isinstance(problem, Table):
        row = [
            values.index(parameters[name]) for name, values in problem.levels.items()
        ]
    else:
        row = [parameters[f"x{i}"] for i in range(problem.dim)]
    return torch.tensor(row, dtype=torch.float64)


def client_run(setting: str, method: str, seed: int) -> dict[str, Any]:
    """One campaign of `"Gittins"`, one of `RIVALS`, or the `"stock"` client."""
    campaign = Campaign(SETTINGS[setting], seed)
    problem, budget = campaign.objective, campaign.setting.budget
    client = make_client(problem)
    if method == "Gittins":
        client.set_generation_strategy(gittins_strategy(budget=budget, seed=seed))
    elif method != "stock":
        client.set_generation_strategy(rival_strategy(method, budget, seed))
    start = time.process_time()
    with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
        # `Client(random_seed=...)` would repeat the same draws at every trial.
        torch.manual_seed(seed)
        while (left := budget - len(campaign.points)) > 0:
            trials = client.get_next_trials(min(campaign.setting.batch, left))
            for index, parameters in trials.items():
                reading = campaign.run(_point(problem, parameters))
                client.complete_trial(index, {"y": reading})
        seconds = time.process_time() - start
        best = (
            client.get_best_parameterization()[0]
            if method == "stock"
            else recommend(client)
        )
    return {**campaign.summary(_point(problem, best)), "seconds": seconds}
