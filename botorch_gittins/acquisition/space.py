"""The points that can really be tried: a box, listed levels, linear constraints."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from botorch.utils.sampling import find_interior_point, sample_polytope
from torch import Generator, Tensor
from torch.nn.functional import pad

# Discrete spaces up to this size are scored in full.
MAX_ENUMERATED = 4096


@dataclass(frozen=True)
class Space:
    """A search space, on the CPU in float64.

    Attributes:
        bounds: The `2 x d` box.
        levels: The sorted values of each discrete column.
        unordered: The discrete columns whose order means nothing.
        inequalities: `(A, b)` with `A x <= b`.
        equalities: `(A, b)` with `A x = b`.
        branches: `(parent, value, children)`, parents first. Children are active only
            where an active parent has a value that lists them.
        integers: Continuous columns that stand for whole numbers, and whether each is
            the number's base-10 logarithm.
        resting: The value that each column takes while it is inactive.
    """

    bounds: Tensor
    levels: dict[int, Tensor] = field(default_factory=dict)
    unordered: frozenset[int] = frozenset()
    inequalities: tuple[Tensor, Tensor] | None = None
    equalities: tuple[Tensor, Tensor] | None = None
    branches: tuple[tuple[int, float, list[int]], ...] = ()
    integers: dict[int, bool] = field(default_factory=dict)
    resting: Tensor | None = None

    @property
    def dim(self) -> int:
        return self.bounds.shape[-1]

    def fixing(self, values: dict[int, float]) -> Space:
        """This space with some columns held at `values`."""
        bounds, levels = self.bounds.clone(), dict(self.levels)
        for i, value in values.items():
            bounds[:, i], levels[i] = value, bounds.new_tensor([value])
        return replace(self, bounds=bounds, levels=levels)

    def snap(self, X: Tensor) -> Tensor:
        """The nearest points of the box and levels, with inactive columns at rest."""
        X = X.clamp(*self.bounds)
        for i, values in self.levels.items():
            middles = (values[1:] + values[:-1]) / 2
            X[:, i] = values[torch.bucketize(X[:, i].contiguous(), middles)]
        for i, log in self.integers.items():
            X[:, i] = (10 ** X[:, i]).round().log10() if log else X[:, i].round()
        if self.resting is None:
            return X
        active = torch.ones_like(X, dtype=torch.bool)
        active[:, [child for *_, children in self.branches for child in children]] = (
            False
        )
        for parent, value, children in self.branches:
            active[:, children] |= (active[:, parent] & (X[:, parent] == value))[
                :, None
            ]
        return torch.where(active, X, self.resting)

    def satisfies(self, X: Tensor) -> Tensor:
        """Which points meet the linear constraints, up to rounding."""
        met = torch.ones(len(X), dtype=torch.bool)
        if self.inequalities is not None:
            met &= (self.inequalities[1] + 1e-9 >= X @ self.inequalities[0].T).all(-1)
        if self.equalities is not None:
            met &= ((X @ self.equalities[0].T - self.equalities[1]).abs() < 1e-8).all(
                -1
            )
        return met

    def real(self, X: Tensor) -> Tensor:
        """Snap points to the space, and drop those that break a constraint."""
        X = self.snap(X)
        return X[self.satisfies(X)]

    @cached_property
    def grid(self) -> Tensor | None:
        """Every point, if there are few enough."""
        sizes = [len(values) for values in self.levels.values()]
        if len(sizes) < self.dim or math.prod(sizes) > MAX_ENUMERATED:
            return None
        points = torch.cartesian_prod(*(self.levels[i] for i in range(self.dim)))
        return self.real(points.view(-1, self.dim))

    def from_unit(self, unit: Tensor) -> Tensor:
        """Map the unit cube to the box, giving each level an equal share."""
        X = torch.lerp(self.bounds[0], self.bounds[1], unit)
        for i, values in self.levels.items():
            X[:, i] = values[(unit[:, i] * len(values)).long()]
        return X

    def _uniform(self, count: int, rng: Generator) -> Tensor:
        unit = torch.rand(count, self.dim, generator=rng, dtype=torch.float64)
        return self.from_unit(unit)

    def sample(self, count: int, rng: Generator) -> Tensor:
        """At most `count` random points; fewer if the constraints are tight."""
        X = self._uniform(count, rng)
        found = self.real(X)
        if len(found) >= count // 8:
            return found
        return torch.cat([found, self.real(self._inside_constraints(X, rng))])

    def _inside_constraints(self, X: Tensor, rng: Generator) -> Tensor:
        """Redraw the constrained columns of `X` by hit-and-run in their polytope."""
        none = X.new_zeros(0, self.dim), X.new_zeros(0)
        (A, b), (E, e) = self.inequalities or none, self.equalities or none
        low, width = self.bounds[0], self.bounds[1] - self.bounds[0]
        moving = torch.cat([A, E]).ne(0).any(0) & (width > 0)
        if not moving.any():
            return X
        # The sampler works on the unit cube of the columns that can move.
        eye = torch.eye(int(moving.sum()), dtype=X.dtype)
        b = torch.cat([b - A @ low, eye.sum(0), 0 * eye.sum(0)])
        A = torch.cat([(A * width)[:, moving], eye, -eye])
        e, E = e - E @ low, (E * width)[:, moving]
        # The linear program has a last column for its slack.
        planes = (pad(E, (0, 1)).numpy(), e.numpy()) if len(E) else ()
        inner = find_interior_point(A.numpy(), b.numpy(), *planes)
        start = torch.from_numpy(inner)
        basis = torch.linalg.svd(E).Vh[torch.linalg.matrix_rank(E) :] if len(E) else eye
        seed = int(torch.randint(2**31, (), generator=rng))
        steps = X.new_zeros(len(X), 0)
        if len(basis):
            slack = (b - A @ start).clamp_min(0)[:, None]
            origin = X.new_zeros(len(basis), 1)
            steps = sample_polytope(A @ basis.T, slack, origin, len(X), 100, 2, seed)
        X[:, moving] = low[moving] + width[moving] * (start + steps @ basis)
        return X

    def around(self, centres: Tensor, count: int, rng: Generator) -> Tensor:
        """At most `count` steps of many sizes from `centres`, each in a few columns."""
        X = centres[torch.arange(count) % len(centres)]
        size, share = torch.rand(2, count, 1, generator=rng, dtype=X.dtype)
        draw = torch.rand(count, self.dim, generator=rng, dtype=X.dtype)
        moves = (draw < share**2) | (draw == draw.amin(-1, keepdim=True))
        step = torch.randn(count, self.dim, generator=rng, dtype=X.dtype)
        moved = X + step * 0.3 * 0.02**size * self.bounds.diff(dim=0)
        # A small step would round back to the same level of a short list.
        jumps = [
            i for i, v in self.levels.items() if i in self.unordered or len(v) < 16
        ]
        if jumps:
            moved[:, jumps] = self._uniform(count, rng)[:, jumps]
        return self.real(torch.where(moves, moved, X))

    def design(self, seed: int, position: int) -> Tensor:
        """The opening points from `position` on: the centre, then a Sobol sequence."""
        sobol = torch.quasirandom.SobolEngine(self.dim, True, seed).fast_forward(
            position
        )
        unit = sobol.draw(16, dtype=torch.float64)
        if position == 0:
            unit[0, [i for i in range(self.dim) if i not in self.unordered]] = 0.5
        return self.real(self.from_unit(unit))

    @staticmethod
    def nonempty(X: Tensor) -> Tensor:
        """`X`, unless the constraints have left none of it."""
        if len(X) == 0:
            raise ValueError(
                "Found no point that meets the parameter constraints. Loosen them, or "
                "change the fixed parameters."
            )
        return X
