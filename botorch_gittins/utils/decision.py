"""The answer to whether an experiment should stop."""

from __future__ import annotations

from typing import Any, NamedTuple


class StopDecision(NamedTuple):
    """Whether to stop; it is true exactly when `stop` is."""

    stop: bool
    margin: float
    """What going on is worth, in the objective's units: the best index less the
    incumbent's mean or, for fixed arms, the leader's expected loss a pull."""
    reason: str
    winner: Any = None
    """In a test of fixed arms, the one that is shown to be best, if any is."""

    def __bool__(self) -> bool:
        return self.stop
