"""The quick loop's GPs: BoTorch's models, on plain tensors.

The suite makes too many suggestions for `model.posterior`. The tests check these
posteriors against `SingleTaskGP`'s, as fitted by BoTorch and by `fit_gp`.
"""

from __future__ import annotations

import math
from functools import cached_property

import torch
from torch import Tensor

from benchmarks.optimization.problems import Function, Table
from botorch_gittins.acquisition.space import Space
from botorch_gittins.model.conditioning import Conditioned
from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.fitting import fit_outcomes
from botorch_gittins.model.hyperparameters import Prior
from botorch_gittins.model.lone_loss import lone_loss
from botorch_gittins.model.prior import default_prior


def squared_exponential(distance: Tensor) -> tuple[Tensor, Tensor]:
    value = torch.exp(-0.5 * distance**2)
    return value, value


def botorch_prior(columns: int) -> Prior:
    """The default `SingleTaskGP`: an RBF kernel of unit scale, and a free constant."""
    mode = math.exp(math.sqrt(2) - 3) * math.sqrt(columns)
    return Prior(
        lengths=torch.full((columns,), mode, dtype=torch.float64),
        length_spread=math.sqrt(3),
        common_spread=0.0,
        scale=1.0,
        scale_spread=1e-4,
        noise=math.exp(-5),
        noise_spread=1.0,
        dome=torch.zeros(columns, dtype=torch.float64),
        trend=(0.0, 0.0),
        trend_spread=(1e4, 1.0),
        profile=squared_exponential,
        least_noise=1e-4,
    )


class Domain:
    """A problem's points, and their encoding for the models."""

    def __init__(self, problem: Function | Table) -> None:
        bounds = torch.tensor([[0.0], [1.0]]).double().repeat(1, problem.dim)
        levels: dict[int, int] = {}
        categories: dict[int, int] = {}
        if isinstance(problem, Table):
            bounds[1] = problem.sizes - 1
            for i, values in enumerate(problem.levels.values()):
                (categories if isinstance(values[0], str) else levels)[i] = len(values)
        values_of = {
            i: torch.arange(k).double() for i, k in (levels | categories).items()
        }
        self.space = Space(bounds, values_of, frozenset(categories))
        self.encoding = Encoding(bounds, levels, categories)
        self._transform = self.encoding.transform()
        self._grid_features = (
            None if self.space.grid is None else self._transform(self.space.grid)
        )

    def encode(self, points: Tensor) -> Tensor:
        if not self.space.levels:
            return points
        if points is self.space.grid and self._grid_features is not None:
            return self._grid_features
        return self._transform(points)


class Fit:
    """Hyperparameters and standardisation, of `"ours"` or the `"default"` model."""

    def __init__(
        self, model: str, domain: Domain, points: Tensor, y: Tensor, direction: int = 1
    ) -> None:
        X = domain.encode(points)
        self.domain, self._direction = domain, direction * (model == "ours")
        self.prior = (
            default_prior(domain.encoding, direction)
            if model == "ours"
            else botorch_prior(X.shape[-1])
        )
        lone = lone_loss(points, self._direction * y)
        fitted = fit_outcomes(X, y, torch.full_like(y, math.nan), self.prior, lone)
        self.centre, self.scale = fitted.centre, fitted.scale
        self.found, self._mean, self._count = fitted.found, fitted.mean, len(y)

    def is_stale(self, points: Tensor, y: Tensor) -> bool:
        """Refit after every trial at first, then whenever the data grow by a seventh.

        A lone loss, old or new, forces a refit.
        """
        return (
            len(y) > self._count + self._count // 7
            or self._mean.dent is not None
            or bool(self._direction and lone_loss(points, y).any())
        )

    def inputs(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Encoded points in length scales, and their prior means."""
        X = self.domain.encode(points)
        return X / self.found.lengths, self._mean.forward(X)

    def kernel(self, A: Tensor, B: Tensor) -> Tensor:
        return self.found.scale * self.prior.profile(torch.cdist(A, B))[0]


class Posterior:
    """A standardised GP given `readings`. Further `points` are pending."""

    def __init__(self, fit: Fit, points: Tensor, readings: Tensor) -> None:
        n = len(readings)
        self.fit, self.points, self.noise = fit, points, fit.found.noise
        self.y = (readings - fit.centre) / fit.scale
        self.Z, self.prior_mean = fit.inputs(points)
        self.K = fit.kernel(self.Z, self.Z)
        residual = torch.cat([self.y, self.prior_mean[n:]]) - self.prior_mean
        self.readings = Conditioned(
            self.K, torch.full_like(residual, self.noise), residual
        )
        # Pending readings are taken to return what is expected of them.
        self.readings.white[n:] = 0
        self.whitened = self.readings.whiten(self.K)
        self.means = self.prior_mean + self.whitened @ self.readings.white

    @cached_property
    def ranked(self) -> Tensor:
        """The points that have been read, best posterior mean first."""
        return self.points[self.means[: len(self.y)].argsort(descending=True)]

    def at(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, the variance, and the prior covariance with the data."""
        Z, mean = self.fit.inputs(points)
        cross = self.fit.kernel(Z, self.Z)
        white = self.readings.whiten(cross)
        variance = self.fit.found.scale - white.square().sum(-1)
        return mean.addmv(white, self.readings.white), variance.clamp_min(1e-12), cross
