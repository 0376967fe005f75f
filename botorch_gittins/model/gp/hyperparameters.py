r"""The most probable settings of the default GP, given pooled readings.

Notation: `z` is the warped readings, `g` the warp's slope at each, and

    K = scale matern + trend + diag(roughness + noise)
    noise = (stated + share * additive) g^2 + (share or 1) warped

The loss is minus the log posterior density, in the units of the readings:

    (z' K^-1 z + log det K) / 2 - sum(log g) + the scatter of repeats + the prior

With `a = K^-1 z` and `W = K^-1 - a a'`, its derivative in any setting is
`sum(W * dK) / 2 + a' dz` plus that of the explicit terms. The search starts from the
prior's mode, so the same data always give the same result.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.gp.kernel import Trend, matern, trend_basis
from botorch_gittins.model.gp.prior import Prior
from botorch_gittins.model.gp.solver import cholesky
from botorch_gittins.model.gp.warp import Reference, standardise
from botorch_gittins.model.observations import Averages
from botorch_gittins.utils.threads import one_blas_thread

# The least noise variance of a standardised reading.
JITTER = 1e-8
# Repeats count as scattering by at least this variance, in the units of `u`. Were the
# floor on the warped scale, exact repeats of the best point would pull the edge onto
# it.
EXACT = 1e-11
# The degrees of freedom of the noises' priors, whose tails must reach exact readings.
_FREEDOM = 4
# The spread of the log length scale of a covariate.
_UNSURE = 0.8


class Settings(NamedTuple):
    """All but `lengths` and `warping` are variances; `additive` is in `u`'s units."""

    lengths: np.ndarray
    scale: float
    roughness: float
    additive: float
    warped: float
    warping: float

    def noise(self, data: Averages, slope: np.ndarray) -> np.ndarray:
        """The noise variance of each warped, pooled reading."""
        own = (data.stated + data.share * self.additive) * slope**2
        return (
            own
            + np.where(data.share, data.share, 1 / data.readings) * self.warped
            + JITTER
        )

    def each(self, slope: np.ndarray) -> np.ndarray:
        """The inferred noise variance of one pull, in the units of `u`."""
        return self.additive + self.warped / slope**2 + EXACT


class Solved(NamedTuple):
    """The GP's equations at some settings."""

    slope: np.ndarray
    noise: np.ndarray
    correlation: np.ndarray
    steepness: np.ndarray
    inverse: np.ndarray
    a: np.ndarray
    loss: float
    """Minus the log density of the pooled readings."""


