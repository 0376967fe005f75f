"""One trial, in the user's units."""

from __future__ import annotations

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from botorch_gittins.space.space import Point


class Status(IntEnum):
    RUNNING = 0
    COMPLETED = 1
    STOPPED = 2
    """Ended early, so its readings are not final."""
    FAILED = 3
    ABANDONED = 4
    STALE = 5
    """Never run, so it says nothing about its point."""

    @property
    def is_refunded(self) -> bool:
        """Whether the trial gives its budget back."""
        return self >= Status.FAILED


class Reading(NamedTuple):
    """One metric's mean over the pulls of a trial."""

    mean: float
    variance: float = math.nan
    """The square of the standard error; NaN if none was reported."""
    samples: float = math.nan
    """How many samples the mean is said to be of; NaN if that was not reported."""


class Trial(NamedTuple):
    """One arm of one trial."""

    point: Point
    status: Status = Status.RUNNING
    readings: Mapping[str, Reading] = {}
    pulls: int = 1
    """How many pulls it is."""
    number: int = -1
    """What the user knows the trial by."""
    suggested: bool = False
    """Whether we suggested it. If not, the user attached it."""
    context: tuple[str, ...] = ()
    """The parameters that the user fixed when asking for it."""
    began: float = math.nan
    """When it started, in seconds since the epoch."""
    ended: float = math.nan
    free: bool = False
    """Whether it was attached as history that takes none of the budget."""
    others: Mapping[str, float | None] = {}
    """Its table's other columns, which a later goal may name; None for text."""

    @property
    def budget_used(self) -> int:
        """The pulls that it takes from the budget."""
        return 0 if self.free or self.status.is_refunded else self.pulls
