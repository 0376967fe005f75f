r"""Pooling the arms: learning their common level, and the spread between them.

The arms' means have a conjugate prior with a standard deviation `tau`. Its centre has
a flat prior, and `tau` a wide one on a grid, with extra mass at nearly 0. Each `tau`
gives a conjugate posterior, and these are mixed by the family's marginal likelihood.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.noise import NoiseLaw

_NODES = np.linspace(0, 1, 15)
# The median of `tau`, as a share of the level, or of the noise if the level is
# arbitrary; and the chance that it is nearly 0 instead.
_TYPICAL, _ALIKE = 0.2, 0.5
# The stake grows with `tau` until about this, past which the best arm is soon plain.
_LARGE = 1.0


class Evidence(NamedTuple):
    """Each arm's results as so many ordinary pulls, `batch x K`."""

    weight: np.ndarray
    total: np.ndarray
    dispersion: np.ndarray

    def log_likelihood(
        self, law: NoiseLaw, centre: np.ndarray, count: np.ndarray
    ) -> np.ndarray:
        """Under a prior worth `count` pulls at `centre`, by Laplace's method."""
        weight, total, dispersion = self
        mean = (count * centre + total) / (count + weight)
        y = np.where(weight > 0, ratio(total, weight), mean)
        misfit = weight * law.deviance(y, mean) + count * law.deviance(centre, mean)
        kept = count / (count + weight) * law(centre) / law(mean).clip(1e-300)
        return _summed(np.log(kept.clip(1e-300)) - misfit / dispersion) / 2


class Pooled(NamedTuple):
    """The posterior for each `tau`, `nodes x batch x K`, and the chance of each."""

    evidence: Evidence
    chance: np.ndarray
    stake: np.ndarray
    """How much the choice of an arm matters, up to a constant."""
    centre: np.ndarray
    centre_variance: np.ndarray
    strength: np.ndarray
    """The pulls that the prior is worth."""
    log_likelihood: np.ndarray
    """That of the results, with `tau` and the centre integrated out."""

    def for_choosing(self) -> Pooled:
        """With each `tau` weighed by its stake: among equals, no choice is wrong."""
        chance = self.chance * self.stake
        return self._replace(chance=chance / chance.sum(0))

    def moments(self, law: NoiseLaw) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each arm's mean, its variance, and a further one from the centre."""
        weight, total, dispersion = self.evidence
        count = self.strength + weight
        means = (self.strength * self.centre + total) / count
        mean = (self.chance * means).sum(0)
        variances = dispersion * law(means) / (count - dispersion * law.square)
        own = variances + (means - mean) ** 2
        shared = (self.strength / count) ** 2 * self.centre_variance
        return mean, (self.chance * own).sum(0), (self.chance * shared).sum(0)

    def draw(
        self, law: NoiseLaw, draws: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The arms' totals and counts, `draws x K`, under priors drawn at random."""
        node = rng.choice(len(self.chance), draws, p=self.chance[:, 0])
        centre, count = self.centre[node], self.strength[node]
        error = np.sqrt(self.centre_variance[node]) * rng.standard_normal(centre.shape)
        centre = law.inside(centre + error, centre)
        return count * centre + self.evidence.total, count + self.evidence.weight


def _summed(x: np.ndarray) -> np.ndarray:
    return x.sum(-1, keepdims=True)


def _spreads(
    evidence: Evidence, law: NoiseLaw, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values of `tau`, their log prior, and the unit in which that is set."""
    weight, total, dispersion = evidence
    nodes = _NODES.reshape(-1, *[1] * weight.ndim)
    if law.constant:
        unit, width = np.sqrt(dispersion.mean(-1, keepdims=True) * law(level)), 2.5
        gap = abs(ratio(total, weight) - level) * (weight > 0)
        top = np.maximum(30, 3 * gap.max(-1, keepdims=True) / unit)
        size = top * 3e-5**nodes
    else:
        unit, width = law.gradient(level), 1.2
        size = 6 * 4e-4**nodes
    wide = log_softmax(-2.5 * np.log1p((np.log(size / _TYPICAL) / width) ** 2 / 4), 0)
    prior = np.log((1 - _ALIKE) * np.exp(wide) + _ALIKE * (nodes == 1))
    return unit * size, prior, unit


def pool(
    evidence: Evidence,
    law: NoiseLaw,
    stated: tuple[np.ndarray, np.ndarray],
    wandered: np.ndarray,
) -> Pooled:
    """Pool arms that have some results.

    Args:
        evidence: The results.
        law: Their noise.
        stated: The means and variances of the prior that this is to be compared with.
        wandered: The variance that drift has added to each mean, over that of a pull.
    """
    weight, total, dispersion = evidence
    seen, level = weight > 0, law.level(weight, total, dispersion)
    tau, prior, unit = _spreads(evidence, law, level)
    spread = tau**2 + wandered * dispersion * law(level)
    precision = ratio(weight, weight * spread + dispersion * law(level))
    known = _summed(precision).clip(1e-300)
    centre = law.inside(_summed(precision * ratio(total, weight)) / known, level)
    # A prior needs some strength for its variance to exist.
    bend = dispersion * law.square
    least = 3 * bend.clip(0) - bend.clip(None, 0)
    count = np.maximum(dispersion * law(centre) / spread + bend, least)

    # The width of the centre's flat prior.
    room = 10 * unit
    if law.constant:
        guess = _summed(stated[0] * seen) / _summed(seen).clip(1)
        stated_sd = np.sqrt(stated[1].max(-1, keepdims=True))
        room = 6 * (stated_sd + abs(level - guess) + unit)
    fit = prior + evidence.log_likelihood(law, centre, count)
    fit -= np.log(known / (2 * np.pi)) / 2 + np.log(room)
    overall = np.logaddexp.reduce(fit, 0)
    stake = tau / (tau + _LARGE * unit)
    return Pooled(evidence, softmax(fit, 0), stake, centre, 1 / known, count, overall)