class Objective:
    """The loss as a function of `[log lengths, log variances, warping]`.

    Args:
        data: Readings from 0, the worst, to 1, the best.
        reference: What sets the standardisation.
        encoding: What kind each column is.
        prior: The prior.
        trend: The prior of the trend.
        warping: The prior mean of the warping, or None to hold it at 0.
    """

    def __init__(
        self,
        data: Averages,
        reference: Reference,
        encoding: Encoding,
        prior: Prior,
        trend: Trend,
        warping: float | None,
    ) -> None:
        self.data, self.reference, self.source = data, reference, encoding.source
        self.dim = d = encoding.dim
        basis = trend_basis(*map(torch.from_numpy, (data.Z, trend.quadratic))).numpy()
        self.prior_mean = basis @ trend.means
        self.trend_covariance = (basis * trend.spreads**2) @ basis.T
        self.repeats = np.where(data.share, data.readings - 1, 0)
        self.is_discrete = bool(encoding.spacing[: encoding.parameters].all())
        self.same = (cdist(data.Z, data.Z) == 0) * float(self.is_discrete)
        variances = [
            prior.variance(encoding),
            prior.roughness,
            prior.noise * standardise(data.y, 0, reference).unit ** 2,
            # Stated noise is believed unless the readings contradict it.
            prior.warped_noise if data.share.any() else 1e-6,
        ]
        self.mode = np.r_[
            np.log(prior.lengths(encoding)), np.log(variances), warping or 0
        ]
        spreads = [
            prior.scale_spread,
            prior.roughness_spread,
            *[prior.noise_spread] * 2,
        ]
        lengths = np.where(
            np.arange(d) < encoding.parameters, prior.length_spread, _UNSURE
        )
        self.spreads = np.r_[lengths, spreads, prior.warping_spread]
        covariance = np.diag(self.spreads**2)
        covariance[:d, :d] += prior.common_spread**2
        self.precision = np.linalg.inv(covariance)
        self.precision[d + 2 : d + 4] = 0
        ranges = [*[(0.02, 1e3)] * d, (1e-3, 1e3), (1e-6, 10), (1e-22, 10), (1e-14, 10)]
        self.limits = np.r_[np.log(ranges), [(0, 0) if warping is None else (-4, 22)]]

    def settings(self, x: np.ndarray) -> Settings:
        scale, roughness, additive, warped = np.exp(x[self.dim : -1]).tolist()
        lengths = np.exp(x[: self.dim])
        return Settings(
            lengths, scale, roughness * self.is_discrete, additive, warped, x[-1]
        )

    def _prior(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        offset, noises = x - self.mode, slice(self.dim + 2, -1)
        gradient = self.precision @ offset
        value = offset @ gradient / 2
        room = _FREEDOM * self.spreads[noises] ** 2
        gradient[noises] = (
            (_FREEDOM + 1) * offset[noises] / (room + offset[noises] ** 2)
        )
        return value + (_FREEDOM + 1) / 2 * np.log1p(
            offset[noises] ** 2 / room
        ).sum(), gradient

    def solve(self, found: Settings) -> Solved:
        z, slope, *_ = standardise(self.data.y, found.warping, self.reference)
        Z = self.data.Z / found.lengths[self.source]
        correlation, steepness = matern(cdist(Z, Z))
        K = (
            found.scale * correlation
            + self.trend_covariance
            + found.roughness * self.same
        )
        noise = found.noise(self.data, slope)
        K.flat[:: len(K) + 1] += noise
        factor = cholesky(K)
        lower = dpotri(factor, lower=True)[0]
        inverse = lower + lower.T
        inverse.flat[:: len(K) + 1] /= 2
        a = inverse @ (residual := z - self.prior_mean)
        loss = a @ residual / 2 + np.log(factor.diagonal() / slope).sum()
        return Solved(slope, noise, correlation, steepness, inverse, a, loss)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        data, found = self.data, self.settings(x)
        slope, _, correlation, steepness, inverse, a, value = self.solve(found)
        W, Z = inverse - a[:, None] * a, (data.Z - 0.5) / found.lengths[self.source]
        each = found.each(slope)
        value += (
            self.repeats * np.log(each) + data.scatter / each + data.misfit
        ).sum() / 2
        by_each = (self.repeats - data.scatter / each) / each / 2

        M, by_noise = W * steepness, W.diagonal() / 2
        by_feature = found.scale * (Z * (Z * M.sum(-1)[:, None] - M @ Z)).sum(0)
        by_log_slope = (
            2 * by_noise * (data.stated + data.share * found.additive) * slope**2
            - 2 * by_each * found.warped / slope**2
            - 1
        )
        # The warp is cheap, so its own derivatives are differences.
        up, down = (
            standardise(data.y, found.warping + h, self.reference)
            for h in (2e-3, -2e-3)
        )
        shares = np.where(data.share, data.share, 1 / data.readings)
        gradient = np.empty_like(x)
        gradient[: self.dim] = np.bincount(self.source, by_feature)
        gradient[self.dim :] = (
            found.scale * np.vdot(W, correlation) / 2,
            found.roughness * np.vdot(W, self.same) / 2,
            found.additive * (by_noise @ (data.share * slope**2) + by_each.sum()),
            found.warped * (by_noise @ shares + by_each @ slope**-2),
            (a @ (up.z - down.z) + by_log_slope @ np.log(up.slope / down.slope)) / 4e-3,
        )
        penalty, pull = self._prior(x)
        return value + penalty, gradient + pull

    def minimise(self, noise_of: Settings | None = None) -> tuple[Settings, float]:
        """The best settings and their loss; or, given some, the best noise for them."""
        start, limits = self.mode, self.limits
        if noise_of is not None:
            start = np.r_[
                np.log([*noise_of.lengths, *np.maximum(noise_of[1:5], 1e-22)]),
                noise_of.warping,
            ]
            limits = np.c_[start, start]
            limits[self.dim + 2 : -1] = self.limits[self.dim + 2 : -1]
        # Steps are taken in units that give the loss a curvature near 1.
        units = np.minimum(self.spreads, math.sqrt(12 / len(self.data.y)))
        units[self.dim + 2 : -1] = 1.5

        def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self(start + steps * units)
            return value, gradient * units

        with one_blas_thread():
            end = minimize(
                loss,
                np.zeros(len(units)),
                jac=True,
                method="L-BFGS-B",
                bounds=(limits - start[:, None]) / units[:, None],
                options={"gtol": 0.08, "ftol": 1e-5, "maxiter": 100},
            )
        return self.settings(start + end.x * units), end.fun
