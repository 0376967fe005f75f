"""A belief's record of results, period by period. It is replaced, never changed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import Cells, joined
from botorch_gittins.bandits.inference.filters import Filters
from botorch_gittins.bandits.inference.noise import NoiseLaw

Label = str | int
# The start of the label of a period that was given none.
UNNAMED = "#"
# The order of many unbatched pulls is kept to within one of this many stretches.
_STRETCHES = 128


class Rows(NamedTuple):
    """Cells that each hold one arm's results in one period."""

    period: np.ndarray
    arm: np.ndarray
    cells: Cells

    @classmethod
    def empty(cls) -> Rows:
        return cls(np.zeros(0, int), np.zeros(0, int), Cells.empty(0))

    def only(self, kept: np.ndarray) -> Rows:
        return Rows(self.period[kept], self.arm[kept], self.cells.only(kept))

    def followed_by(self, other: Rows) -> Rows:
        return Rows(
            np.concatenate([self.period, other.period]),
            np.concatenate([self.arm, other.arm]),
            joined([self.cells, other.cells]),
        )


@dataclass(frozen=True)
class Ledger:
    """The results, as sufficient statistics.

    Attributes:
        unbatched: Each arm's pulls that are in no period.
        periods: Each period's position in time, by its label.
        is_final: Whether each period has all its results.
        rows: The results of the periods.
        filters: What the order of the unbatched pulls says of drift.
        filtered: Those pulls and their reward, as far as the filters have seen them.
    """

    unbatched: Cells
    periods: Mapping[Label, int] = field(default_factory=dict)
    is_final: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    rows: Rows = field(default_factory=Rows.empty)
    filters: Filters | None = None
    filtered: np.ndarray | None = None

    @property
    def size(self) -> int:
        """The number of arms."""
        return self.unbatched.pulls.shape[-1]

    def traced(self, law: NoiseLaw) -> Ledger:
        """With the latest unbatched pulls taken into the filters, as one stretch."""
        pulls, reward = now = np.array(np.broadcast_arrays(*self.unbatched[:2]))
        if self.filtered is not None:
            pulls, reward = pulls - self.filtered[0], reward - self.filtered[1]
        if not pulls.any():
            return self
        filters = self.filters or Filters.start(self.size)
        return replace(self, filters=filters.after(pulls, reward, law), filtered=now)

    def adding_unbatched(
        self,
        cells: Cells,
        arms: np.ndarray,
        law: NoiseLaw | None,
        most: int = _STRETCHES,
    ) -> Ledger:
        """With results of no period; given a `law`, traced in `most` stretches."""
        ledger = self
        most = min(len(arms), most, 1 + 10_000 // self.size) if law else 1
        for part in np.array_split(np.arange(len(arms)), max(1, most)):
            sums = cells.only(part).grouped(arms[part], self.size)
            ledger = replace(ledger, unbatched=ledger.unbatched.plus(sums))
            ledger = ledger.traced(law) if law else ledger
        return ledger

    def adding(
        self,
        cells: Cells,
        arms: np.ndarray,
        labels: list[Label],
        final: bool,
        anew: bool,
    ) -> Ledger:
        """With results added to their periods or, if `anew`, replacing their arms'."""
        periods = dict(self.periods)
        period = np.array([periods.setdefault(x, len(periods)) for x in labels], int)
        is_final = np.resize(self.is_final, len(periods))
        is_final[period] = final
        is_named = np.isin(
            self.rows.period * self.size + self.rows.arm, period * self.size + arms
        )
        new = self.rows.only(is_named & (not anew)).followed_by(
            Rows(period, arms, cells)
        )
        keys, group = np.unique(new.period * self.size + new.arm, return_inverse=True)
        merged = Rows(*np.divmod(keys, self.size), new.cells.grouped(group, len(keys)))
        return replace(
            self,
            periods=periods,
            is_final=is_final,
            rows=self.rows.only(~is_named).followed_by(merged),
            filters=self.filters and self.filters.aged(cells.pulls.sum() * (not anew)),
        )

    def widened(self) -> Ledger:
        """With one more arm."""
        ledger = replace(self, unbatched=joined([self.unbatched, Cells.empty(1)]))
        if self.filters is None or self.filtered is None:
            return ledger
        weight, mean, filtered = (
            np.pad(x, [(0, 0), (0, 1)]) for x in (*self.filters[:2], self.filtered)
        )
        filters = self.filters._replace(weight=weight, mean=mean)
        return replace(ledger, filters=filters, filtered=filtered)

    def finished(self) -> Ledger:
        """Without the periods whose results are still arriving."""
        return replace(self, rows=self.rows.only(self.is_final[self.rows.period]))

    @cached_property
    def overall(self) -> Cells:
        """Each arm's results. Its scatter is only that within the periods."""
        if not self.periods:
            return self.unbatched
        sums = (np.bincount(self.rows.arm, x, self.size) for x in self.rows.cells)
        return Cells(*map(np.add, self.unbatched, sums))
