"""Choosing the variances of the jitter, the trend and the drift, by their evidence."""

from __future__ import annotations

from itertools import product

import numpy as np

from botorch_gittins.bandits.inference.glm import GLM, Terms
from botorch_gittins.bandits.inference.kalman import Variances, Working, kalman_filter

# The variances that are tried, over that with which the data measure such a term.
_JITTERS, _WALKS = np.geomspace(0.1, 1e7, 9), np.geomspace(10, 1e8, 11)
# A jitter, a trend and a drift must each make the data this many nats likelier.
_COSTS = 2.5, 3.5, 3.0
# An arm that moves while served alone could show either of the last two. The reading
# that is worse for that arm is favoured by this much, so that others are tried again.
_CAUTION = 2.0
# The levels are chosen on so many of the most pulled arms, and the drift.
_FOR_LEVELS, _FOR_DRIFT = 3, 10


def _grid(glm: GLM, sizes: np.ndarray, information: float) -> np.ndarray:
    variances = sizes / information
    return np.r_[0, variances[variances <= glm.widest]]


def _evidence(glm: GLM, data: Working, models: Variances, sign: int) -> np.ndarray:
    found = kalman_filter(data, models)
    freedom = (data.precision > 0).sum() - data.precision.shape[-1]
    evidence = glm.dispersion.log_evidence(found.squares, freedom)
    evidence -= found.log_det / 2 + np.dot(_COSTS, np.array(models) > 0)
    if not (drifts := models.drift > 0).any():
        return evidence
    x = found.mean[np.where(drifts, evidence, -np.inf).argmax()]
    has_improved = sign * (x[data.precision[-1].argmax()] - x.mean()) > 0
    return evidence - _CAUTION * (drifts if has_improved else models.trend > 0)


def choose(glm: GLM, sign: int) -> tuple[Variances, Terms]:
    """The levels' variances, and then the drift with or in place of the trend.

    `sign` is 1 if greater means are better, and else -1. The fit at those levels is
    returned too.
    """
    walks = _grid(glm, _WALKS, glm.information)
    jitters = _grid(glm, _JITTERS, glm.information / len(glm.is_final))
    models = Variances.of(product(jitters, walks, [0]))
    data = glm.working(glm.pooled, robust=True).largest(_FOR_LEVELS)
    evidence = _evidence(glm, data, models, sign)
    best = models.at(evidence.argmax())
    fit = glm.scored(best[0] + best[1])
    if len(glm.joint) == 1:
        return Variances.of([best]), fit
    jitter, trend, _ = models.at(np.where(models.trend, evidence, -np.inf).argmax())
    levels = sorted({best[:2], (jitter, trend), (jitter, 0)})
    models = Variances.of((*level, drift) for level in levels for drift in walks)
    data = glm.working(fit, robust=True).largest(_FOR_DRIFT)
    return Variances.of([models.at(_evidence(glm, data, models, sign).argmax())]), fit
