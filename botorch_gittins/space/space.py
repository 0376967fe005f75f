"""The points that can really be tried. A point is a row of its parameters' numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from botorch_gittins.space.constraints import Polytope
from botorch_gittins.space.parameters import Parameter
from botorch_gittins.utils.errors import InputError
from botorch_gittins.utils.rows import group_rows, row_keys

Point = Mapping[str, Any]
# Discrete spaces up to this size are listed in full.
MAX_LISTED, MAX_CANDIDATES = 4096, 200_000


class LinearConstraint(NamedTuple):
    """A weighted sum of parameters is at most `bound`, or `equal` to it."""

    weights: Mapping[str, float]
    bound: float
    equal: bool = False


class Branch(NamedTuple):
    """`children` are active where `parent` is active and has `value`."""

    parent: str
    value: Any
    children: Sequence[str]


@dataclass(frozen=True, eq=False)
class Space:
    """A search space.

    Attributes:
        parameters: The parameters, by name.
        constraints: What their numbers must satisfy.
        branches: The hierarchy, parents first. Inactive parameters rest in the middle.
        fixed: The values at which some parameters are held.
        required: The parameters that must be active.
        candidates: If given, the columns of a table of the only combinations allowed.
        whole: The space that this is a part of, whose coordinates models use.
    """

    parameters: Mapping[str, Parameter]
    constraints: Sequence[LinearConstraint] = ()
    branches: Sequence[Branch] = ()
    fixed: Point = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    candidates: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    whole: Space | None = None

    def replacing(self, parameters: Mapping[str, Parameter]) -> Space:
        """The space with other ends to some parameters. Models see it as before."""
        if not parameters:
            return self
        changed = {**self.parameters, **parameters}
        return replace(self, parameters=changed, whole=self.whole or self)

    def fixing(self, values: Point) -> Space:
        """The points that have these values. Models see them as they did before."""
        if not values:
            return self
        fixed = {**self.fixed, **values}
        return replace(self, fixed=fixed, required=self.required.union(values))

    @cached_property
    def columns(self) -> list[Parameter]:
        return list(self.parameters.values())

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.parameters)}

    @cached_property
    def _fixed(self) -> dict[int, float]:
        return {
            self._position[name]: self.parameters[name].number(value)
            for name, value in self.fixed.items()
        }

    @cached_property
    def inputs(self) -> list[int]:
        """The columns that models see: all but the constants."""
        if self.whole:
            return self.whole.inputs
        return [
            i
            for i, p in enumerate(self.columns)
            if p.count > 1 or getattr(p, "retired", False)
        ] or [0]

    @property
    def input_names(self) -> list[str]:
        names = list(self.parameters)
        return [names[i] for i in self.inputs]

    @cached_property
    def free(self) -> list[int]:
        """The columns that a search may move."""
        return [i for i in self.inputs if i not in self._fixed]

    @cached_property
    def centre(self) -> np.ndarray:
        if self.whole:
            return self.whole.centre
        return self.quantiles(np.full((1, len(self.columns)), 0.5))[0]

    @cached_property
    def polytope(self) -> Polytope | None:
        if not self.constraints:
            return None
        weights, bounds, equal = zip(*self.constraints, strict=True)
        A = np.array([[w.get(name, 0.0) for name in self.parameters] for w in weights])
        box = np.array([(p.low, p.high) for p in self.columns], float).T
        return Polytope(A, np.array(bounds, float), np.array(equal), *box)

    def encode(self, points: Sequence[Point]) -> np.ndarray:
        """The rows of `points`, with NaN for a value that is missing or unknown."""
        X = np.empty((len(points), len(self.columns)))
        for i, (name, parameter) in enumerate(self.parameters.items()):
            X[:, i] = parameter.numbers_of([point.get(name) for point in points])
        return self._rest(X)

    def decode(self, x: np.ndarray) -> dict[str, Any]:
        """The values of the active parameters in one row."""
        active = self.active(x[None])[0]
        return {
            name: self.fixed[name] if name in self.fixed else parameter.value(x[i])
            for i, (name, parameter) in enumerate(self.parameters.items())
            if active[i]
        }

    def unit(self, X: np.ndarray) -> np.ndarray:
        """What models see of `X`: the unit coordinates of `inputs`."""
        U = np.empty((len(X), len(self.inputs)))
        with np.errstate(all="ignore"):
            for j, i in enumerate(self.inputs):
                U[:, j] = (self.whole or self).columns[i].to_unit(X[:, i])
        return U

    def quantiles(self, U: np.ndarray) -> np.ndarray:
        """Spread points of the unit cube evenly over the box."""
        return np.stack(
            [p.snap(p.quantile(u)) for p, u in zip(self.columns, U.T, strict=True)], -1
        )

    def active(self, X: np.ndarray) -> np.ndarray:
        """Which entries of `X` the hierarchy uses."""
        active = np.ones(X.shape, bool)
        for branch in self.branches:
            active[:, [self._position[name] for name in branch.children]] = False
        for parent, value, children in self.branches:
            i, number = self._position[parent], self.parameters[parent].number(value)
            taken = active[:, i] & (X[:, i] == number)
            active[:, [self._position[name] for name in children]] |= taken[:, None]
        return active

    def active_names(self, point: Point) -> list[str]:
        """The parameters that the hierarchy uses at a point, even a partial one."""
        if not self.branches:
            return list(self.parameters)
        return list(compress(self.parameters, self.active(self.encode([point]))[0]))

    def _rest(self, X: np.ndarray) -> np.ndarray:
        return np.where(self.active(X), X, self.centre) if self.branches else X

    def with_fixed(self, X: np.ndarray) -> np.ndarray:
        """A copy of `X` with the fixed values set."""
        X = X.copy()
        for i, number in self._fixed.items():
            X[:, i] = number
        return self._rest(X)

    def snap(self, X: np.ndarray) -> np.ndarray:
        """The nearest points of the box and its levels, with the fixed values set."""
        return self.with_fixed(
            np.stack([p.snap(x) for p, x in zip(self.columns, X.T, strict=True)], -1)
        )

    @cached_property
    def _candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """Which columns are listed, and the rows inside the box; others are centred."""
        X = np.tile(self.centre, (len(next(iter(self.candidates.values()))), 1))
        inside = np.ones(len(X), bool)
        for name, values in self.candidates.items():
            i, parameter = self._position[name], self.parameters[name]
            x = np.array(parameter.numbers_of(values), float)
            allowed = self._fixed.get(i, parameter.snap(x))
            # A blank is for a parameter that the row's branch does not use.
            is_blank = np.array([value is None for value in values])
            inside &= is_blank | np.isclose(allowed, x, 1e-12, 0)
            X[:, i] = np.where(is_blank, X[:, i], x)
        return np.isin(list(self.parameters), list(self.candidates)), X[inside]

    def _is_candidate(self, X: np.ndarray) -> np.ndarray:
        """Whether each row agrees with some candidate, in the columns that it uses."""
        columns, rows = self._candidates
        used, found = self.active(X) & columns, np.zeros(len(X), bool)
        first, group = group_rows(used)
        for k, pattern in enumerate(used[first]):
            own, listed = (
                np.where(pattern, x, self.centre) for x in (X[group == k], rows)
            )
            found[group == k] = np.isin(self.keys(own), self.keys(listed))
        return found

    def _allows(self, X: np.ndarray, rounded: bool = False) -> np.ndarray:
        required = [self._position[name] for name in self.required]
        allowed: Any = self.active(X)[:, required].all(-1)
        if self.candidates:
            allowed &= self._is_candidate(X)
        if self.polytope:
            # Candidates are written by people too, and have no continuous free column.
            written = np.isinf([p.count for p in (self.whole or self).columns])
            written &= self.polytope.A.any(0)
            is_lenient = rounded or self.candidates
            allowed &= self.polytope.contains(X, written if is_lenient else None)
        return allowed

    def contains(self, X: np.ndarray, rounded: bool = False) -> np.ndarray:
        """Which rows can be tried; if `rounded`, as people would have written them."""
        on_levels = self.keys(self.snap(X)) == self.keys(X)
        return np.isfinite(X).all(-1) & on_levels & self._allows(X, rounded)

    def nearest(self, X: np.ndarray) -> np.ndarray:
        """Points near `X` that can be tried. Rows with none in reach are dropped."""
        X = self.snap(X)
        if self.candidates and self.grid is not None and len(self.grid):
            gaps = abs(self.unit(X)[:, None] - self.unit(self.grid)).clip(0, 1)
            return self.grid[(gaps**2).sum(-1).argmin(-1)]
        if self.polytope:
            # Discrete columns are rounded in turn, and the others make up for each.
            movable = self.constrained.copy()
            for i in sorted(movable.nonzero()[0], key=lambda i: self.columns[i].count):
                X = self.polytope.project(X, movable)
                if self.columns[i].count == math.inf:
                    break
                X[:, i], movable[i] = self.columns[i].snap(X[:, i]), False
            X = self._rest(X)
        return X[self._allows(X)]

    @cached_property
    def constrained(self) -> np.ndarray:
        """Which columns are free and in a linear constraint."""
        named = {name for c in self.constraints for name in c.weights}
        return np.array([n in named and n not in self.fixed for n in self.parameters])

    def keys(self, X: np.ndarray) -> np.ndarray:
        """One value a row, equal for rows that differ by rounding error at most."""
        with np.errstate(all="ignore"):
            columns = [
                p.to_unit(x).round(12) for p, x in zip(self.columns, X.T, strict=True)
            ]
        return row_keys(np.stack(columns, -1))

    @property
    def size(self) -> float:
        """The number of combinations of values, whether they are allowed or not."""
        rows, free = self._seeds
        return len(rows) * math.prod(self.columns[i].count for i in free)

    @cached_property
    def _seeds(self) -> tuple[np.ndarray, list[int]]:
        """Rows, and the columns whose every combination goes with each of them."""
        if not self.candidates:
            return self.centre[None], self.free
        columns, rows = self._candidates
        return rows, [i for i in self.free if not columns[i]]

    def listed(self) -> np.ndarray:
        """Every point of a finite space."""
        X, free = self._seeds
        for i in free:
            numbers = self.columns[i].numbers
            X = X.repeat(len(numbers), 0)
            X[:, i] = np.resize(numbers, len(X))
        X = self.with_fixed(X)
        X = X[self._allows(X)]
        return X[np.sort(group_rows(X)[0])] if self.branches and len(X) else X

    @cached_property
    def grid(self) -> np.ndarray | None:
        """Every point, if there are few enough."""
        if self.candidates and not self.size <= MAX_CANDIDATES:
            names = [list(self.parameters)[i] for i in self._seeds[1]]
            raise InputError(
                f"With every value of {names}, the candidates make more than "
                f"{MAX_CANDIDATES:,} points. Give those a column or a `step_size`, or "
                "fix them."
            )
        return self.listed() if self.candidates or self.size <= MAX_LISTED else None
