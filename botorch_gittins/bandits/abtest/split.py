"""Sharing the next pulls of an A/B test among its arms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from botorch_gittins.bandits.abtest.experiment import ABTest
from botorch_gittins.bandits.policies.base import Gittins
from botorch_gittins.bandits.policies.batches import batch_weights
from botorch_gittins.space.space import Point


class Share(NamedTuple):
    """One arm's part of a split."""

    point: Point
    pulls: int
    figures: dict[str, Any]
    """The `horizon`, and the arm's `mean`, `bonus` and `probability`."""


def _policy(test: ABTest) -> Gittins:
    """The options count pulls, and the belief the samples that they stand for."""
    options = test.options
    if (horizon := options.horizon(test.spent)) is not None:
        samples = min(test.samples * horizon, 1e9)
        return Gittins(horizon=test.belief.clock.item() + samples)
    assert options.discount is not None
    return Gittins(discount=min(options.discount ** (1 / test.samples), 1 - 1e-9))


def _rounded(weights: np.ndarray, total: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic rounding keeps both the total and each arm's expected share."""
    edges = weights.cumsum() / weights.cumsum()[-1]
    ends = np.floor(edges * total + rng.uniform(1e-9, 1 - 1e-9))
    return np.diff(ends, prepend=0).astype(int)


def split(test: ABTest, n: int, among: Sequence[Point] | None = None) -> list[Share]:
    """The arms that get any of the next `n` pulls, perhaps only from `among`."""
    options, belief = test.options, test.belief
    options.check_room(test.trials)
    rng = np.random.default_rng([options.seed or 0, sum(t.pulls for t in test.trials)])
    policy, allowed = _policy(test), test.allowed(among)
    floor = dict.fromkeys(allowed, options.floor or 0.0)
    floor[test.control] = max(options.floor or 0.0, options.control_floor or 0.0)
    if n == 1:
        arm, chance = policy.assign(belief, seed=rng, among=allowed, floor=floor)
        counts = np.bincount([arm], minlength=len(belief.arms))
        chances = chance * counts
    else:
        future: Any = {"discount": policy.discount, "horizon": policy.horizon}
        weights = batch_weights(
            belief, test.samples * n, among=allowed, floor=floor, **future
        )
        counts = _rounded(weights.numpy(), n, rng)
        chances = counts / n
    ahead = belief.anticipate(belief.pending)
    rewards = ahead.as_rewards()
    figures: dict[str, Any] = {
        "mean": ahead.mean.numpy(),
        "bonus": belief.sign * (policy.scores(rewards) - rewards.mean),
        "probability": chances,
    }
    horizon = {"horizon": options.horizon(test.spent)}
    return [
        Share(
            test.point(arm),
            int(counts[arm]),
            horizon | {name: values[arm].item() for name, values in figures.items()},
        )
        for arm in counts.nonzero()[0].tolist()
    ]
