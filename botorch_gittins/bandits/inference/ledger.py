"""A belief's record of results, period by period. It is replaced, never changed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import Cells, joined
from botorch_gittins.bandits.inference.drift import Filters
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.periods import Table

Label = str | int
# The order of many unbatched pulls is kept to within one of this many stretches.
_STRETCHES = 128


class Period(NamedTuple):
    """The results of one batch: a cell for each of the arms at `positions`."""

    positions: np.ndarray
    cells: Cells
    is_final: bool


@dataclass(frozen=True)
class Ledger:
    """`unbatched` holds the pulls that are in no period, and `filters` their trace."""

    unbatched: Cells
    periods: Mapping[Label, Period] = field(default_factory=dict)
    filters: Filters | None = None
    filtered: np.ndarray | None = None
    """The unbatched pulls and their reward, as far as the filters have seen them."""

    def traced(self, law: NoiseLaw) -> Ledger:
        """With the latest unbatched pulls taken into the filters, as one stretch."""
        pulls, reward = now = np.array(np.broadcast_arrays(*self.unbatched[:2]))
        if self.filtered is not None:
            pulls, reward = pulls - self.filtered[0], reward - self.filtered[1]
        if not pulls.any():
            return self
        filters = self.filters or Filters.start(pulls.shape[-1])
        return replace(self, filters=filters.after(pulls, reward, law), filtered=now)

    def adding_unbatched(
        self, rows: Cells, arms: np.ndarray, law: NoiseLaw | None
    ) -> Ledger:
        """With rows that belong to no period; given a `law`, traced in their order."""
        ledger, size = self, len(self.unbatched.pulls)
        most = min(len(arms), _STRETCHES, 1 + 10_000 // size) if law else 1
        for part in np.array_split(np.arange(len(arms)), max(1, most)):
            cells = rows.only(part).grouped(arms[part], size)
            ledger = replace(ledger, unbatched=ledger.unbatched.plus(cells))
            ledger = ledger.traced(law) if law else ledger
        return ledger

    def widened(self) -> Ledger:
        """With one more arm."""
        unbatched = joined([self.unbatched, Cells.empty(1)])
        if self.filters is None or self.filtered is None:
            return replace(self, unbatched=unbatched)
        weight, mean, filtered = (
            np.pad(x, [(0, 0), (0, 1)]) for x in (*self.filters[:2], self.filtered)
        )
        filters = self.filters._replace(weight=weight, mean=mean)
        return Ledger(unbatched, self.periods, filters, filtered)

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
        filters = self.filters and self.filters.aged(rows.pulls.sum() * (not anew))
        return replace(self, periods=periods, filters=filters)

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray, Cells]:
        """Every cell's period and arm, and the cells. Period 0 is `unbatched`."""
        arms = [
            np.arange(len(self.unbatched.pulls)),
            *(p.positions for p in self.periods.values()),
        ]
        cells = joined([self.unbatched, *(p.cells for p in self.periods.values())])
        return (
            np.arange(len(arms)).repeat(list(map(len, arms))),
            np.concatenate(arms),
            cells,
        )

    @cached_property
    def overall(self) -> Cells:
        """Each arm's results, whatever their periods."""
        if not self.periods:
            return self.unbatched
        return self.rows[2].grouped(self.rows[1], len(self.unbatched.pulls))

    def table(self, dispersion: np.ndarray) -> Table:
        period, arm, cells = self.rows
        weight, total = cells.evidence(dispersion[arm])
        is_final = np.array([True, *(p.is_final for p in self.periods.values())])
        return Table(period, arm, weight, total, is_final)
