"""The classic rivals of the Gittins index."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.policies.base import Policy
from botorch_gittins.utils.arguments import check_range


@dataclass(frozen=True)
class EpsilonGreedy(Policy):
    """Pull the highest posterior mean or, with probability `epsilon`, any arm."""

    epsilon: float = 0.1
    randomised = True
    anticipates = False

    def __post_init__(self) -> None:
        check_range("epsilon", self.epsilon, 0, 1, remedy="It is a probability.")

    def scores(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        explore = torch.from_numpy(rng.random((*belief.pulls.shape[:-1], 1)))
        return belief.mean.masked_fill(explore < self.epsilon, 0)


@dataclass(frozen=True)
class UCB(Policy):
    """Pull each arm once, then the highest `average + c sqrt(log(t) / pulls)`.

    The rule uses the record of rewards, not the prior. Pending pulls count towards
    `t` and `pulls`. `c` is in the units of the rewards.
    """

    c: float = 1.0
    anticipates = False

    def __post_init__(self) -> None:
        check_range("c", self.c, 0)

    def scores(self, belief: Belief, rng: np.random.Generator | None = None) -> Tensor:
        average = (belief.totals / belief.pulls).where(belief.pulls > 0, belief.mean)
        pulls = belief.pulls + belief.pending
        bonus = self.c * ((belief.clock + 1).log() / pulls).sqrt()
        return (average + bonus).masked_fill(pulls == 0, math.inf)


@dataclass(frozen=True, kw_only=True)
class GPUCB(Policy):
    """Pull the highest `mean + c * sd` of the posterior.

    Args:
        delta: Follow the schedule of Srinivas et al. for `K` arms at pull `t`,
            `c^2 = 2 log(K t^2 pi^2 / (6 delta))`. It is 0.1 unless `c` is given.
        c: A constant in place of the schedule.
    """

    delta: float | None = None
    c: float | None = None

    def __post_init__(self) -> None:
        if self.c is not None and self.delta is not None:
            raise ValueError(
                f"Give `delta` for the schedule or `c` for a constant, not both; got "
                f"delta={self.delta}, c={self.c}."
            )
        if self.c is not None:
            check_range("c", self.c, 0)
        if self.delta is not None:
            check_range("delta", self.delta, 0, 1, open_low=True, open_high=True)

    def scores(self, belief: Belief, rng: np.random.Generator | None = None) -> Tensor:
        if self.c is not None:
            return belief.mean + self.c * belief.variance.sqrt()
        events = len(belief.arms) * ((belief.clock + 1) * math.pi) ** 2 / 6
        square = 2 * (events / (self.delta or 0.1)).log()
        return belief.mean + (square * belief.variance).sqrt()


@dataclass(frozen=True)
class Thompson(Policy):
    """Pull the best arm of one joint draw from the posterior."""

    randomised = True
    anticipates = False

    def scores(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        return belief.sample(rng)


@dataclass(frozen=True)
class _Improvement(Policy):
    margin: float = 0.01
    expected: ClassVar[bool]

    def __post_init__(self) -> None:
        check_range("margin", self.margin, 0)

    def scores(self, belief: Belief, rng: np.random.Generator | None = None) -> Tensor:
        untried = belief.pulls + belief.pending == 0
        ignored = untried & ~untried.all(-1, keepdim=True)
        incumbent = belief.mean.masked_fill(ignored, -math.inf).amax(-1, keepdim=True)
        return belief.log_improvement(incumbent + self.margin, expected=self.expected)


class ProbabilityOfImprovement(_Improvement):
    """Pull the arm most likely to beat the incumbent by `margin`.

    The incumbent is the highest posterior mean among the arms pulled so far, or among
    all arms at the start. `margin` is in the units of the rewards. Scores are logs.
    """

    expected = False


class ExpectedImprovement(_Improvement):
    """Pull the arm expected to beat the incumbent and `margin` by the most.

    The incumbent is that of `ProbabilityOfImprovement`. Scores are logs.
    """

    expected = True
