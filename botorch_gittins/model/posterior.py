"""What every model gives: a belief about one outcome at any points.

Points are `... x d`. Their moments are `... x members`, where an ensemble has several
members and any other model one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Moments(NamedTuple):
    """The mean and variance of an outcome's true value, and the noise of a reading."""

    mean: Tensor
    variance: Tensor
    noise_variance: Tensor
    cross: Tensor | None = None
    """The covariance with `p` other points, in a last dimension."""


class Posterior(ABC):
    """A joint Gaussian belief about one outcome, in the user's units."""

    batch_dims = 0
    """The number of dimensions along which a batched model holds independent models."""

    @abstractmethod
    def moments(self, X: Tensor, others: Tensor | None = None) -> Moments:
        """The moments at `X`, and jointly with `p x d` other points."""

    def each(self, points: Tensor) -> Tensor:
        """Shape `n x d` points so that each meets every model of a batch."""
        return points.reshape(len(points), *[1] * self.batch_dims, -1)


class WeightedSum(Posterior):
    """`offset` plus a weighted sum of independent outcomes."""

    def __init__(
        self, terms: Sequence[tuple[float, Posterior]], offset: float = 0.0
    ) -> None:
        self.terms, self.offset = terms, offset
        self.batch_dims = max(term.batch_dims for _, term in terms)

    def moments(self, X: Tensor, others: Tensor | None = None) -> Moments:
        total: list = [self.offset, 0, 0, None if others is None else 0]
        for weight, term in self.terms:
            for k, moment in enumerate(term.moments(X, others)):
                if moment is not None:
                    total[k] = total[k] + moment * (weight**2 if k else weight)
        return Moments(*total)


class Anticipated:
    """A posterior as it will be once pending trials have returned what it expects.

    Means stay as they are, and variances fall.

    Args:
        posterior: The belief now.
        pending: `p x d` distinct points whose trials are running, if any.
        pulls: How many readings each of them awaits.
        noise_variance: The noise of every reading to come, in place of the model's.
    """

    def __init__(
        self,
        posterior: Posterior,
        pending: Tensor | None,
        pulls: Tensor | None,
        noise_variance: float | None,
    ) -> None:
        self._posterior, self._noise = posterior, noise_variance
        self._pending = pending if pending is not None and len(pending) else None
        if self._pending is not None and pulls is not None:
            self._root = self._pending_root(self._pending, pulls)

    def _joint(self, X: Tensor) -> Moments:
        moments = self._posterior.moments(X, self._pending)
        if self._noise is None:
            return moments
        return moments._replace(noise_variance=moments.mean.new_tensor(self._noise))

    @torch.no_grad()
    def _pending_root(self, pending: Tensor, pulls: Tensor) -> Tensor:
        """A square root of the pseudo-inverse of the pending readings' covariance."""
        mean, _, noise, cross = self._joint(self._posterior.each(pending))
        assert cross is not None
        noise = noise.expand_as(mean).movedim(0, -1) / pulls.to(mean)
        values, vectors = torch.linalg.eigh(cross.movedim(0, -2) + noise.diag_embed())
        # Without noise, close points are redundant; their directions are dropped.
        kept = values > values[..., -1:].abs() * torch.finfo(values.dtype).eps ** 0.7
        return vectors * torch.where(kept, values.rsqrt(), 0).unsqueeze(-2)

    def moments(self, X: Tensor) -> Moments:
        mean, variance, noise, cross = self._joint(X)
        if cross is not None:
            white = torch.einsum("...p,...pq->...q", cross, self._root)
            variance = variance - white.square().sum(-1)
        return Moments(mean, variance.clamp_min(0), noise)
