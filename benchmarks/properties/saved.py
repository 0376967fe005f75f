"""What every machine that drives an Ax client checks: saving, and refusing."""

from __future__ import annotations

import json
import os
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

from ax.api.client import Client
from ax.exceptions.core import AxError
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from benchmarks.properties.databases import empty_database


def through_json(client: Client) -> dict[str, Any]:
    return json.loads(json.dumps(client._to_json_snapshot()))


def records(client: Client) -> dict[str, Any]:
    """All that a user has told the client."""
    experiment = client._experiment
    data = experiment.lookup_data().df
    readings = {
        (row.trial_index, row.arm_name, row.metric_name): round(row.mean, 8)
        for row in data.itertuples()
    }
    return {
        "space": {
            name: (getattr(p, "values", None) or (p.lower, p.upper))  # type: ignore[attr-defined]
            for name, p in experiment.search_space.parameters.items()
        },
        "trials": {
            index: (
                trial.status.name,
                {
                    frozenset(arm.parameters.items()): {
                        metric: readings.get((index, arm.name, metric))
                        for metric in experiment.metrics
                    }
                    for arm in trial.arms
                },
            )
            for index, trial in experiment.trials.items()
        },
    }


def next_suggestion(client: Client, n: int = 1) -> Any:
    """What the client would suggest, or why it would not. No trial is started."""
    try:
        run = client._generation_strategy.gen_single_trial(client._experiment, n=n)
    except AxError as error:
        return type(error)
    return {
        frozenset(
            (name, round(x, 4) if isinstance(x, float) else x)
            for name, x in arm.parameters.items()
        ): weight
        for arm, weight in run.arm_weights.items()
    }


class SavedMachine(RuleBasedStateMachine):
    """A client on a database, which is reloaded and compared after every call."""

    batch_size = 1

    def __init__(self) -> None:
        super().__init__()
        self._folder = tempfile.TemporaryDirectory()
        url = os.environ.get(
            "TEST_DATABASE_URL", f"sqlite:///{self._folder.name}/ax.db"
        )
        self.storage = empty_database(url)
        self.client = Client(storage_config=self.storage)

    def teardown(self) -> None:
        self._folder.cleanup()

    def attempt(self, call: Callable[[], Any]) -> Any:
        """The call's result; or None if it refuses, which must change nothing."""
        before = records(self.client)
        try:
            with warnings.catch_warnings(action="ignore"):
                return call()
        except AxError:
            self.check_unchanged(before)
            return None

    def check_unchanged(self, before: dict[str, Any]) -> None:
        assert records(self.client) == before

    @rule(times=st.integers(1, 2))
    def restart(self, times: int) -> None:
        for _ in range(times):
            self.client = Client.load_from_database("machine", self.storage)

    @invariant()
    def reloads_and_suggests_the_same(self) -> None:
        copies = [
            Client._from_json_snapshot(through_json(self.client), None),
            Client.load_from_database("machine", self.storage),
        ]
        expected = next_suggestion(self.client, self.batch_size)
        for copy in copies:
            assert next_suggestion(copy, self.batch_size) == expected
            assert records(copy) == records(self.client)
