"""Limits on other metrics, which an arm must keep to be served or to win."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.decisions.draws import (
    check_belief,
    guardrail_draws,
)
from botorch_gittins.utils.arguments import check_range

# An arm is not served once its chance of keeping a limit is below this.
DOUBT = 0.05
# A squared z-score must be this much higher to allow for being read at every batch.
_LOOKS = 14


@dataclass(frozen=True)
class Guardrail:
    """A limit on the present mean of another metric, which has a belief of its own.

    Args:
        belief: The belief about that metric, over the same arms.
        at_most: The greatest mean allowed.
        at_least: The least.
        relative_to: An arm. The limits are then changes from its mean, as shares of
            that mean's size: `at_most=0.05` allows 5% more.

    Example:
        >>> Guardrail(errors, at_most=0.2, relative_to="old")
    """

    belief: Belief
    at_most: float | None = None
    at_least: float | None = None
    relative_to: Arm | None = None

    def __post_init__(self) -> None:
        check_belief(self.belief)
        if self.at_most is None and self.at_least is None:
            raise ValueError("Give `at_most` or `at_least`; got neither.")
        for name in ("at_most", "at_least"):
            if (limit := getattr(self, name)) is not None:
                check_range(name, limit)

    def excess(self, stream: int = 1) -> np.ndarray:
        """By how much each arm breaks the limits, in `n x K` draws."""
        values = guardrail_draws(self.belief, stream, self.relative_to is None)
        size: Any = 1.0
        if self.relative_to is not None:
            base = values[:, self.belief.positions("relative_to", self.relative_to)]
            values, size = values - base, abs(base).clip(1e-300)
        low = -math.inf if self.at_least is None else self.at_least
        high = math.inf if self.at_most is None else self.at_most
        return np.maximum(low * size - values, values - high * size)

    def is_broken(self, error_rate: float) -> np.ndarray:
        """Which arms break it by as many standard errors as a winner needs at once."""
        excess = self.excess()
        needed = math.sqrt(_LOOKS - 2 * math.log(error_rate))
        return (excess.mean(0) > needed * excess.std(0)) & (
            self.belief.pulls > 0
        ).numpy()

    def holds(self, stream: int = 1) -> np.ndarray:
        """Whether each arm keeps within the limits, in those draws."""
        return self.excess(stream) <= 0

    def allowed(self, among: Iterable[Arm] | None = None) -> list[Arm]:
        """The arms to serve: all but those shown, at 95%, to break the limits.

        If that is all of them, it warns, and returns the one that breaks them least.

        Args:
            among: The arms to choose from, if not all.
        """
        belief, excess = self.belief, self.excess()
        is_open = belief.serving(among).servable().numpy()
        kept = (belief.pulls == 0).numpy() | ((excess <= 0).mean(0) >= DOUBT)
        if (kept := kept & is_open).any():
            return [arm for arm, keep in zip(belief.arms, kept, strict=True) if keep]
        warnings.warn(
            "Every arm breaks a guardrail, so only the one that breaks it least is "
            "served. Add an arm, or loosen the limit.",
            stacklevel=2,
        )
        return [belief.arms[np.where(is_open, np.median(excess, 0), np.inf).argmin()]]


def safe_draws(
    belief: Belief, guardrails: Sequence[Guardrail], count: int
) -> np.ndarray:
    """Whether each arm keeps all the guardrails, in `count x K` draws."""
    safe = np.ones((count, len(belief.arms)), bool)
    for stream, guardrail in enumerate(guardrails, 1):
        check_same_arms(belief, guardrail.belief, "A guardrail's belief")
        safe &= np.resize(guardrail.holds(stream), safe.shape)
    return safe


def check_same_arms(belief: Belief, other: Belief, subject: str) -> None:
    if other.arms != belief.arms:
        raise ValueError(
            f"{subject} must have the arms of `belief`, {belief!r}; got {other!r}."
        )
