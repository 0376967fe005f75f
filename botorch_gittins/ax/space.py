"""Ax's search space as a `Space`, and back from its points to arms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ax.core import parameter as ax
from ax.core.experiment import Experiment
from ax.core.search_space import SearchSpace
from ax.exceptions.core import UnsupportedError

from botorch_gittins.ax import hooks
from botorch_gittins.space.parameters import Choice, Parameter, Range, tidy_grid
from botorch_gittins.space.space import Branch, LinearConstraint, Point, Space


def read_parameter(p: ax.Parameter) -> Parameter:
    if p.is_fidelity or getattr(p, "is_task", False):
        raise UnsupportedError(
            f"Parameter {p.name!r} is a task or a fidelity, which is not supported. "
            "Make it an ordinary parameter and set it with `fixed_parameters`."
        )
    if isinstance(p, ax.RangeParameter):
        scale: Any = "log" if p.log_scale else "logit" if p.logit_scale else "linear"
        whole = p.python_type is int
        step = 0 if whole or p.digits is None else 10.0**-p.digits
        return Range(p.lower, p.upper, scale, step, whole)
    if isinstance(p, ax.ChoiceParameter):
        return Choice(tuple(map(p.cast, p.values)), p.is_ordered, p.log_scale)
    assert isinstance(p, ax.FixedParameter)
    return Choice((p.value,))


def _branches(space: SearchSpace) -> Iterator[Branch]:
    queue = list(space.top_level_parameters) if space.is_hierarchical else []
    for name in queue:
        if space[name].is_hierarchical:
            for value, names in space[name].dependents.items():
                children = [n for n in names if n not in _derived(space)]
                queue += children
                yield Branch(name, value, children)


def _derived(space: SearchSpace) -> dict[str, ax.DerivedParameter]:
    everything = space.parameters.items()
    return {name: p for name, p in everything if isinstance(p, ax.DerivedParameter)}


def read_space(space: SearchSpace) -> Space:
    """Every parameter but the derived ones; disabled ones are fixed."""
    hooks.restore_order(space)
    derived = _derived(space)
    return Space(
        {n: read_parameter(p) for n, p in space.parameters.items() if n not in derived},
        [
            LinearConstraint(
                {name: float(weight) for name, weight in c.constraint_dict.items()},
                float(c.bound),
                c.is_equality,
            )
            for c in space.parameter_constraints
        ],
        list(_branches(space)),
        {n: p.default_value for n, p in space.parameters.items() if p.is_disabled},
    )


def arm_parameters(space: SearchSpace, point: Point) -> dict[str, Any]:
    """`point` with the derived parameters that are active in it."""
    values = dict(point)
    for name, p in _derived(space).items():
        parents = [
            values.get(parent.name) == value
            for parent in space.parameters.values()
            if parent.is_hierarchical
            for value, names in parent.dependents.items()
            if name in names
        ]
        if any(parents or [True]) and p.parameter_names_to_weights.keys() <= set(
            values
        ):
            values[name] = p.compute(values)
    return values


def tidy_steps(experiment: Experiment) -> None:
    """Make Ax's grid value 0.30000000000000004 into 0.3, unless a trial has it."""
    for name, p in experiment.search_space.parameters.items():
        if not isinstance(p, ax.ChoiceParameter) or p.python_type is not float:
            continue
        values: Any = p.values
        tidy = tidy_grid(values)
        if tidy != values and not p.is_hierarchical:
            used = {
                arm.parameters.get(name) for arm in experiment.arms_by_name.values()
            }
            if not used & (set(values) - set(tidy)):
                p.set_values(list(tidy))
