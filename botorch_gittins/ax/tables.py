"""Attaching a table of runs, as trials or as a related campaign."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.exceptions.core import UserInputError

from botorch_gittins.ax.goal import read_goal
from botorch_gittins.ax.hooks import client_parts, save
from botorch_gittins.ax.library import library, read_library, update_library
from botorch_gittins.ax.sheets import Sheet, is_blank, plain
from botorch_gittins.ax.space import arm_parameters, read_space
from botorch_gittins.ax.trials import MARK, read_trials
from botorch_gittins.space.parameters import Choice

# A point, and each metric's mean and standard error, by signature.
Run = tuple[dict[str, Any], dict[str, list[Any]]]
# A row is a running trial's if it is this close to it, as a share of each range.
_ROUNDING = 5e-3


def _read_runs(
    experiment: Experiment, table: Any, related: bool
) -> tuple[list[Any], list[Run]]:
    """The labels of the rows that have a result, and their runs."""
    search_space, metrics = experiment.search_space, experiment.metrics
    space = read_space(search_space)
    sheet = Sheet(
        "table", table, [*space.parameters, *metrics, *(f"{m}_sem" for m in metrics)]
    )
    defaults = {
        name: p.value(p.low) for name, p in space.parameters.items() if p.count == 1
    }
    defaults |= {**space.fixed, **experiment.search_space.backfill_values()}
    optional = {name for branch in space.branches for name in branch.children}
    sheet.require(
        name for name in space.parameters if name not in {*defaults, *optional}
    )
    sheet.require(
        experiment.signature_to_metric[m].name for m in read_goal(experiment).objective
    )
    former = {}
    for name, p in space.parameters.items():
        if isinstance(p, Choice) and (not p.ordered or isinstance(p.values[0], str)):
            # Options that were tried and retired; another campaign may have its own.
            used = [
                arm.parameters.get(name) for arm in experiment.arms_by_name.values()
            ]
            known = {plain(x): x for x in (*used, *p.values) if x is not None}
            cells = [
                x.strip()
                for x in sheet.columns.get(name, [])
                if related and isinstance(x, str)
            ]
            former[name] = list(
                ({plain(x): x for x in cells if not is_blank(x)} | known).values()
            )
    labels, runs, blank, outside = [], [], [], []
    for row in sheet.rows():
        results = {}
        for name, metric in metrics.items():
            mean, sem = sheet.number(row, name), sheet.number(row, f"{name}_sem")
            if sem is not None and sem < 0:
                raise sheet.refuse(
                    row, f"{name}_sem", "A standard error is not negative."
                )
            if mean is not None:
                results[metric.signature] = [mean, sem]
        if not results:
            blank.append(sheet.labels[row])
            continue
        given = {
            n: sheet.value(row, search_space[n], former.get(n, ()))
            for n in space.parameters
            if n in sheet.columns
        }
        point = defaults | {name: x for name, x in given.items() if x is not None}
        x = space.encode([point])
        active = [
            n for n, on in zip(space.parameters, space.active(x)[0], strict=True) if on
        ]
        for name in (name for name in active if name not in point):
            sheet.require([name])
            raise sheet.refuse(row, name, "Give its value, or drop the row.")
        if not related and not all(
            search_space[name].validate(point[name]) for name in active
        ):
            outside.append(sheet.labels[row])
        labels.append(sheet.labels[row])
        runs.append(
            (arm_parameters(search_space, {n: point[n] for n in active}), results)
        )
    if not runs:
        raise UserInputError(
            f"`table` has no row with a result. Fill in one of {list(metrics)}."
        )
    for rows, fate in (
        (blank, "have no result, and were left out"),
        (outside, "lie outside the search space, and can only inform the model"),
    ):
        if rows:
            warnings.warn(f"Rows {rows} of `table` {fate}.", stacklevel=3)
    return labels, runs


def _trials_for(
    experiment: Experiment, labels: list[Any], runs: list[Run]
) -> list[BaseTrial | None]:
    """For each run, the running trial that it is the result of, if any."""
    space, _ = read_library(
        experiment, read_space(experiment.search_space), read_trials(experiment)
    )
    running = [
        t
        for t in experiment.trials.values()
        if t.status.is_running and len(t.arms) == 1
    ]
    waiting = space.unit(space.encode([t.arms[0].parameters for t in running]))
    slack = np.array(
        [_ROUNDING * math.isinf(space.columns[i].count) + 1e-9 for i in space.inputs]
    )
    found: list[BaseTrial | None] = []
    for label, u in zip(
        labels, space.unit(space.encode([p for p, _ in runs])), strict=True
    ):
        gaps = np.nan_to_num(abs(waiting - u) / slack, nan=np.inf).max(-1)
        near = (gaps <= 1).nonzero()[0]
        best = min(
            near, key=lambda i: (running[i].index != label, gaps[i]), default=None
        )
        found.append(None if best is None else running[best])
        if best is not None:
            waiting[best] = np.inf
    return found


def attach_table(
    client: Client,
    table: pd.DataFrame,
    *,
    free: bool = False,
    related: str | None = None,
) -> pd.Series:
    """Attach a table of runs. If it refuses a row, it names it and attaches nothing.

    A row that matches a running trial completes it; any other is a new trial. Rows with
    no result are left out, with a warning.

    Args:
        client: The client.
        table: A column for each parameter and for the objective; perhaps also for other
            metrics, and `<metric>_sem` for standard errors. Others are ignored.
        free: Whether the new trials take none of the budget.
        related: If the runs are of another experiment, such as another substrate, a
            name for it. They are then a prior, not trials, and replace any of that
            name.

    Returns:
        The index of each row's trial, by the row's label.
    """
    experiment, _ = client_parts(client)
    if not isinstance(related, str | None):
        raise UserInputError(
            f"`related` must be a name for the campaign; got {related!r}."
        )
    labels, runs = _read_runs(experiment, table, related is not None)
    if related is not None:
        stored = library(experiment).get("related", {})
        update_library(experiment, related=stored | {related: list(map(list, runs))})
        save(client)
        return pd.Series(dtype=int, name="trial_index")
    trials, rows = [], []
    for trial, (point, results) in zip(
        _trials_for(experiment, labels, runs), runs, strict=True
    ):
        if trial is None:
            trial = experiment.new_trial().add_arm(Arm(point))
            trial.mark_running(no_runner_required=True)
            trial.update_run_metadata({MARK: {"free": True}} if free else {})
        trials.append(trial)
        rows += [
            (
                trial.index,
                trial.arms[0].name,
                experiment.signature_to_metric[m].name,
                m,
                *reading,
            )
            for m, reading in results.items()
        ]
    columns = [
        "trial_index",
        "arm_name",
        "metric_name",
        "metric_signature",
        "mean",
        "sem",
    ]
    frame = pd.DataFrame(rows, columns=columns).astype({"sem": float})
    experiment.attach_data(Data(df=frame.assign(step=np.nan)))
    for trial in trials:
        trial.mark_completed()
    save(client, *trials)
    return pd.Series([trial.index for trial in trials], labels, name="trial_index")
