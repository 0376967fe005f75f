"""Exact dynamic programming over the joint states of a few Bernoulli arms.

After `t` pulls of `K` arms, a state splits `t` into `2K` counts: each arm's wins, then
each arm's losses. With partial sums `s_1 <= ... <= s_{2K-1}`, its number is the sum of
`binomial(s_i + i - 1, i)`, which does not involve `t`. The states of one level are thus
a prefix of those of the next, and one table of successors serves every level.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.binary import BetaBelief
from botorch_gittins.bandits.policies.base import Policy, pulls_left
from botorch_gittins.utils.arguments import check_range, to_count

# Limits on states times arms: over all levels (time), and in the last one (memory).
MAX_WORK = 3e8
MAX_LEVEL = 1e7


class _Lattice:
    """Every split of fewer than `pulls` pulls among the wins and losses of the arms."""

    def __init__(self, arms: int, pulls: int) -> None:
        _check_size(arms, pulls)
        self.arms, self.pulls = arms, pulls
        # terms[i, s] = binomial(s + i, i + 1), the share of partial sum i in a number.
        terms = [torch.arange(pulls + 1)]
        for _ in range(2 * arms - 2):
            terms.append(terms[-1].cumsum(0))
        self.terms = torch.stack(terms)
        rest = torch.arange(self.size(pulls - 1))
        sums = rest.new_empty(len(terms), len(rest))
        for i in reversed(range(len(terms))):
            sums[i] = torch.searchsorted(terms[i], rest, right=True) - 1
            rest = rest - terms[i][sums[i]]
        # One more in count j raises the partial sums from j on.
        rises = self.terms.diff().gather(1, sums).flip(0).cumsum(0).flip(0)
        zero = torch.zeros_like(sums[:1])
        self.successors = torch.cat([rises, zero]) + torch.arange(len(rest))
        self.counts = sums.diff(dim=0, prepend=zero).double()
        self.counted = sums[-1].double()

    def size(self, level: int) -> int:
        return math.comb(level + 2 * self.arms - 1, level)

    def number(self, counts: Tensor) -> Tensor:
        """The numbers of the states whose counts are the columns of `counts`."""
        return self.terms.gather(1, counts[:-1].cumsum(0)).sum(0)

    def action_values(
        self,
        prior: tuple[Tensor, Tensor],
        discount: float,
        level: int,
        combine: Callable[[Tensor, Tensor, Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        """The value of each arm (`K x states`) and each state at `level`.

        `combine` turns the arms' values, wins and pulls into the states' values.
        """
        alpha, count = prior[0][:, None], (prior[0] + prior[1])[:, None]
        value = alpha.new_zeros(self.size(self.pulls))
        for t in reversed(range(level, self.pulls)):
            size = self.size(t)
            counts = torch.cat([self.counts[:, :size], t - self.counted[None, :size]])
            wins, pulls = counts[: self.arms], counts[: self.arms] + counts[self.arms :]
            won, lost = (discount * value)[self.successors[:, :size]].split(self.arms)
            actions = torch.lerp(lost, won + 1, (alpha + wins) / (count + pulls))
            value = combine(actions, wins, pulls)
        return actions, value


def _check_size(arms: int, pulls: int) -> None:
    def fits(horizon: int) -> bool:
        work = arms * math.comb(horizon - 1 + 2 * arms, horizon - 1)
        level = arms * math.comb(horizon - 2 + 2 * arms, horizon - 1)
        return work <= MAX_WORK and level <= MAX_LEVEL

    most = 0
    while most < pulls and fits(most + 1):
        most += 1
    if most < pulls:
        raise ValueError(
            f"`horizon` leaves {pulls:,} pulls, and the exact solver's limit for "
            f"{arms:,} arms is {most:,}. Use `Gittins`, which is nearly as good, and "
            "`simulate`."
        )


def _check_beta(belief: Belief) -> BetaBelief:
    if not isinstance(belief, BetaBelief):
        raise TypeError(
            f"`belief` must be a `BetaBelief` for the exact solver; got {belief!r}. "
            "Use `Gittins` and `simulate` for other beliefs."
        )
    return belief.conjugate()


@dataclass(frozen=True, kw_only=True)
class BayesOptimal(Policy):
    """The policy with the most expected reward, for small Bernoulli problems.

    Two arms can be solved for 243 pulls, three for 50 and five for 16. Pending pulls
    shorten the horizon and are otherwise ignored. The prior is taken as certain.

    Args:
        horizon: The pulls to be made in all, counted from the belief's prior. For a
            discount without a horizon, `Gittins` is the optimal policy.
        discount: The weight of each pull against the one before, in [0, 1].
    """

    horizon: int
    discount: float = 1.0
    anticipates = False

    def __post_init__(self) -> None:
        to_count("horizon", self.horizon)
        check_range("discount", self.discount, 0, 1)

    def scores(self, belief: Belief, rng: np.random.Generator | None = None) -> Tensor:
        """The expected total reward of pulling each arm and then playing optimally."""
        belief, arms = _check_beta(belief), len(belief.arms)
        # One pass from their common ancestor serves all the runs of a simulation.
        states = torch.cat([belief.alpha, belief.beta], -1).view(-1, 2 * arms)
        root = states.amin(0)
        counts = (states - root).round()
        levels = counts.sum(-1).unique()
        left = pulls_left(self.horizon, belief).unique()
        if len(levels) * len(left) > 1 or (states - root - counts).abs().max() > 1e-6:
            raise ValueError(
                "The members of a batched `belief` must share a prior and a number of "
                "pulls. Solve them one at a time."
            )
        level = int(levels)
        lattice = _Lattice(arms, level + int(left))
        actions, _ = lattice.action_values(
            (root[:arms], root[arms:]), self.discount, level, lambda q, *_: q.amax(0)
        )
        return actions.T[lattice.number(counts.long().T)].view_as(belief.alpha)

    def value(self, belief: Belief) -> float:
        """The expected total reward of the pulls that are left."""
        belief.check_unbatched()
        if belief.clock >= self.horizon:
            return 0.0
        return float(self.scores(belief).max())


def expected_reward(
    policy: Policy, belief: Belief, pulls: int, *, discount: float = 1.0
) -> float:
    """The exact expected total reward of a deterministic policy on Bernoulli arms.

    Ties are averaged over. The limits on size are those of `BayesOptimal`.

    Args:
        policy: The policy to evaluate.
        belief: A `BetaBelief`, from which the true rates are drawn.
        pulls: How many pulls to make.
        discount: The weight of each pull against the one before, in [0, 1].

    Returns:
        The expected total.

    Example:
        >>> expected_reward(Gittins(horizon=20), BetaBelief(2), 20)
    """
    start = _check_beta(belief)
    start.check_unbatched()
    check_range("discount", discount, 0, 1)
    if policy.randomised:
        raise ValueError(
            f"`policy` must be deterministic; got {policy!r}. Use `simulate`."
        )
    if start.pending.any():
        raise ValueError(
            f"`belief` has {start.pending.sum():.0f} pending pulls. Record or cancel "
            "them first."
        )
    rng = np.random.default_rng(0)

    def follow(actions: Tensor, wins: Tensor, made: Tensor) -> Tensor:
        states = start.replicate(actions.shape[1])
        states.record(made.T, wins.T)
        scores = policy.scores(states, rng).T
        chosen = scores == scores.amax(0)
        return (actions * chosen).sum(0) / chosen.sum(0)

    lattice = _Lattice(len(start.arms), to_count("pulls", pulls))
    return float(
        lattice.action_values((start.alpha, start.beta), discount, 0, follow)[1]
    )
