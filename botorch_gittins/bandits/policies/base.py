"""What every policy shares, and the Gittins policy."""

from __future__ import annotations

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, Seed, generator
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.policies.traffic import Floor, arm_of, floors, with_floors
from botorch_gittins.utils.arguments import check_future, to_count


class Policy(ABC):
    """A stateless rule that scores the arms of a belief and pulls the best.

    A subclass implements `scores`. Ties are broken at random.
    """

    # Whether scores are random draws.
    randomised: ClassVar[bool] = False
    # Whether pending pulls are first assumed to return what the belief expects.
    anticipates: ClassVar[bool] = True

    @abstractmethod
    def scores(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        """A score for each arm, `batch x K`; the highest is pulled."""

    def choose(
        self, belief: Belief, *, seed: Seed = None, among: Iterable[Arm] | None = None
    ) -> Arm:
        """The name of the arm to pull next, of all or `among` some.

        The belief is not changed. An integer `seed` is combined with the number of
        pulls made, so one seed gives a repeatable experiment whose steps still have
        fresh randomness.

        Args:
            belief: The belief, which is not changed.
            seed: Makes the choice repeatable.
            among: The arms to choose from, if not all.

        Returns:
            The arm's name.

        Example:
            >>> arm = Gittins(horizon=1000).choose(belief)
        """
        return self.choose_several(belief, 1, seed=seed, among=among)[0]

    def choose_several(
        self,
        belief: Belief,
        count: int,
        *,
        seed: Seed = None,
        among: Iterable[Arm] | None = None,
    ) -> list[Arm]:
        """The names of `count` distinct arms to pull in one round, best first.

        Args:
            belief: The belief, which is not changed.
            count: How many arms.
            seed: Makes the choice repeatable.
            among: The arms to choose from, if not all.

        Returns:
            Their names.

        Example:
            >>> arms = Gittins(horizon=1000).choose_several(belief, 3)
        """
        belief.check_unbatched()
        belief = belief.serving(among)
        count = to_count("count", count, 1, len(belief.arms) - len(belief.retired))
        positions = self.select(belief, count, generator(seed, int(belief.clock)))
        return [belief.arms[position] for position in positions.tolist()]

    def assign(
        self,
        belief: Belief,
        *,
        key: str | int | None = None,
        seed: Seed = None,
        among: Iterable[Arm] | None = None,
        floor: Floor = 0.0,
    ) -> tuple[Arm, float]:
        """An arm and its probability, with a `floor` as for `batch_weights`.

        A randomised policy's probabilities are its shares of 1,000 draws, and the arm
        is then drawn with exactly those.

        Args:
            belief: The belief. Its results and its posterior are not changed.
            key: A visitor's identifier. They keep their arm, in any process, while the
                probabilities stand, and a change in those moves few visitors.
            seed: Makes a sequence of calls repeatable; each still has fresh luck. With
                `key` it is the test's own integer, so that tests are independent.
            among: The arms to choose from, if not all.
            floor: The least probability of every arm, or of each one named.

        Returns:
            The arm's name, and the probability with which it was chosen.

        Example:
            >>> arm, probability = policy.assign(belief, key="user 17", floor=0.05)
        """
        belief.check_unbatched()
        if key is None:
            rng = generator(seed, int(belief.clock), belief.count_assignment())
        else:
            seed = to_count("seed", 0 if seed is None else seed, 0)  # type: ignore[arg-type]
            rng = generator(seed)
        belief = belief.serving(among).as_rewards()
        least = floors(belief, floor)
        belief = belief.anticipate(belief.pending) if self.anticipates else belief
        scores = self._allowed(belief.replicate(1000 if self.randomised else 1), rng)
        top = (scores == scores.amax(-1, keepdim=True)).double()
        chances = with_floors((top / top.sum(-1, keepdim=True)).mean(0), least).numpy()
        if key is None:
            arm = int(rng.choice(len(chances), p=chances))
        else:
            arm = arm_of(key, seed, chances)
        return belief.arms[arm], chances[arm].item()

    def _allowed(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        """The scores, with retired arms below all others."""
        scores = self.scores(belief, rng)
        if not belief.retired:
            return scores
        least = torch.finfo(scores.dtype).min
        return scores.clamp_min(least).masked_fill(~belief.servable(), -math.inf)

    def select(self, belief: Belief, count: int, rng: np.random.Generator) -> Tensor:
        """`choose_several` for batches: the arms' positions, `batch x count`."""
        belief = belief.as_rewards()
        if self.anticipates:
            belief = belief.anticipate(belief.pending)
        scores = self._allowed(belief, rng)
        if belief.independent or count == 1:
            return best(scores, rng, count)
        # Each correlated arm that is chosen makes its neighbours less worth a look.
        chosen = best(scores, rng)
        for _ in range(count - 1):
            if self.anticipates:
                pull = torch.zeros_like(scores).scatter_(-1, chosen[..., -1:], 1.0)
                belief = belief.anticipate(pull)
            scores = self.scores(belief, rng).clamp_min(torch.finfo(scores.dtype).min)
            scores = scores.masked_fill(~belief.servable(), -math.inf)
            arm = best(scores.scatter(-1, chosen, -math.inf), rng)
            chosen = torch.cat([chosen, arm], -1)
        return chosen


def best(scores: Tensor, rng: np.random.Generator, count: int = 1) -> Tensor:
    """The positions of the highest scores, `batch x count`, uniform among equals."""
    top = scores.amax(-1, keepdim=True)
    if top.isnan().any():
        raise ValueError("`scores` returned NaN. Check the policy's formula.")
    if count > 1:
        order = torch.from_numpy(rng.random(tuple(scores.shape))).argsort()
        return order.gather(-1, scores.gather(-1, order).topk(count).indices)
    ties = (scores == top).cumsum(-1)
    luck = torch.from_numpy(rng.random(tuple(top.shape)))
    return torch.searchsorted(ties, (luck * ties[..., -1:]).long(), right=True)


def pulls_left(horizon: float | Tensor, belief: Belief) -> Tensor:
    """What remains of `horizon`, at least 1: `batch x 1`, or a scalar if all agree."""
    left = horizon - belief.clock
    if (left <= 0).any():
        warnings.warn(
            "The belief's pulls, recorded and pending, have used up `horizon`, so the "
            "policy only exploits. Raise `horizon`: it counts from the prior.",
            stacklevel=2,
        )
    # The Gaussian index is far quicker with one horizon than with one for each state.
    return (left.amax() if left.amin() == left.amax() else left).clamp_min(1)


@dataclass(frozen=True, kw_only=True)
class Gittins(Policy):
    """Pull the arm with the highest Gittins index.

    With a discount and independent arms this is the Bayes-optimal policy. With a
    horizon, or on a correlated belief (Algorithm 1 of Persky, 2021), it is a strong
    heuristic. If the belief has learnt that its arms drift, the index is Whittle's.

    Args:
        discount: The weight of each pull against the one before, in [0, 1).
        horizon: The pulls to be made in all, counted from the belief's prior. Every
            recorded or pending pull takes one off. Give this or `discount`. For a
            batched belief it may be a `batch x 1` tensor.

    Example:
        >>> Gittins(horizon=1000).choose(BetaBelief(["red", "blue"], alpha=[1, 2]))
        'blue'
    """

    discount: float | None = None
    horizon: float | Tensor | None = None

    def __post_init__(self) -> None:
        check_future(self.discount, self.horizon)

    def scores(self, belief: Belief, rng: np.random.Generator | None = None) -> Tensor:
        if self.horizon is None:
            return belief.whittle_index(discount=self.discount)
        return belief.whittle_index(horizon=pulls_left(self.horizon, belief))

    def select(self, belief: Belief, count: int, rng: np.random.Generator) -> Tensor:
        # An arm is pulled at most once a round, so its future is counted in rounds.
        if count == 1:
            policy = self
        elif self.horizon is None:
            assert self.discount is not None
            policy = replace(self, discount=self.discount**count)
        else:
            rounds = (pulls_left(self.horizon, belief) / count).ceil()
            policy = replace(self, horizon=belief.clock + rounds)
        return Policy.select(policy, belief, count, rng)
