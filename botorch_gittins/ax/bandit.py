"""The adapter for A/B tests: independent arms, with no model of the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from ax.core.data import Data
from ax.core.observation import ObservationData, ObservationFeatures
from ax.exceptions.core import DataRequiredError, UnsupportedError
from ax.generators.base import Generator

from botorch_gittins.ax.abtest import ABTest
from botorch_gittins.ax.base import Batch, Request, StrategyAdapter, observation_data
from botorch_gittins.ax.beliefs import objective_belief, read_results
from botorch_gittins.ax.library import library
from botorch_gittins.ax.options import BanditOptions
from botorch_gittins.ax.space import read_space
from botorch_gittins.ax.trials import read_trials
from botorch_gittins.bandits import Gittins, batch_weights
from botorch_gittins.optimiser.history import History, Status
from botorch_gittins.space.space import Point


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
        if library(self.experiment):
            raise UnsupportedError(
                "`bandit_strategy` has no model of the parameters, so it cannot use "
                f"{sorted(library(self.experiment))}. Use `gittins_strategy`."
            )
        trials = [*self.trials, *request.planned]
        return ABTest(
            space,
            trials,
            self.goal,
            self.options,
            request.context,
            None if control is None else control.parameters,
        )

    def latest(self, context: Point | None = None) -> ABTest:
        """The test in `context`, or else in the latest one."""
        history = History(read_space(self.experiment.search_space), self.trials)
        return self.test(Request(context or history.context))

    def batch(self, n: int, request: Request) -> Batch:
        test, options = self.test(request), self.options
        options.check_room(test.trials)
        belief, horizon = test.belief, options.horizon(test.spent)
        rng = np.random.default_rng([options.seed, sum(t.pulls for t in test.trials)])
        if horizon is None:
            policy = Gittins(
                discount=min(options.discount ** (1 / test.samples), 1 - 1e-9)
            )
        else:
            policy = Gittins(
                horizon=belief.clock.item() + min(test.samples * horizon, 1e9)
            )
        among = test.allowed(request.among)
        floor = dict.fromkeys(among, options.floor or 0.0)
        floor[test.control] = max(options.floor or 0.0, options.control_floor or 0.0)
        if n == 1:
            arm, chance = policy.assign(belief, seed=rng, among=among, floor=floor)
            counts = np.bincount([arm], minlength=len(belief.arms))
            shares = chance * counts
        else:
            future: Any = {"discount": policy.discount, "horizon": policy.horizon}
            weights = batch_weights(
                belief, test.samples * n, among=among, floor=floor, **future
            )
            # Systematic rounding keeps both the total and each arm's expected share.
            edges = weights.cumsum(0).numpy() / weights.cumsum(0)[-1].item()
            counts = np.diff(
                np.floor(edges * n + rng.uniform(1e-9, 1 - 1e-9)), prepend=0
            ).astype(int)
            shares = counts / n
        ahead, chosen = belief.anticipate(belief.pending), counts.nonzero()[0].tolist()
        means, bonuses = (
            test.reported(ahead.mean.numpy()),
            test.sign * (policy.scores(ahead) - ahead.mean),
        )
        figures = [
            {
                "horizon": horizon,
                "mean": means[i].item(),
                "bonus": bonuses[i].item(),
                "probability": shares[i].item(),
            }
            for i in chosen
        ]
        extras = {}
        if len(self.goal.objective) == 1:
            # There is no best arm while all that were tried are retired or unsafe.
            with suppress(DataRequiredError):
                best, (metric,) = test.best(), self.goal.objective
                variance = {metric: {metric: test.variance[best].item()}}
                prediction = {metric: means[best].item()}, variance
                extras["best_arm_predictions"] = self.arm(test.point(best)), prediction
        return Batch(
            [test.point(i) for i in chosen], counts[chosen].tolist(), figures, extras
        )

    def check_results(self, data: Data) -> None:
        """Raise if no belief could be made of `data`."""
        trials = [
            t._replace(status=Status.COMPLETED)
            for t in read_trials(self.experiment, data)
        ]
        results = read_results(
            [(0, t) for t in trials], self.goal, self.options.outcome == "binary"
        )
        objective_belief(1, results, self.options, self.goal)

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
