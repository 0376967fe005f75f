"""Reading a table of one batch's results."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from botorch_gittins.bandits.policies.traffic import check_traffic
from botorch_gittins.data.goal import Goal
from botorch_gittins.data.sheet import Sheet, brief
from botorch_gittins.data.trial import Reading, Trial
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError


def read_split(
    table: Any,
    batch: Sequence[Trial],
    space: Space,
    goal: Goal,
    metrics: Mapping[str, str],
) -> list[Trial]:
    """The arms of `batch`, with the readings that `table` gives them and no others.

    Args:
        table: A row for each arm, with its `pulls` and each metric's total.
        batch: The arms of one trial.
        space: The search space, with its retired options.
        goal: The goal, with metrics by key.
        metrics: Each metric's key, by its name.
    """
    spreads = [f"{name}_sd" for name in metrics]
    sheet = Sheet("results", table, [*space.parameters, "pulls", *metrics, *spreads])
    names = {key: name for name, key in metrics.items()}
    sheet.require(["pulls", *(names[key] for key in goal.objective)])
    sheet.expect(names[key] for key in goal.metrics)
    rows = _rows_by_arm(sheet, batch, space)
    return [
        trial._replace(readings=_readings(sheet, rows[i], metrics) if i in rows else {})
        for i, trial in enumerate(batch)
    ]


def check_split(told: Sequence[Trial]) -> None:
    """Warn if the pulls that the arms got do not match those that were asked for."""
    received = [max((r.samples for r in t.readings.values()), default=0) for t in told]
    if any(received):
        asked = np.array([trial.pulls for trial in told])
        check_traffic([dict(t.point) for t in told], np.array(received), asked)


def check_totals_grow(batch: Sequence[Trial], told: Sequence[Trial]) -> None:
    """Warn if late results look like increments, which would replace the totals."""
    sizes = [
        [abs(x.mean) * x.samples for x in (old.readings[metric], reading)]
        for old, new in zip(batch, told, strict=True)
        for metric, reading in new.readings.items()
        if metric in old.readings
    ]
    if sizes and sum(new < old / 2 for old, new in sizes) > len(sizes) / 2:
        warnings.warn(
            f"`results` replaces the totals of trial {batch[0].number} with much "
            "smaller ones. If they are late additions, report the totals so far.",
            stacklevel=4,
        )


def _rows_by_arm(sheet: Sheet, batch: Sequence[Trial], space: Space) -> dict[int, int]:
    named = {n: p for n, p in space.parameters.items() if n in sheet.columns}
    if not named or not any(True for _ in sheet.rows()):
        raise InputError(
            f"`results` must name its arms, with columns {list(batch[0].point)}."
        )
    for name in named:
        cells, labels = list(sheet.columns[name].cells), sheet.labels
        is_by_name = all(isinstance(x, str) for x in [*cells, *labels])
        if is_by_name and cells != labels and set(cells) == set(labels):
            raise InputError(
                f"`results` is indexed by {brief(labels)}, and its column {name!r} is "
                f"in another order, {brief(cells)}. Use the index as that column."
            )
    arms: dict[tuple[Any, ...], list[int]] = {}
    for i, trial in enumerate(batch):
        arms.setdefault(tuple(map(trial.point.get, named)), []).append(i)
    rows: dict[int, int] = {}
    for row in sheet.rows():
        values = tuple(sheet.value(row, n, p) for n, p in named.items())
        if values not in arms:
            blanks = (sheet.when_blank(row, n, p) for n, p in named.items())
            values = tuple(
                b if x is None else x for x, b in zip(values, blanks, strict=True)
            )
        found = arms.get(values, [])
        if not found and sheet.number(row, "pulls") == 0:
            continue
        if len(found) != 1 or found[0] in rows:
            raise InputError(
                f"Row {sheet.labels[row]!r} of `results`, "
                f"{dict(zip(named, values, strict=True))}, must be the one row of one "
                f"arm of trial {batch[0].number}: {brief([t.point for t in batch])}."
            )
        rows[found[0]] = row
    return rows


def _readings(sheet: Sheet, row: int, metrics: Mapping[str, str]) -> dict[str, Reading]:
    def required(name: str, low: float = -math.inf) -> float:
        if (value := sheet.number(row, name, low)) is None:
            raise sheet.refuse(row, name, "Give a number.")
        return value

    pulls, readings = required("pulls", 0), {}
    for name in (name for name in metrics if name in sheet.columns):
        if sheet.columns[name].is_percent(row):
            raise sheet.refuse(row, name, "Give the total over the arm's pulls.")
        if pulls:
            has_spread = f"{name}_sd" in sheet.columns and pulls > 1
            sd = required(f"{name}_sd", 0) if has_spread else math.nan
            readings[metrics[name]] = Reading(
                required(name) / pulls, sd**2 / pulls, pulls
            )
        elif sheet.number(row, name):
            raise sheet.refuse(row, name, "That arm has no pulls. Count them.")
    return readings
