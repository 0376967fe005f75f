"""Random points of a `Space`: anywhere, near others, and in an initial design."""

from __future__ import annotations

import numpy as np
import torch

from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError


def nonempty(X: np.ndarray) -> np.ndarray:
    """`X`, unless the constraints have left none of it."""
    if len(X) == 0:
        raise InputError(
            "Found no point that the parameter constraints, the fixed parameters and "
            "any candidates all allow. Loosen one of them."
        )
    return X


def _spread(space: Space, U: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points of the unit cube, carried into the space."""
    X, polytope = space.with_fixed(space.quantiles(U)), space.polytope
    if polytope and (broken := ~polytope.contains(X)).any():
        # Projection alone would leave these on faces and edges, so they are pushed
        # to random depths, and then drawn towards one another.
        movable, count = space.constrained, broken.sum()
        shallow = 1 - rng.random((count, len(polytope.b))) ** (
            1 / max(1, movable.sum())
        )
        deep = polytope.project(X[broken], movable, shallow * polytope.depth())
        X[broken] = polytope.project(deep, movable)
        pull = rng.random((count, 1)) * movable / 2
        X[broken] += pull * (rng.permutation(X[broken]) - X[broken])
    return space.nearest(X)


def sample(space: Space, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` random points; fewer if the constraints are tight."""
    return _spread(space, rng.random((count, len(space.columns))), rng)


def design(space: Space, seed: int, position: int) -> np.ndarray:
    """Candidates for an initial point: first the centre, then Sobol points."""
    sobol = torch.quasirandom.SobolEngine(len(space.columns), True, seed)
    U = sobol.fast_forward(16 * position).draw(16, dtype=torch.float64).numpy()
    ordered = [p.ordered for p in space.columns]
    # Every trial counts, and the edges of a box are the likeliest to be poor. So the
    # design starts near the centre, the nearer the more ways there are to go wrong, and
    # widens.
    reach = min(1, 0.55 * len(space.inputs) ** -0.25 + position / 20)
    U = np.where(ordered, 0.5 + (U - 0.5) * reach, U)
    X = _spread(space, U, np.random.default_rng([seed, position]))
    if position:
        return X
    centre = np.where(ordered, 0.5, U[:1])
    return np.concatenate([space.nearest(space.quantiles(centre)), X])


def around(
    space: Space, centres: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """At most `count` steps of many sizes from `centres`, each in a few columns."""
    X = centres[np.arange(count) % len(centres)]
    size, share = rng.random((2, count))
    draws = rng.random((len(space.free), count))
    moves = (draws < share**2) | (draws == draws.min(0, initial=1))
    steps = rng.standard_normal(draws.shape) * 0.3 * 0.02**size
    for i, move, step in zip(space.free, moves, steps, strict=True):
        parameter, x = space.columns[i], X[:, i]
        # A small step would round back to the same level of a short list.
        if parameter.count < 16 or not parameter.ordered:
            moved = parameter.quantile(rng.random(count))
        else:
            moved = parameter.from_unit(parameter.to_unit(x) + step)
        X[:, i] = np.where(move, moved, x)
    return space.nearest(X)
