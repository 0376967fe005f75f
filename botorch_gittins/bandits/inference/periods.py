r"""The model of results in periods: a generalised linear one, with wandering terms.

    link(mean of arm a in period t) = effect[a] + level[t] + drift[t, a]

A level is a jitter of its own plus a random walk that all arms share, the trend. The
family's own likelihood is maximised by Fisher scoring (`glm`), and the three variances
are chosen by the marginal likelihood of the working responses (`selection`).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.dispersion import Dispersion, rare_residuals
from botorch_gittins.bandits.inference.glm import GLM, MOST_JOINT, Terms
from botorch_gittins.bandits.inference.kalman import Working, kalman_filter
from botorch_gittins.bandits.inference.selection import choose


class Estimates(NamedTuple):
    """What the results alone say of the arms, before any prior or pooling."""

    mean: np.ndarray
    """Each arm's mean in an average period or, under drift, at present."""
    weight: np.ndarray
    """The pulls that would measure it as well; 0 for an arm with no results."""
    dispersion: Dispersion
    exposure: np.ndarray
    """Its pulls, each counted by how much an effect was worth in its period."""
    past_mean: np.ndarray
    """Its mean over the whole test, which differs only under drift."""
    drift: float = 0.0
    """The variance that a mean gains at each pull, over that of one pull."""
    joint: np.ndarray = np.zeros(0, int)
    """The arms whose errors are correlated; none if the periods are alike."""
    covariance: np.ndarray = np.zeros((0, 0))
    """That of their errors, on the link's scale."""
    residuals: tuple[float, float] = (0.0, 0.0)
    """The squares that are left, over the dispersion, and their degrees of freedom."""
    trend: tuple[np.ndarray, np.ndarray] | None = None
    """How far a trend has carried each mean from its average, and the error in that."""


def estimate(glm: GLM, sign: int) -> Estimates:
    """`sign` is 1 if greater means are better, and else -1."""
    variances, fit = choose(glm, sign)
    data = glm.working(fit)
    found = kalman_filter(data, variances)
    residuals = _residuals(glm, fit, data, found.squares.item())
    dispersion, pulls = (
        glm.dispersion.given(*residuals),
        glm.by_arm(glm.rows.cells.pulls),
    )
    if not np.any(variances) and glm.is_final.all():
        mean, weight = glm.average, glm.by_arm(glm.weight)
        return Estimates(mean, weight, dispersion, pulls, mean, residuals=residuals)

    # The average period is that of the finished ones, if there are any.
    share = glm.pulls * (glm.is_final | ~glm.is_final.any())
    past, slope, by_period = _averaged(glm, fit, share / share.sum())
    error = _scaling_error(glm, fit, data, share)
    covariance = np.linalg.inv(found.precision[0]) + np.outer(error, error)
    exposure, mean, trend = _exposure(glm, fit, slope), past.copy(), None
    near, now = _present(glm, fit, data, found.mean[0])
    if variances.drift:
        mean, slope = now, glm.law.gradient(near)
    else:
        level_error = np.sqrt(covariance[0, 0]) * glm.law.gradient(near)
        change, covariance = _anchored(data, by_period, found.mean[0], covariance)
        mean[glm.joint] += slope[glm.joint] * change
        near, trend = past, (now - mean, level_error) if variances.trend else None
    variance = ratio(1, glm.by_arm(glm.linearised(fit)[1]))
    variance[glm.joint] = covariance.diagonal()
    # One pull's variance, on the link's scale.
    noise = dispersion.estimate * glm.law(near) / slope**2
    return Estimates(
        mean=mean.clip(*glm.law.support),
        weight=ratio(noise, variance),
        dispersion=dispersion,
        exposure=exposure,
        past_mean=past if variances.drift else mean,
        drift=(variances.drift / pulls.sum() / noise[glm.joint].mean()).item(),
        joint=glm.joint,
        covariance=covariance,
        residuals=residuals,
        trend=trend,
    )


def _residuals(
    glm: GLM, fit: Terms, data: Working, squares: float
) -> tuple[float, float]:
    """The filter's `squares` and their freedom, allowing for rare events."""
    W, z = data.precision, data.response - fit.level[:, None]
    freedom = (W > 0).sum() - W.shape[-1]
    return (
        (squares, freedom)
        if glm.law.constant
        else rare_residuals(z, W, squares, freedom)
    )


def _present(
    glm: GLM, fit: Terms, data: Working, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The means at the filter's present level, without and with each arm's own part."""
    level = np.average(x, weights=data.precision[-1] + 1e-300)
    near = glm.law.inverse_link(fit.effect + level)
    now = near.copy()
    now[glm.joint] += glm.law.gradient(near)[glm.joint] * (x - level)
    return near, now


def _exposure(glm: GLM, fit: Terms, slope: np.ndarray) -> np.ndarray:
    """An unfinished period counts as an average one."""
    rows = glm.rows
    worth = glm.law.gradient(glm.means(fit)) / slope[rows.arm]
    return glm.by_arm(rows.cells.pulls * np.where(glm.is_final[rows.period], worth, 1))


def _averaged(glm: GLM, fit: Terms, share: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each arm's mean over periods, its slope, and each period's part in that."""
    mean, slope = np.zeros((2, len(fit.effect)))
    for arms in np.array_split(np.arange(len(mean)), 1 + len(mean) // MOST_JOINT):
        means = glm.law.inverse_link(fit.effect[arms] + fit.level[:, None])
        mean[arms], slope[arms] = share @ means, share @ glm.law.gradient(means)
    leader = glm.law.inverse_link(fit.effect[glm.joint[0]] + fit.level)
    by_period = share * glm.law.gradient(leader)
    return mean, slope, by_period / by_period.sum()


def _scaling_error(
    glm: GLM, fit: Terms, data: Working, share: np.ndarray
) -> np.ndarray:
    """How far off each contrast is, if the periods really scale the means.

    That matters for an arm that was compared only in unusual periods.
    """
    effects = fit.effect[glm.joint]
    leader = glm.law.inverse_link(effects[0] + fit.level)
    if leader.min() <= 0:
        return 0 * effects
    size, W = leader / glm.law.gradient(leader), data.precision
    compared = W * (1 - W / W.sum(-1, keepdims=True).clip(1e-300))
    then = ratio(size @ compared, compared.sum(0))
    error = (ratio(np.average(size, weights=share), then) - 1).clip(-1, 1)
    return (effects - effects[0]) * error * (then > 0)


def _anchored(
    data: Working, by_period: np.ndarray, x: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The filter gives the contrasts, and the periods' totals give the level."""
    known = data.precision.sum(-1)
    served = ratio(by_period, known) @ data.precision
    centred = np.eye(len(x)) - served / served.sum()
    covariance = centred @ covariance @ centred.T
    return centred @ x, covariance + ratio(by_period**2, known).sum()
