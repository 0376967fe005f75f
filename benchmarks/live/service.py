"""A loop over plain functions on the unit cube, run by the product's optimiser."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from botorch_gittins.data.goal import Goal
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.space.parameters import Range
from botorch_gittins.space.space import Space


class Service:
    """It maximises `y`, unless given another goal."""

    def __init__(self, dim: int, rule: Rule, goal: Goal | None = None) -> None:
        self._space = Space({f"x{i}": Range(0.0, 1.0) for i in range(dim)})
        self._rule, self._goal = rule, goal or Goal({"y": 1.0})
        self.trials: list[Trial] = []

    def optimiser(self, window: int = 0) -> Optimiser:
        """Of the latest `window` trials, or of all."""
        return Optimiser(self._space, self.trials[-window:], self._goal, self._rule)

    def ask(self, window: int = 0) -> np.ndarray:
        return np.array(list(self.optimiser(window).suggest()[0].point.values()))

    def tell(self, x: np.ndarray, results: Mapping[str, float]) -> None:
        point = dict(zip(self._space.parameters, x.tolist(), strict=True))
        readings = {name: Reading(float(y)) for name, y in results.items()}
        self.trials.append(Trial(point, Status.COMPLETED, readings, suggested=True))
