r"""Interpolants whose Gaussian expectation has a closed form.

Each one models a function of `u` that is given by its values at fixed `sites` in
[0, 1], vanishes to the right of them, and is a straight line to the left of 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from botorch_gittins.index.improvement import normal_pdf, normal_tail

# Maps `chains x points` means and `chains x 1` standard deviations to expectations.
Expectation = Callable[[Tensor, Tensor], Tensor]


class Interpolant(Protocol):
    """What the recursion needs from an interpolant."""

    sites: Tensor

    def fit(self, values: Tensor, left_slope: Tensor) -> Expectation:
        """Fit `chains x sites` values, given the `chains x 1` slope left of 0."""


class CubicSpline:
    """The posterior mean of the cubic-spline GP.

    It is stored as cubes `(knot - u)+^3` that open to the left, towards the crowded
    knots. The large coefficients then have short supports, and nothing cancels.
    """

    def __init__(self, knots: int, device: torch.device) -> None:
        even = torch.linspace(0, 1, knots + 1, dtype=torch.float64, device=device)
        # The knots crowd towards the stopping boundary at 0.
        self.knots = grid = 0.04 * even + 0.5 * even**2 + 0.46 * even**5
        # Greville's sites: collocating there is stable on a graded grid.
        padded = torch.cat([grid.new_zeros(2), grid[:-1]])
        self.sites = padded.unfold(0, 3, 1).mean(-1)
        basis = (grid[1:, None] - self.sites).clamp_min(0) ** 3
        self._factors = torch.linalg.lu_factor(basis)
        # Terms in (-u)+, (-u)+^2 and (-u)+^3 that end the spline at 0.
        self._ending = -torch.stack(
            [3 * grid[1:] ** 2, 3 * grid[1:], torch.ones_like(grid[1:])], -1
        )

    def fit(self, values: Tensor, left_slope: Tensor) -> Expectation:
        cubes = torch.linalg.lu_solve(*self._factors, values, left=False)
        linear, square, cube = (cubes @ self._ending).split(1, -1)
        linear = linear - left_slope
        cubes = torch.cat([cube, cubes], -1).unsqueeze(-1)

        def expectation(mean: Tensor, sd: Tensor) -> Tensor:
            t = (mean.unsqueeze(-1) - self.knots).div_(sd.unsqueeze(-1))
            tail = normal_tail(t)
            # The truncated moments E[(Z - t)+^k], by their three-term recurrence.
            first = normal_pdf(t).addcmul_(t, tail, value=-1)
            second = tail.addcmul_(t, first, value=-1)
            third = (2 * first).addcmul_(t, second, value=-1)
            total = torch.bmm(third, cubes).squeeze(-1).mul_(sd)
            total.addcmul_(square, second[..., 0]).mul_(sd)
            return total.addcmul_(linear, first[..., 0]).mul_(sd)

        return expectation


class SquaredExponential:
    """The posterior mean of a squared-exponential GP, refitted at every stage.

    The output scale has a closed-form maximum likelihood, and the length scale is the
    most likely one on a grid, so every factorisation is done once.
    """

    def __init__(self, knots: int, device: torch.device) -> None:
        self.sites = torch.linspace(0, 1, knots, dtype=torch.float64, device=device)
        self._lengths = torch.logspace(-2, 0, 41, dtype=torch.float64, device=device)
        gaps = (self.sites[:, None] - self.sites) / self._lengths[:, None, None]
        nugget = 1e-13 * torch.eye(knots, dtype=torch.float64, device=device)
        self._cholesky = torch.linalg.cholesky(torch.exp(-0.5 * gaps**2) + nugget)
        self._log_det = self._cholesky.diagonal(dim1=-2, dim2=-1).log().sum(-1, True)

    def fit(self, values: Tensor, left_slope: Tensor) -> Expectation:
        white = torch.linalg.solve_triangular(self._cholesky, values.T, upper=False)
        loss = len(self.sites) * white.norm(dim=-2).log() + self._log_det
        best = loss.argmin(0)
        weights = torch.cholesky_solve(values.unsqueeze(-1), self._cholesky[best])
        length = self._lengths[best, None, None]

        def expectation(mean: Tensor, sd: Tensor) -> Tensor:
            t = mean / sd
            left = (values[:, :1] + left_slope * mean) * normal_tail(t)
            left = left - left_slope * sd * normal_pdf(t)
            mean, sd = mean.unsqueeze(-1), sd.unsqueeze(-1)
            width = torch.hypot(length, sd)
            overlap = normal_pdf((mean - self.sites) / width) * length / width
            centre = (self.sites * sd**2 + mean * length**2) / (length * sd * width)
            right = math.sqrt(2 * math.pi) * overlap * normal_tail(-centre)
            return left + torch.bmm(right, weights).squeeze(-1)

        return expectation


INTERPOLANTS: dict[str, Callable[[int, torch.device], Interpolant]] = {
    "spline": CubicSpline,
    "squared_exponential": SquaredExponential,
}
