"""Changing what may be tried, before or during a run. No result is lost by it."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.api.types import TParameterValue
from ax.core.parameter import (
    ChoiceParameter,
    DerivedParameter,
    Parameter,
    RangeParameter,
)
from ax.core.search_space import SearchSpace
from ax.exceptions.core import UserInputError

from botorch_gittins.ax.hooks import client_parts, save
from botorch_gittins.ax.library import library, update_library
from botorch_gittins.ax.sheets import Sheet, plain
from botorch_gittins.bandits.arguments import to_list
from botorch_gittins.space.space import MAX_CANDIDATES
from botorch_gittins.utils.arguments import check_range


def _parameter(client: Client, name: str, kind: type) -> Any:
    parameters = client_parts(client)[0].search_space.parameters
    if not isinstance(parameters.get(name), kind):
        names = [n for n, p in parameters.items() if isinstance(p, kind)]
        noun = "choice" if kind is ChoiceParameter else "range"
        raise UserInputError(
            f"`parameter` must name a {noun} parameter with several values, one of "
            f"{names}; got {name!r}."
        )
    return parameters[name]


def _with_options(choice: ChoiceParameter, options: list[Any]) -> ChoiceParameter:
    """A new parameter, since `set_values` skips the checks that loading makes."""
    dependents = choice.dependents if choice.is_hierarchical else {}
    if needed := [option for option in dependents if option not in options]:
        raise UserInputError(
            f"`values` leaves out {needed}, on which other parameters depend. Keep "
            "them, and rule them out with `set_candidates`."
        )
    return ChoiceParameter(
        choice.name,
        choice.parameter_type,
        options,
        is_ordered=choice.is_ordered,
        sort_values=choice.is_numeric,
        log_scale=choice.log_scale and min(options) > 0,
        dependents=dependents or None,
        backfill_value=choice.backfill_value,
        default_value=choice.default_value,
    )


def _check_loads(space: SearchSpace, edited: Parameter, what: str) -> None:
    copy = space.clone()
    copy.update_parameter(edited)
    try:
        copy.clone()
    except ValueError as error:
        raise UserInputError(f"Ax could not load {what} again. {error}") from None


def set_choices(
    client: Client,
    parameter: str,
    values: Sequence[TParameterValue] | Mapping[Any, Any] | pd.DataFrame,
) -> None:
    """Replace the values of a choice parameter, to add or retire options.

    Args:
        client: The client.
        parameter: The parameter's name.
        values: The options. A DataFrame with the options as its index also gives
            numeric descriptors, by which an untried option is predicted from others.
    """
    experiment, choice = (
        client_parts(client)[0],
        _parameter(client, parameter, ChoiceParameter),
    )
    table = (
        pd.DataFrame.from_dict(dict(values), "index")
        if isinstance(values, Mapping)
        else values
    )
    options = pd.Index(
        table.index if isinstance(table, pd.DataFrame) else to_list(table)
    ).tolist()
    if choice.python_type is str:
        known = {plain(x): x for x in choice.values}
        options = [x if x in choice.values else known.get(plain(x), x) for x in options]
    if len(set(options)) < max(2, len(options)) or not all(
        map(choice.is_valid_type, options)
    ):
        raise UserInputError(
            f"`values` must be two or more different options of type "
            f"{choice.python_type.__name__}; got {options!r}."
        )
    edited = _with_options(choice, options)
    _check_loads(experiment.search_space, edited, f"`values` {reprlib.repr(options)}")
    if isinstance(table, pd.DataFrame):
        if choice.is_ordered and choice.is_numeric:
            raise UserInputError(
                f"{parameter!r} is an ordered number, which describes itself. Give a "
                "list, or configure it with `is_ordered=False`."
            )
        sheet, rows = Sheet("values", table, map(str, table.columns)), {}
        for row, option in enumerate(options):
            rows[option] = {name: sheet.number(row, name) for name in sheet.columns}
            for name in (name for name, x in rows[option].items() if x is None):
                raise sheet.refuse(row, name, "Give every option every descriptor.")
        stored = library(experiment).get("descriptors", {})
        # A retired option keeps its descriptors, if they are still of the same kinds.
        kept = {
            k: x
            for k, x in stored.get(parameter, [])
            if x.keys() == sheet.columns.keys()
        }
        update_library(
            experiment,
            descriptors=stored | {parameter: [*map(list, (kept | rows).items())]},
        )
    edited.db_id = choice.db_id
    experiment.search_space.update_parameter(edited)
    save(client)


def set_range(client: Client, parameter: str, low: float, high: float) -> None:
    """Move the ends of a range. Trials a little outside it still inform the model."""
    span = _parameter(client, parameter, RangeParameter)
    check_range("low", low)
    check_range("high", high, low, open_low=True)
    if span.python_type is int and (low % 1 or high % 1):
        raise UserInputError(
            f"`low` and `high` must be whole, as {parameter!r} is; got {low}, {high}."
        )
    span.update_range(*np.array([low, high]).tolist())
    save(client)


def set_candidates(client: Client, table: pd.DataFrame | None) -> None:
    """Allow only the combinations that are rows of `table`; with None, all again.

    Columns that name no parameter are ignored. A parameter with no column may take any
    of its values with each row, and so must be discrete or fixed.
    """
    experiment, _ = client_parts(client)
    everything, candidates = experiment.search_space.parameters, {}
    if table is not None:
        names = [
            n for n, p in everything.items() if not isinstance(p, DerivedParameter)
        ]
        sheet = Sheet("table", table, names)
        sheet.require(names * (not sheet.columns))
        check_range("len(table)", len(sheet.labels), 1, MAX_CANDIDATES)
        rows = dict[tuple[Any, ...], None]()
        for row in sheet.rows():
            values = {
                name: sheet.value(row, everything[name]) for name in sheet.columns
            }
            for name, value in values.items():
                if value is None or not everything[name].validate(value):
                    remedy = (
                        f"Give a value of {everything[name]}, or change that first."
                    )
                    raise sheet.refuse(row, name, remedy)
            rows[tuple(values.values())] = None
        check_range("the number of rows with values", len(rows), 1)
        candidates = dict(
            zip(sheet.columns, map(list, zip(*rows, strict=True)), strict=True)
        )
    update_library(experiment, candidates=candidates)
    save(client)
