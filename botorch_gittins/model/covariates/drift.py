"""Ways in which the world may be changing, each as columns that the GP can read.

Smooth drift is a column of time, jumps a column that steps at each, and a cycle the
cosine and sine of its phase. A GP with fixed settings scouts many of these cheaply, and
only the likeliest is fitted in full.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dtrtrs
from scipy.spatial.distance import cdist

from botorch_gittins.model.encoding import Covariate
from botorch_gittins.model.gp.kernel import matern
from botorch_gittins.model.gp.solver import cholesky
from botorch_gittins.model.observations import Observations
from botorch_gittins.utils.threads import one_blas_thread

# The scout's length scale in the parameters, the share of a change that all points have
# in common, and the noise variances that it tries.
_LENGTH, _COMMON, _NOISES = 0.35, 0.3, (0.002, 0.02, 0.2, 2.0)
# What each kind of change must gain, in nats, before its own search is paid for.
_PRIOR_COST = 1.5
# Columns are scaled so that this is their expected length scale.
_UNIT = 0.5
# Periods are sought with this many of the kernel's leading eigenvectors.
_SHAPES = 4


class DriftModel(NamedTuple):
    """One account of the change."""

    columns: np.ndarray
    """A row for each reading, and a last one for now."""
    covariate: Covariate
    cost: float
    """Minus its log prior odds against no change."""
    memory: float
    """For how many readings what is learnt now stays true."""


def _smooth(t: np.ndarray, scale: float) -> DriftModel:
    columns = 0.5 + _UNIT * (t[:, None] - 1) / scale
    return DriftModel(
        columns, Covariate(_UNIT, 0, min(scale, 1)), _PRIOR_COST, scale * len(t)
    )


def _jumps(t: np.ndarray, cuts: list[int]) -> DriftModel:
    passed = np.searchsorted(sorted(cuts), np.arange(len(t)), "right") - len(cuts)
    cost = _PRIOR_COST + len(cuts) * math.log(len(t))
    return DriftModel(
        0.5 + _UNIT * passed[:, None],
        Covariate(_UNIT, 0, 0.3),
        cost,
        len(t) / len(cuts),
    )


def _cycle(t: np.ndarray, turns: float) -> DriftModel:
    phase = 2 * math.pi * turns * (t - 1)
    columns = 0.5 + _UNIT / 2 * np.c_[np.cos(phase), np.sin(phase)]
    return DriftModel(
        columns, Covariate(_UNIT, 0, 1.0), _PRIOR_COST + math.log(len(t) / 4), math.inf
    )


class _Verdict(NamedTuple):
    loss: float
    factor: np.ndarray
    errors: np.ndarray
    """How surprising each reading was, given those before it."""


class _Scout:
    def __init__(self, data: Observations) -> None:
        Z = data.encoding.features(data.U) / (_LENGTH * math.sqrt(data.encoding.dim))
        self.shape = matern(cdist(Z, Z))[0] + _COMMON
        # A failure is a poor result, and no wild one may outweigh all the others.
        y = (data.direction or 1) * data.y
        low, middle, high = np.nanquantile(y, [0.1, 0.5, 0.9])
        y = np.nan_to_num(y, nan=low).clip(2 * low - high, 2 * high - low) - middle
        self.y, self.share = y / (y.std() or 1), data.pulls.min() / data.pulls

    def __call__(self, model: DriftModel | None = None) -> _Verdict:
        K = self.shape
        if model is not None:
            then = model.columns[:-1] / _UNIT
            K = K * matern(cdist(then, then))[0]
        best, size = _Verdict(math.inf, K, self.y), len(K)
        for noise in _NOISES:
            factor = cholesky(K + 1 + np.diag(noise * self.share))
            errors = dtrtrs(factor, self.y, lower=True)[0]
            loss = (
                size / 2 * math.log(errors @ errors) + np.log(factor.diagonal()).sum()
            )
            if (loss := loss + (model.cost if model else 0)) > best.loss:
                break
            best = _Verdict(loss, factor, errors)
        return best

    def turns(self, steady: _Verdict, t: np.ndarray) -> np.ndarray:
        """The likeliest numbers of cycles, were the broadest shapes to wax and wane."""
        size, turns = len(self.y), np.arange(1.25, len(t) / 5, 0.15)
        shapes = eigh(self.shape, subset_by_index=[size - _SHAPES, size - 1])
        phase = 2 * math.pi * t[:-1, None, None] * turns[:, None]
        basis = (shapes[1] * np.sqrt(shapes[0].clip(0)))[:, None]
        waves = np.concatenate([basis * np.cos(phase), basis * np.sin(phase)], -1)
        white = dtrtrs(steady.factor, waves.reshape(size, -1), lower=True)[0]
        white = white.reshape(waves.shape).transpose(1, 2, 0)
        gram, pull = white @ white.mT + np.eye(2 * _SHAPES), white @ steady.errors
        explained = (pull * np.linalg.solve(gram, pull[..., None])[..., 0]).sum(-1)
        loss = (
            size * np.log(steady.errors @ steady.errors - explained)
            + np.linalg.slogdet(gram)[1]
        )
        dips = (np.diff(np.sign(np.diff(loss))) > 0).nonzero()[0] + 1
        return turns[dips[np.argsort(loss[dips])[:2]]]


@one_blas_thread()
def likeliest_drift(
    data: Observations, times: np.ndarray
) -> tuple[DriftModel | None, float]:
    """The best account and its gain. The readings are in order; `times` end now."""
    scout = _Scout(data)
    if not (scout.y.any() and np.ptp(times)):
        return None, 0.0
    t, steady = (times - times[0]) / np.ptp(times), scout()
    models = [_smooth(t, scale) for scale in (3, 1, 0.3, 0.1) if scale * len(t) > 5]
    verdicts = [scout(model) for model in models]
    # A jump is a surprise even to a model that expects drift. It takes two readings.
    errors = min(verdicts, key=lambda verdict: verdict.loss).errors ** 2
    cuts, loss = list[int](), steady.loss
    for cut in 3 + np.argsort(-errors[3:-1] - errors[4:] / 4)[:5]:
        if (verdict := scout(model := _jumps(t, [*cuts, cut]))).loss < loss:
            cuts, loss = [*cuts, cut], verdict.loss
            models.append(model)
            verdicts.append(verdict)
    for turns in scout.turns(steady, t):
        models.append(_cycle(t, turns))
        verdicts.append(scout(models[-1]))
    gains = [steady.loss - verdict.loss for verdict in verdicts]
    return (models[np.argmax(gains)] if max(gains) > 0 else None), max(gains)
