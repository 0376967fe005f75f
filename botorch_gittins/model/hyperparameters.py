"""Maximum a posteriori hyperparameters of a stationary GP, on plain tensors.

The gradient is analytic and repeats enter through their sufficient statistics, so a fit
takes milliseconds. It starts from the prior's mode and depends on the data alone.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from botorch_gittins.model.mean import trend_basis
from botorch_gittins.utils.rows import unique_rows

# Maps scaled distance r to the correlation k(r) and to -k'(r) / r.
Profile = Callable[[Tensor], tuple[Tensor, Tensor]]
# The least noise variance, as a share of the outcomes' variance.
NOISE_FLOOR = 1e-6


_thread_pools = cache(ThreadpoolController)
# The limit on threads is process-wide, so two fits must not set and restore it at once.
_one_fit = threading.Lock()


def matern(distance: Tensor) -> tuple[Tensor, Tensor]:
    """The profile of the Matern 5/2 kernel."""
    r = distance * math.sqrt(5)
    decay = torch.exp(-r)
    linear = decay.addcmul(r, decay)
    return linear.addcmul(r.square_(), decay, value=1 / 3), linear.mul_(5 / 3)


@dataclass(frozen=True)
class Prior:
    """Log-normal priors, each a mode and a log-scale spread, for standardised outcomes.

    The log length scales share one deviation, of spread `common_spread`, besides their
    own. The coefficients of `trend_basis` have normal priors.
    """

    lengths: Tensor
    length_spread: float
    common_spread: float
    scale: float
    scale_spread: float
    noise: float
    noise_spread: float
    dome: Tensor
    trend: tuple[float, float]
    trend_spread: tuple[float, float]
    profile: Profile = matern
    least_noise: float = NOISE_FLOOR


@dataclass(frozen=True)
class Hyperparameters:
    """A fitted GP's settings; `scale` and `noise` are variances."""

    lengths: Tensor
    scale: float
    noise: float
    trend: Tensor


def fit_hyperparameters(
    X: Tensor, y: Tensor, prior: Prior, known_noise: Tensor | None = None
) -> Hyperparameters:
    """Fit to `n x d` inputs in the unit cube and `n` standardised outcomes.

    `known_noise` holds the readings' noise variances, NaN where one is to be inferred.
    """
    X, y = X.double(), y.double()
    known = (
        torch.full_like(y, math.nan) if known_noise is None else known_noise.double()
    )
    inferred = known.isnan()
    weight = 1 / known.nan_to_num(1.0).clamp_min(NOISE_FLOOR)
    rows, group = unique_rows(torch.cat([X, inferred[:, None]], -1))
    X, free = rows[:, :-1] - 0.5, rows[:, -1]
    basis = trend_basis(rows[:, :-1], prior.dome)
    precision = torch.zeros_like(free).index_add(0, group, weight)
    means = torch.zeros_like(free).index_add(0, group, weight * y) / precision
    scatter = (y - means[group])[inferred].square().sum().item()
    repeats = (inferred.sum() - free.sum()).item()
    fixed, shared = (1 - free) / precision, free / precision
    targets = torch.column_stack([means - basis @ y.new_tensor(prior.trend), basis])
    trend_precision = np.diag(np.power(prior.trend_spread, -2.0))

    d = X.shape[-1]
    mode = np.log([*prior.lengths.tolist(), prior.scale, prior.noise])
    spreads = [prior.length_spread] * d + [prior.scale_spread, prior.noise_spread]
    covariance = np.diag(np.square(spreads))
    covariance[:d, :d] += prior.common_spread**2
    prior_precision = np.linalg.inv(covariance)
    # Steps are taken in units that give the prior a curvature near 1.
    units = np.minimum(spreads, 1)
    shift = np.zeros(2)

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal shift
        offset = steps * units
        values = np.exp(mode + offset)
        scale, noise = values[d:].tolist()
        Z = X / torch.from_numpy(values[:d]).to(X)
        correlation, slope = prior.profile(torch.cdist(Z, Z))
        K = correlation * scale
        K.diagonal().add_(fixed.add(shared, alpha=noise))
        factor = torch.linalg.cholesky(K)
        inverse = torch.cholesky_inverse(factor)
        solved = inverse @ targets
        gram = (targets.T @ solved).cpu().numpy()
        # The trend has a closed-form optimum.
        shift = np.linalg.solve(gram[1:, 1:] + trend_precision, gram[0, 1:])
        mix = np.array([1, *-shift])
        alpha = solved @ torch.from_numpy(mix).to(X)
        W = inverse.addr_(alpha, alpha, alpha=-1)
        M = W * slope
        by_length = 2 * scale * (Z * (Z * M.sum(-1, keepdim=True) - M @ Z)).sum(0)
        by_scale = scale * (W * correlation).sum().item()
        by_noise = noise * W.diagonal().dot(shared).item() + repeats - scatter / noise
        pull = prior_precision @ offset
        value = gram[0] @ mix + 2 * factor.diagonal().log().sum().item()
        value += repeats * math.log(noise) + scatter / noise + offset @ pull
        gradient = np.array([*by_length.tolist(), by_scale, by_noise]) / 2 + pull
        return value / 2, gradient * units

    limits = np.log([*[(0.025, 1e3)] * d, (1e-3, 1e3), (prior.least_noise, 1e2)])
    # SciPy's BLAS threads would spin against torch's, making the fit many times slower.
    with (
        _one_fit,
        torch.inference_mode(),
        _thread_pools().limit(limits=1, user_api="blas"),
    ):
        steps = minimize(
            loss,
            np.zeros(d + 2),
            jac=True,
            method="L-BFGS-B",
            bounds=(limits - mode[:, None]) / units[:, None],
            options={"gtol": 0.02, "ftol": 1e-5, "maxiter": 100},
        ).x
        loss(steps)
    values = np.exp(mode + steps * units)
    scale, noise = values[d:].tolist()
    return Hyperparameters(
        y.new_tensor(values[:d]), scale, noise, y.new_tensor(prior.trend + shift)
    )
