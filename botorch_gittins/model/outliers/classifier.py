r"""Where outliers happen: GP classification by expectation propagation.

A hidden function `g` has a GP prior. Where it is positive, trials go wrong at some high
`rate`; elsewhere at a background rate with a Beta prior. The likelihood of a point is
thus one number for `g > 0` and another for `g <= 0`, so the moments that expectation
propagation matches are those of truncated normals (Rasmussen and Williams, 2006, 3.6).
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.linalg.lapack import dtrtri
from scipy.special import betaln, expit, log_ndtr, xlog1py, xlogy

from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.gp.kernel import MaternProcess, Trend
from botorch_gittins.model.gp.solver import cholesky
from botorch_gittins.utils.threads import one_blas_thread

# The variance of `g` that no two points share, which blurs a boundary.
BLUR = 1e-3


def region_prior(encoding: Encoding) -> MaternProcess:
    """About a quarter of the space is bad, most often beyond a plane."""
    lengths = (0.3 + 0.5 * encoding.spacing) * math.sqrt(encoding.dim)
    tilts = np.full(len(encoding.source), math.sqrt(8 / encoding.dim))
    tilts[np.isin(encoding.source, list(encoding.categories))] /= 3
    trend = Trend(np.r_[-0.8, 0, 0 * tilts], np.r_[0.4, 0, tilts], 0 * tilts)
    return MaternProcess(encoding, lengths, 0.4, 0.0, trend)


class Background(NamedTuple):
    """A Beta prior on the rate of outliers that do not depend on the settings."""

    a: float
    b: float

    def rate(self, outliers: Any, trials: Any) -> Any:
        return (self.a + outliers) / (self.a + self.b + trials)

    def log_chance(self, outliers: Any, trials: Any) -> Any:
        """Of one sequence of outcomes with these counts."""
        return betaln(self.a + outliers, self.b + trials - outliers) - betaln(*self)


class Sites(NamedTuple):
    """Gaussian readings of `g` that stand for the likelihood, and its log evidence."""

    y: np.ndarray
    noise: np.ndarray
    log_evidence: float
    outside: float
    """The expected number of outliers outside the region."""


@one_blas_thread()
def propagate(
    process: MaternProcess,
    Z: np.ndarray,
    outliers: np.ndarray,
    trials: np.ndarray,
    rate: float,
    background: Background,
) -> Sites:
    """Fit `g` to the number of outliers and of trials at each distinct point."""
    points = torch.from_numpy(Z)
    K = process.covariance(points, points).numpy() + BLUR * np.eye(len(Z))
    mean = process.mean(points).numpy()
    if_bad = xlogy(outliers, rate) + xlog1py(trials - outliers, -rate)
    # Each site's precision, and its precision times its distance from the prior mean.
    precision, pull = np.full(len(Z), 1e-6), np.zeros(len(Z))
    fine = np.where(outliers, 0.5, 1)
    for step in range(30):
        factor = cholesky((K + np.diag(1 / precision)).T)
        root, y = dtrtri(factor, lower=True)[0], pull / precision
        a, diagonal = root @ y @ root, np.einsum("ij,ij->j", root, root)
        # What the other points say of each, and what its own outcomes make of that.
        centre, variance = y - a / diagonal, (1 / diagonal - 1 / precision).clip(BLUR)
        counts = fine @ outliers, fine @ trials
        usual = background.rate(*counts)
        if_fine = xlogy(outliers, usual) + xlog1py(trials - outliers, -usual)
        t = (mean + centre) / np.sqrt(variance)
        bad, good = if_bad + log_ndtr(t), if_fine + log_ndtr(-t)
        total, before, fine = np.logaddexp(bad, good), fine, expit(good - bad)
        if step > 3 and abs(fine - before).max() < 3e-3:
            break
        density = -t * t / 2 - math.log(2 * math.pi) / 2 - total
        ratio = np.exp(if_bad + density) - np.exp(if_fine + density)
        # A surprise would widen the belief, which a Gaussian site cannot express.
        kept = (1 - ratio * (ratio + t)).clip(1e-3, 0.98)
        target = (1 / kept - 1) / variance
        moved = centre + ratio * np.sqrt(variance)
        precision += 0.6 * (target - precision)
        pull += 0.6 * (moved / (kept * variance) - centre / variance - pull)
    spread = variance + 1 / precision
    evidence = total.sum() + (np.log(spread) + (centre - y) ** 2 / spread).sum() / 2
    evidence -= a @ y / 2 + np.log(factor.diagonal()).sum()
    # The background rate was held at its mean, and is now integrated out.
    evidence += background.log_chance(*counts) - fine @ if_fine
    return Sites(mean + y, 1 / precision + BLUR, float(evidence), counts[0])
