"""An A/B test through Ax, with late results, mistakes, new arms and restarts."""

from __future__ import annotations

from typing import Any

import pandas as pd
from ax.api.configs import ChoiceParameterConfig
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from benchmarks.properties.saved import SavedMachine
from botorch_gittins import ax as gittins

RATES = {"a": 0.02, "b": 0.05, "c": 0.03, "d": 0.08}
FLOOR = 0.05


class Splits(SavedMachine):
    batch_size = 100

    @initialize(baseline=st.booleans(), outcome=st.sampled_from(["binary", "counts"]))
    def configure(self, baseline: bool, outcome: str) -> None:
        page = ChoiceParameterConfig("page", list("abc"), "str", False)
        self.client.configure_experiment([page], name="machine")
        self.client.configure_optimization("orders")
        if baseline:
            self.client.attach_baseline({"page": "b"})
        self.client.set_generation_strategy(
            gittins.bandit_strategy(budget=10**5, outcome=outcome, floor=FLOOR, seed=0)
        )
        self.splits: dict[int, pd.DataFrame] = {}
        self.told: dict[int, int] = {}

    @rule(n=st.sampled_from([200, 4000]), among=st.sampled_from([None, "a", "ac", "z"]))
    def get_split(self, n: int, among: str | None) -> None:
        arms: Any = among and [{"page": page} for page in among]
        if found := self.attempt(lambda: gittins.get_split(self.client, n, among=arms)):
            index, split = found
            assert split.pulls.sum() == n
            assert set(split.page) <= set(among or RATES)
            assert split.pulls.min() >= FLOOR * n - 1
            self.splits[index] = split

    @precondition(lambda self: self.splits)
    @rule(which=st.integers(0, 9), final=st.booleans(), indexed=st.booleans())
    def complete(self, which: int, final: bool, indexed: bool) -> None:
        index = list(self.splits)[which % len(self.splits)]
        split = self.splits[index][::-1]
        table = split.assign(orders=(split.pulls * split.page.map(RATES)).round())
        table = table.set_index("page") if indexed else table
        gittins.complete_split(self.client, index, table, final=final)
        self.told[index] = split.pulls.sum()

    @precondition(lambda self: self.splits)
    @rule(change=st.sampled_from([{"orders": -1}, {"orders": "many"}, {"page": "z"}]))
    def complete_wrongly(self, change: dict[str, Any]) -> None:
        index = max(self.splits)
        table = self.splits[index].assign(**{"orders": 1} | change)
        assert not self.attempt(
            lambda: [gittins.complete_split(self.client, index, table)]
        )

    @rule(options=st.lists(st.sampled_from("abcd"), max_size=4))
    def set_pages(self, options: list[str]) -> None:
        self.attempt(lambda: gittins.set_choices(self.client, "page", options))

    @invariant()
    def every_pull_counts_once(self) -> None:
        assert gittins.report(self.client).pulls.sum() == sum(self.told.values())
        assert gittins.should_stop(self.client).reason
