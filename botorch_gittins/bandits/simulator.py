"""Seeded simulation of a policy, with all runs in one batch."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Seed, broadcast, generator, to_tensor
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.binary import BetaBelief
from botorch_gittins.bandits.policies.base import Policy
from botorch_gittins.utils.arguments import Numbers, check_range, to_count


class Estimate(NamedTuple):
    """A mean over runs and its standard error, which is NaN for a single run."""

    mean: float
    standard_error: float

    @classmethod
    def of(cls, values: Tensor) -> Estimate:
        """Summarise one value a run, such as a paired difference of regrets."""
        runs = len(values)
        error = float(values.std()) / math.sqrt(runs) if runs > 1 else math.nan
        return cls(float(values.mean()), error)

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec or '.4g'}} ± {self.standard_error:{spec or '.2g'}}"

    def __str__(self) -> str:
        return format(self)


@dataclass(frozen=True)
class Simulation:
    """The outcome of `simulate`.

    Attributes:
        discounted_reward: Each run's discounted sum of rewards, the first undiscounted.
        cumulative_regret: Each run's sum, over its pulls, of the best arm's mean less
            that of the arm pulled. With several arms a round, the best several count.
        simple_regret: The best arm's mean less that of the arm recommended at the end.
        largest_reward: Each run's largest single reward.
        reward_curve: The discounted reward so far after each round, averaged over runs.
        regret_curve: The cumulative regret after each round, averaged over runs.
        means: The true mean rewards, `runs x K`.
        pulls: How often each arm was pulled, `runs x K`.
    """

    discounted_reward: Tensor
    cumulative_regret: Tensor
    simple_regret: Tensor
    largest_reward: Tensor
    reward_curve: Tensor
    regret_curve: Tensor
    means: Tensor
    pulls: Tensor

    def summary(self) -> dict[str, Estimate]:
        """The mean and standard error of each figure that has one value a run."""
        names = "discounted_reward cumulative_regret simple_regret largest_reward"
        return {name: Estimate.of(getattr(self, name)) for name in names.split()}

    def __repr__(self) -> str:
        figures = ", ".join(f"{k}={v}" for k, v in self.summary().items())
        return f"Simulation({figures})"


def simulate(
    policy: Policy,
    belief: Belief,
    pulls: int,
    *,
    runs: int = 1000,
    truth: Belief | Numbers | None = None,
    discount: float = 1.0,
    arms_per_round: int = 1,
    update_every: int = 1,
    delay: int = 0,
    seed: Seed = 0,
) -> Simulation:
    """Play a policy on many random problems at once.

    Calls with the same integer seed and the same truth meet the same problems and the
    same noise, so their results can be compared run by run.

    Args:
        policy: The policy to play.
        belief: Its belief at the start of each run; not changed.
        pulls: The pulls in each run.
        runs: The number of runs.
        truth: A belief from which the arms' means and noise are drawn, by default
            `belief`; or the means themselves, `K` or `runs x K`, with `belief`'s noise.
        discount: The weight of each pull against the one before in the reported reward.
        arms_per_round: How many distinct arms are pulled together in a round.
        update_every: Rewards are reported in batches of this many rounds.
        delay: How many further rounds pass before a batch is reported.
        seed: Seeds the problems, the noise and the policy.

    Returns:
        The reward and regret of every run.

    Example:
        >>> simulate(Gittins(horizon=100), BetaBelief(5), 100)
    """
    belief.check_unbatched()
    if not belief.maximize:
        raise ValueError("`belief` has `maximize=False`. Simulate negated rewards.")
    pulls, runs = to_count("pulls", pulls), to_count("runs", runs)
    width = to_count("arms_per_round", arms_per_round, 1, len(belief.arms))
    period, delay = to_count("update_every", update_every), to_count("delay", delay, 0)
    check_range("discount", discount, 0, 1)
    world_rng, policy_rng = generator(seed).spawn(2)
    world, means = _world(belief, belief if truth is None else truth, runs, world_rng)
    belief, ideal = belief.replicate(runs), means.topk(width).values

    reward, regret = means.new_zeros(runs), means.new_zeros(runs)
    largest = means.new_full((runs,), -math.inf)
    rounds = math.ceil(pulls / width)
    curves = means.new_empty(2, rounds)
    unreported: deque[tuple[Tensor, Tensor]] = deque()
    for t in range(rounds):
        count = min(width, pulls - t * width)
        arms = policy.select(belief, count, policy_rng)
        rewards = world.draw_totals(means, arms, 1, world_rng)
        belief.pending.scatter_add_(-1, arms, torch.ones_like(rewards))
        unreported.append((arms, rewards))

        reward += rewards @ discount ** (t * width + torch.arange(count).double())
        regret += (ideal[:, :count] - means.gather(-1, arms)).sum(-1)
        largest = largest.maximum(rewards.amax(-1))
        curves[:, t] = torch.stack([reward.mean(), regret.mean()])

        if t + 1 == rounds or len(unreported) == period + delay:
            due = len(unreported) if t + 1 == rounds else period
            batch = zip(*(unreported.popleft() for _ in range(due)), strict=True)
            arms, rewards = (torch.cat(part, -1) for part in batch)
            zero = torch.zeros_like(means)
            belief.record(
                zero.scatter_add(-1, arms, torch.ones_like(rewards)),
                zero.scatter_add_(-1, arms, rewards),
            )

    recommended = means.gather(-1, belief.mean.argmax(-1, keepdim=True))
    simple = ideal[:, 0] - recommended[:, 0]
    return Simulation(
        reward, regret, simple, largest, curves[0], curves[1], means, belief.pulls
    )


def _world(
    belief: Belief, truth: Belief | Numbers, runs: int, rng: np.random.Generator
) -> tuple[Belief, Tensor]:
    """The belief whose noise the rewards have, and each run's true means."""
    binary = isinstance(belief, BetaBelief)
    if not isinstance(truth, Belief):
        means = broadcast("truth", to_tensor("truth", truth), (runs, len(belief.arms)))
        if binary:
            check_range("truth", means, 0, 1, remedy="Give success rates.")
        return belief.replicate(runs), means
    truth.check_unbatched()
    if truth.arms != belief.arms or (binary and not isinstance(truth, BetaBelief)):
        raise ValueError(
            f"`truth` {truth!r} does not fit `belief` {belief!r}. Give both the same "
            "arms, and a `BetaBelief` only binary rewards."
        )
    world = truth.replicate(runs)
    return world, world.sample(rng)


def largest_reward_share(results: Mapping[str, Simulation]) -> dict[str, Estimate]:
    """For each policy, the share of runs in which it had the largest single reward.

    A tie is split equally. Simulations with one seed share their noise and often tie;
    for independent noise, give them different seeds and the same `truth=result.means`.

    Args:
        results: Simulations of the same problems, by policy.

    Returns:
        Each share, with its standard error.

    Example:
        >>> largest_reward_share({"Gittins": ours, "Thompson": theirs})
    """
    runs = list(results.values())
    if not runs or not all(torch.equal(run.means, runs[0].means) for run in runs):
        raise ValueError(
            f"`results` must be simulations of the same problems; got {list(results)}. "
            "Give them the same `runs`, `truth` and `seed`."
        )
    largest = torch.stack([run.largest_reward for run in runs])
    wins = (largest == largest.amax(0)).double()
    return dict(zip(results, map(Estimate.of, wins / wins.sum(0)), strict=True))
