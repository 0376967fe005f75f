"""The adapter for the best point for the money."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from ax.adapter.data_utils import ExperimentData
from ax.core.search_space import SearchSpace
from ax.exceptions.core import SearchSpaceExhausted, UserInputError
from botorch.models.model import Model
from botorch.utils.datasets import SupervisedDataset
from torch import Tensor

from botorch_gittins.acquisition.outcome import Outcome
from botorch_gittins.acquisition.pandora import PandoraAcquisition
from botorch_gittins.acquisition.stopping import (
    StopDecision,
    decide,
    exchange_rate,
    log_improvement,
    trusted_after,
)
from botorch_gittins.ax.adapter import IndexAdapter
from botorch_gittins.ax.generator import fit_dataset
from botorch_gittins.ax.options import PandoraOptions
from botorch_gittins.ax.situation import Objective, Situation
from botorch_gittins.index.rows import unique_rows


class PandoraAdapter(IndexAdapter):
    """Maximises Weitzman's index at a given price, or at the one a budget implies."""

    options_class = PandoraOptions
    _log_cost: Model | None = None
    initial_trials = 5

    def _fit(
        self, search_space: SearchSpace, experiment_data: ExperimentData, **_: object
    ) -> None:
        super()._fit(search_space, experiment_data)
        name = self.options.cost_metric
        if name is None or not self.generator.is_fitted:
            return
        costs = self._costs()
        signature = self._experiment.get_metric(name).signature if len(costs) else name
        if signature not in self.outcomes:
            raise UserInputError(
                f"`cost_metric` is {name!r}, but the trials report {self.outcomes}. "
                "Report it with each trial's results, or correct the name."
            )
        (data,), _names, _metadata = self._convert_experiment_data(
            experiment_data, [signature], self.parameters, None
        )
        scaling = self.transforms["StandardizeOutcomes"]
        cost = data.Y * scaling.Ystd[signature] + scaling.Ymean[signature]  # type: ignore[attr-defined]
        # A trial that took no measurable time counts as half the cheapest other.
        paid = costs[costs > 0]
        logs = cost.clamp_min(paid.min() / 2 if len(paid) else 1e-12).log()
        dataset = SupervisedDataset(
            data.X, logs, feature_names=self.parameters, outcome_names=[name]
        )
        self._log_cost = fit_dataset(dataset, self.generator.search_space_digest, None)

    def _costs(self) -> Tensor:
        """Every cost reported so far, by failed and abandoned trials too."""
        data = self._experiment.lookup_data().df
        rows = data[
            (data.metric_name == self.options.cost_metric) & data["mean"].notna()
        ]
        for trial, cost in zip(rows.trial_index, rows["mean"], strict=True):
            if not 0 <= cost < math.inf:
                raise UserInputError(
                    f"Trial {trial} reports {self.options.cost_metric}={cost}, and a "
                    "cost cannot be negative or infinite. Attach the right value to "
                    "that trial."
                )
        return torch.tensor(rows["mean"].to_numpy(float))

    def _cost(self) -> Callable[[Tensor], Tensor]:
        """The expected cost at `n x 1 x d` points."""
        if self._log_cost is None:
            return lambda X: X.new_ones(len(X))
        log_cost = Outcome(self._log_cost, None)

        def expected(X: Tensor) -> Tensor:
            mean, variance, noise, _ = log_cost.moments(X)
            return (mean + (variance + noise) / 2).exp()

        return expected

    def _left(self, situation: Situation) -> float:
        """What is left of the budget once the running trials have been paid for."""
        if self.options.budget is not None:
            return self.options.budget - situation.ledger.spent
        left = self.options.cost_budget - self._costs().sum().item()
        if len(situation.pending):
            left -= self._cost()(situation.pending.unsqueeze(-2)).sum().item()
        return left

    def acquisition(
        self, situation: Situation, objective: Objective
    ) -> PandoraAcquisition:
        cost = self._cost()
        # The rate is read when the acquisition is called, so it can be set below.
        acquisition = PandoraAcquisition(
            cost=lambda X: rate * cost(X),
            X_pending=situation.unread,
            **objective.arguments(),
        )
        if self.options.price is not None:
            rate = self.options.price / objective.unit
            return acquisition
        log_gain = log_improvement(acquisition, situation.space.snap(situation.tried))
        x, log_ratio = situation.best(
            lambda X: log_gain(X) - cost(X).log(),
            acquisition,
            self.avoided(situation),
            False,
        )
        with torch.no_grad():
            rate = exchange_rate(
                log_ratio, self._left(situation) / cost(x[None, None]).item()
            )
        return acquisition

    def _is_noisy(self) -> bool | None:
        """Whether readings are noisy, or None if nothing stated or seen says so."""
        if self.options.noise_variance is not None:
            return self.options.noise_variance > 0
        silent = []
        for data in self.objective_data():
            distinct = len(unique_rows(data.X)[0])
            repeats_differ = (
                len(unique_rows(torch.cat([data.X, data.Y], -1))[0]) > distinct
            )
            if repeats_differ or (data.Yvar is not None and (data.Yvar > 0).any()):
                return True
            silent.append(distinct < len(data.X) or data.Yvar is not None)
        return False if all(silent) else None

    def avoided(self, situation: Situation) -> Tensor:
        if self._is_noisy():
            return super().avoided(situation)
        return torch.cat([situation.tried, situation.unread])

    def last_resort(self, situation: Situation) -> Tensor:
        if self._is_noisy() is False:
            raise SearchSpaceExhausted(
                "Every arm has been tried, and without noise a repeat would show "
                "nothing new. Call `recommend` for the best one."
            )
        return super().last_resort(situation)

    def stop_decision(self, fixed: dict | None = None) -> StopDecision:
        """Weitzman's rule at the price; with a budget, whether it has been spent."""
        if not self.generator.is_fitted:
            return StopDecision(False, math.inf, "No trial has reported a result yet.")
        situation, objective = self.state(fixed)
        acquisition = self.acquisition(situation, objective)
        tried, grid = situation.tried, situation.space.grid
        avoid = tried[:0] if self._is_noisy() is None else self.avoided(situation)
        index = situation.best(acquisition, acquisition, avoid)[1]
        incumbent = acquisition.incumbent(situation.space.snap(tried))[1].item()
        margin = (
            -math.inf if index == -math.inf else objective.unit * (index - incumbent)
        )
        if self.options.price is None:
            left = self._left(situation)
            reason = f"{max(left, 0):g} of the budget is left."
            return StopDecision(left <= 0 or index == -math.inf, margin, reason)
        if len(situation.pending):
            return StopDecision(False, margin, "Trials are still running.")
        readings = (data.Y.T for data in self.objective_data())
        needed = trusted_after(situation.space.dim, readings)
        if grid is not None:
            needed = min(needed, len(unique_rows(grid)[0]))
        return decide(margin, len(tried), needed)
