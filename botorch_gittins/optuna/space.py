"""A study's distributions as a `Space`, with the hierarchy that its trials show."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from botorch_gittins.space.parameters import Choice, Parameter, Range
from botorch_gittins.space.space import Branch, Space

Distributions = Mapping[str, BaseDistribution]
# A range that changes from trial to trial is taken to span that of this many.
_RECENT = 8


def distributions_of(trials: Sequence[FrozenTrial]) -> dict[str, BaseDistribution]:
    """Every parameter that has been asked for, in an order that no storage changes."""
    seen: dict[str, list[Any]] = {}
    for trial in trials:
        for name, distribution in trial.distributions.items():
            seen.setdefault(name, []).append(distribution)
    found = {}
    for name in sorted(seen):
        recent = seen[name][-_RECENT:]
        found[name] = widest = copy.copy(recent[-1])
        if not isinstance(widest, CategoricalDistribution):
            widest.low, widest.high = (
                min(d.low for d in recent),
                max(d.high for d in recent),
            )
    return {name: d for name, d in found.items() if not d.single()}


def _is_stepped(distribution: Any) -> bool:
    """Whether its values are counted in steps from the lowest."""
    return distribution.step != (
        1 if isinstance(distribution, IntDistribution) else None
    )


def to_number(distribution: Any, value: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return int(distribution.to_internal_repr(value))
    if _is_stepped(distribution):
        return round((value - distribution.low) / distribution.step, 6)
    return value


def to_value(distribution: Any, number: float) -> Any:
    if not isinstance(distribution, CategoricalDistribution) and _is_stepped(
        distribution
    ):
        number = min(distribution.low + number * distribution.step, distribution.high)
    return distribution.to_external_repr(float(number))


def _parameter(d: Any) -> Parameter:
    if isinstance(d, CategoricalDistribution):
        return Choice(tuple(range(len(d.choices))))
    low, high = to_number(d, d.low), to_number(d, d.high)
    if d.step is not None:
        return Range(round(low), round(high), "log" if d.log else "linear", whole=True)
    return Range(low, high, "log" if d.log else "linear")


def _branches(
    parameters: Mapping[str, Parameter], points: Sequence[Mapping[str, float]]
) -> Iterator[Branch]:
    """A parent is a discrete parameter whose value says if another is asked for."""
    counts = {name: sum(name in point for point in points) for name in parameters}
    order = sorted(
        parameters, key=lambda name: (-counts[name], parameters[name].ordered)
    )
    for i, child in enumerate(order):
        if not 0 < counts[child] < len(points):
            continue
        for parent in (name for name in order[:i] if parameters[name].count <= 64):
            on, off = (
                {point.get(parent) for point in points if (child in point) == asked}
                for asked in (True, False)
            )
            if None not in on and not on & off:
                yield from (Branch(parent, value, [child]) for value in on)
                break


def read_space(
    distributions: Distributions, trials: Sequence[FrozenTrial]
) -> tuple[Space, list[dict[str, float]]]:
    """The space, and each trial's point, with the middle for what it never asked."""
    parameters = {name: _parameter(d) for name, d in distributions.items()}
    parameters = parameters or {"": Choice((0,))}
    points = [
        {
            k: to_number(d, trial.params[k])
            for k, d in distributions.items()
            if k in trial.params
        }
        for trial in trials
    ]
    whole = [
        p for p, t in zip(points, trials, strict=True) if t.state == TrialState.COMPLETE
    ]
    space = Space(parameters, branches=list(_branches(parameters, whole)))
    middle = dict(zip(parameters, space.centre.tolist(), strict=True))
    return space, [middle | point for point in points]
