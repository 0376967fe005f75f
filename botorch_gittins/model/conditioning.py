"""Gaussian conditioning on plain tensors."""

from __future__ import annotations

import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from botorch_gittins.index.rows import unique_rows


def merge_repeats(X: Tensor, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Distinct points, their precision-weighted means, and those means' noise.

    A GP conditioned on these has the same posterior as on the readings themselves.
    """
    distinct, group = unique_rows(X)
    precision = y.new_zeros(len(distinct)).index_add(0, group, 1 / noise)
    total = y.new_zeros(len(distinct)).index_add(0, group, y / noise)
    return distinct, total / precision, 1 / precision


class Conditioned:
    """The Cholesky factor of noisy readings, which grows by blocks as more arrive."""

    def __init__(self, covariance: Tensor, noise: Tensor, residual: Tensor) -> None:
        """Take the prior covariance, the noises, and the readings less their prior."""
        self.factor = psd_safe_cholesky(covariance + noise.diag_embed())
        self.white = self.whiten(residual.unsqueeze(0)).squeeze(0)

    def whiten(self, cross: Tensor) -> Tensor:
        """Decorrelate `b x n` covariances with the readings."""
        return torch.linalg.solve_triangular(
            self.factor.T, cross, upper=True, left=False
        )
