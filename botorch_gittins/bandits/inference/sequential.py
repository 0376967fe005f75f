r"""Comparing two arms by a test that may be read at any time.

Within each period, the difference of the two arms' averages is weighed by how well it
is measured, as in the Cochran-Mantel-Haenszel test. If the arms are alike, the sum is a
martingale whatever the levels and however the traffic was steered. Its likelihood ratio
against a mixture of effects then exceeds `1 / alpha`, ever, with a chance of at most
`alpha` (Robbins, 1970). The dispersion is integrated out of both likelihoods.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.dispersion import FACTORS, MEASURED
from botorch_gittins.bandits.inference.ledger import UNNAMED, Rows
from botorch_gittins.bandits.inference.posterior import Posterior

# The standard deviations of the effects that are looked for, and their chances: on the
# scale of a logarithm, or else as shares of one pull's standard deviation.
_RELATIVE = np.array([0.04, 0.1, 0.5]), [0.1, 0.58, 0.32]
_STANDARDISED = np.array([0.01, 0.03, 0.1, 0.3, 1.5]), [0.15, 0.35, 0.3, 0.12, 0.08]


class Comparisons(NamedTuple):
    """One arm against each of the others."""

    z: np.ndarray
    """Its lead, in standard errors if the dispersion is as estimated."""
    information: np.ndarray
    """The precision of that lead, as an effect; 0 if the two were never compared."""
    is_relative: bool
    chances: np.ndarray
    """Those of the dispersion's `FACTORS`."""

    def log_evidence(self, z: np.ndarray) -> np.ndarray:
        """The log of the likelihood ratio for a difference, if the leads were `z`."""
        sizes, chances = _RELATIVE if self.is_relative else _STANDARDISED
        is_likely = self.chances > 1e-12
        factor, log_chances = FACTORS[is_likely], np.log(self.chances[is_likely])
        signal = self.information[:, None, None] * np.r_[0, sizes][:, None] ** 2
        variance = factor + signal * (1 if self.is_relative else factor)
        density = -(z[:, None, None] ** 2 / variance + np.log(variance)) / 2
        by_size = logsumexp(density + log_chances, -1)
        return logsumexp(by_size[:, 1:], -1, chances) - by_size[:, 0]

    def _is_shown(self, z: np.ndarray, error_rate: float) -> np.ndarray:
        return (z > 0) & (self.log_evidence(z) >= -np.log(error_rate))

    def beats(self, error_rate: float) -> np.ndarray:
        """Which others it is shown to beat."""
        return self._is_shown(self.z, error_rate)

    def is_tied(self, error_rate: float, margin: float) -> bool:
        """Whether none is ahead by `margin`, and some other is within that of it."""
        room = margin * np.sqrt(self.information)
        none_ahead = self._is_shown(room + self.z, error_rate).all()
        return bool(none_ahead and self._is_shown(room - self.z, error_rate).any())

    @classmethod
    def of_moments(
        cls, lead: np.ndarray, variance: np.ndarray, noise: float
    ) -> Comparisons:
        """From a posterior, for a belief that keeps no periods."""
        z = ratio(lead, np.sqrt(variance))
        return cls(z, ratio(noise, variance), False, 1.0 * (FACTORS == 1))


def _strata(posterior: Posterior) -> Rows:
    """The periods. If they are alike, those that served one arm count as one.

    Periods that the user has named are not taken to be alike until residuals show it.
    """
    rows, found = posterior.table[0], posterior.estimates
    is_named = any(not str(x).startswith(UNNAMED) for x in posterior.ledger.periods)
    if len(found.joint) or (is_named and found.residuals[1] < MEASURED):
        return rows
    size, is_alone = posterior.ledger.size, np.bincount(rows.period)[rows.period] == 1
    period = np.where(is_alone, 0, rows.period + 1)
    keys, group = np.unique(period * size + rows.arm, return_inverse=True)
    return Rows(*np.divmod(keys, size), rows.cells.grouped(group, len(keys)))


def compare(posterior: Posterior, arm: int, others: np.ndarray) -> Comparisons:
    """On the results of `posterior`, all of which must be final."""
    law = posterior.assumed.law
    dispersion, rows = posterior.estimates.dispersion, _strata(posterior)
    phi = dispersion.estimate
    weight, total = rows.cells.evidence(phi[rows.arm])
    # The pulls and reward of `arm` in the period of each row.
    own_weight, own_total = (
        np.bincount(rows.period, x * (rows.arm == arm))[rows.period]
        for x in (weight, total)
    )
    both = weight + own_weight
    mean, worth = (total + own_total) / both, weight * own_weight / both
    noise = law(mean).clip(0) * both / (both + min(law.square, 0)).clip(1)
    noise *= (phi[arm] * weight + phi[rows.arm] * own_weight) / both
    unit = np.sqrt(noise) if law.constant else law.gradient(mean)
    lead, variance, slope = (
        np.bincount(rows.arm, worth * x, len(phi))[others]
        for x in (ratio(own_total, own_weight) - total / weight, noise, unit)
    )
    z, information = ratio(lead, np.sqrt(variance)), ratio(slope**2, variance)
    return Comparisons(
        posterior.assumed.sign * z,
        information,
        not law.constant,
        dispersion.cautious_chances,
    )
