"""The model of each metric, fitted when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from botorch_gittins.data.results import Results
from botorch_gittins.data.trial import Trial
from botorch_gittins.model.covariates.selection import RelatedModel, fit_default
from botorch_gittins.model.default import DefaultPosterior
from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.outliers.detection import check_size
from botorch_gittins.model.posterior import Posterior, WeightedSum
from botorch_gittins.optimiser.costs import Costs
from botorch_gittins.utils.errors import InputError
from botorch_gittins.utils.rows import row_keys

# Fits a model to the named metric.
Fitter = Callable[[str, Observations], Posterior]


class Models:
    """The posteriors that every decision and every prediction rests on.

    Args:
        history: The trials.
        fit: A model to use in place of the default one.
        related: The trials of each earlier campaign.
        drifts: Whether the world may change from trial to trial.
    """

    def __init__(
        self,
        history: Results,
        fit: Fitter | None = None,
        related: Sequence[Sequence[Trial]] = (),
        drifts: bool = False,
    ) -> None:
        self._history, self._fit, self._drifts = history, fit, drifts
        self._campaigns = [Results(history.space, t, history.goal) for t in related]
        self.is_default = fit is None
        self.encoding = Encoding.of(history.space, history.context)
        self._posteriors: dict[str, Posterior] = {}
        self._related: dict[str, list[RelatedModel]] = {}
        self._costs: dict[str | None, Costs] = {}

    def check(self) -> None:
        """Raise on what a user's own model cannot take."""
        if self.is_default:
            return
        check_size(len(self._history.tried))
        if self._campaigns:
            raise InputError(
                "Only the default model can use related campaigns. Leave out "
                "`surrogate_spec`."
            )

    def related(self, metric: str) -> list[RelatedModel]:
        """What each earlier campaign that read `metric` predicts of it."""
        if metric not in self._related:
            self._related[metric] = [
                RelatedModel(_observations(c, metric, Encoding.of(c.space)))
                for c in self._campaigns
                if c.has_read(metric).sum() > 1
            ]
        return self._related[metric]

    def _fitted(self, metric: str, kept: np.ndarray | slice = slice(None)) -> Posterior:
        history = self._history
        data = _observations(history, metric, self.encoding).only(kept)
        rows = _rows(history, metric).nonzero()[0][kept]
        return self._fit_to(metric, data, rows, self.related(metric))

    def _fit_to(
        self,
        metric: str,
        data: Observations,
        rows: np.ndarray,
        related: list[RelatedModel],
    ) -> Posterior:
        if self._fit:
            return self._fit(metric, data)
        clocks = self._history.clocks(rows) if self._drifts else []
        return fit_default(data, related, clocks)

    def posterior(self, metric: str) -> Posterior:
        if metric not in self._posteriors:
            self._posteriors[metric] = self._fitted(metric)
        return self._posteriors[metric]

    def of_values(self, metric: str, y: np.ndarray) -> Posterior:
        """A model of other values in place of a metric's readings; NaN for none."""
        history, rows = self._history, np.isfinite(y)
        data = Observations(history.U, y, y * np.nan, history.pulls, self.encoding)
        return self._fit_to(metric, data.only(rows), rows.nonzero()[0], [])

    def without(self, metric: str, U: Tensor) -> Posterior:
        """The posterior had the points `U` not been read."""
        if isinstance(posterior := self.posterior(metric), DefaultPosterior):
            return posterior.without(U)
        read = row_keys(self._history.U[_rows(self._history, metric)])
        return self._fitted(metric, ~np.isin(read, row_keys(U.numpy())))

    def sum(self, weights: Mapping[str, float], offset: float = 0.0) -> Posterior:
        return WeightedSum([(w, self.posterior(m)) for m, w in weights.items()], offset)

    @cached_property
    def reward(self) -> Posterior:
        return self.sum(self._history.goal.objective)

    def costs(self, metric: str | None) -> Costs:
        if metric not in self._costs:
            self._costs[metric] = Costs(self._history, metric)
        return self._costs[metric]


def _rows(history: Results, metric: str) -> np.ndarray:
    """The trials that the model of `metric` sees. An objective's also sees failures."""
    is_objective = metric in history.goal.objective
    return history.has_read(metric) | (history.failed & is_objective)


def _observations(history: Results, metric: str, encoding: Encoding) -> Observations:
    direction = float(np.sign(history.goal.objective.get(metric, 0)))
    y, variance = np.where(history.has_read(metric), history.readings(metric), np.nan)
    everything = Observations(
        history.U, y, variance, history.pulls, encoding, direction
    )
    return everything.only(_rows(history, metric))
