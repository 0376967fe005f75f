import json
import logging

import numpy as np
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels

set_ax_logger_levels(logging.WARNING)


class Lab:
    """A real `Client` with shorthands for running and reading an experiment."""

    def __init__(
        self, strategy, parameters=None, objective="y", *, limits=None, **space
    ):
        """`parameters` maps names to bounds, as a tuple, or to choices, as a list."""
        self.storage = space.pop("storage", None)
        self.client = Client(storage_config=self.storage)
        configs = [
            self._config(*item) for item in (parameters or {"x": (0.0, 1.0)}).items()
        ]
        self.client.configure_experiment(configs, name="lab", **space)
        self.client.configure_optimization(objective, limits)
        if strategy is not None:
            self.client.set_generation_strategy(strategy)

    @staticmethod
    def _config(name, domain):
        if isinstance(domain, tuple):
            return RangeParameterConfig(name, domain, type(domain[0]).__name__)
        if isinstance(domain, list):
            return ChoiceParameterConfig(name, domain, type(domain[0]).__name__, False)
        return domain

    @property
    def experiment(self):
        return self.client._experiment

    def tell(self, index, result):
        self.client.complete_trial(
            index, result if isinstance(result, dict) else {"y": result}
        )

    def ask(self, **fixed):
        ((index, point),) = self.client.get_next_trials(1, fixed or None).items()
        return index, point

    def run(self, function, trials, **fixed):
        points = []
        for _ in range(trials):
            index, point = self.ask(**fixed)
            self.tell(index, function(**point))
            points.append(point)
        return points

    def attach(self, function, points):
        for point in points:
            self.tell(self.client.attach_trial(point), function(**point))
        return self

    def attach_grid(self, function, count=8):
        return self.attach(
            function, [{"x": float(x)} for x in np.linspace(0.05, 0.95, count)]
        )

    def reloads(self):
        """The client as it opens from JSON and, if it has one, from its database."""
        snapshot = json.loads(json.dumps(self.client._to_json_snapshot()))
        clients = [Client._from_json_snapshot(snapshot)]
        if self.storage:
            clients.append(Client.load_from_database("lab", self.storage))
        return clients

    def note(self, index):
        run = self.experiment.trials[index].generator_runs[0]
        return run.gen_metadata["botorch_gittins"]["pulls"][0]


@pytest.fixture
def lab():
    return Lab
