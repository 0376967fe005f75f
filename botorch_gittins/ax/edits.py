"""Changing what may be tried, before or during a run. No result is lost by it.

An edit is made on a copy and checked as loading would check it. Only then is it
applied.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from ax.api.client import Client
from ax.api.types import TParameterValue
from ax.core.experiment import Experiment
from ax.core.parameter import ChoiceParameter, Parameter, RangeParameter
from ax.core.search_space import SearchSpace
from ax.exceptions.core import UserInputError

from botorch_gittins.ax import hooks
from botorch_gittins.ax.errors import ax_errors
from botorch_gittins.ax.goal import read_goal
from botorch_gittins.ax.library import (
    check_fits,
    described_space,
    read_library,
    write_library,
)
from botorch_gittins.ax.space import read_parameter, read_space, tidy_steps
from botorch_gittins.ax.trials import read_trials
from botorch_gittins.data.choices import read_candidates, read_options
from botorch_gittins.data.library import Library
from botorch_gittins.data.results import Results
from botorch_gittins.optimiser.limits import Limits
from botorch_gittins.optimiser.models import Models
from botorch_gittins.utils.arguments import check_range


def _parameter(client: Client, name: str, kind: type) -> Any:
    experiment, _ = hooks.client_parts(client)
    tidy_steps(experiment)
    parameters = experiment.search_space.parameters
    if not isinstance(parameters.get(name), kind):
        names = [n for n, p in parameters.items() if isinstance(p, kind)]
        noun = "choice" if kind is ChoiceParameter else "range"
        raise UserInputError(
            f"`parameter` must name a {noun} parameter with several values, one of "
            f"{names}; got {name!r}."
        )
    return parameters[name]


def _check_keeps_start(
    experiment: Experiment, library: Library, edited: SearchSpace
) -> None:
    """With no suggestion yet, nothing would later show that the space had moved."""
    config = experiment.optimization_config
    if not (config and config.outcome_constraints):
        return
    trials = read_trials(experiment)
    if any(trial.suggested for trial in trials):
        return

    def starts_safe(library: Library, space: SearchSpace) -> bool:
        described = library.describe(read_space(space), trials)
        history = Results(described, trials, read_goal(experiment, trials))
        return Limits(history, Models(history, None, (), False)).safe_start

    before = read_library(experiment), experiment.search_space
    if starts_safe(*before) and not starts_safe(library, edited):
        raise UserInputError(
            "That edit would leave every trial that is known to be safe far outside "
            "the search space. Move it less far, or first attach a safe run that lies "
            "there, with `attach_table`."
        )


def _apply(client: Client, library: Library, edited: Any = None) -> None:
    experiment, _ = hooks.client_parts(client)
    copy = experiment.search_space.clone()
    if edited is not None:
        copy.update_parameter(edited)
    try:
        # Cloning runs the constructors' checks, as loading does.
        copy.clone()
    except ValueError as error:
        raise UserInputError(f"Ax could not load that edit again. {error}") from None
    _check_keeps_start(experiment, library, copy)
    if library != read_library(experiment):
        write_library(client, library)
    if edited is not None:
        edited.db_id = experiment.search_space[edited.name].db_id
        experiment.search_space.update_parameter(edited)
    hooks.save(client)


@ax_errors()
def set_choices(
    client: Client,
    parameter: str,
    values: Sequence[TParameterValue] | Mapping[Any, Any] | pd.DataFrame,
) -> None:
    """Replace the options of a choice parameter, to add or retire some.

    Args:
        client: The client.
        parameter: The parameter's name.
        values: From 2 to 1,000 options. A DataFrame with the options as its index also
            gives numeric descriptors, by which an untried option is predicted.

    Example:
        >>> set_choices(client, "ligand", ["XPhos", "SPhos", "dppf"])
    """
    old = _parameter(client, parameter, ChoiceParameter)
    choice: Any = read_parameter(old)
    library = read_library(hooks.client_parts(client)[0])
    options, descriptors = read_options(parameter, choice, values)
    if descriptors:
        if old.is_numeric and old.is_ordered and len(old.values) > 2:
            raise UserInputError(
                f"{parameter!r} is an ordered number, which describes itself. Give a "
                "list, or configure it with `is_ordered=False`."
            )
        library = library.with_descriptors(parameter, descriptors)
    ordered = library.is_ordered(parameter, choice)
    check_fits(client, "parameter_v2", "choice_values", options, "`values`")
    edited = _with_options(old, options, ordered)
    _apply(client, library.with_options(parameter, choice, options), edited)


def _with_options(old: ChoiceParameter, options: list[Any], ordered: bool) -> Parameter:
    dependents = old.dependents if old.is_hierarchical else {}
    if needed := [option for option in dependents if option not in options]:
        raise UserInputError(
            f"`values` leaves out {needed}, on which other parameters depend. Keep "
            "them, and rule them out with `set_candidates`."
        )
    return ChoiceParameter(
        old.name,
        old.parameter_type,
        options,
        is_ordered=ordered or len(options) == 2,
        # Ax's database sorts all but strings on loading.
        sort_values=old.python_type is not str,
        log_scale=old.log_scale and min(options) > 0,
        dependents=dependents or None,
        backfill_value=old.backfill_value,
        default_value=old.default_value,
    )


@ax_errors()
def set_range(client: Client, parameter: str, low: float, high: float) -> None:
    """Move the ends of a range. Trials a little outside it still inform the model.

    Args:
        client: The client.
        parameter: The name of a range parameter. One with a `step_size` is a choice.
        low: The new lower end.
        high: The new upper end.

    Example:
        >>> set_range(client, "heat", 60, 140)
    """
    old = _parameter(client, parameter, RangeParameter)
    check_range("low", low)
    check_range("high", high, low, open_low=True)
    if old.python_type is int and (low % 1 or high % 1):
        raise UserInputError(
            f"`low` and `high` must be whole, as {parameter!r} is; got {low}, {high}."
        )
    edited = old.clone().update_range(float(str(low)), float(str(high)))
    _apply(client, read_library(hooks.client_parts(client)[0]), edited)


@ax_errors()
def set_candidates(client: Client, table: pd.DataFrame | None) -> None:
    """Allow only the combinations that are rows of a table.

    Args:
        client: The client.
        table: A column for each parameter that is restricted; others are ignored. A
            parameter with no column may take any of its values with each row, and so
            must be discrete or fixed. None lifts the restriction.

    Example:
        >>> set_candidates(client, pd.read_csv("recipes.csv"))
    """
    experiment, _ = hooks.client_parts(client)
    tidy_steps(experiment)
    space = described_space(experiment, [])
    candidates = {} if table is None else read_candidates(table, space)
    _apply(client, replace(read_library(experiment), candidates=candidates))
