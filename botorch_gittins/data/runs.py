"""The rows of a table of results, as runs of an experiment."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from botorch_gittins.data.cells import is_blank, plain
from botorch_gittins.data.goal import Goal
from botorch_gittins.data.sheet import Sheet, brief
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.space.parameters import Choice
from botorch_gittins.space.space import Point, Space
from botorch_gittins.utils.errors import InputError

INDEX = "trial_index"


class Run(NamedTuple):
    """One row that has something to say of a trial."""

    label: Any
    number: int | None
    """Its `trial_index`, if it has one."""
    point: dict[str, Any]
    readings: dict[str, Reading]
    others: dict[str, float | None]


class Change(NamedTuple):
    """What a run says of its trial that was not known."""

    number: int
    point: dict[str, Any] | None
    readings: dict[str, Reading]
    others: dict[str, float | None] | None
    completes: bool


class RunReader:
    """Reads a table whose rows are runs.

    Args:
        table: The user's table.
        space: The search space, with its retired options.
        goal: The goal, with metrics by key.
        metrics: Each metric's key, by its name.
        defaults: The values of parameters that need no column.
    """

    def __init__(
        self,
        table: Any,
        space: Space,
        goal: Goal,
        metrics: Mapping[str, str],
        defaults: Point,
    ) -> None:
        names = [INDEX, *space.parameters, *metrics, *(f"{m}_sem" for m in metrics)]
        self._sheet, self._space = Sheet("table", table, names), space
        self._goal, self._metrics = goal, metrics
        constants = {
            n: p.value(p.low) for n, p in space.parameters.items() if p.count == 1
        }
        self._defaults = {**constants, **space.fixed, **defaults}

    def own(self, trials: Sequence[Trial]) -> list[Run]:
        """Runs of this experiment. A row with an index may leave settings out."""
        sheet, known = self._sheet, {trial.number: trial for trial in trials}
        rows = {row: (self._number(row), self._readings(row)) for row in sheet.rows()}
        last = max((n or 0 for n, found in rows.values() if found), default=-1)
        runs, waiting, erased = [], [], []
        for row, (number, readings) in rows.items():
            trial = known.get(-1 if number is None else number, Trial({}))
            # Trials are numbered with no gaps, so one that is passed over is running.
            is_passed = number is not None and number < last and number not in known
            if readings or is_passed or (number in known and sheet.other_numbers(row)):
                runs.append(self._run(row, number, readings, trial.point))
            has_result = readings.keys() >= self._goal.objective.keys()
            if trial.status == Status.RUNNING and not has_result:
                waiting.append(sheet.labels[row])
            elif self._has_erased(trial, readings):
                erased.append(sheet.labels[row])
        self._check_columns(runs, needs_objective=bool(waiting))
        self._check_not_renumbered(runs, known)
        _warn(waiting, "have no result yet. Any trials of theirs are still running")
        _warn(erased, "have a blank where their trial has a value, which is kept")
        _warn(
            self._outside(runs),
            "lie outside the search space, and can only inform the model",
        )
        return runs

    def _check_not_renumbered(self, runs: list[Run], known: dict[int, Trial]) -> None:
        """With no settings, a new plate numbered from 0 would overwrite the first."""
        running = [n for n, trial in known.items() if trial.status == Status.RUNNING]
        has_settings = self._sheet.columns.keys() & self._space.parameters.keys()
        numbers, size = {run.number for run in runs}, len(running)
        is_counted = numbers in (set(range(size)), set(range(1, size + 1)))
        if has_settings or size < 2 or not is_counted:
            return
        for run in runs:
            trial = known.get(-1 if run.number is None else run.number, Trial({}))
            old = self._goal.reward(trial)
            new = self._goal.reward(Trial(run.point, readings=run.readings))
            if trial.status == Status.RUNNING or not (old and new) or old[0] == new[0]:
                return
        raise InputError(
            f"`table` would replace every result that its {INDEX} names, while trials "
            f"{brief(running)} still await theirs. Use those indices or, if these are "
            "corrections, add the settings."
        )

    def _has_erased(self, trial: Trial, readings: dict[str, Reading]) -> bool:
        shown = {
            key for name, key in self._metrics.items() if name in self._sheet.columns
        }
        return bool(shown & trial.readings.keys() - readings.keys())

    def _outside(self, runs: list[Run]) -> list[Any]:
        space = replace(self._space, candidates={}, fixed={})
        inside = space.contains(space.encode([run.point for run in runs]), rounded=True)
        return [runs[i].label for i in np.flatnonzero(~inside)]

    def related(self) -> list[Run]:
        """Runs of another experiment, which may have options of its own."""
        parameters = dict(self._space.parameters)
        for name, p in parameters.items():
            if isinstance(p, Choice) and p.type is str and name in self._sheet.columns:
                cells, known = (
                    self._sheet.columns[name].cells,
                    set(map(plain, p.values)),
                )
                texts = {plain(x): x.strip() for x in cells if isinstance(x, str)}
                new = [
                    x
                    for key, x in texts.items()
                    if key not in known and not is_blank(x)
                ]
                parameters[name] = p.knowing(new)
        self._space = replace(self._space, parameters=parameters)
        rows = {row: self._readings(row) for row in self._sheet.rows()}
        runs = [self._run(row, None, found, {}) for row, found in rows.items() if found]
        self._check_columns(runs, needs_objective=True)
        blank = [self._sheet.labels[row] for row, found in rows.items() if not found]
        _warn(blank, "have no result, and were left out")
        return runs

    def _check_columns(self, runs: list[Run], needs_objective: bool) -> None:
        names = {key: name for name, key in self._metrics.items()}
        is_empty = not any(run.readings for run in runs)
        if needs_objective or is_empty:
            self._sheet.require(names[m] for m in self._goal.objective)
        if is_empty:
            raise InputError(
                "`table` has no row with a result. Fill in one of "
                f"{list(self._metrics)}."
            )
        self._sheet.expect(
            names[m] for m in self._goal.metrics if m not in self._goal.objective
        )

    def _number(self, row: int) -> int | None:
        if (number := self._sheet.number(row, INDEX, 0)) is None:
            return None
        if number % 1 or number >= 2**31:
            raise self._sheet.refuse(row, INDEX, "Give a trial's index, or a blank.")
        return int(number)

    def _readings(self, row: int) -> dict[str, Reading]:
        readings = {}
        for name, key in self._metrics.items():
            mean, sem = (
                self._sheet.number(row, name),
                self._sheet.number(row, f"{name}_sem", 0),
            )
            if mean is not None:
                readings[key] = Reading(mean, math.nan if sem is None else sem**2)
        return readings

    def _run(
        self,
        row: int,
        number: int | None,
        readings: dict[str, Reading],
        planned: Point,
    ) -> Run:
        sheet, space = self._sheet, self._space
        point = {**self._defaults, **planned}
        values = {n: sheet.value(row, n, p) for n, p in space.parameters.items()}
        point |= {name: x for name, x in values.items() if x is not None}
        has_settings = any(x is not None for x in values.values())
        for name in (name for name, x in values.items() if x is None):
            if option := sheet.when_blank(row, name, space.parameters[name]):
                if planned.get(name, option) == option:
                    point[name] = option
                elif has_settings and name in space.active_names(point):
                    raise sheet.refuse(
                        row,
                        name,
                        f"That may be {option!r}, or the planned {planned[name]!r}. "
                        "Write it out, and read the file with `keep_default_na=False`.",
                    )
        active = space.active_names(point)
        for name in active:
            if name not in point:
                sheet.require(n for n in active if n not in point)
                raise sheet.refuse(
                    row,
                    name,
                    "Give its value, or drop the row. If pandas has read an option as "
                    "a blank, pass it `keep_default_na=False`.",
                )
        point = {name: point[name] for name in active}
        return Run(sheet.labels[row], number, point, readings, sheet.other_numbers(row))


def changes(runs: Sequence[Run], trials: Sequence[Trial], goal: Goal) -> list[Change]:
    """What `runs` change of the trials with their numbers, in order of number."""
    known, found = {trial.number: trial for trial in trials}, []
    by_number = {run.number: run for run in runs if run.number is not None}
    for number in sorted(by_number):
        change = _change(number, by_number[number], known.get(number, Trial({})), goal)
        if any(change[1:]):
            found.append(change)
    return found


def _change(number: int, run: Run, trial: Trial, goal: Goal) -> Change:
    point = {
        name: trial.point[name] if _is_same(x, trial.point.get(name)) else x
        for name, x in run.point.items()
    }
    readings = {}
    for metric, reading in run.readings.items():
        old = trial.readings.get(metric, Reading(math.nan))
        if math.isnan(reading.variance):
            reading = reading._replace(variance=old.variance)
        # An unfinished trial's reading may be an estimate, which the row confirms.
        is_known = np.allclose(reading[:2], old[:2], 1e-12, 0, equal_nan=True)
        if not is_known or trial.status == Status.RUNNING:
            readings[metric] = reading
    others, objective = {**trial.others, **run.others}, goal.objective.keys()
    is_whole = objective <= {*trial.readings, *run.readings}
    return Change(
        number,
        None if point.items() <= trial.point.items() else point,
        readings,
        None if others == trial.others else others,
        trial.status == Status.RUNNING
        and is_whole
        and bool(objective & run.readings.keys()),
    )


def _is_same(value: Any, other: Any) -> bool:
    """Whether they differ at most by a trip through a file or through float32."""
    are_floats = isinstance(value, float) and isinstance(other, float)
    return are_floats and math.isclose(value, other, rel_tol=2e-7)


def _warn(labels: list[Any], fate: str) -> None:
    if labels:
        warnings.warn(f"Rows {brief(labels)} of `table` {fate}.", stacklevel=5)
