"""The table that an analyst reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.decisions.draws import (
    check_belief,
    interval_draws,
    posterior_draws,
)
from botorch_gittins.bandits.decisions.guardrails import (
    Guardrail,
    check_same_arms,
    safe_draws,
)

_UNBOUNDED = 1e120
Columns = dict[str, np.ndarray]
_ENDS = [0.025, 0.975]
# Where the arms do differ, the prior's mass at no difference shortens an interval, and
# it takes these ends to cover 95% of the time.
_GAIN_ENDS = [0.01, 0.99]


def report(
    belief: Belief,
    control: Arm | None = None,
    guardrails: Sequence[Guardrail] = (),
    metrics: Mapping[str, Belief] | None = None,
) -> pd.DataFrame:
    """A row for each arm. Intervals are 95% ones.

    Args:
        belief: The test's belief.
        control: The arm that lifts are over; by default the first.
        guardrails: Limits that an arm must keep within to be the best.
        metrics: Beliefs about other metrics to show, by name. A guardrail's belief
            that is not among them is shown as `guardrail_1`, and so on.

    Returns:
        By `arm`: its `pulls`; its mean in an average period, `estimate`, from `low` to
        `high`; its `lift` and `relative_lift` over the control; its `chance_best`; the
        `expected_loss` a pull of serving only it; and its `gain`, which sums to the
        reward gained over an even split. With guardrails, also its `chance_safe`, and
        for each other metric `<name>_mean`. Lifts, the gain and those means have
        columns that end in `_low` and `_high`.

    Example:
        >>> report(belief, control="old")
    """
    check_belief(belief)
    base = [0] if control is None else belief.positions("control", control)
    draws, mean = posterior_draws(belief), belief.estimate
    own = interval_draws(belief, draws)
    estimate, low, high = _with_interval("", mean, own).values()
    table = {
        "pulls": belief.pulls.numpy().round().astype(int),
        "estimate": estimate,
        "low": low,
        "high": high,
        **_with_interval("lift", mean - mean[base], own - own[:, base]),
        **_with_interval("relative_lift", _relative(mean, base), _relative(own, base)),
        **standings(belief, draws, guardrails),
        **_gain(belief, draws),
    }
    for name, other in _named(metrics or {}, guardrails).items():
        check_belief(other, f"metrics[{name!r}]")
        check_same_arms(belief, other, f"`metrics[{name!r}]`")
        own = interval_draws(other, posterior_draws(other))
        table |= _with_interval(f"{name}_mean", other.estimate, own)
    return pd.DataFrame(table, pd.Index(belief.arms, name="arm", dtype=object))


def _with_interval(name: str, estimate: np.ndarray, draws: np.ndarray) -> Columns:
    """A pooled estimate may lie outside the interval, which then reaches to it."""
    ends = np.quantile(draws, _ENDS, 0)
    # A ratio has no bound if the control's mean may be 0.
    low, high = np.where(abs(ends) > _UNBOUNDED, np.copysign(np.inf, ends), ends)
    return {
        name: estimate,
        f"{name}_low": np.minimum(low, estimate),
        f"{name}_high": np.maximum(high, estimate),
    }


def _relative(means: np.ndarray, base: list[int]) -> np.ndarray:
    control = means[..., base]
    return (means - control) / abs(control).clip(1e-180)


def standings(
    belief: Belief, draws: np.ndarray, guardrails: Sequence[Guardrail]
) -> Columns:
    """Each arm's `chance_best`, `expected_loss` and, with guardrails, `chance_safe`."""
    rewards, safe = belief.sign * draws, safe_draws(belief, guardrails, len(draws))
    eligible = np.where(safe & belief.servable().numpy(), rewards, -np.inf)
    best = eligible.max(-1, keepdims=True)
    wins = (eligible == best) & (best > -np.inf)
    columns = {
        "chance_best": (wins / wins.sum(-1, keepdims=True).clip(1)).mean(0),
        "expected_loss": (best - rewards).clip(0).mean(0),
    }
    return columns | ({"chance_safe": safe.mean(0)} if guardrails else {})


def _gain(belief: Belief, draws: np.ndarray) -> Columns:
    """The median and the interval of the whole test's gain, shared among the arms.

    It needs the pooled posterior, since traffic follows the arms that have been lucky.
    """
    pulls, drifted = belief.exposure()
    means = np.vstack([belief.estimate, draws]) - drifted
    leads = means - np.average(means, -1, (pulls > 0) + 1e-300, keepdims=True)
    own, totals = belief.sign * pulls * leads[0], belief.sign * leads[1:] @ pulls
    # An even split is random too, and would not have given each arm exactly its share.
    luck = np.random.default_rng(1).normal(0, np.sqrt(leads[1:] ** 2 @ pulls))
    low, high = np.quantile(totals + luck, _GAIN_ENDS)
    median, share = np.median(totals), pulls / max(pulls.sum(), 1e-300)
    figures = {
        "gain": median,
        "gain_low": min(low, median),
        "gain_high": max(high, median),
    }
    return {name: own + (x - own.sum()) * share for name, x in figures.items()}


def _named(
    metrics: Mapping[str, Belief], guardrails: Sequence[Guardrail]
) -> dict[str, Belief]:
    named = dict(metrics)
    for i, guardrail in enumerate(guardrails, 1):
        if not any(guardrail.belief is belief for belief in named.values()):
            named[f"guardrail_{i}"] = guardrail.belief
    return named
