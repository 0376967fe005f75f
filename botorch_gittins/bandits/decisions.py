"""What a test has shown, and whether to stop it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.utils.arguments import check_range
from botorch_gittins.utils.decision import StopDecision

_CONFIDENCE = 0.95
# An expected loss below this share of the leader's mean is not worth more testing.
_NEGLIGIBLE = 0.001


def _draws(belief: Belief, stream: int) -> np.ndarray:
    """Draws of the means, `n x K`, which share the error in a learnt level."""
    belief.check_unbatched()
    rng, arms = np.random.default_rng(stream), len(belief.arms)
    count = int(np.clip(4e6 / arms ** (2 - belief.independent), 8, 8000))
    rounds = range(-(-200 // count))
    draws = np.concatenate(
        [belief.replicate(count).sample(rng).numpy() for _ in rounds]
    )
    if not isinstance(belief, FamilyBelief):
        return draws
    common = rng.standard_normal((len(draws), 1)) * np.sqrt(belief.shared_variance)
    return (draws + common).clip(*belief.law.support)


@dataclass(frozen=True)
class Guardrail:
    """A limit on the mean of another metric, which has a belief of its own.

    Args:
        belief: The belief about that metric, over the same arms.
        at_most: The greatest mean allowed.
        at_least: The least.
        relative_to: An arm. The limits are then changes from its mean, as shares of
            that mean's size: `at_most=0.05` allows 5% more.
    """

    belief: Belief
    at_most: float | None = None
    at_least: float | None = None
    relative_to: Arm | None = None

    def __post_init__(self) -> None:
        if self.at_most is None and self.at_least is None:
            raise ValueError("Give `at_most` or `at_least`; got neither.")
        for name in ("at_most", "at_least"):
            if (limit := getattr(self, name)) is not None:
                check_range(name, limit)

    def holds(self, stream: int = 1) -> np.ndarray:
        """Whether each arm keeps within the limits, in `n x K` posterior draws."""
        values = _draws(self.belief, stream)
        if self.relative_to is not None:
            base = self.belief.positions("relative_to", self.relative_to)
            values = (values - values[:, base]) / abs(values[:, base]).clip(1e-300)
        low = -math.inf if self.at_least is None else self.at_least
        return (low <= values) & (
            values <= (math.inf if self.at_most is None else self.at_most)
        )

    def allowed(self) -> list[Arm]:
        """The arms to serve: all but those shown, at 95%, to break the limits.

        If that is all of them, it is the one likeliest not to.
        """
        chance = self.holds().mean(0)
        unknown = (self.belief.pulls == 0).numpy()
        kept = unknown | (chance >= min(1 - _CONFIDENCE, chance.max()))
        return [arm for arm, keep in zip(self.belief.arms, kept, strict=True) if keep]


def report(
    belief: Belief, control: Arm | None = None, guardrails: Sequence[Guardrail] = ()
) -> pd.DataFrame:
    """A row for each arm. Intervals are central 95% ones.

    Args:
        belief: The test's belief.
        control: The arm that lifts are over; by default the first.
        guardrails: Limits that an arm must keep within to be the best.

    Returns:
        By `arm`: its `pulls`; its mean in an average period, `estimate`, from `low` to
        `high`; its `lift` over the control, from `lift_low` to `lift_high`; its
        `chance_best`; the `expected_loss` a pull of serving only it; and its `gain`,
        which sums to the reward gained over an even split. With guardrails, also its
        `chance_safe`.

    Example:
        >>> report(belief, control="old")
    """
    draws = _draws(belief, 0)
    base = [0] if control is None else belief.positions("control", control)
    safe = np.ones(draws.shape, bool)
    for stream, guardrail in enumerate(guardrails, 1):
        if guardrail.belief.arms != belief.arms:
            raise ValueError(
                f"A guardrail's belief must have the arms of `belief`, {belief!r}; got "
                f"{guardrail.belief!r}."
            )
        safe &= np.resize(guardrail.holds(stream), draws.shape)
    eligible = np.where(safe & belief.servable().numpy(), draws, -np.inf)
    best = eligible.max(-1, keepdims=True)
    wins = (eligible == best) & (best > -np.inf)
    mean, pulls, ends = belief.mean.numpy(), belief.pulls.numpy(), [0.025, 0.975]
    low, high = np.quantile(draws, ends, 0)
    lift_low, lift_high = np.quantile(draws - draws[:, base], ends, 0)
    table = {
        "pulls": pulls.round().astype(int),
        "estimate": mean,
        "low": low,
        "high": high,
        "lift": mean - mean[base],
        "lift_low": lift_low,
        "lift_high": lift_high,
        "chance_best": (wins / wins.sum(-1, keepdims=True).clip(1)).mean(0),
        "expected_loss": (best - draws).clip(0).mean(0),
        "gain": pulls * (mean - np.average(mean, weights=(pulls > 0) + 1e-300)),
    }
    if guardrails:
        table["chance_safe"] = safe.mean(0)
    return pd.DataFrame(table, pd.Index(belief.arms, name="arm", dtype=object))


def should_stop(belief: Belief, guardrails: Sequence[Guardrail] = ()) -> StopDecision:
    """Whether the test has an answer, and why.

    It has when one arm is best with a chance of 95%. For rewards that cannot be
    negative, it also has when a safe arm's expected loss is under 0.1% of its mean.

    Args:
        belief: The test's belief.
        guardrails: Limits that an arm must keep within to win.

    Returns:
        A decision that is true when it is time to stop, with its `reason`.

    Example:
        >>> print(should_stop(belief).reason)
    """
    table = report(belief, guardrails=guardrails)[belief.servable().numpy()]
    arm = table.chance_best.idxmax()
    leader = table.loc[arm]
    chance, loss = leader.chance_best, float(leader.expected_loss)
    # Rounded down, so that it never seems to have reached a level that it has not.
    shown = f"{min(math.floor(1000 * chance), 999) / 1000:.1%}"
    positive = isinstance(belief, FamilyBelief) and belief.law.support[0] == 0
    if belief.independent and (table.pulls == 0).any():
        return StopDecision(
            False, loss, f"Arm {table.pulls.idxmin()!r} has no results yet."
        )
    if isinstance(belief, FamilyBelief) and not belief.knows_noise:
        return StopDecision(
            False, loss, "The results do not yet show how noisy they are."
        )
    if chance >= _CONFIDENCE:
        return StopDecision(
            True, loss, f"Arm {arm!r} is best with a chance of {shown}."
        )
    if (
        positive
        and loss < _NEGLIGIBLE * leader.estimate
        and leader.get("chance_safe", 1) >= _CONFIDENCE
    ):
        reason = (
            f"Arm {arm!r} is as good as any: its expected loss is {loss:.2g} a pull."
        )
        return StopDecision(True, loss, reason)
    reason = f"Arm {arm!r} leads, but is best with a chance of only {shown}."
    return StopDecision(False, loss, reason)
