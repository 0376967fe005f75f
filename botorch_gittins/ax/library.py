"""An experiment's `Library`, which is kept among its properties."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

from ax.api.client import Client
from ax.core.experiment import Experiment

from botorch_gittins.ax import hooks
from botorch_gittins.ax.hooks import MARK
from botorch_gittins.ax.space import read_space
from botorch_gittins.data.library import Library
from botorch_gittins.data.trial import Trial
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError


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


def _column_size(client: Client, table: str, column: str) -> float:
    """How many characters a column of the client's database holds, if it has one."""
    if not client.db_settings_set:
        return math.inf
    # SQLAlchemy is optional, and only a client with a database is sure to have it.
    from ax.storage.sqa_store.db import get_engine
    from sqlalchemy import inspect

    if (dialect := get_engine().dialect.name) == "sqlite":
        return math.inf
    columns = inspect(get_engine()).get_columns(table)
    (kind,) = (c["type"] for c in columns if c["name"] == column)
    sizes = (
        {"TEXT": 2**16 - 1, "MEDIUMTEXT": 2**24 - 1} if dialect != "postgresql" else {}
    )
    return getattr(kind, "length", None) or sizes.get(type(kind).__name__, math.inf)


def check_fits(client: Client, table: str, column: str, value: Any, what: str) -> None:
    """Refuse what the client's database would reject, or would cut short."""
    # Ax adds a little of its own to the properties.
    size = len(json.dumps(value)) + 200 * (column == "properties")
    if size > (most := _column_size(client, table, column)):
        raise InputError(
            f"{what} would take {size:,} characters, and Ax's column "
            f"`{table}.{column}` holds {most:,}. Give fewer, or widen the column."
        )


def write_library(client: Client, library: Library) -> None:
    """Replace the library in memory, unless the client's database could not hold it."""
    experiment, _ = hooks.client_parts(client)
    properties, saved = hooks.properties(experiment), library.saved()
    for table in ("experiment_v2", "metric_v2"):
        what = "The candidates, descriptors and related campaigns"
        check_fits(client, table, "properties", properties | {MARK: saved}, what)
    properties[MARK] = saved
    read_library(experiment)


def described_space(experiment: Experiment, trials: Sequence[Trial]) -> Space:
    """The search space, with its candidates and its retired options."""
    return read_library(experiment).describe(
        read_space(experiment.search_space), trials
    )
