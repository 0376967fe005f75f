"""The GP's prior mean: a constant, a dome over the box, and perhaps one dent."""

from __future__ import annotations

import torch
from gpytorch.means import Mean
from torch import Tensor


def trend_basis(X: Tensor, dome: Tensor) -> Tensor:
    """The constant and the dome at points of the unit cube, in a last dimension.

    The dome is highest at the centre, averages 0, and weighs the columns by `dome`.
    """
    height = (1 - 12 * (X - 0.5) ** 2) @ dome
    return torch.stack([torch.ones_like(height), height], -1)


class TrendMean(Mean):
    """`trend_basis` times `coefficients`, plus `depth` at the point `dent`."""

    dome: Tensor
    coefficients: Tensor
    dent: Tensor | None
    depth: Tensor | None

    def __init__(
        self,
        dome: Tensor,
        coefficients: Tensor,
        dent: Tensor | None = None,
        depth: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.register_buffer("dome", dome)
        self.register_buffer("coefficients", coefficients)
        self.register_buffer("dent", dent)
        self.register_buffer("depth", depth)

    def forward(self, x: Tensor) -> Tensor:
        trend = trend_basis(x, self.dome) @ self.coefficients
        if self.dent is None or self.depth is None:
            return trend
        return trend + self.depth * ((x - self.dent).abs() < 1e-9).all(-1)
