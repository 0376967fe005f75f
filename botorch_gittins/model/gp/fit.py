"""Fitting the GP of the ordinary readings.

Trials crowd around the best point. Counted one by one, they would teach the GP that
good results are all alike, and so that nothing better is left. So a crowd counts as one
*cluster* in the fit, and its points are told apart only to measure the noise, and in
the posterior.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import cdist

from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.gp.exact import ExactPosterior
from botorch_gittins.model.gp.hyperparameters import JITTER, Objective
from botorch_gittins.model.gp.kernel import MaternProcess
from botorch_gittins.model.gp.prior import Prior
from botorch_gittins.model.gp.scale import Scale, nearness
from botorch_gittins.model.gp.warp import Reference, standardise
from botorch_gittins.model.observations import Averages, Observations, pool
from botorch_gittins.utils.rows import thinned

# The settings, and the noise from point to point, come from this many points at most,
# since each step of the fit is cubic in them. The posterior uses them all.
_MOST_FITTED = 200
# The noise at a point is the common one, as if shown by this many readings there.
_NOISE_TRUST = 8


def _leaders(Z: np.ndarray, y: np.ndarray, radius: float) -> np.ndarray:
    """For each point, the best one within `radius` that follows no other."""
    near, leader = cdist(Z, Z) < radius, np.arange(len(Z))
    free = near.sum(-1) > 1
    for i in np.argsort(-y, kind="stable"):
        if free[i]:
            leader[near[i] & free], free = i, free & ~near[i]
    return leader


def cluster_weights(Z: np.ndarray, encoding: Encoding, prior: Prior) -> np.ndarray:
    """What each point counts for, given the others near it; 1 if there are none."""
    Z, reach = (
        Z[:, encoding.source < encoding.parameters],
        prior.crowding**2 * encoding.parameters,
    )
    return 1 / np.exp(-cdist(Z, Z, "sqeuclidean") / (2 * reach)).sum(-1)


class Latent(NamedTuple):
    """The fitted GP of `z`. Arrays have an entry for each pooled point."""

    process: MaternProcess
    Z: np.ndarray
    z: np.ndarray
    noise: np.ndarray
    scale: Scale

    def posterior(self) -> ExactPosterior:
        return ExactPosterior(self.process, *map(torch.from_numpy, self[1:4]))


class OrdinaryFit:
    """Fits the GP to readings that are all finite.

    Attributes:
        pooled: The distinct points, with averages from 0, the worst, to 1, the best.
        group: The row of `pooled` that each reading went into.
        loss: Minus the log density of the readings and the settings, which compares
            fits to different readings.
    """

    def __init__(self, data: Observations, prior: Prior) -> None:
        self.data, self._prior, encoding = data, prior, data.encoding
        # Outcomes are scaled here, and nowhere else.
        signed = data._replace(y=(data.direction or 1) * data.y)
        pooled, self.group = pool(signed)
        error = math.sqrt(
            (pooled.stated + pooled.share * pooled.scatter / pooled.readings).mean()
        )
        self._low, self._width = pooled.y.min(), max(np.ptp(pooled.y), error) or 1.0
        # Averages that happen to agree do not show that their points are alike.
        least_sd = min(error / self._width, 0.5)
        self.pooled = pooled.scaled(self._low, self._width)
        self._rows = rows = np.union1d(
            thinned(len(pooled.y), _MOST_FITTED), [pooled.y.argmin(), pooled.y.argmax()]
        )

        leader = np.full(len(pooled.y), -1)
        radius = prior.cluster * math.sqrt(encoding.dim)
        leader[rows] = _leaders(pooled.Z[rows], pooled.y[rows], radius)
        self._used = used = leader[self.group] >= 0
        crowd = np.unique(leader[self.group][used], return_inverse=True)[1]
        sums = np.stack([np.bincount(crowd, u) for u in data.U[used].T], -1)
        # Rounding keeps the mean of equal codes a whole number.
        centres = (sums / np.bincount(crowd)[:, None]).round(10)
        clusters, self._cluster = pool(signed.only(used)._replace(U=centres[crowd]))
        self._clusters = clusters = clusters.scaled(self._low, self._width)

        weights = cluster_weights(clusters.Z, encoding, prior)
        self._widening = prior.widening(encoding, weights.sum())
        self._trend = prior.trend(encoding, weights.sum(), data.direction != 0)
        self._reference = Reference(clusters.y, weights / weights.sum(), least_sd)
        # Any warp of a few values, such as 0 and 1, fits as well as any other.
        may_warp = len(np.unique(data.y)) > 3 and np.ptp(clusters.y) > 0
        self._warping = prior.warping * abs(data.direction) if may_warp else None
        self._coarse = self._objective(clusters)
        self.settings, loss = self._coarse.minimise()
        units = math.log(self._width * math.sqrt(2 * math.pi))
        self.loss = len(used) * (loss / used.sum() + units)

    def _objective(self, data: Averages) -> Objective:
        kinds = self.data.encoding, self._prior, self._trend
        return Objective(data, self._reference, *kinds, self._warping)

    def surprise(self) -> np.ndarray:
        """How many standard deviations each reading is above what the others predict.

        It is 0 for readings that were left out of the fit.
        """
        clusters, cluster, used = self._clusters, self._cluster, self._used
        solved = self._coarse.solve(self.settings)
        precision = solved.inverse.diagonal()
        u = ((self.data.direction or 1) * self.data.y[used] - self._low) / self._width
        error = (u - clusters.y[cluster]) * solved.slope[cluster] + (
            solved.a / precision
        )[cluster]
        variance = 1 / precision + solved.noise * (clusters.readings - 1)
        surprise = np.zeros(len(used))
        surprise[used] = error / np.sqrt(variance[cluster])
        return surprise

    def latent(self) -> Latent:
        """The GP of every point, with the noise that each one's surroundings show."""
        pooled, rows, found = self.pooled, self._rows, self.settings
        sample, dim = pooled.only(rows), self.data.encoding.dim
        fine = self._objective(sample)
        if len(rows) > len(self._clusters.y):
            found, _ = fine.minimise(noise_of=found)
        trend = self._trend._replace(spreads=self._trend.spreads * self._widening**0.5)
        sizes = self._widening * found.scale, self._widening * found.roughness
        process = MaternProcess(self.data.encoding, found.lengths, *sizes, trend)

        # One EM step: squared errors over their expected size, averaged nearby.
        solved = fine.solve(found)
        squares = 1 + solved.noise * (solved.a**2 - solved.inverse.diagonal())
        squares += sample.scatter / found.each(solved.slope)
        evidence = np.c_[squares.clip(0), sample.readings] * (sample.share > 0)[:, None]
        near = nearness(torch.from_numpy(pooled.Z), torch.from_numpy(sample.Z), dim)
        sums = near.numpy() @ evidence + _NOISE_TRUST
        factors = np.where(pooled.share, sums[:, 0] / sums[:, 1], 1)

        z, slope, anchor, unit, curvature = standardise(
            pooled.y, found.warping, self._reference
        )
        each = np.where(
            pooled.share, found.additive * factors, pooled.stated * pooled.pulls
        )
        each += found.warped * (factors - 1).clip(0) / slope**2
        sign = self.data.direction or 1
        units = [
            sign * (self._low + self._width * anchor),
            sign * self._width * unit,
            sign * curvature / self._width,
            found.warped + JITTER,
            z.min(),
            z.max(),
        ]
        noises = pooled.readings[:, None] * np.c_[np.ones(len(each)), each / unit**2]
        scale = Scale(dim, units, sample.Z, noises[rows])
        noise = (found.noise(pooled, slope) * factors).clip(JITTER)
        return Latent(process, pooled.Z, z, noise, scale)
