"""The points that can really be tried. A point is a row of its parameters' numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from botorch_gittins.space.constraints import Polytope
from botorch_gittins.space.parameters import Parameter
from botorch_gittins.utils.rows import group_rows, row_keys

Point = Mapping[str, Any]
# Discrete spaces up to this size are listed in full.
MAX_LISTED = 4096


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
    """

    parameters: Mapping[str, Parameter]
    constraints: Sequence[LinearConstraint] = ()
    branches: Sequence[Branch] = ()
    fixed: Point = field(default_factory=dict)
    required: frozenset[str] = frozenset()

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
        return [i for i, p in enumerate(self.columns) if p.count > 1] or [0]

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
            X[:, i] = [parameter.number(point.get(name)) for point in points]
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
                U[:, j] = self.columns[i].to_unit(X[:, i])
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

    def _allows(self, X: np.ndarray) -> np.ndarray:
        required = [self._position[name] for name in self.required]
        allowed: Any = self.active(X)[:, required].all(-1)
        return allowed & self.polytope.contains(X) if self.polytope else allowed

    def contains(self, X: np.ndarray) -> np.ndarray:
        """Which rows can be tried, up to rounding error."""
        on_levels = self.keys(self.snap(X)) == self.keys(X)
        return np.isfinite(X).all(-1) & on_levels & self._allows(X)

    def nearest(self, X: np.ndarray) -> np.ndarray:
        """Points near `X` that can be tried. Rows with none in reach are dropped."""
        X = self.snap(X)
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
        return math.prod(self.columns[i].count for i in self.free)

    def listed(self) -> np.ndarray:
        """Every point of a finite space."""
        levels = [
            p.numbers if i in self.free else self.centre[i : i + 1]
            for i, p in enumerate(self.columns)
        ]
        sizes = np.cumprod([1, *map(len, levels[::-1])])[::-1]
        rows = np.arange(sizes[0])
        X = self.with_fixed(
            np.stack(
                [v[rows // sizes[i + 1] % len(v)] for i, v in enumerate(levels)], -1
            )
        )
        X = X[self._allows(X)]
        return X[np.sort(group_rows(X)[0])] if self.branches else X

    @cached_property
    def grid(self) -> np.ndarray | None:
        """Every point, if there are few enough."""
        return self.listed() if self.size <= MAX_LISTED else None
