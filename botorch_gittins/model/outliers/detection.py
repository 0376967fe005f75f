"""Fitting the default model, which includes telling outliers from ordinary readings.

Simple rules propose which readings are outliers. A proposal is accepted if the data are
then more probable: a GP of the rest, a region or a rate for the outliers, and their
sizes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from botorch_gittins.model.default import DefaultPosterior, OutcomeModel
from botorch_gittins.model.gp.fit import OrdinaryFit, cluster_weights
from botorch_gittins.model.gp.hyperparameters import EXACT
from botorch_gittins.model.gp.prior import Prior
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.outliers.risk import OutlierRisk
from botorch_gittins.utils.rows import group_rows, row_keys, thinned

MAX_POINTS = 10_000
# Readings beyond a gap of this many ranges of the rest may be outliers, and so may
# those this many robust standard deviations from what the others predict.
_GAP, _SURPRISE = 1.5, 5
# The least share of the clusters tried whose readings are ordinary, if outliers differ.
_ORDINARY_SHARE = 0.65
# Wild values that are commoner than this outside any bad region are not outliers, but
# part of what the GP must average, as visits without a sale are.
_COMMON = 0.25
# A failed trial is taken to have returned this many ranges less than the worst reading.
_FAILURE = 0.25


def check_size(distinct: int) -> None:
    """Refuse more distinct points than the model handles in reasonable time."""
    if distinct > MAX_POINTS:
        raise ValueError(
            f"The model takes {MAX_POINTS:,} distinct points; got {distinct:,}. Round "
            "the parameters, so that near points become repeats."
        )


class ModelFit(NamedTuple):
    """One account of the data, and minus its log probability."""

    is_ordinary: np.ndarray
    ordinary: OrdinaryFit
    outliers: OutlierRisk | None
    loss: float

    def posterior(self) -> DefaultPosterior:
        latent = self.ordinary.latent()
        return DefaultPosterior(
            latent.posterior(), OutcomeModel(latent.scale, self.outliers)
        )


def _sizes_loss(data: Observations, is_ordinary: np.ndarray) -> float:
    """Minus the log density of outliers' distances from the ordinary readings.

    Their logarithms scatter about a common value, which may be anything. A point that
    always gives the same value repeats it as exactly as the GP could have it do.
    """
    wild = ~is_ordinary & ~np.isnan(data.y)
    if not wild.any():
        return 0.0
    y = data.y[is_ordinary]
    fresh = np.isin(row_keys(data.U[wild]), row_keys(data.U[is_ordinary]))
    fresh[group_rows(np.c_[data.U, data.y][wild])[0]] = True
    logs = np.log(abs(data.y[wild] - np.median(y)).clip(1e-3 * np.ptp(y)))
    variance = 0.25 / fresh.sum() + logs[fresh].var() + 0.1
    # `2 pi e variance` is what a normal spreads over, and the common value spans 10.
    scatter = (fresh.sum() - 1) * math.log(2 * math.pi * math.e * variance)
    return logs.sum() + math.log(10) + (scatter + (~fresh).sum() * math.log(EXACT)) / 2


def _account(data: Observations, is_ordinary: np.ndarray, prior: Prior) -> ModelFit:
    """A fit whose loss does not yet say where the outliers fell."""
    ordinary = OrdinaryFit(data.only(is_ordinary), prior)
    return ModelFit(
        is_ordinary, ordinary, None, ordinary.loss + _sizes_loss(data, is_ordinary)
    )


def _located(data: Observations, fit: ModelFit) -> ModelFit:
    if fit.is_ordinary.all():
        return fit
    y, values = data.y[fit.is_ordinary], data.y[~fit.is_ordinary]
    worst = (data.direction * y).min() - _FAILURE * (np.ptp(y) or 4)
    outliers = OutlierRisk(
        data, ~fit.is_ordinary, np.nan_to_num(values, nan=data.direction * worst)
    )
    if outliers.scattered > _COMMON * len(data.y) + np.isnan(values).sum() + 2:
        return fit._replace(loss=math.inf)
    return fit._replace(outliers=outliers, loss=fit.loss - outliers.log_evidence)


def _within_gaps(data: Observations, among: np.ndarray) -> Iterator[np.ndarray]:
    """The readings above each of the two widest gaps, on the bad side or on either."""
    sems = np.sqrt(np.nan_to_num(data.variance))
    for sign in [data.direction] if data.direction else [1, -1]:
        y = sign * data.y
        levels = np.unique(y[among])[::-1]
        ratios = -np.diff(levels)[1:] / (levels[0] - levels[1:-1])
        # The fewer the readings above a gap, the likelier it is to be there by chance.
        strength = np.log(ratios / _GAP) * np.arange(1, len(ratios) + 1)
        for cut in np.argsort(-strength)[:2]:
            if strength[cut] > 1:
                yield among & (y + 4 * sems >= levels[cut + 1])


def _unsurprising(fit: ModelFit) -> np.ndarray:
    surprise = fit.ordinary.surprise()
    limit = _SURPRISE * max(1.5 * np.median(abs(surprise)), 0.5)
    kept = fit.is_ordinary.copy()
    kept[kept] = (-surprise if fit.ordinary.data.direction else abs(surprise)) < limit
    return kept


def _gain(fit: ModelFit, rival: ModelFit) -> float:
    """How much more probable `rival` makes the data, in nats.

    An exact repeat is as probable as the floor on the noise allows, and that floor
    shrinks with the readings' range. What that gains does not count.
    """
    before, after = fit.ordinary, rival.ordinary
    exact = (after.pooled.readings - 1) @ (
        after.pooled.scatter + after.pooled.stated < EXACT
    )
    shrinkage = math.log(np.ptp(before.data.y) / np.ptp(after.data.y))
    return fit.loss - rival.loss - exact * shrinkage


def _is_plausible(data: Observations, kept: np.ndarray, prior: Prior) -> bool:
    """Outliers take up few of the clusters tried, or are much alike, as penalties are.

    Without that, a run that has converged could call all its early trials outliers.
    """
    read = ~np.isnan(data.y)
    rest = data.y[read & ~kept]
    if len(np.unique(data.y[kept])) < 2 or not len(rest):
        return False
    if np.ptp(rest) < 0.2 * abs(rest - np.median(data.y[kept])).min():
        return True
    rows = read.nonzero()[0][thinned(read.sum(), 300)]
    weights = cluster_weights(
        data.encoding.features(data.U[rows]), data.encoding, prior
    )
    return weights @ kept[rows] > _ORDINARY_SHARE * weights.sum()


def fit_model(data: Observations, prior: Prior | None = None) -> ModelFit:
    """The most probable account that the proposals lead to."""
    prior = prior or Prior()
    extents = np.ptp(data.U[:, : data.encoding.parameters], axis=0)
    prior = (prior if data.direction else prior.undirected(extents)).zoomed(
        extents.max()
    )
    best = _located(data, _account(data, ~np.isnan(data.y), prior))
    seen = {best.is_ordinary.tobytes()}
    for _ in range(3):
        before = best
        for proposal in (*_within_gaps(data, best.is_ordinary), _unsurprising(best)):
            if proposal.tobytes() not in seen and _is_plausible(data, proposal, prior):
                seen.add(proposal.tobytes())
                rival = _account(data, proposal, prior)
                # Locating the outliers costs time, and can only lower the gain.
                if (
                    _gain(best, rival) > 1
                    and _gain(best, rival := _located(data, rival)) > 0
                ):
                    best = rival
        if best is before:
            break
    return best


def fit_posterior(data: Observations, prior: Prior | None = None) -> DefaultPosterior:
    """The default model's posterior."""
    return fit_model(data, prior).posterior()
