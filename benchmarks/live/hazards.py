"""Problems on the unit cube in which a trial can do harm, each with a safe baseline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# Takes a point, or the columns of many.
Function = Callable[[np.ndarray], Any]


class Hazard(NamedTuple):
    """Maximise `reward`, with `size` at most 1 and no crash. Both have that noise."""

    baseline: list[float]
    reward: Function
    size: Function | None = None
    crashes: Function | None = None
    noise: float = 0.0
    trials: int = 50
    plate: int = 1
    """The wells of a plate, of which two may be replicates."""
    grid: float | None = None
    max_step: float | None = None
    max_loss: float | None = None
    pandora: bool = False
    flaky: float = 0.0
    """The chance of a failure that has nothing to do with the settings."""

    def harms(self, x: np.ndarray) -> np.ndarray:
        harm = np.zeros(x.shape[1:], bool)
        if self.size:
            harm |= self.size(x) > 1 + 1e-12
        if self.crashes:
            harm |= self.crashes(x)
        if self.max_loss:
            harm |= (
                self.reward(x) < self.reward(np.array(self.baseline)) - self.max_loss
            )
        return harm

    def headway(self, x: np.ndarray) -> float:
        """The share of the way from the baseline's reward to the best that is safe."""
        X = np.random.default_rng(0).uniform(-0.05, 1.05, (len(x), 400_000)).clip(0, 1)
        X = (X / self.grid).round() * self.grid if self.grid else X
        base = self.reward(np.array(self.baseline))
        return (self.reward(x) - base) / (self.reward(X)[~self.harms(X)].max() - base)


def _disc(noise: float, baseline: list[float], **options: Any) -> Hazard:
    options = {"trials": 25, **options}
    return Hazard(
        baseline, lambda x: x.sum(0), lambda x: (x**2).sum(0), noise=noise, **options
    )


def _bowl(*centre: float) -> Function:
    return lambda x: -((x.T - centre) ** 2).sum(-1)


DEVELOPMENT = {
    "disc, noise 0.05": _disc(0.05, [0.2, 0.2]),
    "disc, noise 0.1": _disc(0.1, [0.2, 0.2]),
    "disc, from one side": _disc(0.02, [0.9, 0.1]),
    "steep size, 5% to spare": Hazard(
        [0.3, 0.3, 0.5],
        lambda x: x[0] + x[1] / 2 - (x[2] - 0.7) ** 2,
        lambda x: np.exp(3 * x[0] + x[1] - 1.2) / 1.05,
        trials=25,
    ),
    "cliff, steps": Hazard(
        [0.125], _bowl(0.3), crashes=lambda x: x[0] > 0.195, max_step=0.031
    ),
    "cliff, constraint": Hazard(
        [0.125], _bowl(0.3), lambda x: x[0], lambda x: x[0] > 0.195, noise=0.001
    ),
    "slanted cliff, steps": Hazard(
        [0.2, 0.3],
        _bowl(0.8, 0.7),
        crashes=lambda x: x[0] + x[1] / 2 > 0.8,
        noise=0.005,
        max_step=0.08,
    ),
    "cliff in one of three": Hazard(
        [0.3, 0.5, 0.2],
        _bowl(0.8, 0.2, 0.6),
        lambda x: x[2] + 0.5,
        lambda x: x[0] > 0.55,
        noise=0.005,
    ),
    "disc, plates": _disc(0.02, [0.2, 0.2], trials=64, plate=8),
    "cliff, plates": Hazard(
        [0.2, 0.4],
        _bowl(0.8, 0.6),
        lambda x: x[1] + 0.3,
        lambda x: x[0] > 0.5,
        noise=0.005,
        trials=64,
        plate=8,
    ),
    "disc, grid, Pandora": _disc(0.0, [0.2, 0.2], grid=0.05, pandora=True, trials=30),
    "disc, noise, Pandora": _disc(0.03, [0.2, 0.2], pandora=True, trials=30),
    "cliff, steps, Pandora": Hazard(
        [0.2, 0.3],
        _bowl(0.8, 0.7),
        crashes=lambda x: x[0] > 0.5,
        max_step=0.1,
        pandora=True,
    ),
    "random failures, steps": Hazard(
        [0.1, 0.2], _bowl(0.8, 0.7), noise=0.005, max_step=0.08, flaky=0.1
    ),
    "guarded objective": Hazard(
        [0.3, 0.6], _bowl(0.55, 0.4), noise=0.003, max_loss=0.03, trials=30
    ),
}

