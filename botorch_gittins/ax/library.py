"""An experiment's `Library`, which is kept among its properties."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ax.api.client import Client
from ax.core.experiment import Experiment

from botorch_gittins.ax import hooks
from botorch_gittins.ax.hooks import MARK
from botorch_gittins.ax.space import read_space
from botorch_gittins.data.library import Library
from botorch_gittins.data.trial import Trial
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError

_MYSQL_TEXT = 2**16 - 1


def read_library(experiment: Experiment) -> Library:
    """`clone_with` drops an experiment's properties, so a metric's hold a copy."""
    properties, metrics = hooks.properties(experiment), experiment.metrics.values()
    copies = [
        metric.properties[MARK] for metric in metrics if MARK in metric.properties
    ]
    if not (saved := properties.get(MARK, copies[0] if copies else None)):
        return Library()
    properties[MARK] = saved
    for metric in [m for m in metrics if MARK in m.properties] or list(metrics)[:1]:
        metric.properties = {**metric.properties, MARK: saved}
    return Library.from_saved(saved)


def write_library(client: Client, library: Library) -> None:
    """Replace the library in memory, unless the client's database could not hold it."""
    experiment, _ = hooks.client_parts(client)
    properties, saved = hooks.properties(experiment), library.saved()
    size = len(json.dumps(properties | {MARK: saved}))
    if hooks.database(client) in ("mysql", "mariadb") and size > _MYSQL_TEXT - 500:
        raise InputError(
            f"The candidates, descriptors and related campaigns would take {size:,} "
            f"bytes, and Ax's MySQL tables hold {_MYSQL_TEXT:,}. Give fewer rows or "
            "digits, or use PostgreSQL, SQLite or JSON files."
        )
    properties[MARK] = saved
    read_library(experiment)


def described_space(experiment: Experiment, trials: Sequence[Trial]) -> Space:
    """The search space, with its candidates and its retired options."""
    return read_library(experiment).describe(
        read_space(experiment.search_space), trials
    )
