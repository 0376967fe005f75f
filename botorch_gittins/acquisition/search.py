"""Maximising a cheap score over the points of a `Space`.

BoTorch's optimisers start from random points, and so can miss the narrow peak of an
index beside the incumbent; its mixed optimisers also take seconds. This search starts
from the points already tried, and only ever scores points that can be run.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable

import torch
from botorch.generation.gen import gen_candidates_scipy
from torch import Generator, Tensor

from botorch_gittins.acquisition.space import Space

# Maps `n x d` points to `n` values; minus infinity rules a point out.
Score = Callable[[Tensor], Tensor]
_KEPT = 3


@torch.no_grad()
def search(
    score: Score, space: Space, tried: Tensor, rng: Generator, rounds: int = 2
) -> tuple[Tensor, Tensor]:
    """The few best points found without gradients, and their scores, best first.

    Args:
        score: The function to maximise.
        space: Where to look.
        tried: `n x d` points to include, the most promising first.
        rng: The source of randomness.
        rounds: How many times to look around the best points so far.
    """
    X = space.grid
    if X is None:
        tried = space.real(tried)
        near = space.around(tried[:2], 128, rng) if len(tried) else tried
        X = torch.cat([tried, space.sample(192, rng), near])
    values, best = score(space.nonempty(X)).topk(min(_KEPT, len(X)))
    X = X[best]
    for _ in range(rounds if space.grid is None else 0):
        if len(more := space.around(X, 128, rng)):
            values, best = torch.cat([values, score(more)]).topk(len(X))
            X = torch.cat([X, more])[best]
    return X, values


def maximise(
    score: Score, space: Space, tried: Tensor, rng: Generator, climb: bool = True
) -> tuple[Tensor, float]:
    """The best point and its score: `search`, then, if `climb`, gradient ascent.

    The score should vary on a scale of about 1.
    """
    X, values = search(score, space, tried, rng, rounds=2 + space.dim // 3)
    if climb and len(space.levels) < space.dim and values[0].isfinite():
        climbed = space.real(_climb(score, space, X[values.isfinite()]))
        if len(climbed):
            with torch.no_grad():
                # A negligible gain is no reason to leave a point already tried.
                values = torch.cat([values, score(climbed) - 1e-7])
            X = torch.cat([X, climbed])
    return X[values.argmax()], values.max().item()


def _climb(score: Score, space: Space, starts: Tensor) -> Tensor:
    """Optimise the continuous columns, scaled to the unit cube, from each start."""
    low, width = space.bounds[0], space.bounds[1] - space.bounds[0]
    width = width.masked_fill(width == 0, 1)

    def rows(constraints: tuple[Tensor, Tensor] | None) -> list | None:
        """BoTorch's form, which bounds each sum from below."""
        if constraints is None:
            return None
        A, b = -constraints[0] * width, constraints[0] @ low - constraints[1]
        return [
            (a.nonzero()[:, 0], a[a != 0], bound)
            for a, bound in zip(A, b.tolist(), strict=True)
            if any(i not in space.levels for i in a.nonzero()[:, 0].tolist())
        ] or None

    inequalities, equalities = rows(space.inequalities), rows(space.equalities)
    unit = ((starts - low) / width).clamp(0, 1)
    if inequalities or equalities:
        # Constrained starts run one at a time, so only the best is worth it.
        unit = unit[:1]
    fixed = {
        i: unit[:, i] if len(unit) > 1 else unit[0, i].item() for i in space.levels
    }

    def finite(U: Tensor) -> Tensor:
        return score(low + width * U.squeeze(-2)).clamp_min(-1e6)

    # BoTorch warns of an ascent that ends early, past any filter. It is harmless here,
    # where the end is kept only if it is a gain.
    with warnings.catch_warnings(record=True), torch.enable_grad():
        unit, _ = gen_candidates_scipy(
            unit.unsqueeze(-2),
            finite,  # type: ignore[arg-type]
            0.0,
            1.0,
            inequality_constraints=inequalities,
            equality_constraints=equalities,
            fixed_features=fixed or None,
            options={"maxiter": 15},
        )
    return low + width * unit.detach().squeeze(-2)
