"""Draws of the arms' means that rest on each arm's own results, for intervals.

Pooling gives better estimates, but its intervals miss an arm that is unlike the rest,
which is the one that a test is looking for. So these draws invert the score test
instead: their quantiles are Wilson's interval for a rate, and Student's for a normal.
"""

from __future__ import annotations

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.dispersion import FACTORS
from botorch_gittins.bandits.inference.posterior import Posterior

# With `n` sales, the variance above a mean is greater by this over the root of `n`.
_UNSEEN = 3


def unpooled_draws(fit: Posterior, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count x K`. Those of an arm with no results mean nothing."""
    found, law = fit.estimates, fit.assumed.law
    z = rng.standard_normal((count, len(found.mean)))
    if len(found.joint):
        # In the arms' order, so that the same noise falls on the same arm.
        order = found.joint.argsort()
        arms, covariance = found.joint[order], found.covariance[np.ix_(order, order)]
        sd = np.sqrt(covariance.diagonal())
        values, vectors = np.linalg.eigh(covariance / sd / sd[:, None])
        z[:, arms] = z[:, arms] @ (vectors * np.sqrt(values.clip(0))) @ vectors.T
    factor = rng.choice(FACTORS, (count, 1), p=found.dispersion.chances)
    if law.linear and fit.assumed.overdispersion is None:
        # The sales seen so far tend to lack the largest, so the mean may be higher.
        sales = found.mean * found.weight / found.dispersion.estimate
        factor = factor * (1 + (z > 0) * _UNSEEN / np.sqrt(sales.clip(_UNSEEN)))
    error = z * np.sqrt(ratio(factor * found.dispersion.estimate, found.weight))
    return law.score_bound(found.mean, error)
