"""The noise's unknown factor: an estimate for each arm, and how far off that may be."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax, softmax

from botorch_gittins.bandits.inference.cells import Cells, ratio
from botorch_gittins.bandits.inference.noise import NoiseLaw

# The logarithms of the factors by which the estimates may be off.
_LOGS = np.arange(-320, 161) / 20
FACTORS = np.exp(_LOGS)
# With this many degrees of freedom, single pulls have measured the noise.
MEASURED = 8
# An arm's dispersion is that of all arms, as if shown by this many of its own events.
_COMMON = 4
# With this many, the periods have; a stated noise that is in doubt takes the second.
_COMPARED, _CONFIRMED = 3, 5
# A verdict multiplies the odds of twice the estimated noise, or more, by this.
_CAUTION = 4


class Overdispersion(NamedTuple):
    """The prior `chance` of twice the stated noise or more; each `size` more is rarer
    by a factor of `e`."""

    chance: float
    size: float


# Even a noise that is known may understate how periods differ.
_RARELY = Overdispersion(0.01, 3)


def unit_variance(cells: Cells, law: NoiseLaw, stated: np.ndarray) -> np.ndarray:
    """Each arm's variance at a dispersion of 1, estimated without bias."""
    weight, total = cells.evidence(stated)
    pulls = weight.clip(2 * abs(law.square), None).clip(1)
    return law(ratio(total, weight)) * pulls / (pulls + min(law.square, 0))


def by_arm(cells: Cells, law: NoiseLaw, stated: np.ndarray) -> np.ndarray:
    """Each arm's dispersion, `batch x K`; the `stated` one until some is seen.

    An arm counts by its events, so one huge order does not change the others' noise.
    """
    own = ratio(cells.scatter, cells.freedom * unit_variance(cells, law, stated))
    events = cells.freedom * (own > 0)
    if law.linear:
        events = np.minimum(events, ratio(cells.reward, own * law.linear))
    seen = events.sum(-1, keepdims=True)
    logs = (events * np.log(np.where(own > 0, own, 1))).sum(-1, keepdims=True)
    common = np.exp(ratio(logs, seen))
    shrunk = (events * own + _COMMON * common) / (events + _COMMON)
    return np.where(seen > 0, np.maximum(shrunk, own), stated)


def excess_by_arm(cells: Cells, law: NoiseLaw, stated: np.ndarray) -> np.ndarray:
    """The `stated` dispersion, unless the results clearly scatter more."""
    expected = cells.freedom * unit_variance(cells, law, stated) * stated
    scatter = cells.scatter * (expected > 0)
    found = ratio(scatter.sum(-1, keepdims=True), expected.sum(-1, keepdims=True))
    freedom = np.minimum(cells.freedom, cells.reward).sum(-1, keepdims=True)
    return stated * np.where((found - 1) * np.sqrt(freedom / 2) > 2.5, found, 1)


class Dispersion(NamedTuple):
    """Each arm's dispersion is its `estimate` times a factor that all arms share."""

    estimate: np.ndarray
    log_chances: np.ndarray
    """Of each of `FACTORS`, up to a constant."""
    lacking: float
    """The degrees of freedom still needed before the noise counts as known."""

    @classmethod
    def stated(
        cls, estimate: np.ndarray, doubt: Overdispersion = _RARELY
    ) -> Dispersion:
        """If it is as likely as not to be exceeded, it does not count as known."""
        lacking = _CONFIRMED * (doubt.chance >= 0.5)
        return cls(estimate, _with_tail(_LOGS == 0, doubt), lacking)

    @classmethod
    def measured(cls, estimate: np.ndarray, freedom: float) -> Dispersion:
        chances = softmax(_log_likelihood(freedom, freedom))
        return cls(estimate, _with_tail(chances, _RARELY), 0)

    @classmethod
    def unknown(cls, estimate: np.ndarray) -> Dispersion:
        """Jeffreys' prior, under which means have Student's distribution."""
        return cls(estimate, 0 * _LOGS, _COMPARED)

    def given(self, squares: float, freedom: float) -> Dispersion:
        """After residuals whose squares, over `estimate`, have that sum."""
        # Rewards that have never varied do not show that they cannot.
        if freedom <= 0 or (self.lacking > 0 and squares < 1e-9 * freedom):
            return self
        log_chances = self.log_chances + _log_likelihood(squares, freedom)
        return Dispersion(self.estimate, log_chances, self.lacking - freedom)

    def log_evidence(self, squares: np.ndarray, freedom: float) -> np.ndarray:
        """The log density of such residuals, for each entry of `squares`."""
        joint = self.log_chances + _log_likelihood(squares[:, None], freedom)
        return torch.from_numpy(joint).logsumexp(-1).numpy()

    @property
    def chances(self) -> np.ndarray:
        return softmax(self.log_chances)

    @property
    def cautious_chances(self) -> np.ndarray:
        return softmax(self.log_chances + np.log(_CAUTION) * (FACTORS > 2))


def _log_likelihood(squares: np.ndarray | float, freedom: float) -> np.ndarray:
    return -(freedom * _LOGS + squares / FACTORS) / 2


def _with_tail(chances: np.ndarray, doubt: Overdispersion) -> np.ndarray:
    tail = log_softmax(np.where(FACTORS > 2, -FACTORS / doubt.size, -np.inf))
    with np.errstate(divide="ignore"):
        kept = np.log((1 - doubt.chance) * chances)
    return np.logaddexp(kept, np.log(doubt.chance) + tail)


def rare_residuals(
    z: np.ndarray, events: np.ndarray, squares: float, freedom: float
) -> tuple[float, float]:
    """Pearson's `squares` and their `freedom`, as so many normal residuals.

    Cells that expect under one event are merged over time. What is left still has long
    tails, and counts for less by its kurtosis (Satterthwaite, 1946).

    Args:
        z: The residuals on the link's scale, `periods x arms`.
        events: Their precisions, which are about the events expected.
        squares: The sum of `events * z**2`, less what the model explains.
        freedom: Its degrees of freedom.
    """
    few = np.where(events < 1, events, 0)
    cell = (few.cumsum(0).astype(int) * z.shape[-1] + np.arange(z.shape[-1])).ravel()
    merged, score = (np.bincount(cell, x.ravel()) for x in (few, few * z))
    merged, score = merged[merged > 0.25], score[merged > 0.25]
    squares += (score**2 / merged).sum() - (few * z**2).sum()
    freedom += len(merged) - (few > 0).sum()
    if freedom <= 0:
        return 0.0, 0.0
    kurtosis = (
        max(1, squares / freedom) * (1 / np.r_[merged, events[events >= 1]]).mean()
    )
    worth = 2 / (2 + kurtosis)
    return worth * max(squares, 0), worth * freedom
