"""What trials have cost, and what others would."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.data.history import History
from botorch_gittins.data.trial import Status
from botorch_gittins.model.covariates.selection import fit_default
from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.posterior import Posterior
from botorch_gittins.utils.errors import InputError

# A log cost is predicted no further than this beyond those seen. A slope between a few
# close trials would otherwise be carried to costs of zero or infinity.
_UNSEEN = 3


class Costs:
    """The costs that `metric` reports, learnt by a GP on their logarithm.

    With no metric, every pull costs 1.
    """

    def __init__(self, history: History, metric: str | None) -> None:
        self._history = history
        self._paid = paid = history.readings(metric or "")[0]
        for row in ((paid < 0) | np.isinf(paid)).nonzero()[0]:
            raise InputError(
                f"Trial {history.trials[row].number} reports {metric}={paid[row]}, and "
                "a cost cannot be negative or infinite. Attach the right value to that "
                "trial."
            )
        if metric:
            history.check_reported(f"`cost_metric` is {metric!r}", metric, 1)

    @cached_property
    def _log_cost(self) -> Posterior | None:
        history, paid = self._history, self._paid
        known = np.isfinite(paid) & history.in_reach
        # A trial that did not finish shows only part of the cost.
        whole = known & (history.status == Status.COMPLETED)
        rows = whole if whole.any() else known
        if not rows.any():
            return None
        # A trial that took no measurable time counts as half the cheapest other.
        least = paid[paid > 0].min() / 2 if (paid > 0).any() else 1e-12
        logs = np.log(paid[rows].clip(least) / history.pulls[rows])
        self._seen = logs.min(), logs.max()
        encoding = Encoding.of(history.space)
        return fit_default(
            Observations(
                history.U[rows], logs, logs * np.nan, np.ones_like(logs), encoding
            )
        )

    def expected(self, U: Tensor) -> Tensor:
        """The expected cost of one pull at `n x d` unit coordinates."""
        if self._log_cost is None:
            return U.new_ones(len(U))
        mean, variance = self._moments(self._log_cost, U)
        return (mean + variance / 2).exp()

    def _moments(self, log_cost: Posterior, U: Tensor) -> tuple[Tensor, Tensor]:
        """The log cost's mean and variance, kept within reach of the costs seen."""
        belief, (low, high) = log_cost.at(U), self._seen
        mean = belief.expected.clamp(low - _UNSEEN, high + _UNSEEN)
        return mean, belief.total_variance(noisy=True).nan_to_num(4).clamp_max(4)

    def upper(self, U: Tensor, sigmas: float) -> Tensor:
        """A cost that many standard deviations above the median; NaN if unknown."""
        if self._log_cost is None:
            return U.new_full([len(U)], torch.nan)
        mean, variance = self._moments(self._log_cost, U)
        return (mean + sigmas * variance.sqrt()).exp()

    def spent(self, planned: Tensor) -> float:
        """The total once running and `planned` trials have been paid for.

        Failed and abandoned trials cost what they report. Any other trial that has not
        reported its whole cost is charged the expected one.
        """
        history, paid = self._history, np.nan_to_num(self._paid) * ~self._history.free
        owing = (
            history.counted
            & ~history.free
            & (np.isnan(self._paid) | (history.status == Status.RUNNING))
        )
        if self._log_cost is None or not (owing.any() or len(planned)):
            return paid.sum()
        U = np.where(history.in_reach[:, None], history.U, 0.5)[owing]
        due = self.expected(torch.cat([torch.from_numpy(U), planned])).numpy()
        paid[owing] = np.maximum(paid[owing], history.pulls[owing] * due[: len(U)])
        return paid.sum() + due[len(U) :].sum()
