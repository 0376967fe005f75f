"""A laboratory's campaign through Ax, with mistakes, edits and restarts mixed in."""

from __future__ import annotations

import io
import math
from functools import partial
from typing import Any

import pandas as pd
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.exceptions.core import DataRequiredError
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from benchmarks.properties.saved import (
    SavedMachine,
    next_suggestion,
    records,
    through_json,
)
from botorch_gittins import ax as gittins

BASELINE: dict[str, Any] = {"x": 10.0, "dose": 10, "kind": "a"}
MOST_G, MOST_SUM, MOST_LOSS = 52, 90, 3


def results(x: float, dose: int, kind: str, **_: Any) -> dict[str, float]:
    y = x / 10 + math.sin(x) / 5 + math.log1p(dose) + ord(kind) % 3
    return {"y": round(y, 6), "g": round(2 * x, 6)}


def crashes(x: float, kind: str, **_: Any) -> bool:
    return kind == "b" and x > 14


class Campaign(SavedMachine):
    """`sheet` is the user's own record: a row for each trial that has been run."""

    @initialize(
        kind=st.sampled_from(["budget", "discount", "pandora"]),
        step=st.sampled_from([None, 5.0]),
        max_step=st.sampled_from([None, 5.0, 12.0]),
        safe=st.booleans(),
        guard=st.sampled_from([{}, {"max_loss": MOST_LOSS}, {"safety": 0.999}]),
        seed=st.integers(0, 99),
    )
    def configure(
        self,
        kind: str,
        step: float | None,
        max_step: float | None,
        safe: bool,
        guard: dict[str, float],
        seed: int,
    ) -> None:
        client, self.max_step, self.safe = self.client, max_step, safe
        client.configure_experiment(
            [
                RangeParameterConfig("x", (0, 100), "float", step),
                ChoiceParameterConfig("dose", [1, 10, 100], "int", True),
                ChoiceParameterConfig("kind", list("abc"), "str", False, {"c": ["z"]}),
                RangeParameterConfig("z", (0, 100), "float"),
                RangeParameterConfig("w", (0, 100), "float"),
            ],
            [f"x + w <= {MOST_SUM}"],
            name="machine",
        )
        client.configure_optimization("y", [f"g <= {MOST_G}"])
        options: dict[str, Any] = (
            {"discount": 0.9} if kind == "discount" else {"budget": 40}
        )
        make = (
            gittins.pandora_strategy if kind == "pandora" else gittins.gittins_strategy
        )
        options |= guard if safe else {}
        self.max_loss = options.get("max_loss")
        steps = {"x": max_step} if max_step else None
        client.set_generation_strategy(make(**options, max_step=steps, seed=seed))
        self.sheet: dict[int, dict[str, Any]] = {}
        self.running: dict[int, dict[str, Any]] = {}
        self.drifts = kind == "discount"
        self.free: set[int] = set()
        self.candidates: pd.DataFrame | None = None
        if safe:
            # Ax wants a value of every parameter for its baseline.
            point: Any = (
                BASELINE | {"w": 20.0} | ({"kind": "c", "z": 50.0} if guard else {})
            )
            attach = client.attach_baseline if guard else client.attach_trial
            self._tell(attach(dict(point)), point)

    def _tell(self, index: int, point: dict[str, Any]) -> None:
        self.sheet[index] = point | results(**point)
        self.client.complete_trial(
            index, {m: (y, 0.0) for m, y in results(**point).items()}
        )

    @staticmethod
    def _table(rows: dict[int, dict[str, Any]]) -> pd.DataFrame:
        table = pd.DataFrame.from_dict(rows, "index").assign(y_sem=0, g_sem=0)
        text = table.rename_axis("trial_index").to_csv()
        return pd.read_csv(io.StringIO(text), float_precision="round_trip")

    def _is_listed(self, point: dict[str, Any]) -> bool:
        if self.candidates is None:
            return True
        used = [name for name in self.candidates if name in point]
        return (
            (self.candidates[used] == [point[name] for name in used]).all(axis=1).any()
        )

    def _is_feasible(self, row: dict[str, Any]) -> bool:
        least = self.sheet[0]["y"] - self.max_loss if self.max_loss else -math.inf
        return row["g"] <= MOST_G and row["y"] >= least

    def check_limits(self, points: list[dict[str, Any]]) -> None:
        good = [
            row
            for index, row in sorted(self.sheet.items())
            if self._is_feasible(row) and index not in self.free
        ]
        for point in points:
            assert self.client._experiment.search_space.check_membership(point, True)
            assert self._is_listed(point)
            if self.max_step and good:
                assert abs(point["x"] - good[-1]["x"]) <= self.max_step + 1e-9
            if self.safe:
                assert self.client.predict([point])[0]["g"][0] <= MOST_G + 1e-6

    def _started(self, indices: Any) -> None:
        trials = self.client._experiment.trials
        started = {i: trials[i].arms[0].parameters for i in indices}
        self.check_limits(list(started.values()))
        self.running |= started

    @rule(count=st.integers(1, 3))
    def ask(self, count: int) -> None:
        self._started(self.attempt(lambda: self.client.get_next_trials(count)) or ())

    @rule(
        size=st.sampled_from([2, 5, 12]),
        replicates=st.sampled_from([None, 1, 2]),
        shared=st.sampled_from([(), ["dose"]]),
    )
    def get_plate(self, size: int, replicates: int | None, shared: Any) -> None:
        plate = self.attempt(
            lambda: gittins.get_plate(
                self.client, size, replicates=replicates, shared=shared
            )
        )
        if plate is not None:
            assert plate.value_counts(dropna=False).max() <= (replicates or size)
            self._started(plate.index)

    @rule(rounds=st.integers(1, 5))
    def run_one_at_a_time(self, rounds: int) -> None:
        for _ in range(rounds):
            self.ask(1)
            for index in list(self.running)[-1:]:
                if crashes(**(point := self.running.pop(index))):
                    self.client.mark_trial_failed(index)
                else:
                    self._tell(index, point)

    @precondition(lambda self: self.running)
    @rule()
    def abandon(self) -> None:
        self.client.mark_trial_abandoned(index := min(self.running))
        del self.running[index]

    @precondition(lambda self: self.running)
    @rule(rounded=st.booleans(), typo=st.booleans(), order=st.integers(0, 9))
    def fill_in_the_sheet(self, rounded: bool, typo: bool, order: int) -> None:
        """The whole sheet is attached, perhaps first with a slip in its last row."""
        for index, point in self.running.items():
            used = point | ({"w": math.floor(point["w"] / 5) * 5.0} if rounded else {})
            self.sheet[index] = used | results(**used)
        self.running, table = {}, self._table(self.sheet)
        slip = table.assign(y=table.y.where(table.index != table.index[-1], 850))
        for told in [slip] * typo + [table.sample(frac=1, random_state=order)]:
            assert (
                self.attempt(partial(gittins.attach_table, self.client, told))
                is not None
            )

    @rule(x=st.sampled_from([5.0, 20.0, 65.0]), related=st.sampled_from([None, "old"]))
    def attach_history(self, x: float, related: str | None) -> None:
        point: Any = BASELINE | {"x": x, "w": 1.5 + len(self.sheet)}
        table = self._table({0: point | results(**point)}).drop(columns="trial_index")
        found = self.attempt(
            lambda: gittins.attach_table(self.client, table, free=True, related=related)
        )
        for index in () if found is None else found:
            self.sheet[index] = point | results(**point)
            self.running.pop(index, None)
            self.free.add(index)

    @precondition(lambda self: len(self.sheet) > 2 and not self.running)
    @rule(typo=st.booleans(), order=st.integers(0, 9))
    def attach_the_sheet_with_no_indices(self, typo: bool, order: int) -> None:
        """It is recognised or refused, so the experiment stays as it was."""
        table = self._table(self.sheet).drop(columns="trial_index")
        table.loc[0, "y"] += 850 * typo
        table = table.sample(frac=1, random_state=order)
        self.attempt(lambda: gittins.attach_table(self.client, table))

    @precondition(lambda self: self.sheet)
    @rule(
        cell=st.sampled_from(
            [("y", "ten"), ("kind", "?!"), ("trial_index", 999), ("dose", 1.5)]
        )
    )
    def attach_a_bad_sheet(self, cell: tuple[str, Any]) -> None:
        table = self._table(self.sheet).astype(object)
        table["y"] += 1
        table.loc[table.index[-1], cell[0]] = cell[1]
        assert self.attempt(lambda: gittins.attach_table(self.client, table)) is None

    @rule(options=st.lists(st.sampled_from([0, 1, 10, 30, 100]), max_size=4))
    def set_doses(self, options: list[int]) -> None:
        self.attempt(lambda: gittins.set_choices(self.client, "dose", options))

    @rule(options=st.lists(st.sampled_from("abcd"), max_size=4, unique=True))
    def set_kinds(self, options: list[str]) -> None:
        self.attempt(lambda: gittins.set_choices(self.client, "kind", options))

    @rule(
        name=st.sampled_from("xw"),
        low=st.sampled_from([0, 8, 30]),
        width=st.sampled_from([20, 70]),
    )
    def set_range(self, name: str, low: int, width: int) -> None:
        self.attempt(lambda: gittins.set_range(self.client, name, low, low + width))

    @rule(lift=st.booleans())
    def set_candidates(self, lift: bool) -> None:
        table = pd.DataFrame(
            {"x": [5, 10, 10, 15, 20, 60], "w": [20, 20, 21, 22, 20, 20], "z": 50}
        )
        table = None if lift else table
        if self.attempt(lambda: [gittins.set_candidates(self.client, table)]):
            self.candidates = table

    @rule()
    def ask_whether_to_stop(self) -> None:
        self.attempt(lambda: gittins.should_stop(self.client))

    @invariant()
    def the_experiment_is_the_sheet(self) -> None:
        told = {
            index: dict(point) | readings
            for index, (status, arms) in records(self.client)["trials"].items()
            for point, readings in arms.items()
            if status == "COMPLETED"
        }
        assert told == {i: pytest.approx(row) for i, row in self.sheet.items()}

    @precondition(lambda self: self.running)
    @invariant()
    def another_telling_gives_the_same_experiment(self) -> None:
        singly, whole = (
            Client._from_json_snapshot(through_json(self.client), None) for _ in "12"
        )
        for index, point in reversed(self.running.items()):
            singly.complete_trial(
                index, {m: (y, 0.0) for m, y in results(**point).items()}
            )
        rows = {
            index: point | results(**point) for index, point in self.running.items()
        }
        for told in (rows, self.sheet | rows):
            self.attempt(partial(gittins.attach_table, whole, self._table(told)))
        assert records(whole) == records(singly)
        assert next_suggestion(whole) == next_suggestion(singly)

    @precondition(lambda self: not self.drifts)
    @invariant()
    def the_best_feasible_trial_is_recommended(self) -> None:
        """With a discount the world may have changed, and an old reading be wrong."""
        experiment = self.client._experiment
        points = {i: experiment.trials[i].arms[0].parameters for i in self.sheet}
        feasible = [
            self.sheet[index]["y"]
            for index, point in points.items()
            if self._is_feasible(self.sheet[index])
            and experiment.search_space.check_membership(point)
            and self._is_listed(point)
        ]
        try:
            best: Any = gittins.recommend(self.client)
        except DataRequiredError:
            assert not feasible
        else:
            assert results(**best)["y"] == max(feasible)
