"""One run on one problem: its readings, and the regret of what was tried."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.stats import qmc

from benchmarks.optimization.functions import FUNCTIONS
from benchmarks.optimization.measurements import table
from benchmarks.optimization.suite import PROBLEMS

Point = Mapping[str, Any]
# A cliff is this many standard deviations below a poor result, and a spike below the
# true one.
_CLIFF, _SPIKE, _SPIKE_CHANCE = 20, 30, 0.06


class Campaign:
    """Runs trials. The noise of the t-th trial is the same for every method.

    Every problem maximises the metric `y`; one with a constraint requires `c <= 0`.
    Cliffs, failures and violations lie beyond a plane that moves with the seed. A
    failed or infeasible trial earns a poor result: the objective's fifth percentile.

    Attributes:
        parameters: Each parameter's levels, or None for a float in [0, 1].
    """

    def __init__(self, name: str, seed: int) -> None:
        self.problem = problem = PROBLEMS[name]
        self._rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        self.points: list[Point] = []
        self.parameters: Mapping[str, list[Any] | None]
        if problem.is_table:
            self._table = table(problem.source)
            self.parameters = self._table.levels
            values = self._table.readings.mean(-1)
            self.best = values.max()
        else:
            self._dim = int(problem.source[-1])
            self.values = FUNCTIONS[problem.source](self._rng)
            names = [f"x{i}" for i in range(self._dim + problem.irrelevant)]
            self.parameters = dict.fromkeys(names)
            values = self._survey()
        self.sd, self._poor = values.std(), np.quantile(values, 0.05)

    def _survey(self) -> np.ndarray:
        """Find the best value, place the plane, and return a sample of values."""
        X = qmc.Sobol(self._dim, seed=0).random(2048)
        values = self.values(X)
        optimum, self.best = self._climb(X, values)
        normal = self._rng.normal(size=self._dim)
        normal /= np.linalg.norm(normal)
        binding = self.problem.trouble == "constraint"
        if (normal @ (optimum - 0.5) > 0) != binding:
            normal = -normal
        level = normal @ (optimum - 0.5) + (-0.1 if binding else 0.1)
        self._beyond = lambda X: (X - 0.5) @ normal - max(level, 0.1 * (not binding))
        if binding:
            inside = self._beyond(X) <= 0
            limit = {"type": "ineq", "fun": lambda x: -self._beyond(x)}
            self.best = self._climb(X[inside], values[inside], constraints=limit)[1]
        return values

    def _climb(self, X: np.ndarray, values: np.ndarray, **options: Any) -> Any:
        scale = values.std()
        ends = [
            minimize(
                lambda x: -self.values(x[None])[0] / scale,
                start,
                bounds=[(0, 1)] * self._dim,
                tol=1e-10,
                **options,
            )
            for start in X[values.argsort()[-8:]]
        ]
        best = min(ends, key=lambda end: end.fun)
        return best.x, -best.fun * scale

    def _cell(self, point: Point) -> tuple[int, ...]:
        levels = self._table.levels
        return tuple(values.index(point[name]) for name, values in levels.items())

    def truth(self, point: Point) -> tuple[float, float]:
        """The mean reading, and how far the point is beyond the plane."""
        if self.problem.is_table:
            return self._table.readings[self._cell(point)].mean(), -1.0
        x = np.array([point[f"x{i}"] for i in range(self._dim)])
        beyond = self._beyond(x)
        if beyond > 0 and self.problem.trouble == "cliff":
            return self._poor - _CLIFF * self.sd, beyond
        return self.values(x[None])[0], beyond

    def run(self, point: Point) -> dict[str, float] | None:
        """A trial's readings, or None if it failed."""
        self.points.append(point)
        (y, beyond), trouble = self.truth(point), self.problem.trouble
        luck, noise = self._rng.random(), self.problem.noise * self._rng.normal(size=2)
        if self.problem.is_table:
            repeats = self._table.readings[self._cell(point)]
            y = repeats[int(luck * len(repeats))]
        if trouble == "failures" and beyond > 0:
            return None
        if trouble == "spikes" and luck < _SPIKE_CHANCE:
            y -= _SPIKE * self.sd
        if trouble != "cliff" or beyond <= 0:
            y += self.sd * noise[0]
        if trouble == "constraint":
            return {"y": float(y), "c": float(beyond + 0.3 * noise[1])}
        return {"y": float(y)}

    def cost(self, point: Point) -> float:
        """A trial's measured time, or one that rises across the box; 1 on average."""
        if not self.problem.is_table:
            return (1 + 20 * np.mean(list(point.values())).item()) / 11
        assert self._table.seconds is not None
        return (
            self._table.seconds[self._cell(point)] / self._table.seconds.mean()
        ).item()

    def regret(self, point: Point) -> float:
        """The true shortfall at `point`, in standard deviations of the objective."""
        value, beyond = self.truth(point)
        if beyond > 0 and self.problem.trouble in ("failures", "constraint"):
            value = self._poor
        return max(0.0, float((self.best - value) / self.sd))

    def next_batch(self) -> int:
        """How many trials to run together next; 0 once the budget is spent."""
        return min(self.problem.batch, self.problem.budget - len(self.points))

    def summary(self, recommended: Point) -> dict[str, Any]:
        """Cumulative and simple regret, and the former after each fifth of the run."""
        totals = np.cumsum([self.regret(point) for point in self.points])
        fifths = np.linspace(0, len(totals), 6)[1:].round().astype(int) - 1
        return {
            "cumulative": totals[-1].item(),
            "simple": self.regret(recommended),
            "curve": totals[fifths].tolist(),
        }
