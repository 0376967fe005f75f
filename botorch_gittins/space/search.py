"""Maximising a cheap score over the points of a `Space`.

BoTorch's optimisers start from random points, and so can miss the narrow peak of an
index beside the incumbent; its mixed optimisers also take seconds. This search starts
from the points already tried, and only ever returns points that can be run. A score
costs about as much for hundreds of points as for one, so slopes come from differences
and every step length is tried at once.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from botorch_gittins.space.sampling import around, nonempty, sample
from botorch_gittins.space.space import Space

# Maps `n` rows of a space to `n` values.
Score = Callable[[np.ndarray], np.ndarray]
# How many points each round starts from.
_KEPT = 3
# The step of the differences, and the lengths tried along a slope, in unit coordinates.
_STEP = 1e-4
_LENGTHS = 0.5 ** np.arange(1, 13)


def maximise(
    score: Score,
    space: Space,
    starts: np.ndarray,
    rng: np.random.Generator,
    avoid: np.ndarray | None = None,
    rounds: int | None = None,
) -> tuple[np.ndarray, float]:
    """The best point found and its score; minus infinity if all are to be avoided.

    Args:
        score: The function to maximise.
        space: Where to look.
        starts: Points to include, the most promising first.
        rng: The source of randomness.
        avoid: Points not to return.
        rounds: The most times to look around the best points so far.
    """
    banned = space.keys(avoid) if avoid is not None and len(avoid) else None

    def values_at(X: np.ndarray) -> np.ndarray:
        if banned is None:
            return score(X)
        return np.where(np.isin(space.keys(X), banned), -np.inf, score(X))

    if space.grid is not None:
        values = values_at(nonempty(space.grid))
        return space.grid[values.argmax()], values.max()
    starts = space.nearest(starts)
    near = around(space, starts[:2], 128, rng) if len(starts) else starts
    X = nonempty(np.concatenate([starts, sample(space, 256, rng), near]))
    values = values_at(X)
    finite = np.sort(values[values > -1e100])
    spread = finite[-1] - finite[-1 - len(finite) // 10] if len(finite) else 0.0
    # A negligible gain is no reason to leave a point already tried.
    values[: len(starts)] += 1e-8 * spread
    for _ in range(3 + len(space.free) // 3 if rounds is None else rounds):
        best = np.unique(-values, return_index=True)[1][:_KEPT]
        X, values = X[best], values[best]
        more = np.concatenate([around(space, X, 96, rng), _uphill(score, space, X)])
        if len(more):
            X, values = np.concatenate([X, more]), np.r_[values, values_at(more)]
        if values.max() <= values[0] + 2e-3 * spread:
            break
    return X[values.argmax()], values.max()


def _uphill(score: Score, space: Space, X: np.ndarray) -> np.ndarray:
    """Points along the gradient from each of `X`, and along a diagonal Newton step."""
    columns = [i for i in space.free if space.columns[i].ordered]
    columns = [i for i in columns if space.columns[i].count > 64]
    if not columns:
        return X[:0]
    U = np.stack([space.columns[i].to_unit(X[:, i]) for i in columns], -1)

    def shifted(origin: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """`k x d` unit coordinates plus `k x m x d` steps, as `k m` points."""
        moved = (origin[:, None] + steps).reshape(-1, len(columns))
        points = X.repeat(steps.shape[-2], 0)
        for i, u in zip(columns, moved.T, strict=True):
            points[:, i] = space.columns[i].from_unit(u)
        return points

    eye = _STEP * np.eye(len(columns))
    stencil = np.concatenate([0 * eye[:1], eye, -eye])
    values = score(shifted(U.clip(_STEP, 1 - _STEP), stencil)).reshape(len(X), -1)
    with np.errstate(all="ignore"):
        up, down = np.split(values[:, 1:] - values[:, :1], 2, -1)
        slope = np.where(np.where(up > down, U < 1, U > 0), up - down, 0)
        newton = (_STEP * slope / (2 * abs(up + down))).clip(-0.25, 0.25)
        steepest = slope / abs(slope).max(-1, keepdims=True)
    steps = [
        _LENGTHS[:, None] * steepest[:, None],
        4 * _LENGTHS[:6, None] * newton[:, None],
    ]
    return space.nearest(shifted(U, np.nan_to_num(np.concatenate(steps, 1))))
