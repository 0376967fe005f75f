"""The adapter that the GP strategies share: from an experiment to a `Situation`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from ax.adapter.adapter_utils import (
    extract_objective_weights,
    extract_outcome_constraints,
)
from ax.adapter.base import BaseGenArgs, GenResults
from ax.adapter.data_utils import ExperimentData
from ax.adapter.torch import TorchAdapter
from ax.adapter.transforms.base import Transform
from ax.core.observation import ObservationFeatures
from ax.core.optimization_config import OptimizationConfig
from ax.core.search_space import SearchSpace
from ax.core.types import TParameterization
from ax.exceptions.core import DataRequiredError
from ax.generators.types import TConfig
from botorch.utils.sampling import manual_seed
from torch import Tensor

from botorch_gittins.acquisition.base import IndexAcquisition
from botorch_gittins.acquisition.gittins import GittinsAcquisition
from botorch_gittins.ax.base import StrategyAdapter, check_fixed, refuse
from botorch_gittins.ax.encoding import check_supported, numeric_space
from botorch_gittins.ax.generator import IndexGenerator
from botorch_gittins.ax.ledger import (
    MARK,
    Pending,
    objective_config,
    read_ledger,
    reported_sign,
)
from botorch_gittins.ax.situation import Objective, Situation, among
from botorch_gittins.ax.transforms import NEED_RESULTS
from botorch_gittins.index.rows import unique_rows


class IndexAdapter(StrategyAdapter, TorchAdapter, ABC):
    """Runs the initial design, then maximises an index over the real arms."""

    generator: IndexGenerator
    initial_trials: ClassVar[int]

    @abstractmethod
    def acquisition(
        self, situation: Situation, objective: Objective
    ) -> IndexAcquisition:
        """The acquisition function for the next pull."""

    def choose(self, situation: Situation, objective: Objective) -> tuple[Tensor, dict]:
        """The next point, and the figures behind the choice."""
        acquisition = self.acquisition(situation, objective)
        x, value = situation.best(acquisition, acquisition, self.avoided(situation))
        if value == -torch.inf:
            x = situation.best(acquisition, acquisition, self.last_resort(situation))[0]
        return x, objective.explain(acquisition, x)

    def avoided(self, situation: Situation) -> Tensor:
        """Points not to suggest while there are others."""
        return situation.abandoned[~among(situation.abandoned, situation.tried)]

    def last_resort(self, situation: Situation) -> Tensor:
        """Points not to suggest even when `avoided` rules out all."""
        return situation.tried[:0]

    def _has_results(self, data: ExperimentData) -> bool:
        config = objective_config(self._experiment)
        table = data.observation_data
        needed = [self._experiment.get_metric(m).signature for m in config.metric_names]
        return all(
            ("mean", m) in table and table["mean", m].notna().any() for m in needed
        )

    def _transform_data(
        self,
        experiment_data: ExperimentData,
        search_space: SearchSpace,
        transforms: Sequence[type[Transform]] | None,
        transform_configs: Mapping[str, TConfig],
        assign_transforms: bool = True,
    ) -> tuple[ExperimentData, SearchSpace]:
        if assign_transforms:
            check_supported(search_space)
            self.transforms.clear()
            if not self._has_results(experiment_data):
                transforms = [t for t in transforms or () if t not in NEED_RESULTS]
        return super()._transform_data(
            experiment_data,
            search_space,
            transforms,
            transform_configs,
            assign_transforms,
        )

    def _fit(
        self, search_space: SearchSpace, experiment_data: ExperimentData, **_: Any
    ) -> None:
        # Ax keeps an adapter between calls, and the user may have changed the goal.
        config = self._optimization_config = objective_config(self._experiment)
        self.parameters = list(search_space.parameters)
        self.generator._surrogate = self._last_experiment_data = None
        if self._has_results(experiment_data):
            self.generator.aim({m: w > 0 for m, w in config.objective.metric_weights})
            with manual_seed(0):
                super()._fit(search_space, experiment_data)

    def _encode(self, points: Sequence[ObservationFeatures]) -> Tensor:
        """Rows of the numeric space; points that lie outside it are dropped."""
        known = [
            point.clone()
            for point in points
            if point.parameters.keys() <= self._model_space.parameters.keys()
            and all(self._is_encodable(*item) for item in point.parameters.items())
        ]
        return self.transform_observation_features(known).view(-1, len(self.parameters))

    def _is_encodable(self, name: str, value: Any) -> bool:
        return self._model_space.parameters[name].validate(value)

    def _get_transformed_gen_args(
        self,
        search_space: SearchSpace,
        optimization_config: OptimizationConfig | None = None,
        pending_observations: Pending | None = None,
        fixed_features: ObservationFeatures | None = None,
    ) -> BaseGenArgs:
        """Ax's arguments, and the situation, which needs them untransformed."""
        check_fixed(search_space, fixed_features.parameters if fixed_features else {})
        self._goal = optimization_config or objective_config(self._experiment)
        args = super()._get_transformed_gen_args(
            search_space, self._goal, {}, fixed_features
        )

        def encode(points: list[TParameterization]) -> Tensor:
            return self._encode([ObservationFeatures(point) for point in points])

        space = numeric_space(search_space, args.search_space, self.parameters, encode)
        fixed: dict[str, Any] = (
            args.fixed_features.parameters if args.fixed_features else {}
        )
        ledger = read_ledger(self._experiment, pending_observations)
        self._situation = Situation(
            space=space.fixing(
                {
                    i: fixed[name]
                    for i, name in enumerate(self.parameters)
                    if name in fixed
                }
            ),
            ledger=ledger,
            horizon=self.options.horizon(ledger),
            seed=self.seed(ledger),
            tried=self._tried(),
            pending=self._encode(
                [x for x, count in ledger.pending for _ in range(count)]
            ),
            abandoned=self._encode(ledger.abandoned),
        )
        return args

    def _tried(self) -> Tensor:
        """The distinct points at which the objective has been read."""
        if not self.generator.is_fitted:
            return self._encode([])
        X = torch.cat([dataset.X for dataset in self.objective_data()])
        return unique_rows(X)[0]

    def objective_data(self) -> list[Any]:
        """The datasets of the metrics in the objective."""
        metrics = set(self._goal.objective.metric_signatures)
        datasets = self.generator.surrogate.training_data
        return [dataset for dataset in datasets if metrics & set(dataset.outcome_names)]

    def _objective(self, config: OptimizationConfig | None) -> Objective:
        """Undo Ax's standardisation, so that options and reports are in user units."""
        if config is None or not self.generator.is_fitted:
            raise DataRequiredError(
                "Complete a trial that reports every metric of the objective and of "
                f"the constraints first: {sorted(self._goal.metric_names)}."
            )
        scaling, outcomes = self.transforms["StandardizeOutcomes"], self.outcomes
        raw = torch.from_numpy(
            extract_objective_weights(self._goal.objective, outcomes)
        )
        means, sds = (
            raw.new_tensor([of[name] for name in outcomes])
            for of in (scaling.Ymean, scaling.Ystd)  # type: ignore[attr-defined]
        )
        unit = (raw * sds).norm().item()
        limits = extract_outcome_constraints(config.outcome_constraints, outcomes)
        noise = self.options.noise_variance
        return Objective(
            model=self.generator.surrogate.model,
            weights=raw * sds / unit,
            constraints=limits and (torch.tensor(limits[0]), torch.tensor(limits[1])),
            noise_variance=noise and noise / unit**2,
            unit=unit,
            offset=(raw @ means).item(),
            sign=reported_sign(self._goal),
        )

    def state(
        self, fixed: TParameterization | None = None
    ) -> tuple[Situation, Objective]:
        """The situation and the objective, as the next suggestion would see them."""
        features = ObservationFeatures(dict(fixed)) if fixed else None
        args = self._get_transformed_gen_args(self._search_space, None, None, features)
        return self._situation, self._objective(args.optimization_config)

    def is_opening(self, situation: Situation) -> bool:
        """Whether the initial design is still running."""
        wanted = self.options.initial_trials
        if wanted is None:
            wanted = self.initial_trials
        if not self.generator.is_fitted:
            return True
        readings = min(len(dataset.X) for dataset in self.objective_data())
        return situation.ledger.spent < wanted or readings < min(wanted, 2)

    def _gen(  # type: ignore[override]
        self,
        n: int,
        search_space: SearchSpace,
        pending_observations: Pending,
        fixed_features: ObservationFeatures | None,
        model_gen_options: TConfig | None = None,
        optimization_config: OptimizationConfig | None = None,
    ) -> GenResults:
        situation, points, notes = self._situation, [], []
        self.options.check_room(situation.ledger)
        objective = (
            self._objective(optimization_config) if self.generator.is_fitted else None
        )
        for _ in range(self._batch_size):
            if objective is None or self.is_opening(situation):
                x, note = situation.opening(), dict[str, float]()
            else:
                x, note = self.choose(situation, objective)
            points.append(x)
            notes.append({"horizon": situation.horizon, **note})
            situation = situation.after(x)
        return GenResults(
            observation_features=[self._features(x) for x in points],
            weights=[1.0] * len(points),
            best_observation_features=None
            if objective is None
            else self._features(self._best(situation, objective)),
            gen_metadata={MARK: {"seed": situation.seed, "pulls": notes}},
        )

    def _features(self, x: Tensor) -> ObservationFeatures:
        return ObservationFeatures(dict(zip(self.parameters, x.tolist(), strict=True)))

    def _best(self, situation: Situation, objective: Objective) -> Tensor:
        points = situation.space.real(situation.tried)
        greedy = GittinsAcquisition(horizon=1, **objective.arguments())
        return greedy.incumbent(points if len(points) else situation.tried)[0]

    def recommendation(
        self, fixed: TParameterization | None = None
    ) -> TParameterization:
        points = [self._features(self._best(*self.state(fixed)))]
        for transform in reversed(list(self.transforms.values())):
            points = transform.untransform_observation_features(points)
        return points[0].parameters

    def _evaluate_acquisition_function(
        self,
        observation_features: list[list[ObservationFeatures]],
        search_space: SearchSpace,
        optimization_config: OptimizationConfig,
        pending_observations: Pending | None = None,
        fixed_features: ObservationFeatures | None = None,
        acq_options: dict[str, Any] | None = None,
    ) -> list[float]:
        """The index in the user's units, signed so that larger is better."""
        refuse("acq_options", acq_options)
        objective = self._objective(optimization_config)
        X = torch.stack(
            [
                self._transform_observation_features(points)
                for points in observation_features
            ]
        )
        index = self.acquisition(self._situation, objective)(X)
        return (objective.offset + objective.unit * index).tolist()
