"""Choosing the default model's further inputs: earlier campaigns, and time.

Each is tried as more columns of the same GP, and kept if the data are then likelier. So
where nothing drifts and nothing carries over, the model is the plain one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.model.cells import cells, centres, rounded
from botorch_gittins.model.covariates.drift import likeliest_drift
from botorch_gittins.model.encoding import Covariate
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.outliers.detection import fit_model, fit_posterior
from botorch_gittins.model.posterior import Posterior
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.rows import group_rows, thinned

# Drift is looked for from this many readings on, in this many rows at most.
_FEWEST, _MOST = 10, 192
# An earlier campaign's column spans four of its standard deviations in a unit. The tilt
# along it is expected to be positive, and its log odds of mattering are these.
_RELATED, _RELATED_ODDS = Covariate(1.5, 2.0, 3.0), 0.5


class RelatedModel:
    """What an earlier campaign predicts, in its own standard deviations; up is good."""

    def __init__(self, data: Observations) -> None:
        self._data = data

    @cached_property
    def _model(self) -> tuple[Posterior, float, float]:
        data = rounded(self._data)
        posterior = fit_posterior(data)
        seen = posterior.at(torch.from_numpy(data.U[thinned(len(data.y), 512)])).mean
        sd = seen.std(correction=0).item() or math.inf
        return posterior, seen.mean().item(), (data.direction or 1) * sd

    def __call__(self, U: Tensor) -> Tensor:
        posterior, centre, unit = self._model
        belief = posterior.at(U)
        # A campaign that hardly varied has a tiny unit, so the result must be bounded.
        return ((belief.mean - centre + belief.outlier_loss) / unit).clamp(-6, 6)


class Extended(Posterior):
    """A posterior over more columns than the points have, which `more` supplies."""

    def __init__(
        self,
        inner: Posterior,
        more: Callable[[Tensor], Tensor],
        memory: float = math.inf,
    ) -> None:
        self._inner, self._more, self.memory = inner, more, min(memory, inner.memory)
        self._others: tuple[Tensor | None, Tensor | None] = None, None

    def _whole(self, X: Tensor) -> Tensor:
        return torch.cat([X, self._more(X).expand(*X.shape[:-1], -1)], -1)

    def at(self, X: Tensor, others: Tensor | None = None) -> Prediction:
        if others is not self._others[0]:
            self._others = others, None if others is None else self._whole(others)
        return self._inner.at(self._whole(X), self._others[1])


def _views(
    data: Observations, times: np.ndarray
) -> Iterator[tuple[Observations, np.ndarray]]:
    """The latest readings; then, to show slower change, averages of all of them."""
    rows = np.argsort(times[:-1], kind="stable")
    yield data.only(rows[-_MOST:]), times[np.r_[rows[-_MOST:], -1]]
    if len(rows) > 1.5 * _MOST:
        rows = rows[~np.isnan(data.y[rows])]
        data, t = data.only(rows), times[rows]
        # The nearer to now, the finer the cells.
        age = np.sqrt((t[-1] - t) / (np.ptp(t) or 1))
        cell = cells(np.c_[data.encoding.positions(data.U), 2 * age], _MOST)
        pulls = np.bincount(cell, data.pulls)
        y, t = (np.bincount(cell, data.pulls * x) / pulls for x in (data.y, t))
        means = data._replace(
            U=centres(data, cell), y=y, variance=y * np.nan, pulls=pulls
        )
        yield means.only(order := np.argsort(t)), np.r_[t[order], times[-1]]


def _fit_in_time(data: Observations, clocks: Sequence[np.ndarray]) -> Posterior:
    """`clocks` each give the time of every reading, and then the time now."""
    for views in zip(*(_views(data, times) for times in clocks), strict=True):
        found = [(*likeliest_drift(*view), view[0]) for view in views]
        drift, _, seen = max(found, key=lambda x: x[1])
        if drift is None:
            continue
        steady = fit_model(seen)
        moving = fit_model(seen.extended(drift.columns[:-1], drift.covariate))
        if moving.loss + drift.cost < steady.loss:
            now = torch.from_numpy(drift.columns[-1])
            memory = drift.memory * seen.pulls.mean()
            return Extended(moving.posterior(), lambda _, now=now: now, memory)  # type: ignore[misc]
        if len(data.y) <= _MOST:
            return steady.posterior()
    return fit_posterior(rounded(data))


def fit_default(
    data: Observations,
    related: Sequence[RelatedModel] = (),
    clocks: Sequence[np.ndarray] = (),
) -> Posterior:
    """The default model, with whichever of `related` and `clocks` the data bear out."""
    clocks = clocks if (~np.isnan(data.y)).sum() >= _FEWEST else ()
    if not related:
        return _fit_in_time(data, clocks)
    data = rounded(data)
    first, rows = group_rows(data.U)
    seen = torch.cat(
        [campaign(torch.from_numpy(data.U[first])) for campaign in related], -1
    )
    centre = seen.mean(0)

    def more(U: Tensor) -> Tensor:
        return 0.5 + (torch.cat([campaign(U) for campaign in related], -1) - centre) / 4

    covariate = _RELATED._replace(tilt=_RELATED.tilt / len(related))
    wider = data.extended((0.5 + (seen - centre) / 4).numpy()[rows], covariate)
    cold, warm = fit_model(data), fit_model(wider)
    if cold.loss + _RELATED_ODDS < warm.loss:
        return _fit_in_time(data, clocks) if clocks else cold.posterior()
    return Extended(_fit_in_time(wider, clocks) if clocks else warm.posterior(), more)
