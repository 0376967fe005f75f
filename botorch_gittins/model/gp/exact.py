"""The posterior of an exact GP, from one Cholesky factor.

With `K + noise = L L'` over the readings, and `w(x) = L^-1 k(readings, x)`,

    mean(x) = prior mean(x) + w(x)' L^-1 (readings - prior mean)
    covariance(x, z) = k(x, z) - w(x)' w(z)
"""

from __future__ import annotations

import copy
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.model.gp.solver import cholesky
from botorch_gittins.model.posterior import Posterior
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.rows import row_keys, unique_rows

# Points are scored in chunks with this many kernel entries.
_ENTRIES = 2**19


class Process(Protocol):
    """A GP prior on features of the points."""

    def features(self, X: Tensor) -> Tensor: ...
    def mean(self, Z: Tensor) -> Tensor: ...
    def variance(self, Z: Tensor) -> Tensor: ...
    def covariance(self, Z: Tensor, others: Tensor) -> Tensor: ...


def merge_repeats(X: Tensor, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Distinct points, their precision-weighted means, and those means' noise.

    A GP conditioned on these has the same posterior as on the readings themselves.
    """
    distinct, group = unique_rows(X)
    precision = y.new_zeros(len(distinct)).index_add(0, group, 1 / noise)
    total = y.new_zeros(len(distinct)).index_add(0, group, y / noise)
    return distinct, total / precision, 1 / precision


class ExactPosterior(Posterior):
    """A GP conditioned on readings.

    Args:
        process: The prior.
        Z: The features of the points read.
        y: The readings.
        noise: Their noise variances, whose mean is that of the next reading.
    """

    @torch.no_grad()
    def __init__(
        self,
        process: Process,
        Z: Tensor,
        y: Tensor,
        noise: Tensor,
    ) -> None:
        self._process, self._noise = process, noise.mean()
        least = torch.finfo(y.dtype).tiny ** 0.5
        self._Z, y, noise = merge_repeats(Z, y, noise.expand_as(y).clamp_min(least))
        covariance = process.covariance(self._Z, self._Z)
        self._factor = cholesky(covariance + noise.diag_embed())
        # An orthonormal basis of what is to be forgotten of each `w`.
        self._forgotten: Tensor | None = None
        self._white = self._whiten((y - process.mean(self._Z))[None])[0]
        # The latest other points, the features with theirs added, and their `w`.
        self._others: tuple[Tensor, Tensor, Tensor] | None = None

    def features(self, X: Tensor) -> Tensor:
        """The features of `... x d` points, as rows."""
        return self._process.features(X.reshape(-1, X.shape[-1]).to(self._Z))

    def _whiten(self, cross: Tensor) -> Tensor:
        white = torch.linalg.solve_triangular(
            self._factor.T, cross, upper=True, left=False
        )
        if self._forgotten is None:
            return white
        return white - white @ self._forgotten @ self._forgotten.T

    def without(self, X: Tensor) -> Self:
        """The posterior, under the same prior, had `n x d` points not been read."""
        Z = self.features(X)
        rows = np.isin(row_keys(self._Z.cpu().numpy()), row_keys(Z.cpu().numpy()))
        marks = torch.eye(len(rows)).to(Z)[torch.from_numpy(rows)]
        posterior = copy.copy(self)
        posterior._forgotten = torch.linalg.qr(self._whiten(marks).T).Q
        posterior._others = None
        return posterior

    def at(self, X: Tensor, others: Tensor | None = None) -> Prediction:
        known, others_white = self._Z, None
        if others is not None:
            if (cached := self._others) is None or cached[0] is not others:
                with torch.no_grad():
                    Z = self.features(others)
                    white = self._whiten(self._process.covariance(Z, known))
                cached = self._others = others, torch.cat([known, Z]), white
            _, known, others_white = cached
        rows = self.features(X)
        chunks = [
            self._moments(Z, known, others_white)
            for Z in rows.split(max(1, _ENTRIES // len(known)))
        ]
        parts = (
            chunks[0] if len(chunks) == 1 else map(torch.cat, zip(*chunks, strict=True))
        )
        mean, variance, *cross = (x.view(*X.shape[:-1], 1, *x.shape[1:]) for x in parts)
        return Prediction(mean, variance, self._noise, cross[0] if cross else None)

    def _moments(
        self, Z: Tensor, known: Tensor, others_white: Tensor | None
    ) -> list[Tensor]:
        """The mean, the variance and any covariance with other points."""
        prior = self._process.covariance(Z, known)
        white = self._whiten(prior[:, : len(self._Z)])
        parts = [
            self._process.mean(Z).addmv(white, self._white),
            self._process.variance(Z) - torch.linalg.vecdot(white, white),
        ]
        if others_white is not None:
            parts.append(
                prior[:, len(self._Z) :].addmm(white, others_white.T, alpha=-1)
            )
        return parts
