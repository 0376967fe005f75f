"""An A/B test through the `Client`: get a split, report its results, decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.api.types import TParameterization
from ax.exceptions.core import UserInputError

from botorch_gittins.ax.bandit import BanditAdapter
from botorch_gittins.ax.base import Request
from botorch_gittins.ax.decisions import own_adapter
from botorch_gittins.ax.errors import ax_errors
from botorch_gittins.ax.goal import metric_keys
from botorch_gittins.ax.hooks import save
from botorch_gittins.ax.library import described_space
from botorch_gittins.ax.readings import attach_readings
from botorch_gittins.bandits.abtest.beliefs import (
    check_results,
    warn_of_unknown_spreads,
)
from botorch_gittins.bandits.abtest.results import (
    check_split,
    check_totals_grow,
    read_split,
)


def _adapter(client: Client) -> BanditAdapter:
    if not isinstance(adapter := own_adapter(client), BanditAdapter):
        raise UserInputError(
            "The strategy of `client` must be a `bandit_strategy`. Set one."
        )
    return adapter


def get_split(
    client: Client,
    n: int,
    *,
    among: Sequence[TParameterization] | None = None,
    fixed_parameters: TParameterization | None = None,
) -> tuple[int, pd.DataFrame]:
    """Start a batch trial that shares `n` pulls among the arms of a `bandit_strategy`.

    Args:
        client: The client.
        n: The expected number of pulls, such as a day's visitors.
        among: The arms to serve, if not all.
        fixed_parameters: A context.

    Returns:
        The trial's index, and a row for each arm served: its parameters, its `pulls`,
        and the `probability` with which to assign it.

    Example:
        >>> index, split = get_split(client, 5000)
    """
    adapter = _adapter(client)
    run = adapter.generate(n, Request(fixed_parameters, among=among))
    trial = adapter.experiment.new_batch_trial(run).mark_running(
        no_runner_required=True
    )
    save(client, trial)
    pulls = np.array(run.weights, int)
    split = pd.DataFrame([arm.parameters for arm in run.arms])
    return trial.index, split.assign(pulls=pulls, probability=pulls / n)


@ax_errors()
def complete_split(
    client: Client,
    trial_index: int,
    results: pd.DataFrame | Mapping[str, Any],
    *,
    final: bool = True,
) -> None:
    """Report a batch's results, or revise them as late conversions arrive.

    It warns if the pulls do not match the split, and attaches nothing if it refuses.

    Args:
        client: The client.
        trial_index: What `get_split` returned.
        results: A table with a row for each arm: its parameters, the `pulls` it got,
            and for each metric its **total** over them. A column `<metric>_sd` gives
            the standard deviation of one pull. Revenue needs it, and so does a rate
            with repeat users. Other columns are
            ignored.
        final: False while results are still arriving; the trial then keeps running.

    Example:
        >>> complete_split(client, index, split.assign(orders=[41, 57]))
    """
    adapter = _adapter(client)
    experiment, trial = adapter.experiment, adapter.experiment.trials.get(trial_index)
    if trial is None or not trial.status.expecting_data:
        raise UserInputError(
            "`trial_index` must be a running or completed trial's; got "
            f"{trial_index!r}."
        )
    batch = [arm for arm in adapter.trials if arm.number == trial_index]
    space = described_space(experiment, batch)
    told = read_split(results, batch, space, adapter.goal, metric_keys(experiment))
    check_results(told, adapter.options, adapter.goal)
    check_split(told)
    check_totals_grow(batch, told)
    if not any(arm.readings for arm in adapter.trials):
        names = {key: name for name, key in metric_keys(experiment).items()}
        warn_of_unknown_spreads(told, adapter.options, adapter.goal, names)
    arms = zip(trial.arms, told, strict=True)
    attach_readings(experiment, [(trial.index, a.name, t.readings) for a, t in arms])
    if final and trial.status.is_running:
        trial.mark_completed()
    save(client, trial)


def report(
    client: Client, *, fixed_parameters: TParameterization | None = None
) -> pd.DataFrame:
    """What a `bandit_strategy` has shown, with the columns of `bandits.report`.

    The control is the baseline if one is attached, and else the first arm. Estimates
    and lifts are in the metric's units; losses and gains count in the objective's
    direction. Every other metric that the trials report has its `<name>_mean`.

    Args:
        client: A client that runs a `bandit_strategy`.
        fixed_parameters: The segment to report on, if the splits have had any.

    Returns:
        A row for each arm.

    Example:
        >>> report(client)[["estimate", "lift", "chance_best"]]
    """
    with ax_errors():
        return _adapter(client).test(Request(fixed_parameters)).report()
