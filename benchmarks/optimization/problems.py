"""Objectives to maximise, on the unit cube or on a table of measurements."""

from __future__ import annotations

import itertools
import math
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from botorch.test_functions import synthetic
from hpo_benchmarks import HPOLib
from scipy.optimize import minimize
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Function:
    """A function on the unit cube."""

    value: Callable[[Tensor], Tensor]
    dim: int
    known_best: float | None = None

    @cached_property
    def _sample(self) -> tuple[Tensor, Tensor]:
        X = torch.quasirandom.SobolEngine(self.dim, True, 0).draw(4096).double()
        return X, self.value(X)

    @property
    def sd(self) -> float:
        return self._sample[1].std().item()

    @cached_property
    def best(self) -> float:
        if self.known_best is not None:
            return self.known_best
        X, values = self._sample
        starts = X[values.topk(32).indices]

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            x = torch.tensor(flat, requires_grad=True)
            total = -self.value(x.view_as(starts)).sum()
            return total.item(), torch.autograd.grad(total, x)[0].numpy()

        flat = starts.flatten().numpy()
        ends = minimize(loss, flat, jac=True, bounds=[(0, 1)] * len(flat)).x
        return self.value(torch.from_numpy(ends).view_as(starts)).max().item()


@dataclass(frozen=True, eq=False)
class Table:
    """A full grid of settings, each with one or more measurements.

    A point is a row of level numbers. Levels that are strings have no order.
    """

    levels: dict[str, list[Any]]
    readings: Tensor
    seconds: Tensor | None = None

    @property
    def dim(self) -> int:
        return len(self.levels)

    @cached_property
    def sizes(self) -> Tensor:
        return torch.tensor([len(levels) for levels in self.levels.values()])

    @cached_property
    def best(self) -> float:
        return self.readings.mean(-1).max().item()

    @cached_property
    def sd(self) -> float:
        return self.readings.mean(-1).std().item()

    def value(self, points: Tensor) -> Tensor:
        return self.readings[points.long().unbind(-1)].mean(-1)


def _grid(frame: pd.DataFrame, names: list[str], **columns: pd.Series) -> Table:
    levels = {name: sorted(frame[name].unique().tolist()) for name in names}
    order = frame.sort_values(names).index
    shape = [len(values) for values in levels.values()]
    tensors = {
        name: torch.tensor(column[order].to_numpy()).view(*shape, 1)
        for name, column in columns.items()
    }
    return Table(levels, **tensors)


def _yields(name: str) -> Table:
    """Reaction yields of Shields et al. (2021) and Perera et al. (2018), from Ax."""
    path = str(files("ax.metrics") / "chemistry_data.zip")
    with zipfile.ZipFile(path) as archive, archive.open(f"{name}.csv") as file:
        frame = pd.read_csv(file, index_col=0)
    return _grid(frame, list(frame.columns[:-1]), readings=frame["yield"])


def _network(name: str) -> Table:
    """Minus the log validation loss of Klein and Hutter's (2019) repeated fits."""
    source = HPOLib(name)
    levels = source.search_space
    shape = [len(values) for values in levels.values()]
    # The package's public call returns one random repeat; the truth needs them all.
    rows = [
        source._dataset["".join(map(str, point))]
        for point in itertools.product(*map(range, shape))
    ]
    loss, seconds = (
        torch.tensor([row[metric] for row in rows]).double().view(*shape, -1)
        for metric in ("val_loss", "train_time")
    )
    return Table(levels, -loss.log(), seconds)


def _snoek(task: str, path: Path) -> Table:
    """Minus the loss on the LDA or SVM grid of Snoek, Larochelle and Adams (2012)."""
    frame = pd.read_csv(path).query("task == @task")
    return _grid(frame, ["x1", "x2", "x3"], readings=-frame.loss, seconds=frame.runtime)


def _synthetic(function: synthetic.SyntheticTestFunction) -> Function:
    low, high = function.get_buffer("bounds")
    return Function(
        lambda X: -function.evaluate_true(torch.lerp(low, high, X)),
        function.dim,
        -function.optimal_value,
    )


def _draw(dim: int, length: float, seed: int) -> Function:
    """A draw, by random features, from a GP with a squared-exponential kernel."""
    rng = np.random.default_rng([dim, seed])
    frequency = torch.from_numpy(rng.normal(size=(dim, 512)) / length)
    phase = torch.from_numpy(rng.uniform(0, 2 * math.pi, 512))
    weight = torch.from_numpy(rng.normal(size=512) / 16)
    return Function(lambda X: torch.cos(X @ frequency + phase) @ weight, dim)


_LENGTHS = {"gp1": 0.05, "gp2": 0.15, "gp4": 0.3, "gp8": 0.6, "gp10": 0.8}
_FIXED: dict[str, Callable[[], Function | Table]] = {
    "branin": lambda: _synthetic(synthetic.Branin()),
    "hartmann3": lambda: _synthetic(synthetic.Hartmann(3)),
    "hartmann6": lambda: _synthetic(synthetic.Hartmann(6)),
    "levy4": lambda: _synthetic(synthetic.Levy(4)),
    "ackley5": lambda: _synthetic(synthetic.Ackley(5, bounds=[(-10, 25)] * 5)),
    "rosenbrock4": lambda: _synthetic(synthetic.Rosenbrock(4)),
    "styblinski3": lambda: _synthetic(synthetic.StyblinskiTang(3)),
    "michalewicz5": lambda: _synthetic(synthetic.Michalewicz(5)),
    "arylation": lambda: _yields("direct_arylation"),
    "suzuki": lambda: _yields("suzuki"),
    "naval": lambda: _network("naval_propulsion"),
    "parkinsons": lambda: _network("parkinsons_telemonitoring"),
}


@cache
def _load(name: str, seed: int | None, grids: Path | None) -> Function | Table:
    if seed is not None:
        return _draw(int(name[2:]), _LENGTHS[name], seed)
    return _FIXED[name]() if grids is None else _snoek(name, grids)


def objective(name: str, seed: int, grids: Path | None = None) -> Function | Table:
    """The named objective. Only GP draws depend on `seed`, and only LDA and SVM on
    `grids`, the path of their CSV file."""
    return _load(
        name,
        seed if name in _LENGTHS else None,
        grids if name in ("lda", "svm") else None,
    )
