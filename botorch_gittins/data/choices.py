"""Reading what may be tried: a parameter's options, and a table of candidates."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from botorch_gittins.data.cells import plain
from botorch_gittins.data.sheet import Sheet, brief
from botorch_gittins.space.parameters import Choice
from botorch_gittins.space.space import MAX_CANDIDATES, Space
from botorch_gittins.utils.arguments import check_range
from botorch_gittins.utils.errors import InputError

# Ax takes no more.
MAX_OPTIONS = 1000


def read_options(
    name: str, choice: Choice, values: Any
) -> tuple[list[Any], dict[Any, dict[str, float]]]:
    """The options that `values` gives a parameter, and any descriptors of each."""
    if isinstance(values, Mapping):
        values = pd.DataFrame.from_dict(dict(values), "index").rename_axis(name)
    if not isinstance(values, pd.DataFrame):
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        return _options(choice, list(values) if is_list else [values]), {}
    _check_index(name, choice, values)
    options = _options(choice, list(values.index.array))
    names = list(map(str, values.columns))
    sheet, descriptors = Sheet("values", values, names), {}
    for row, option in enumerate(options):
        numbers = {column: sheet.number(row, column) for column in sheet.columns}
        for column in (column for column, x in numbers.items() if x is None):
            raise sheet.refuse(row, column, "Give every option every descriptor.")
        descriptors[option] = {k: x for k, x in numbers.items() if x is not None}
    return options, descriptors if names else {}


def _check_index(name: str, choice: Choice, table: pd.DataFrame) -> None:
    """Refuse a table whose index is only its row numbers."""
    index = table.index
    column = next((x for x in table.columns if plain(x) == plain(name)), None)
    numbered = index.name is None and index.dtype.kind == "i"
    if isinstance(index, pd.RangeIndex):
        numbered &= set(index) != set(choice.options)
    else:
        numbered &= not set(index) & set(choice.values)
    if numbered or (column is not None and index.name is None):
        raise InputError(
            "The options must be the index of `values`, which is "
            f"{brief(list(index))}. Pass "
            f"`values.set_index({column or 'the column of options'!r})` or, if those "
            f"are the options, `values.rename_axis({name!r})`."
        )


def _options(choice: Choice, given: list[Any]) -> list[Any]:
    if len(given) > MAX_OPTIONS:
        raise InputError(
            f"`values` has {len(given):,} options, and Ax can save at most "
            f"{MAX_OPTIONS:,}. Give fewer."
        )
    options = [_option(choice, x) for x in given]
    # "xphos" is the known "XPhos", unless both are given, as "Co" and "CO" may be.
    known = {plain(x): x for x in choice.values if x not in options}
    options = [x if x in choice.values else known.get(plain(x), x) for x in options]
    if len(set(options)) < max(2, len(options)) or None in options:
        raise InputError(
            f"`values` must be two or more different options of type "
            f"{choice.type.__name__}; got {brief(given, 20)}."
        )
    return options


def _option(choice: Choice, x: Any) -> Any:
    """`x` as the parameter's type, and None if it is not one."""
    x = float(str(x)) if isinstance(x, np.float32) else x
    x = x.item() if isinstance(x, np.generic) else x
    if isinstance(x, str) and choice.type is str:
        return x if x in choice.values else x.strip() or None
    if type(x) in (int, float) and choice.type in (int, float) and np.isfinite(x):
        return choice.type(x) if choice.type(x) == x else None
    return x if type(x) is bool is choice.type else None


def read_candidates(table: Any, space: Space) -> dict[str, list[Any]]:
    """The distinct rows of `table`, as a column for each parameter that it names."""
    sheet = Sheet("table", table, space.parameters)
    sheet.require(() if sheet.columns else space.parameters)
    for name in sheet.missing(space.parameters):
        if close := get_close_matches(name, map(str, sheet.others), 1, 0.8):
            warnings.warn(
                f"`table` has the column {close[0]!r} and none named {name!r}, so "
                f"{name!r} may take any value. Rename it if they are the same.",
                stacklevel=4,
            )
    check_range("len(table)", len(sheet.labels), 1, MAX_CANDIDATES)
    rows = list(sheet.rows())
    check_range("the number of rows with values", len(rows), 1)
    columns = {
        name: _candidate_column(sheet, rows, name, space) for name in sheet.columns
    }
    _check_no_blanks(sheet, rows, columns, space)
    distinct = dict.fromkeys(zip(*columns.values(), strict=True))
    candidates = dict(zip(columns, map(list, zip(*distinct, strict=True)), strict=True))
    listed = replace(space, candidates=candidates)
    if listed.size <= MAX_CANDIDATES and not len(listed.listed()):
        raise InputError(
            "No row of `table` meets the parameter constraints. Correct one or the "
            "other."
        )
    return candidates


def _check_no_blanks(
    sheet: Sheet, rows: list[int], columns: dict[str, list[Any]], space: Space
) -> None:
    """A blank is allowed only where the hierarchy does not use it."""
    for name, values in columns.items():
        for i in (i for i, x in enumerate(values) if x is None):
            if name in space.active_names({n: x[i] for n, x in columns.items()}):
                raise sheet.refuse(rows[i], name, "Give its value, or drop the row.")


def _candidate_column(
    sheet: Sheet, rows: list[int], name: str, space: Space
) -> list[Any]:
    parameter = space.parameters[name]
    values = [sheet.value(row, name, parameter) for row in rows]
    values = [
        sheet.when_blank(row, name, parameter) if x is None else x
        for row, x in zip(rows, values, strict=True)
    ]
    numbers = np.array(parameter.numbers_of(values), float)
    outside = np.isfinite(numbers) & ~np.isclose(
        parameter.snap(numbers), numbers, 1e-12, 0
    )
    for i in np.flatnonzero(outside):
        raise sheet.refuse(
            rows[i], name, "That is outside the search space. Change that first."
        )
    return values
