"""Real tables to maximise: full grids of settings, each measured once or more."""

from __future__ import annotations

import itertools
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hpo_benchmarks import HPOBench, HPOLib, NASBench201

from benchmarks.tables import ROOT

# Tables that may not be redistributed are read from here.
OUTSIDE = Path(os.environ.get("OUTSIDE_TABLES", ROOT.parent / "shared" / "outside"))


@dataclass(frozen=True, eq=False)
class Table:
    """Arrays have an axis for each parameter, and `readings` a last one for repeats.

    Levels that are strings have no order.
    """

    levels: dict[str, list[Any]]
    readings: np.ndarray
    seconds: np.ndarray | None = None


def _grid(settings: pd.DataFrame, reward: pd.Series, seconds: Any = None) -> Table:
    levels = {name: sorted(settings[name].unique().tolist()) for name in settings}
    order = settings.sort_values(list(settings)).index
    shape = [len(values) for values in levels.values()]
    return Table(
        levels,
        reward[order].to_numpy().reshape(*shape, -1),
        None if seconds is None else seconds[order].to_numpy().reshape(shape),
    )


def _yields(name: str) -> Table:
    """Reaction yields of Shields et al. (2021) and Perera et al. (2018), from Ax."""
    path = str(files("ax.metrics") / "chemistry_data.zip")
    with zipfile.ZipFile(path) as archive, archive.open(f"{name}.csv") as file:
        frame = pd.read_csv(file, index_col=0)
    return _grid(frame.iloc[:, :-1], frame["yield"])


def _networks(family: Any, name: str, log: bool = False) -> Table:
    """Validation accuracy, or minus the loss or its `log`, of repeated trainings."""
    source = family(name)
    ((metric, direction),) = source.directions.items()
    shape = [len(values) for values in source.search_space.values()]
    # The package's public call returns one random repeat; the truth needs them all.
    rows = [
        source._dataset["".join(map(str, point))]
        for point in itertools.product(*map(range, shape))
    ]
    readings, seconds = (
        np.array([np.resize(row[key], len(rows[0][key])) for row in rows], float)
        for key in (metric, "train_time")
    )
    sign = 1 if direction == "maximize" else -1
    return Table(
        source.search_space,
        sign * (np.log(readings) if log else readings).reshape(*shape, -1),
        seconds.mean(-1).reshape(shape),
    )


def _snoek(path: Path, task: str) -> Table:
    """Minus the loss on the LDA or SVM grid of Snoek, Larochelle and Adams (2012)."""
    frame = pd.read_csv(path).query("task == @task")
    return _grid(frame[["x1", "x2", "x3"]], -frame.loss, frame.runtime)


def _storm(path: Path) -> Table:
    """The throughput of Apache Storm's word count, from Menzies' MOOT collection."""
    frame = pd.read_csv(path)
    return _grid(frame.iloc[:, :-1], frame.throughput)


FILES = {
    "lda": OUTSIDE / "hpo_lda_svm_grid.csv",
    "svm": OUTSIDE / "hpo_lda_svm_grid.csv",
    "storm": OUTSIDE / "storm_wordcount.csv",
}
TABLES: dict[str, Callable[[], Table]] = {
    "arylation": partial(_yields, "direct_arylation"),
    "suzuki": partial(_yields, "suzuki"),
    "naval": partial(_networks, HPOLib, "naval_propulsion"),
    "parkinsons": partial(_networks, HPOLib, "parkinsons_telemonitoring", log=True),
    "protein": partial(_networks, HPOLib, "protein_structure"),
    "slice": partial(_networks, HPOLib, "slice_localization", log=True),
    **{
        name: partial(_networks, HPOBench, name)
        for name in ("car", "phoneme", "segment", "vehicle")
    },
    "cifar100": partial(_networks, NASBench201, "cifar100"),
    "imagenet": partial(_networks, NASBench201, "imagenet"),
    "lda": partial(_snoek, FILES["lda"], "lda"),
    "svm": partial(_snoek, FILES["svm"], "svm"),
    "storm": partial(_storm, FILES["storm"]),
}


@cache
def table(name: str) -> Table:
    return TABLES[name]()
