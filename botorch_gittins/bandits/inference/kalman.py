r"""A Kalman filter for arms and periods, on the link's scale, for many models at once.

The working response of arm `a` in period `t` has precision `W`, and the mean

    x[t, a] + e[t],    e[t] ~ N(0, jitter)

Over a time `dt`, every `x` gains a shared step of variance `trend * dt`, and one of its
own of variance `drift * dt`. The first `x` has a flat prior, so the filter is kept in
information form. Each `e` is integrated out. The steps are taken between blocks of
periods, which are shorter the more recent they are.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, SupportsIndex

import numpy as np

_BLOCKS = 32


class Working(NamedTuple):
    """The linearised data, `periods x arms`."""

    response: np.ndarray
    precision: np.ndarray
    duration: np.ndarray
    """Each period's share of all the pulls."""
    slack: np.ndarray
    """A further variance of each period's level, for one that is not finished."""

    def largest(self, count: int) -> Working:
        """The first `count` arms, and the rest as one."""
        z, W = self.response, self.precision
        if W.shape[-1] <= count + 1:
            return self
        rest = W[:, count:].sum(-1)
        mean = (W * z)[:, count:].sum(-1) / rest.clip(1e-300)
        return self._replace(
            response=np.c_[z[:, :count], mean], precision=np.c_[W[:, :count], rest]
        )


class Variances(NamedTuple):
    """An entry for each model."""

    jitter: np.ndarray
    trend: np.ndarray
    drift: np.ndarray

    @classmethod
    def of(cls, models: Iterable[Sequence[float]]) -> Variances:
        return cls(*np.array(list(models), float).T)

    def at(self, model: SupportsIndex) -> tuple[float, ...]:
        return tuple(x[model].item() for x in self)


class Filtered(NamedTuple):
    """For each model; the log likelihood is `-(squares / phi + log_det) / 2`."""

    mean: np.ndarray
    precision: np.ndarray
    """That of the present `x`."""
    squares: np.ndarray
    log_det: np.ndarray


def _blocks(periods: int, count: int) -> list[slice]:
    steps = np.arange(count + 1)
    ages = np.maximum(steps, periods * (steps / count) ** 2).round().clip(0, periods)
    edges = np.unique(periods - ages).astype(int).tolist()
    return list(map(slice, edges[:-1], edges[1:]))


def kalman_filter(data: Working, variances: Variances) -> Filtered:
    """Every arm must have some precision."""
    z, W = data.response, data.precision
    periods, arms = W.shape
    jitter = variances.jitter[:, None] + data.slack
    level_variance = jitter / (1 + jitter * W.sum(-1))
    level_score = (W * z).sum(-1)
    squares = (W * z**2).sum() - level_variance @ level_score**2
    log_det = np.log1p(jitter * W.sum(-1)).sum(-1)

    eye = np.eye(arms)
    step = variances.drift[:, None, None] * eye + variances.trend[:, None, None]
    blocks = _blocks(periods, _BLOCKS if step.any() else 1)
    lengths = np.array([data.duration[block].sum() for block in blocks])
    gaps = (lengths + np.r_[lengths[1:], lengths[-1]]) / 2
    # The last column is the precision times the mean.
    information = np.zeros((len(step), arms, arms + 1))
    own = np.zeros((len(blocks), arms, arms + 1))
    starts = [block.start for block in blocks]
    own[:, range(arms), range(arms)] = np.add.reduceat(W, starts)
    own[..., -1] = np.add.reduceat(W * z, starts)
    scored, is_moving = np.c_[W, level_score], step.any()
    for block, gap, gained in zip(blocks, gaps, own, strict=True):
        shared = W[block].T * level_variance[:, None, block]
        information += gained - shared @ scored[block]
        if is_moving:
            spread = eye + gap * information[..., :-1] @ step
            before, information = information, np.linalg.solve(spread, information)
            moved = step @ information[..., -1:]
            squares -= gap * (before[..., -1] * moved[..., 0]).sum(-1)
            log_det += np.linalg.slogdet(spread)[1]
    precision, score = information[..., :-1], information[..., -1]
    mean = np.linalg.solve(precision, score[..., None])[..., 0]
    squares -= (score * mean).sum(-1)
    log_det += np.linalg.slogdet(precision)[1]
    return Filtered(mean, precision, squares.clip(0), log_det)
