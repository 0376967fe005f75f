"""What every model gives: a belief about one outcome at any `... x d` points."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from botorch_gittins.model.prediction import Prediction


class Posterior(ABC):
    """A joint belief about one outcome, in the user's units."""

    batch_dims = 0
    """The number of dimensions along which a batched model holds independent models."""
    memory = math.inf
    """For how many pulls what is learnt now is expected to stay true."""

    @abstractmethod
    def at(self, X: Tensor, others: Tensor | None = None) -> Prediction:
        """The belief at `X`, and jointly with `p x d` other points."""

    def each(self, points: Tensor) -> Tensor:
        """Shape `n x d` points so that each meets every model of a batch."""
        return points.reshape(len(points), *[1] * self.batch_dims, -1)


class WeightedSum(Posterior):
    """`offset` plus a weighted sum of independent outcomes.

    A sum of several is taken to be Gaussian, with the right mean and variance.
    """

    def __init__(
        self, terms: Sequence[tuple[float, Posterior]], offset: float = 0.0
    ) -> None:
        self.terms, self.offset = terms, offset
        self.batch_dims = max(term.batch_dims for _, term in terms)
        self.memory = min(term.memory for _, term in terms)

    def at(self, X: Tensor, others: Tensor | None = None) -> Prediction:
        if len(self.terms) == 1:
            return self.terms[0][1].at(X, others).times(self.terms[0][0], self.offset)
        parts = []
        for weight, term in self.terms:
            belief = term.at(X, others)
            plain = belief.unwarped()
            if belief.curvature and others is not None and plain.cross is not None:
                plain = plain._replace(cross=plain.cross * term.at(others).slope.T)
            parts.append(plain.times(weight))
        sums: Any = [
            None if column[0] is None else sum(column)
            for column in zip(*(part[:5] for part in parts), strict=True)
        ]
        total = Prediction(*sums).times(1, self.offset)
        if not (chances := [part.chance for part in parts if part.chance is not None]):
            return total
        # The metrics of one trial tend to go wrong together.
        chance = torch.stack(chances).amax(0)
        spike_loss = sum(part.spike_loss for part in parts)
        outlier_size = (
            sum(part.outlier_loss for part in parts) - spike_loss
        ) / chance.clamp_min(1e-30)
        return total._replace(
            chance=chance, outlier_size=outlier_size, spike_loss=spike_loss
        )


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

    def _joint(self, X: Tensor) -> Prediction:
        belief = self._posterior.at(X, self._pending)
        if self._noise is None:
            return belief
        return belief._replace(noise_variance=self._noise / belief.slope**2)

    @torch.no_grad()
    def _pending_root(self, pending: Tensor, pulls: Tensor) -> Tensor:
        """A square root of the pseudo-inverse of the pending readings' covariance."""
        mean, _, noise, cross, *_ = self._joint(self._posterior.each(pending))
        assert cross is not None
        noise = noise.expand_as(mean).movedim(0, -1) / pulls.to(mean)
        values, vectors = torch.linalg.eigh(cross.movedim(0, -2) + noise.diag_embed())
        # Without noise, close points are redundant; their directions are dropped.
        kept = values > values[..., -1:].abs() * torch.finfo(values.dtype).eps ** 0.7
        return vectors * torch.where(kept, values.rsqrt(), 0).unsqueeze(-2)

    def at(self, X: Tensor) -> Prediction:
        belief = self._joint(X)
        if belief.cross is None:
            return belief._replace(variance=belief.variance.clamp_min(0))
        white = torch.einsum("...p,...pq->...q", belief.cross, self._root)
        variance = (belief.variance - white.square().sum(-1)).clamp_min(0)
        # On a warped scale, the expected outcome would move with the variance.
        mean = belief.mean + belief.curvature / 2 * (belief.variance - variance)
        return belief._replace(mean=mean, variance=variance, cross=None)
