"""A laboratory bench: a list of conditions, and what each really gives."""

from __future__ import annotations

import numpy as np
import pandas as pd

from benchmarks.optimization.measurements import OUTSIDE, table

PLATE, PLATES = 10, 6
# The noise added to tables with one measurement a condition, in their own spread.
_NOISE = 0.1
# Each list's file, and the sign of its last column.
LISTS = {"barrel": ("crossed_barrel.csv", 1), "catalysts": ("oer_catalysts.csv", -1)}


def names() -> list[str]:
    """The tables that are here."""
    lists = [name for name, (file, _) in LISTS.items() if (OUTSIDE / file).exists()]
    return ["arylation", "suzuki", *lists]


class Bench:
    """Runs plates, whose result `y` is to be maximised."""

    def __init__(self, name: str, seed: int) -> None:
        if name in LISTS:
            file, sign = LISTS[name]
            frame = pd.read_csv(OUTSIDE / file).astype(float)
            groups = frame.groupby(list(frame)[:-1])[list(frame)[-1]].agg(list)
            self._index, self._readings = groups.index, sign * np.array(list(groups))
        else:
            grid = table(name)
            self._index = pd.MultiIndex.from_product(
                grid.levels.values(), names=list(grid.levels)
            )
            self._readings = grid.readings.reshape(len(self._index), -1)
        self.conditions = self._index.to_frame(index=False)
        self._means, self._rng = self._readings.mean(-1), np.random.default_rng(seed)
        self.regrets: list[float] = []

    def run(self, plate: pd.DataFrame) -> pd.DataFrame:
        """The plate with its results."""
        wells = pd.MultiIndex.from_frame(plate[list(self.conditions)])
        rows, sd = self._index.get_indexer(wells), self._means.std()
        assert rows.min() >= 0
        repeats = self._readings.shape[-1]
        y = self._readings[rows, self._rng.integers(repeats, size=len(rows))]
        self.regrets += ((self._means.max() - self._means[rows]) / sd).tolist()
        noise = _NOISE * sd * (repeats == 1) * self._rng.normal(size=len(rows))
        return plate.assign(y=y + noise)

    def summary(self) -> dict[str, float]:
        """Regret in standard deviations: in all, and of the best condition tried."""
        return {"cumulative": sum(self.regrets), "simple": min(self.regrets)}
