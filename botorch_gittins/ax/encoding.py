"""From an Ax search space to the numeric `Space` of its real arms."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import torch
from ax.adapter.adapter_utils import (
    extract_equality_constraints,
    extract_inequality_constraints,
    extract_search_space_digest,
)
from ax.core.parameter import (
    FixedParameter,
    RangeParameter,
    get_dummy_value_for_parameter,
)
from ax.core.search_space import SearchSpace
from ax.core.types import TParameterization, TParamValue
from ax.exceptions.core import UnsupportedError
from torch import Tensor

from botorch_gittins.acquisition.space import Space


def check_supported(search_space: SearchSpace) -> None:
    """Refuse the kinds of parameter that an index has no rule for."""
    for name, parameter in search_space.parameters.items():
        if parameter.is_fidelity or getattr(parameter, "is_task", False):
            raise UnsupportedError(
                f"Parameter {name!r} is a task or a fidelity, which is not supported. "
                "Make it an ordinary parameter and set it with `fixed_parameters`."
            )


def numeric_space(
    original: SearchSpace,
    transformed: SearchSpace,
    columns: list[str],
    encode: Callable[[list[TParameterization]], Tensor],
) -> Space:
    """The `Space` whose columns are the named parameters of `transformed`.

    `encode` maps parameterizations of `original` to rows of that space.
    """
    digest = extract_search_space_digest(transformed, columns)
    inequalities, equalities = (
        None
        if pair is None
        else (torch.tensor(pair[0]), torch.tensor(pair[1]).flatten())
        for pair in (
            extract_inequality_constraints(transformed.parameter_constraints, columns),
            extract_equality_constraints(transformed.parameter_constraints, columns),
        )
    )
    resting, branches = None, []
    if original.is_hierarchical:
        # Ax gives inactive parameters these values in the data of attached trials.
        middle = {
            name: get_dummy_value_for_parameter(parameter)
            for name, parameter in original.tunable_parameters.items()
        }
        resting = encode([middle])[0]
        for parent, value, children in _branches(original):
            column = columns.index(parent)
            code = encode([{**middle, parent: value}])[0, column].item()
            branches.append((column, code, [columns.index(name) for name in children]))
    return Space(
        torch.tensor(digest.bounds, dtype=torch.float64).T,
        {
            i: torch.tensor(sorted(values), dtype=torch.float64)
            for i, values in digest.discrete_choices.items()
        },
        frozenset(digest.categorical_features),
        inequalities,
        equalities,
        tuple(branches),
        {
            i: parameter.log_scale
            for i, name in enumerate(columns)
            if isinstance(parameter := original.parameters.get(name), RangeParameter)
            and parameter.python_type is int
            and i not in digest.discrete_choices
        },
        resting,
    )


def _branches(space: SearchSpace) -> Iterator[tuple[str, TParamValue, list[str]]]:
    """Each choice's value and the tunable parameters it activates, parents first."""

    def tunable(names: list[str]) -> Iterator[str]:
        for name in names:
            parameter = space.parameters[name]
            if name in space.tunable_parameters:
                yield name
            elif isinstance(parameter, FixedParameter) and parameter.is_hierarchical:
                yield from tunable(parameter.dependents.get(parameter.value, []))

    hierarchical = [p for p in space.parameters.values() if p.is_hierarchical]
    below = {
        name for p in hierarchical for names in p.dependents.values() for name in names
    }
    queue = list(tunable([name for name in space.parameters if name not in below]))
    for name in queue:
        if space.parameters[name].is_hierarchical:
            for value, names in space.parameters[name].dependents.items():
                children = list(tunable(names))
                queue += children
                yield name, value, children
