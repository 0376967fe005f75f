"""What the adapters of all three strategies share: a call to `gen`."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import torch
from ax.core.arm import Arm
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.core.observation import ObservationData, ObservationFeatures
from ax.core.optimization_config import OptimizationConfig
from ax.core.search_space import SearchSpace
from ax.exceptions.core import (
    UnsupportedError,
)

from botorch_gittins.ax import hooks
from botorch_gittins.ax.errors import ax_errors
from botorch_gittins.ax.goal import read_goal
from botorch_gittins.ax.hooks import MARK, ReadingAdapter
from botorch_gittins.ax.readings import adopt_columns, warn_of_rounding
from botorch_gittins.ax.space import arm_parameters, tidy_steps
from botorch_gittins.ax.trials import read_trials, saved_seed
from botorch_gittins.data.options import Options
from botorch_gittins.data.trial import Trial
from botorch_gittins.optimiser.batch import Plate
from botorch_gittins.space.space import Point
from botorch_gittins.utils.arguments import to_count

# The figures of more pulls than this would not fit the 64 KB of a MySQL column.
_MOST_FIGURES = 300
Pending = Mapping[str, Sequence[ObservationFeatures]]


def refuse(name: str, options: Mapping[str, Any] | None) -> None:
    """Raise if there are options that this package would have to ignore."""
    if options:
        raise UnsupportedError(
            f"This strategy takes no `{name}`; got {options}. Drop them."
        )


def observation_data(
    metrics: list[str], moments: list[np.ndarray]
) -> list[ObservationData]:
    """From each metric's `2 x n` means and variances."""
    if not metrics:
        raise NotImplementedError("No trial has reported a result yet.")
    return [
        ObservationData(metrics, means, np.diag(variances))
        for means, variances in np.array(moments).transpose(2, 1, 0)
    ]


@dataclass(frozen=True)
class Request:
    """What one call asks for. A space or a config replaces the experiment's."""

    context: Point | None = None
    planned: Sequence[Trial] = ()
    search_space: SearchSpace | None = None
    config: OptimizationConfig | None = None
    among: Sequence[Point] | None = None
    plate: Plate | None = None


@dataclass(frozen=True)
class Batch:
    """Points, their pulls, and the figures behind the choices."""

    points: Sequence[Point]
    pulls: Sequence[int]
    figures: Sequence[Mapping[str, Any]]
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Further arguments of the `GeneratorRun`."""


class StrategyAdapter(ReadingAdapter):
    """Reads the experiment into a history, and writes suggestions as generator runs."""

    options_class: ClassVar[type[Options]]
    _drawn_seed: int | None = None

    def read(self, experiment: Experiment, data: Data | None) -> None:
        options = dict(self.generator.options)  # type: ignore[attr-defined]
        tidy_steps(experiment)
        adopt_columns(experiment, options.get("cost_metric"))
        if metric := experiment.metrics.get(options.get("cost_metric", "")):
            options["cost_metric"] = metric.signature
        options.setdefault("seed", saved_seed(experiment))
        self.options: Any = self.options_class(**options)
        self.trials = read_trials(experiment, data, options.get("cost_metric"))
        self.goal = read_goal(experiment, self.trials)
        warn_of_rounding(self.trials, self.goal.metrics)
        # Ax tells one trial of a call about the arms before it, but not their pulls.
        self._given: list[tuple[Point, int]] = []

    @abstractmethod
    def batch(self, n: int, request: Request) -> Batch:
        """The next `n` pulls."""

    @abstractmethod
    def recommendation(self, context: Point | None) -> Point:
        """The tried arm with the best posterior mean."""

    def request(
        self,
        search_space: SearchSpace | None,
        config: OptimizationConfig | None,
        pending: Pending | None,
        fixed: ObservationFeatures | None,
    ) -> Request:
        """Of the `pending` points, only those that have no trial yet are news."""
        lists = [
            [p for p in ps if p.trial_index is None] for ps in (pending or {}).values()
        ]
        points = [point.parameters for point in max(lists, key=len, default=[])]
        given = self._given[len(self._given) - len(points) :]
        if [point for point, _ in given] != points:
            given = [(point, 1) for point in points]
        planned = [Trial(point, pulls=pulls, suggested=True) for point, pulls in given]
        return Request(
            None if fixed is None else fixed.parameters, planned, search_space, config
        )

    def gen(
        self,
        n: int,
        search_space: SearchSpace | None = None,
        optimization_config: OptimizationConfig | None = None,
        pending_observations: Pending | None = None,
        fixed_features: ObservationFeatures | None = None,
        model_gen_options: Mapping[str, Any] | None = None,
    ) -> GeneratorRun:
        """Suggest `n` pulls. An arm's weight is the number of them that it gets."""
        refuse("model_gen_options", model_gen_options)
        if (owner := hooks.asker()) and hooks.keep_weights(self.experiment):
            hooks.save(owner)
        given = search_space, optimization_config, pending_observations, fixed_features
        return self.generate(n, self.request(*given))

    def generate(self, n: int, request: Request) -> GeneratorRun:
        start = time.monotonic()
        return self.generator_run(
            self.plan(n, request), request, time.monotonic() - start
        )

    def plan(self, n: int, request: Request) -> Batch:
        if self.options.seed is None:
            if self._drawn_seed is None:
                self._drawn_seed = int(torch.randint(2**31, ()))
            self.options = replace(self.options, seed=self._drawn_seed)
        with ax_errors():
            return self.batch(to_count("n", n), request)

    def generator_run(
        self, batch: Batch, request: Request, seconds: float = 0.0
    ) -> GeneratorRun:
        experiment = self.experiment
        space = request.search_space or experiment.search_space
        arms = [self.arm(point, space) for point in batch.points]
        self._given += zip((arm.parameters for arm in arms), batch.pulls, strict=True)
        note = {"seed": self.options.seed, "context": sorted(request.context or ())}
        return GeneratorRun(
            arms,
            [float(pulls) for pulls in batch.pulls],
            fit_time=0.0,
            gen_time=seconds,
            gen_metadata={MARK: {**note, "pulls": list(batch.figures[:_MOST_FIGURES])}},
            candidate_metadata_by_arm_signature={arms[0].signature: {MARK: note}},
            **batch.extras,
            **self.provenance(),
        )

    def arm(self, point: Point, space: SearchSpace | None = None) -> Arm:
        """The arm at `point`, under the name that the experiment knows it by."""
        arm = Arm(arm_parameters(space or self.experiment.search_space, point))
        return self.experiment.arms_by_signature.get(arm.signature, arm).clone()
