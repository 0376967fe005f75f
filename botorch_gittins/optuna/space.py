"""A study's distributions as a `Space`, with the hierarchy that its trials show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from botorch_gittins.optuna import hooks
from botorch_gittins.space.parameters import Choice, Parameter, Range
from botorch_gittins.space.space import Branch, Space

# A change that has lasted for this many trials is an edit of the objective's code.
_SETTLED = 8
# A parameter with more values than this is not taken to be the parent of others.
_MOST_BRANCHES = 64


def to_parameter(d: Any) -> Parameter:
    """A category is its position. As in Ax, any two are ordered."""
    if isinstance(d, CategoricalDistribution):
        return Choice(tuple(range(len(d.choices))), ordered=len(d.choices) == 2)
    if d.single():
        return Choice((d.low,), ordered=True)
    whole = isinstance(d, IntDistribution)
    return Range(d.low, d.high, "log" if d.log else "linear", d.step or 0, whole)


def to_number(distribution: BaseDistribution, value: Any) -> float:
    is_category = isinstance(distribution, CategoricalDistribution)
    return int(distribution.to_internal_repr(value)) if is_category else value


def _span(distributions: Sequence[Any]) -> BaseDistribution:
    """A distribution that has the values of them all."""
    last = distributions[-1]
    if len(set(distributions)) == 1:
        return last
    low, high = min(d.low for d in distributions), max(d.high for d in distributions)
    steps = np.array([(d.low - low) / (last.step or 1) for d in distributions])
    same_grid = {d.step for d in distributions} == {last.step} and np.allclose(
        steps, steps.round()
    )
    if isinstance(last, IntDistribution):
        return IntDistribution(low, high, last.log, last.step if same_grid else 1)
    return FloatDistribution(low, high, last.log, last.step if same_grid else None)


def _is_edited(distributions: Sequence[BaseDistribution]) -> bool:
    """Whether a range has moved on for good, rather than going back and forth."""
    runs = [list(run) for _, run in groupby(distributions)]
    return len(runs[-1]) >= _SETTLED and len(runs) == len(set(distributions))


class Input(NamedTuple):
    """A parameter or, if its range depends on a category, the part with one range."""

    name: str
    distribution: BaseDistribution
    branches: Sequence[Branch] = ()


def _columns(name: str, asked: Sequence[FrozenTrial], whole: bool) -> dict[str, Input]:
    """The columns of a parameter, by key, given the trials that asked for it."""
    seen: list[Any] = [trial.distributions[name] for trial in asked]
    if whole and not isinstance(last := seen[-1], CategoricalDistribution):
        # An enqueued value may lie outside its distribution.
        values = np.array([trial.params[name] for trial in asked], float)
        odd = values[(abs(to_parameter(_span(seen)).snap(values) - values) > 1e-9)]
        odd = odd[odd > 0] if last.log else odd
        if len(odd):
            more = [type(last)(x, x, last.log) for x in odd.tolist()]
            return {name: Input(name, _span([*seen, *more]))}
    if all(d == seen[0] for d in seen):
        return {name: Input(name, seen[0])}
    if by_branch := _split(name, asked):
        return by_branch
    is_current = _is_edited(seen) and not whole
    return {name: Input(name, seen[-1] if is_current else _span(seen))}


def _split(name: str, asked: Sequence[FrozenTrial]) -> dict[str, Input]:
    """A column for each range, if some category decides the range."""
    seen = [trial.distributions[name] for trial in asked]
    for parent, d in sorted(asked[0].distributions.items()):
        is_always_asked = all(parent in trial.params for trial in asked)
        if not (isinstance(d, CategoricalDistribution) and is_always_asked):
            continue
        values = [to_number(d, trial.params[parent]) for trial in asked]
        if len(pairs := dict.fromkeys(zip(values, seen, strict=True))) == len(
            set(values)
        ):
            keys = {x: f"{name} ({x})" for x in seen}
            return {
                key: Input(
                    name, own, [Branch(parent, v, [key]) for v, x in pairs if x == own]
                )
                for own, key in keys.items()
            }
    return {}


def _branches(
    parameters: Mapping[str, Parameter], points: Sequence[Mapping[str, float]]
) -> Iterator[Branch]:
    """A parent is a discrete parameter whose value says if another is asked for."""
    counts = {name: sum(name in point for point in points) for name in parameters}
    order = sorted(
        parameters,
        key=lambda name: (-counts[name], isinstance(parameters[name], Range)),
    )
    for i, child in enumerate(order):
        if not 0 < counts[child] < len(points):
            continue
        for parent in (x for x in order[:i] if parameters[x].count <= _MOST_BRANCHES):
            on, off = (
                {point.get(parent) for point in points if (child in point) == asked}
                for asked in (True, False)
            )
            if None not in on and not on & off:
                yield from (Branch(parent, value, [child]) for value in on)
                break


def _edit(key: str, points: Sequence[Mapping[str, float]]) -> bool | None:
    """True if the objective has begun to ask for `key`; False if it has ceased to."""
    runs = [len(list(run)) for _, run in groupby(key in point for point in points)]
    if len(runs) != 2:
        return None
    is_asked = key in points[-1]
    return is_asked if runs[0] >= 3 and (is_asked or runs[1] >= _SETTLED) else None


class StudySpace:
    """The parameters that trials have asked for, in an order that no storage changes.

    If the objective begins or ceases to ask for a parameter, the value that it has in
    its place is not known. A hidden parent then keeps those trials apart from the rest.

    Args:
        trials: The study's trials.
        whole: Whether every trial must lie in the space, even one from before an edit.
    """

    def __init__(self, trials: Sequence[FrozenTrial], whole: bool = False) -> None:
        self.names = sorted({name for trial in trials for name in trial.distributions})
        self.columns = {
            key: column
            for name in self.names
            for asked in [[trial for trial in trials if name in trial.distributions]]
            for key, column in _columns(name, asked, whole).items()
            if column.branches or not column.distribution.single()
        }
        parameters = {k: to_parameter(c.distribution) for k, c in self.columns.items()}
        points = [self.given(t) for t in trials if t.state == TrialState.COMPLETE]
        branches = [
            b for b in _branches(parameters, points) if b.children[0] in self.names
        ]
        branches += [b for column in self.columns.values() for b in column.branches]
        children = {branch.children[0] for branch in branches}
        edits = {key: _edit(key, points) for key in parameters if key not in children}
        self._eras = {f"{k} is asked for": k for k, x in edits.items() if x is not None}
        parameters |= dict.fromkeys(self._eras, Choice((0, 1)))
        self.space = Space(
            parameters or {"": Choice((0,))},
            branches=[
                *(Branch(era, 1, [k]) for era, k in self._eras.items()),
                *branches,
            ],
            fixed={}
            if whole
            else {era: int(bool(edits[k])) for era, k in self._eras.items()},
        )
        self._middle = dict(
            zip(self.space.parameters, self.space.centre.tolist(), strict=True)
        )

    def given(self, trial: FrozenTrial) -> dict[str, float]:
        """The values that a trial has asked for, by key."""
        return {
            key: to_number(own, trial.params[name])
            for key, (name, own, branches) in self.columns.items()
            if name in trial.params
            and (not branches or trial.distributions[name] == own)
        }

    def point(
        self, trial: FrozenTrial, in_use: Mapping[str, float]
    ) -> dict[str, float]:
        """What it did not ask for is as enqueued, or as `in_use`, or the middle."""
        given = self.given(trial)
        queued = self.context(values) if (values := hooks.enqueued(trial)) else {}
        eras = {era: int(key in given) for era, key in self._eras.items()}
        is_whole = trial.state == TrialState.COMPLETE
        fixed = {} if is_whole else self.space.fixed
        return {**self._middle, **in_use, **queued, **given, **eras, **fixed}

    def context(self, values: Mapping[str, Any]) -> dict[str, float]:
        """Those of the `values` that are in range, on branches known to be taken."""
        space, context = self.space, {}
        for key, (name, distribution, _) in self.columns.items():
            if name in values:
                x = np.array([to_number(distribution, values[name])], float)
                if np.isclose(space.parameters[key].snap(x), x, 1e-9, 0):
                    context[key] = x.item()
        active = space.active_names({**space.fixed, **context})
        return {key: x for key, x in context.items() if key in active}

    def values(self, point: Mapping[str, float]) -> dict[str, Any]:
        """A point as the values of Optuna's parameters."""
        return {
            name: distribution.to_external_repr(float(point[key]))
            for key, (name, distribution, _) in self.columns.items()
            if key in point
        }

    def insist(self, trial: FrozenTrial, name: str) -> str:
        """Make `name` always active, within its range in `trial`; return its key."""
        (key,) = (k for k in self.given(trial) if self.columns[k].name == name)
        branches = [b for b in self.space.branches if key not in b.children]
        own = to_parameter(trial.distributions[name])
        self.space = replace(self.space, branches=branches).replacing({key: own})
        return key
