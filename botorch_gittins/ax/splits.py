"""An A/B test through the `Client`: get a split, report its results, decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.api.types import TParameterization
from ax.core.data import Data
from ax.exceptions.core import UserInputError

from botorch_gittins.ax.bandit import BanditAdapter
from botorch_gittins.ax.base import Request, ax_errors
from botorch_gittins.ax.decisions import own_adapter
from botorch_gittins.ax.hooks import save
from botorch_gittins.bandits.policies.traffic import check_traffic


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


def _numbers(table: pd.DataFrame, column: str, low: float = -np.inf) -> np.ndarray:
    values = pd.to_numeric(table[column], errors="coerce").to_numpy(
        float, na_value=np.nan
    )
    for row in (~(np.isfinite(values) & (values >= low))).nonzero()[0]:
        raise UserInputError(
            f"`results` has {column}={table[column].iloc[row]!r} in row "
            f"{table.index[row]!r}. "
            f"Give a finite number{f' of at least {low:g}' * (low > -np.inf)}."
        )
    return values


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
            the standard deviation of one pull; revenue needs it. Other columns are
            ignored.
        final: False while results are still arriving; the trial then keeps running.
    """
    adapter, table = _adapter(client), pd.DataFrame(results)
    experiment, trial = adapter.experiment, adapter.experiment.trials.get(trial_index)
    if trial is None or not trial.status.expecting_data:
        raise UserInputError(
            "`trial_index` must be a running or completed trial's; got "
            f"{trial_index!r}."
        )
    metrics = [metric for metric in experiment.metrics.values() if metric.name in table]
    needed = {
        "pulls",
        *(experiment.signature_to_metric[m].name for m in adapter.goal.objective),
    }
    if missing := needed - set(table):
        raise UserInputError(
            f"`results` has the columns {list(table)}. Add {sorted(missing)}."
        )
    names, known = (
        [],
        [name for name in experiment.search_space.parameters if name in table],
    )
    for label, row in (
        zip(table.index, table[known].itertuples(index=False), strict=True)
        if known
        else ()
    ):
        values = dict(zip(known, row, strict=True))
        found = [
            a.name
            for a in trial.arms
            if all(
                a.parameters.get(k, v) == v or a.parameters.get(k) is v
                for k, v in values.items()
            )
        ]
        if len(found) != 1 or found[0] in names:
            raise UserInputError(
                f"Row {label!r} of `results`, {values}, must be the one row of one arm "
                f"of trial {trial_index}: {[arm.parameters for arm in trial.arms]}."
            )
        names += found
    if len(names) != len(table) or not len(table):
        raise UserInputError(
            "`results` must name its arms, with columns "
            f"{list(trial.arms[0].parameters)}."
        )
    pulls = _numbers(table, "pulls", 0)
    frames = []
    for metric in metrics:
        totals, sd = _numbers(table, metric.name), f"{metric.name}_sd"
        if totals[pulls == 0].any():
            raise UserInputError(
                f"`results` has {metric.name} for an arm with no pulls. Count them."
            )
        with np.errstate(all="ignore"):
            sems = _numbers(table[pulls > 1], sd, 0) if sd in table else np.nan
            sem = np.full(len(table), np.nan)
            sem[pulls > 1] = sems / np.sqrt(pulls[pulls > 1])
            frame = pd.DataFrame(
                {"arm_name": names, "mean": totals / pulls, "sem": sem, "n": pulls}
            )
        labels = {"metric_name": metric.name, "metric_signature": metric.signature}
        frames.append(frame[pulls > 0].assign(trial_index=trial_index, **labels))
    if pulls.any():
        data = Data(df=pd.concat(frames))
        with ax_errors():
            adapter.check_results(data)
        asked = dict.fromkeys(names, 0.0) | {
            a.name: w
            for a, w in getattr(trial, "arm_weights", {trial.arms[0]: 1}).items()
        }
        received = pd.Series(pulls, names).reindex(list(asked), fill_value=0)
        arms = [trial.arms_by_name[name].parameters for name in asked]
        check_traffic(arms, received.to_numpy(), np.array(list(asked.values())))
        experiment.attach_data(data)
    if final and trial.status.is_running:
        trial.mark_completed()
    save(client, trial)


def report(
    client: Client, *, fixed_parameters: TParameterization | None = None
) -> pd.DataFrame:
    """What a `bandit_strategy` has shown, with the columns of `bandits.report`.

    The control is the baseline if one is attached, and else the first arm. Estimates
    and lifts are in the metric's units; losses and gains count in the objective's
    direction.
    """
    with ax_errors():
        return _adapter(client).test(Request(fixed_parameters)).report()
