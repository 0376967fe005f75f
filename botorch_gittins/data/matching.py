"""Which trial each row of a table is: by its `trial_index`, or else by its settings."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from botorch_gittins.data.comparison import Comparison, Pairs
from botorch_gittins.data.recognition import recognise
from botorch_gittins.data.results import Results
from botorch_gittins.data.runs import INDEX, Run
from botorch_gittins.data.sheet import brief
from botorch_gittins.utils.errors import InputError

# Settings that are this far apart on average are of another run.
_FAR = 0.15


def match(runs: Sequence[Run], history: Results) -> list[Run]:
    """The runs with their trials' numbers. One that `history` lacks is a new trial."""
    table = Comparison(runs, history)
    _check_distinct(runs)
    named = _by_index(table)
    unnamed = [i for i, run in enumerate(runs) if run.number is None]
    found = named | recognise(table, unnamed, named)
    given = [run.number for run in runs if run.number is not None]
    unused = itertools.count(max([table.next_number - 1, *given]) + 1)
    matched = []
    for i, run in enumerate(runs):
        number = int(table.numbers[found[i]]) if i in found else run.number
        matched.append(run._replace(number=next(unused) if number is None else number))
    return matched


def _by_index(table: Comparison) -> Pairs:
    positions = {number: i for i, number in enumerate(table.numbers.tolist())}
    named = {i: r.number for i, r in enumerate(table.runs) if r.number is not None}
    found = {i: positions[n] for i, n in named.items() if n in positions}
    for row, trial in found.items():
        _check_takes_results(table, row, trial)
    _check_not_foreign(table, found)
    new = sorted({n for n in named.values() if n not in positions})
    if new != list(range(table.next_number, table.next_number + len(new))):
        raise InputError(
            f"`table` has the {INDEX} {brief(new)}, and there are no such trials. "
            f"Number runs of your own from {table.next_number} on with no gaps, or "
            "leave theirs blank. If the numbers are your own or another experiment's, "
            "rename that column."
        )
    return found


def _check_distinct(runs: Sequence[Run]) -> None:
    first: dict[int, Run] = {}
    for run in runs:
        other = run if run.number is None else first.setdefault(run.number, run)
        means = [{m: r.mean for m, r in x.readings.items()} for x in (run, other)]
        if run.point != other.point or means[0] != means[1]:
            raise InputError(
                f"Rows {other.label!r} and {run.label!r} of `table` differ, and both "
                f"have {INDEX}={run.number}. Drop the wrong one or, for a replicate, "
                "leave its index blank."
            )


def _check_takes_results(table: Comparison, row: int, trial: int) -> None:
    run, status = table.runs[row], table.history.trials[trial].status
    where = f"Row {run.label!r} of `table` has {INDEX}={run.number}"
    if not table.single[trial]:
        raise InputError(f"{where}, which is a batch. Use `complete_split`.")
    has_result = np.isfinite(table.told.rewards[row])
    if status.is_refunded and has_result and not table.same_result(row, trial):
        raise InputError(
            f"{where} and a result, but that trial is marked {status.name.lower()}. "
            "Leave the result blank or, if it was run again, the index."
        )


def _check_not_foreign(table: Comparison, found: Pairs) -> None:
    """Another experiment's indices, or shifted ones, must not overwrite trials."""
    agree = {
        row: (table.same_settings(row, trial), table.same_result(row, trial))
        for row, trial in found.items()
    }
    unlike = [row for row in found if not any(agree[row])]
    overwriting = [row for row in unlike if table.finished[found[row]]]
    far = [row for row in unlike if table.gaps(row, found[row]).mean() > _FAR]
    is_shifted = bool(table.pair(overwriting, table.finished, result=True))
    unchanged = sum(map(all, agree.values()))
    if is_shifted or len(overwriting) > unchanged or len(far) > max(2, len(found) / 2):
        raise InputError(
            f"Rows {table.labels(overwriting or far)} of `table` are nothing like the "
            f"trials that their {INDEX} names. If they are other runs, drop or blank "
            "that column. To correct both the settings and the results, attach the "
            "one change and then the other."
        )
