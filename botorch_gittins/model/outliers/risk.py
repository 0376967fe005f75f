"""The chance that a trial at some point gives no ordinary reading, and what it costs.

Crashes, penalty values, spikes and failures are all outliers. They may happen anywhere,
in a region, or at one arm, and the evidence weighs those explanations. Outliers that
happen anywhere cost every point the same, so they are not charged.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import betaln, expit, softmax
from torch import Tensor

from botorch_gittins.model.gp.exact import ExactPosterior
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.outliers.classifier import (
    BLUR,
    Background,
    propagate,
    region_prior,
)
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.rows import group_rows, thinned

# The prior chance of a region where nearly all trials go wrong, and of one where some
# do.
_REGIONS = {0.995: 0.35, 0.3: 0.1}
# Trials fail for unrelated reasons more often than they return wild values for them.
_FAILURES, _SPIKES = Background(1, 8), Background(0.6, 14)
# A suspicion weaker than the first of these is ignored, and one stronger than the
# second is certain. A penalty can be a million times what is at stake, so without that
# the faintest suspicion would outweigh every reading.
_IGNORED, _CERTAINTY = 0.15, 0.9
# Regions are fitted to this many points at most, and so are the sizes of outliers.
_MOST_POINTS = 256


def _own_risks(
    outliers: np.ndarray, trials: np.ndarray, background: Background
) -> np.ndarray:
    """By its own record, each point's chance of always failing, and its excess rate.

    About one of the points tried is presumed to go wrong at a Beta(1, 3) rate, and half
    as many always.
    """
    all_outliers, all_trials = outliers.sum(), trials.sum()
    if_fine = background.log_chance(all_outliers, all_trials)
    if_fine = if_fine - background.log_chance(
        all_outliers - outliers, all_trials - trials
    )
    sometimes = betaln(1 + outliers, 3 + trials - outliers) - betaln(1, 3)
    always = np.where(outliers == trials, math.log(0.5), -np.inf)
    if_bad = np.logaddexp(sometimes, always)
    suspicion = expit(if_bad - if_fine - math.log(len(trials)))
    suspicion = ((suspicion - _IGNORED) / (1 - _IGNORED)).clip(0)
    others = background.rate(all_outliers - outliers, all_trials - trials)
    excess = ((1 + outliers) / (4 + trials) - others).clip(0) / (1 - others)
    return (
        suspicion
        * np.exp([always - if_bad, sometimes - if_bad])
        * [0 * excess + 1, excess]
    )


class OutlierRisk(torch.nn.Module):
    """Adds the chance and the size of an outlier to a belief about ordinary readings.

    Attributes:
        log_evidence: The log chance that just these trials would be the outliers.
        scattered: The number of outliers that no region of certain failure explains.
    """

    Z: Tensor
    sites: Tensor
    shares: Tensor
    points: Tensor
    records: Tensor

    def __init__(
        self, data: Observations, is_outlier: np.ndarray, values: np.ndarray
    ) -> None:
        """`values` holds what each outlier is taken to have returned."""
        super().__init__()
        first, group = group_rows(data.U)
        Z = data.encoding.features(data.U[first])
        outliers, trials = np.bincount(group, is_outlier), np.bincount(group)
        self.process, rows = region_prior(data.encoding), thinned(len(Z), _MOST_POINTS)
        background = _FAILURES if np.isnan(data.y[is_outlier]).all() else _SPIKES
        sample = Z[rows], outliers[rows], trials[rows]
        fits = [propagate(self.process, *sample, rate, background) for rate in _REGIONS]
        priors = np.log([1 - sum(_REGIONS.values()), *_REGIONS.values()])
        anywhere = background.log_chance(sample[1].sum(), sample[2].sum())
        joint = priors + np.array([anywhere, *(fit.log_evidence for fit in fits)])
        self.log_evidence = np.logaddexp.reduce(joint) * trials.sum() / sample[2].sum()
        self.scattered = fits[0].outside * trials.sum() / sample[2].sum()
        struck = outliers.nonzero()[0]
        struck = np.sort(
            struck[np.argsort(-outliers[struck], kind="stable")[:_MOST_POINTS]]
        )
        sizes = (
            np.bincount(group[is_outlier], values, len(Z))[struck] / outliers[struck]
        )
        # A point's own record reaches a little way, and never to the next point tried.
        distances = cdist(Z[struck], Z)
        reach = np.where(distances > 0, distances, np.inf).min(-1).clip(1e-6, 0.04) / 2
        records = [
            *_own_risks(outliers, trials, background)[:, struck],
            reach,
            outliers[struck],
            sizes,
        ]
        for name, array in {
            "Z": Z[rows],
            "sites": np.array([fit[:2] for fit in fits]),
            "shares": softmax(joint)[1:],
            "points": np.r_[Z[struck], Z[outliers < trials]],
            "records": np.array(records),
        }.items():
            self.register_buffer(name, torch.from_numpy(array))
        self._direction = data.direction
        self._regions: tuple[Tensor, list[Any]] | None = None

    def _regional(self, Z: Tensor) -> Tensor:
        """The chance of being in each kind of bad region, `kinds x n`."""
        if self._regions is None or self._regions[0] is not self.sites:
            plain = _OnFeatures(self.process)
            self._regions = (
                self.sites,
                [ExactPosterior(plain, self.Z, *x) for x in self.sites],
            )
        chances = Z.new_zeros(len(self.shares), len(Z))
        for kind in (self.shares > _IGNORED / 4).nonzero()[:, 0].tolist():
            g = self._regions[1][kind].at(Z)
            inside = torch.special.ndtr(
                g.mean / (g.variance.clamp_min(0) + BLUR).sqrt()
            )
            chances[kind] = self.shares[kind] * inside[:, 0]
        # The surer it is that there is a region, the wider a berth it is given.
        suspicion, threshold = chances.sum(0), _IGNORED * (1.3 - self.shares.sum())
        kept = ((suspicion - threshold) / (_CERTAINTY - threshold)).clamp(0, 1)
        return chances * (kept / suspicion.maximum(threshold))

    def forward(self, Z: Tensor, belief: Prediction) -> Prediction:
        reach, counts, sizes = self.records[2:]
        everywhere = torch.cdist(
            Z, self.points, compute_mode="donot_use_mm_for_euclid_dist"
        )
        distance, to_sound = everywhere.tensor_split([len(reach)], -1)
        near = (1 - (distance / reach).square()).clamp_min(0)
        own = (self.records[:2, None] * near).amax(-1)
        regional = self._regional(Z) * Z.new_tensor([[1], [min(_REGIONS)]])
        chance, rate = regional.maximum(own).view(2, *belief.mean.shape)
        # One ordinary reading shows that a point does not always fail.
        chance = chance * (to_sound > 1e-12).all(-1).view_as(chance)
        # An outlier is presumed to be like the nearest ones.
        weights = counts / (distance.square() + 1e-6) ** 2
        outlier_size = (weights @ sizes / weights.sum(-1)).view_as(
            chance
        ) - belief.ordinary
        # Where even ordinary results are expected to be awful, an outlier is no relief.
        outlier_size = outlier_size * (self._direction * outlier_size <= 0)
        return belief._replace(
            chance=chance,
            outlier_size=outlier_size,
            spike_loss=rate.minimum(1 - chance) * outlier_size,
        )


class _OnFeatures:
    """A process that is given features rather than points."""

    def __init__(self, process: Any) -> None:
        self.mean, self.variance = process.mean, process.variance
        self.covariance = process.covariance

    def features(self, X: Tensor) -> Tensor:
        return X
