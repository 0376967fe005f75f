"""Maximising a cheap score over a space of real points, discrete or not."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

# Discrete spaces up to this size are scored in full.
MAX_ENUMERATED = 10_000


@dataclass(frozen=True)
class Space:
    """A box in which some columns take only listed values."""

    bounds: Tensor
    levels: dict[int, Tensor] = field(default_factory=dict)
    unordered: frozenset[int] = frozenset()

    @cached_property
    def grid(self) -> Tensor | None:
        """Every point, if there are few enough."""
        d = self.bounds.shape[-1]
        if (
            len(self.levels) < d
            or math.prod(map(len, self.levels.values())) > MAX_ENUMERATED
        ):
            return None
        return torch.cartesian_prod(*(self.levels[i] for i in range(d))).view(-1, d)

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        unit = torch.rand(
            count, self.bounds.shape[-1], generator=generator, dtype=torch.float64
        )
        X = torch.lerp(*self.bounds, unit)
        for i, values in self.levels.items():
            X[:, i] = values[(unit[:, i] * len(values)).long()]
        return X

    def around(self, centres: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """Steps of many sizes from `centres`, each in a few of the columns."""
        X = centres[torch.arange(count) % len(centres)]
        d = X.shape[-1]
        size, share = torch.rand(2, count, 1, generator=generator, dtype=X.dtype)
        draw = torch.rand(count, d, generator=generator)
        moves = (draw < share**2) | (draw == draw.amin(-1, keepdim=True))
        step = torch.randn(count, d, generator=generator) * 0.3 * 0.02**size
        moved = (X + step * self.bounds.diff(dim=0)).clamp(*self.bounds)
        if self.levels:
            moved[:, list(self.levels)] = self.sample(count, generator)[
                :, list(self.levels)
            ]
        return torch.where(moves, moved, X)


def search(
    score: Callable[[Tensor], Tensor],
    space: Space,
    tried: Tensor,
    generator: torch.Generator,
    rounds: int = 2,
) -> Tensor:
    """The best point found; `tried` is sorted best first."""
    if space.grid is not None:
        return space.grid[score(space.grid).argmax()]
    X = torch.cat(
        [tried, space.sample(192, generator), space.around(tried[:2], 128, generator)]
    )
    values = score(X)
    for _ in range(rounds):
        values, best = values.topk(3)
        more = space.around(X[best], 128, generator)
        X, values = torch.cat([X[best], more]), torch.cat([values, score(more)])
    return X[values.argmax()]
