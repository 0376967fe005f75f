"""The adapters of the GP strategies, which put Ax's questions to an `Optimiser`."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ax.adapter.observation_utils import unwrap_observation_data
from ax.adapter.torch import TorchAdapter
from ax.core.arm import Arm
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.generator_run import extract_arm_predictions
from ax.core.observation import ObservationData, ObservationFeatures
from ax.core.optimization_config import OptimizationConfig
from ax.core.search_space import SearchSpace
from ax.exceptions.core import OptimizationShouldStop, UnsupportedError
from ax.orchestration.orchestrator import Orchestrator

from botorch_gittins.ax import hooks
from botorch_gittins.ax.base import (
    Batch,
    Pending,
    Request,
    StrategyAdapter,
    observation_data,
    refuse,
)
from botorch_gittins.ax.errors import ax_errors
from botorch_gittins.ax.generator import FittedGenerator, IndexGenerator
from botorch_gittins.ax.goal import metric_keys, read_goal
from botorch_gittins.ax.library import read_library
from botorch_gittins.ax.own_model import OwnModel
from botorch_gittins.ax.space import read_space
from botorch_gittins.optimiser.batch import Plate
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import GittinsRule
from botorch_gittins.space.space import Point
from botorch_gittins.utils.errors import NotEnoughDataError


class IndexAdapter(StrategyAdapter, TorchAdapter):
    """It is a `TorchAdapter` so that Ax's analyses of a model accept it."""

    generator: IndexGenerator
    device, is_moo_problem = None, False

    def read(self, experiment: Experiment, data: Data | None) -> None:
        super().read(experiment, data)
        self.optimiser = self._optimiser(experiment.search_space, None)
        self.generator = FittedGenerator(self.generator, self.optimiser)
        self.optimiser.history.warn_of_missing_values()
        self.outcomes = self.optimiser.history.metrics
        self.parameters = self.optimiser.history.space.input_names

    def _optimiser(
        self, space: SearchSpace, config: OptimizationConfig | None
    ) -> Optimiser:
        goal = read_goal(self.experiment, self.trials, config) if config else self.goal
        library, backfill = read_library(self.experiment), space.backfill_values()
        numeric = library.describe(read_space(space), self.trials)
        related = library.campaigns(metric_keys(self.experiment), backfill)
        spec = self.generator.surrogate_spec
        fit = OwnModel(spec, numeric.input_names) if spec else None
        return Optimiser(
            numeric, self.trials, goal, self.options, fit, related, time.time()
        )

    def _asked(self, request: Request) -> Optimiser:
        """The optimiser for a request, with the seed that a first suggestion draws."""
        if request.search_space or request.config:
            space = request.search_space or self.experiment.search_space
            return self._optimiser(space, request.config)
        return self.optimiser.using(self.options)

    def batch(self, n: int, request: Request) -> Batch:
        optimiser = self._asked(request)
        to_follow = (hooks.trials_wanted() - len(request.planned) - 1) * n
        plate = request.plate or Plate(to_follow=max(0, to_follow))
        suggestions = optimiser.suggest(n, request.context, request.planned, plate)
        counts = Counter(tuple(point.items()) for point, _ in suggestions)
        points, goal = [dict(items) for items in counts], optimiser.history.goal
        figures = [
            {
                name: goal.reported_sign * x if name in ("mean", "bonus") else x
                for name, x in suggestion.figures.items()
            }
            for suggestion in suggestions
        ]
        if request.plate:
            return Batch(
                [point for point, _ in suggestions], [1] * len(figures), figures
            )
        extras = {}
        if "mean" in figures[-1]:
            moments = [optimiser.predict(metric, points) for metric in goal.metrics]
            predicted = unwrap_observation_data(observation_data(goal.metrics, moments))
            # Ax's tables hold 4,096 characters of these.
            if len(json.dumps(predicted)) < 4096:
                extras["model_predictions"] = predicted
        return Batch(points, list(counts.values()), figures, extras)

    def recommendation(self, context: Point | None) -> Point:
        return self.optimiser.recommend(context)[1]

    def predictions(
        self, points: Sequence[ObservationFeatures], noisy: bool, held_out: bool
    ) -> list[ObservationData]:
        backfill = self.experiment.search_space.backfill_values()
        values = [{**backfill, **point.parameters} for point in points]
        moments = [
            self.optimiser.predict(m, values, noisy, held_out) for m in self.outcomes
        ]
        return observation_data(self.outcomes, moments)

    def model_best_point(
        self,
        search_space: SearchSpace | None = None,
        optimization_config: OptimizationConfig | None = None,
        pending_observations: Pending | None = None,
        fixed_features: ObservationFeatures | None = None,
        model_gen_options: dict[str, Any] | None = None,
    ) -> tuple[Arm, Any] | None:
        """The arm that is best in the given or latest context, and its predictions."""
        refuse("model_gen_options", model_gen_options)
        request = self.request(search_space, optimization_config, None, fixed_features)
        optimiser = self._asked(request)
        with ax_errors(), suppress(NotEnoughDataError):
            trial, _ = optimiser.recommend(request.context or optimiser.history.context)
            predicted = self.predict([ObservationFeatures(dict(trial.point))])
            arm = self.experiment.trials[trial.number].arms
            own = next(a for a in arm if a.parameters.items() <= trial.point.items())
            return own, extract_arm_predictions(predicted, 0)
        return None

    def evaluate_acquisition_function(
        self,
        observation_features: Any,
        search_space: SearchSpace | None = None,
        optimization_config: OptimizationConfig | None = None,
        pending_observations: Pending | None = None,
        fixed_features: ObservationFeatures | None = None,
        acq_options: dict[str, Any] | None = None,
    ) -> list[float]:
        """The index in the user's units, signed so that larger is better."""
        refuse("acq_options", acq_options)
        request = self.request(
            search_space, optimization_config, pending_observations, fixed_features
        )
        batches = [x if isinstance(x, list) else [x] for x in observation_features]
        if any(len(batch) != 1 for batch in batches):
            raise UnsupportedError("An index scores one point at a time; got a batch.")
        points = [batch[0].parameters for batch in batches]
        with ax_errors():
            return self._asked(request).score(points, request.context, request.planned)


class GittinsAdapter(IndexAdapter):
    options_class = GittinsRule


class PandoraAdapter(IndexAdapter):
    options_class = PandoraRule

    def batch(self, n: int, request: Request) -> Batch:
        """`run_trials` has no other way to learn that the budget is spent."""
        by_orchestrator = (
            isinstance(hooks.asker(), Orchestrator) and not request.planned
        )
        reason = by_orchestrator and self._asked(request).why_stop(request.context)
        if reason:
            raise OptimizationShouldStop(reason)
        return super().batch(n, request)
