"""A belief's record of results, period by period. It is replaced, never changed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.cells import Cells, joined
from botorch_gittins.bandits.periods import Table

Label = str | int


class Period(NamedTuple):
    """The results of one batch: a cell for each of the arms at `positions`."""

    positions: np.ndarray
    cells: Cells
    is_final: bool


@dataclass(frozen=True)
class Ledger:
    """`loose` holds the pulls that belong to no period."""

    loose: Cells
    periods: Mapping[Label, Period] = field(default_factory=dict)

    def adding(
        self,
        rows: Cells,
        arms: np.ndarray,
        labels: list[Label],
        final: bool,
        anew: bool,
    ) -> Ledger:
        """With rows added to their periods or, if `anew`, in place of their arms'."""
        periods, by_label = dict(self.periods), dict[Label, list[int]]()
        for row, label in enumerate(labels):
            by_label.setdefault(label, []).append(row)
        for label, members in by_label.items():
            own, cells = arms[members], rows.only(np.array(members))
            if (before := periods.get(label)) is not None:
                kept = ~(anew & np.isin(before.positions, own))
                own = np.r_[before.positions[kept], own]
                cells = joined([before.cells.only(kept), cells])
            positions, group = np.unique(own, return_inverse=True)
            if len(positions) < len(own):
                own, cells = positions, cells.grouped(group, len(positions))
            periods[label] = Period(own, cells, final)
        return replace(self, periods=periods)

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray, Cells]:
        """Every cell's period and arm, and the cells. Period 0 is `loose`."""
        arms = [
            np.arange(len(self.loose.pulls)),
            *(p.positions for p in self.periods.values()),
        ]
        cells = joined([self.loose, *(p.cells for p in self.periods.values())])
        return (
            np.arange(len(arms)).repeat(list(map(len, arms))),
            np.concatenate(arms),
            cells,
        )

    @cached_property
    def overall(self) -> Cells:
        """Each arm's results, whatever their periods."""
        if not self.periods:
            return self.loose
        return self.rows[2].grouped(self.rows[1], len(self.loose.pulls))

    def table(self, dispersion: np.ndarray) -> Table:
        period, arm, cells = self.rows
        weight, total = cells.evidence(dispersion[arm])
        is_final = np.array([True, *(p.is_final for p in self.periods.values())])
        return Table(period, arm, weight, total, is_final)
