"""The adapter for A/B tests: independent arms, with no model of the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ax.core.observation import ObservationData, ObservationFeatures
from ax.exceptions.core import UnsupportedError
from ax.generators.base import Generator

from botorch_gittins.ax.base import Batch, Request, StrategyAdapter, observation_data
from botorch_gittins.ax.goal import metric_keys
from botorch_gittins.ax.library import read_library
from botorch_gittins.ax.space import read_space
from botorch_gittins.bandits.abtest.experiment import ABTest
from botorch_gittins.bandits.abtest.options import BanditOptions
from botorch_gittins.bandits.abtest.split import split
from botorch_gittins.data.history import History
from botorch_gittins.space.space import Point
from botorch_gittins.utils.errors import NotEnoughDataError


class BanditGenerator(Generator):
    """Holds the options of a `bandit_strategy`."""

    can_predict = can_model_in_sample = True

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options


class BanditAdapter(StrategyAdapter):
    """Rebuilds a belief from the experiment, and plays the Gittins policy on it."""

    options_class = BanditOptions

    def test(self, request: Request) -> ABTest:
        if request.search_space or request.config:
            raise UnsupportedError(
                "`gen` takes no `search_space` or `optimization_config` with this "
                "strategy. Set them on the experiment."
            )
        space, control = (
            read_space(self.experiment.search_space),
            self.experiment.status_quo,
        )
        library = vars(read_library(self.experiment))
        if unused := [name for name, x in library.items() if x and name != "orders"]:
            raise UnsupportedError(
                "`bandit_strategy` has no model of the parameters, so it cannot use "
                f"{unused}. Use `gittins_strategy`."
            )
        trials = [*self.trials, *request.planned]
        return ABTest(
            space,
            trials,
            self.goal,
            self.options,
            request.context,
            None if control is None else control.parameters,
            metric_keys(self.experiment),
        )

    def latest(self, context: Point | None = None) -> ABTest:
        """The test in `context`, or else in the latest one."""
        history = History(read_space(self.experiment.search_space), self.trials)
        return self.test(Request(context or history.context))

    def batch(self, n: int, request: Request) -> Batch:
        test = self.test(request)
        points, pulls, figures = zip(*split(test, n, request.among), strict=True)
        extras = {}
        if len(self.goal.objective) == 1:
            # There is no best arm while all that were tried are retired or unsafe.
            with suppress(NotEnoughDataError):
                best, (metric,) = test.best(), self.goal.objective
                mean = {metric: test.belief.mean[best].item()}
                variance = {metric: {metric: test.variance[best].item()}}
                arm = self.arm(test.point(best))
                extras["best_arm_predictions"] = arm, (mean, variance)
        return Batch(points, pulls, figures, extras)

    def recommendation(self, context: Point | None) -> Point:
        test = self.test(Request(context))
        return test.point(test.best())

    def predictions(
        self, points: Sequence[ObservationFeatures], noisy: bool, held_out: bool
    ) -> list[ObservationData]:
        """Arms share no model, so one that is `held_out` is predicted by the prior."""
        self.read(self.experiment, None)
        whole = self.test(Request({}))
        rows = whole.positions([point.parameters for point in points])
        metrics = sorted({metric for trial in self.trials for metric in trial.readings})
        moments = [whole.predict(metric, rows, noisy, held_out) for metric in metrics]
        return observation_data(metrics, moments)
