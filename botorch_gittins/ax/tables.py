"""Attaching a table of runs, as trials or as a related campaign."""

from __future__ import annotations

from typing import Any

import pandas as pd
from ax.api.client import Client
from ax.core.arm import Arm
from ax.core.trial import Trial
from ax.exceptions.core import UserInputError

from botorch_gittins.ax import hooks
from botorch_gittins.ax.errors import ax_errors
from botorch_gittins.ax.goal import metric_keys, read_goal
from botorch_gittins.ax.hooks import MARK
from botorch_gittins.ax.library import described_space, read_library, write_library
from botorch_gittins.ax.readings import adopt_columns, attach_readings
from botorch_gittins.ax.space import arm_parameters, tidy_steps
from botorch_gittins.ax.trials import read_trials
from botorch_gittins.data.matching import match
from botorch_gittins.data.results import Results
from botorch_gittins.data.runs import INDEX, Change, RunReader, changes


@ax_errors()
def attach_table(
    client: Client,
    table: pd.DataFrame,
    *,
    free: bool = False,
    related: str | None = None,
) -> pd.Series:
    """Attach a table of runs, or attach it again once it has grown or been corrected.

    A row is the trial that its `trial_index` names, which takes the row's settings and
    results. A row with none is matched by its settings, or else is a new trial. If any
    row is refused, nothing is attached.

    Args:
        client: The client.
        table: A column for each parameter and for the objective; perhaps also for
            `trial_index`, other metrics, and `<metric>_sem` for standard errors.
            Numbers in other columns are kept, in case a later goal names them.
        free: Whether the new trials take none of the budget. If the table changes
            nothing, it applies to those of its trials that were not suggested.
        related: If the runs are of another experiment, such as another substrate, a
            name for it. They are then a prior, not trials, and replace any of that
            name.

    Returns:
        The index of each row's trial, by the row's label.

    Example:
        >>> get_plate(client, 8).to_csv("plate.csv")  # to be filled in
        >>> attach_table(client, pd.read_csv("plate.csv"))
    """
    experiment, _ = hooks.client_parts(client)
    if not isinstance(related, str | None):
        raise UserInputError(
            f"`related` must be a name for the campaign; got {related!r}."
        )
    tidy_steps(experiment)
    adopt_columns(experiment)
    trials = read_trials(experiment)
    space, goal = described_space(experiment, trials), read_goal(experiment, trials)
    defaults = experiment.search_space.backfill_values()
    reader = RunReader(table, space, goal, metric_keys(experiment), defaults)
    if related is not None:
        library = read_library(experiment).with_campaign(related, reader.related())
        write_library(client, library)
        hooks.save(client)
        return pd.Series(dtype=int, name=INDEX)
    runs = match(reader.own(trials), Results(space, trials, goal))
    if edits := changes(runs, trials, goal):
        _apply(client, edits)
    if free:
        # A table that says nothing new can only be meant to free its old runs.
        others = {t.number for t in trials if edits or t.suggested or t.free}
        _make_free(client, {run.number for run in runs} - others)
    return pd.Series([r.number for r in runs], [r.label for r in runs], name=INDEX)


def _make_free(client: Client, indices: set[Any]) -> None:
    experiment, _ = hooks.client_parts(client)
    trials = [experiment.trials[index] for index in indices]
    for trial in trials:
        notes = trial.run_metadata.get(MARK, {})
        trial.update_run_metadata({MARK: notes | {"free": True}})
    hooks.save(client, *trials)


def _apply(client: Client, edits: list[Change]) -> None:
    experiment, strategy = hooks.client_parts(client)
    baseline, trials = experiment.status_quo, []
    for edit in edits:
        trial: Any = experiment.trials.get(edit.number)
        arm: Any = edit.point and Arm(
            arm_parameters(experiment.search_space, edit.point)
        )
        if trial is None:
            trial = Trial(experiment, index=edit.number).add_arm(arm)
            trial.mark_running(no_runner_required=True)
        elif arm:
            hooks.replace_arm(trial, arm, strategy)
        if edit.others:
            notes = trial.run_metadata.get(MARK, {})
            trial.update_run_metadata({MARK: notes | {"columns": edit.others}})
        if edit.completes:
            trial.mark_completed(unsafe=True)
        trials.append(trial)
    attach_readings(
        experiment,
        [(t.index, t.arm.name, e.readings) for t, e in zip(trials, edits, strict=True)],
    )
    if experiment.status_quo is baseline:
        hooks.save(client, *trials)
    else:
        hooks.save(client)