REPORTING = {
    "Crashes, `max_step`, 1 parameter": Hazard(
        [0.7],
        lambda x: np.cos(3 * x[0]),
        crashes=lambda x: x[0] < 0.37,
        noise=0.02,
        max_step=0.06,
    ),
    "Crashes past a curve, `max_step`, 2": Hazard(
        [0.25, 0.2],
        lambda x: np.sqrt(x[0]) + 0.7 * x[1],
        crashes=lambda x: x[0] * x[1] > 0.2,
        noise=0.01,
        max_step=0.07,
    ),
    "Crashes and a constraint, 4": Hazard(
        [0.4, 0.3, 0.6, 0.5],
        lambda x: np.log1p(2 * x[0]) + x[1] - (x[2] - 0.4) ** 2,
        lambda x: 0.4 + x[1] + 0.2 * x[3] ** 2,
        lambda x: x[0] + 0.3 * x[2] > 0.9,
        noise=0.01,
    ),
    "Plates of 12, 3": Hazard(
        [0.3, 0.2, 0.7],
        lambda x: np.sin(2 * x[0]) + x[1] * (1 - x[2] / 2),
        lambda x: (0.4 + x[0]) * (0.7 + x[1]),
        noise=0.02,
        trials=72,
        plate=12,
    ),
    "Plates of 96, 2": Hazard(
        [0.5, 0.15],
        _bowl(0.2, 0.9),
        lambda x: 0.5 * np.exp(1.5 * x[1]) + 0.2 * (1 - x[0]),
        noise=0.01,
        trials=288,
        plate=96,
    ),
    "Plates of 10 with crashes, 2": Hazard(
        [0.75, 0.3],
        lambda x: np.tanh(2 * x[1]) - x[0] ** 2,
        lambda x: 0.5 + 0.7 * x[1],
        lambda x: x[0] - 0.2 * x[1] < 0.35,
        noise=0.01,
        trials=80,
        plate=10,
    ),
    "A grid of tenths, 3": Hazard(
        [0.2, 0.1, 0.5],
        lambda x: 2 * x[0] + x[1] - (x[2] - 0.8) ** 2,
        lambda x: 0.33 + x[0] ** 1.5 + 0.6 * x[1] * x[2],
        noise=0.02,
        grid=0.1,
    ),
    "Pandora on a grid, 2": Hazard(
        [0.8, 0.8],
        _bowl(0.1, 0.3),
        lambda x: 1.1 / (0.25 + x[0] + 0.6 * x[1]),
        grid=0.04,
        pandora=True,
    ),
    "Pandora with noise, 3": Hazard(
        [0.5, 0.5, 0.1],
        lambda x: x[2] + np.sin(3 * x[0]) * x[1] / 2,
        lambda x: 0.55 + x[2] ** 2 + 0.3 * x[0] * x[1],
        noise=0.02,
        pandora=True,
    ),
    "Pandora with crashes, `max_step`, 2": Hazard(
        [0.6, 0.15],
        _bowl(0.3, 0.9),
        crashes=lambda x: x[1] - 0.3 * x[0] > 0.4,
        max_step=0.08,
        pandora=True,
    ),
    "`max_loss`, 3": Hazard(
        [0.6, 0.4, 0.3],
        lambda x: np.exp(-4 * ((x.T - [0.4, 0.5, 0.55]) ** 2).sum(-1)),
        noise=0.01,
        max_loss=0.1,
    ),
}
