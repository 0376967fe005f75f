r"""Taking out what all arms share in a period, such as a weekend's dip.

In period `t`, arm `k` has mean `m_k + V(m_k) d_t`, where `V` is the noise law: a shift
for Gaussian rewards, a factor for counts, and nearly a shift of the log-odds for rates.
The levels `d_t` are normal with a learnt spread; a period whose results are still
arriving has a free one. Gauss-Newton steps solve for the means, with the levels
eliminated.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.noise import NoiseLaw

# The variances of `d` that are tried, over that with which a typical period measures
# it.
_SPREADS = np.r_[0, np.geomspace(0.3, 3e6, 15)]
# A slow trend biases a comparison long before it can be seen, and does not average out.
# So where arms have shared periods, the spread that is seen and the error in it are
# multiplied by this, and by the number of periods.
_CAUTION = 6
# Where they have not, periods differ only if that makes the data this many nats
# likelier.
_EVIDENCE = 4
# The levels are measured on this many arms at most: the most pulled.
_MOST_ARMS = 200
_STEPS = 20


class Table(NamedTuple):
    """Rows that each hold one arm's evidence from one period. Period 0 has level 0."""

    period: np.ndarray
    arm: np.ndarray
    weight: np.ndarray
    total: np.ndarray
    is_final: np.ndarray
    """For each period."""


class Adjusted(NamedTuple):
    """Each arm's evidence as if every period had been the average one."""

    weight: np.ndarray
    total: np.ndarray
    scatter: float
    """The squared residuals of the rows."""
    freedom: float


class _Equations:
    """The normal equations of `periods x arms` means `y` of `w` pulls."""

    def __init__(
        self, w: np.ndarray, y: np.ndarray, V: np.ndarray, gain: np.ndarray
    ) -> None:
        """`w` is over the dispersion, `y` less the guess, and `gain` is `dy / dm`."""
        W = w / (V * gain)
        self.own, self.shared, self.both = (W * gain**2).sum(0), W @ V**2, W * gain * V
        self.by_arm, self.by_period = (W * gain * y).sum(0), W * y @ V

    def levels(self, variance: np.ndarray) -> np.ndarray:
        """The periods' levels if the means stay as they are."""
        return variance * self.by_period / (1 + variance * self.shared)

    def solve(self, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each row of the levels' variances: the log evidence, the change in the
        means, and their precision."""
        left = variance / (1 + variance * self.shared)
        precision = np.diag(self.own) - (self.both.T * left[..., None, :]) @ self.both
        pull = self.by_arm - (left * self.by_period) @ self.both
        change = np.linalg.solve(precision, pull[..., None])[..., 0]
        fit = left @ self.by_period**2 + (pull * change).sum(-1)
        fit -= np.linalg.slogdet(precision)[1] + np.log1p(variance * self.shared).sum(
            -1
        )
        return fit / 2, change, precision


def _variances(
    equations: _Equations, is_final: np.ndarray, law: NoiseLaw, free: bool
) -> np.ndarray:
    """The prior variance of each period's level."""
    spreads = _SPREADS / np.median(equations.shared[equations.shared > 0])
    # A factor on a positive mean is not likely to be far above 2.
    widest = spreads[-1] if law.constant else 1.0
    variances = np.where(
        is_final & (not free), spreads[:, None].clip(0, widest), widest
    )
    variances[:, 0] = 0
    fit = equations.solve(variances)[0]
    if ((equations.both[1:] > 0).sum(-1) > 1).any():
        seen = _CAUTION * (len(is_final) - 1) * (spreads[fit.argmax()] + spreads[2])
        return variances[min(spreads.searchsorted(seen), len(spreads) - 1)]
    return variances[(fit - _EVIDENCE * (spreads > 0)).argmax()]


def _independent_errors(covariance: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Variances whose pairwise sums are nearest, relatively, to those of the contrasts.

    So what an arm earns while it is served alone does not make it surer than the rest.
    """
    own = covariance.diagonal()
    contrasts = own + own[:, None] - 2 * covariance
    np.fill_diagonal(contrasts, np.inf)
    weights = contrasts**-2
    # Two arms leave it open whose the error is; a slight pull towards `least` settles
    # it.
    pull = 1e-3 * weights.sum(-1) + (len(own) == 1)
    system = weights + np.diag(weights.sum(-1) + pull)
    return np.linalg.solve(system, (1 / contrasts).sum(-1) + pull * least)


def adjust(
    table: Table, law: NoiseLaw, dispersion: np.ndarray, free: bool = False
) -> Adjusted | None:
    """None if the periods are alike. If `free`, their levels are unrelated."""
    period, arm, weight, total, is_final = table
    arms, periods = len(dispersion), len(is_final)
    weights, totals = np.bincount(arm, weight, arms), np.bincount(arm, total, arms)
    kept = np.argsort(-weights, kind="stable")[: min(_MOST_ARMS, (weights > 0).sum())]
    if len(kept) == 0:
        return None
    column = np.full(arms, len(kept))
    column[kept] = range(len(kept))
    dense = np.zeros((2, periods, len(kept) + 1))
    dense[:, period, column[arm]] = weight, total
    w, y = dense[0, :, :-1] / dispersion[kept], ratio(dense[1], dense[0])[:, :-1]
    level, means = law.level(weights, totals, dispersion), ratio(totals, weights)
    shift = np.zeros(periods)

    def linearised() -> _Equations:
        near = law.inside(means, level)[kept]
        gain = (1 + shift[:, None] * law.slope(near)).clip(0.02)
        return _Equations(w, y - means[kept], law(near), gain)

    equations = linearised()
    variance = _variances(equations, is_final, law, free)
    if not variance.any():
        return None
    for _ in range(_STEPS):
        # The levels are exact given the means. A joint step diverges on a deep dip.
        shift = equations.levels(variance)
        equations = linearised()
        _, change, precision = equations.solve(variance)
        near = law.inside(means, level)[kept]
        means[kept] = law.inside(means[kept] + change, means[kept].clip(*law.support))
        equations = linearised()
        if not (law.linear or law.square) or (change**2 * equations.own).max() < 1e-2:
            break
    shift = equations.levels(variance)

    # An arm is known only as well as its contrasts are, on the levels' scale.
    covariance = np.linalg.inv(precision) / np.outer(law(near), law(near))
    own = equations.own * law(near) ** 2
    dilution = np.ones(arms)
    dilution[kept] = (own * _independent_errors(covariance, 1 / own)).clip(1)

    # Given the levels, every arm's mean is found again, and stated for the average
    # period.
    slope = law.slope(law.inside(means, level))
    error = (
        ratio(total, weight)
        - means[arm]
        - law(means.clip(*law.support))[arm] * shift[period]
    )
    worth = np.bincount(arm, weight * (1 + shift[period] * slope[arm]).clip(0.02), arms)
    means = (means + ratio(np.bincount(arm, weight * error, arms), worth)).clip(
        *law.support
    )
    exposure = np.bincount(period, weight, periods) * is_final
    typical = ratio(exposure @ shift, exposure.sum())
    worth = worth / (dilution * (1 + typical * slope).clip(0.02))
    means = (means + law(means) * typical).clip(*law.support)
    levels = w[1:].any(-1).sum() - (not w[0].any())
    freedom = (weight > 0).sum() - (weights > 0).sum() - levels
    return Adjusted(worth, worth * means, weight @ error**2, freedom)
