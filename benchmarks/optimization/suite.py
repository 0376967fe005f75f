"""The settings of the regret suite, and the record of one campaign."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.optimization.problems import Table, objective


@dataclass(frozen=True)
class Setting:
    """`noise` is simulated, as a share of the objective's standard deviation."""

    objective: str
    budget: int
    noise: float
    batch: int = 1


DEVELOPMENT = {
    "gp1": Setting("gp1", 60, 0.5),
    "gp4": Setting("gp4", 100, 0.2),
    "gp10": Setting("gp10", 80, 0.1),
    "branin": Setting("branin", 30, 0.0),
    "hartmann3": Setting("hartmann3", 60, 0.5),
    "hartmann3-noisy": Setting("hartmann3", 150, 1.0),
    "levy4": Setting("levy4", 60, 0.05),
    "styblinski3": Setting("styblinski3", 50, 0.1),
    "michalewicz5": Setting("michalewicz5", 80, 0.1),
    "arylation": Setting("arylation", 50, 0.2),
    "naval": Setting("naval", 60, 0.0),
    "gp4-batched": Setting("gp4", 80, 0.3, batch=4),
}
REPORTING = {
    "gp2": Setting("gp2", 200, 1.0),
    "gp8": Setting("gp8", 80, 0.1),
    "hartmann6": Setting("hartmann6", 80, 0.25),
    "ackley5": Setting("ackley5", 60, 0.1),
    "rosenbrock4": Setting("rosenbrock4", 30, 0.0),
    "suzuki": Setting("suzuki", 50, 0.2),
    "parkinsons": Setting("parkinsons", 50, 0.0),
    "gp2-batched": Setting("gp2", 60, 0.3, batch=4),
}
# Five points of yield of noise.
DEMO = Setting("arylation", 30, 5 / 24.604)
SETTINGS = {**DEVELOPMENT, **REPORTING, "demo": DEMO}


class Campaign:
    """Runs trials. The noise of the t-th trial is the same for every method."""

    def __init__(self, setting: Setting, seed: int, grids: Path | None = None) -> None:
        self.objective = objective(setting.objective, seed, grids)
        self.setting = setting
        self._rng = np.random.default_rng([seed, 7])
        self.points: list[Tensor] = []
        self.readings: list[float] = []

    def run(self, point: Tensor) -> float:
        """One noisy reading at `point`."""
        problem = self.objective
        if isinstance(problem, Table):
            reading = self._rng.choice(problem.readings[tuple(point.long())].numpy())
        else:
            reading = problem.value(point[None]).item()
        noise = self.setting.noise * problem.sd * self._rng.normal()
        self.points.append(point)
        self.readings.append(float(reading + noise))
        return self.readings[-1]

    def regret(self, points: Tensor) -> Tensor:
        """The true shortfall at `points`, in standard deviations of the objective."""
        problem = self.objective
        return (problem.best - problem.value(points)).clamp_min(0) / problem.sd

    def summary(self, recommended: Tensor) -> dict[str, Any]:
        trace = self.regret(torch.stack(self.points))
        return {
            "cumulative": trace.sum().item(),
            "simple": self.regret(recommended[None]).item(),
            "trace": trace.round(decimals=5).tolist(),
        }
