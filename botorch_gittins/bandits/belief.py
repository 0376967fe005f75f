"""What every belief shares: named arms, the record of pulls, and updates."""

from __future__ import annotations

import copy
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import (
    Arm,
    arm_names,
    broadcast,
    check_whole,
    to_list,
    to_tensor,
)
from botorch_gittins.utils.arguments import Numbers

# The most numbers that the copies of a belief may hold together: 2 GB.
MAX_NUMBERS = 2**28


class Belief(ABC):
    """A posterior over the mean rewards of `K` arms, updated in place.

    Its tensors are float64, on the CPU, with shape `batch x K`. A new belief has no
    batch dimension; `replicate` adds one. Methods that take arm names check their
    input and are for unbatched beliefs; those that take tensors trust it.

    Attributes:
        arms: The names of the arms.
        pulls: How many rewards each arm has returned.
        totals: The sum of those rewards.
        pending: How many of each arm's pulls still await their reward.
    """

    # The tensors that make up the posterior.
    posterior: ClassVar[tuple[str, ...]]
    # Whether a pull teaches about its own arm only.
    independent: ClassVar[bool] = True

    def __init__(self, arms: int | Iterable[Arm]) -> None:
        self.arms = arm_names(arms)
        self._positions = {arm: i for i, arm in enumerate(self.arms)}
        self.pulls = torch.zeros(len(self.arms), dtype=torch.float64)
        self.totals = torch.zeros_like(self.pulls)
        self.pending = torch.zeros_like(self.pulls)

    @property
    @abstractmethod
    def mean(self) -> Tensor:
        """The posterior mean of each arm's mean reward."""

    @property
    @abstractmethod
    def variance(self) -> Tensor:
        """The posterior variance of each arm's mean reward."""

    @abstractmethod
    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Numbers | None = None
    ) -> Tensor:
        """The index of each arm's marginal posterior, with `horizon` pulls left."""

    @abstractmethod
    def log_improvement(self, threshold: Tensor, *, expected: bool) -> Tensor:
        """The log of `E[(mean reward - threshold)+]`, or of the chance of a gain."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Tensor:
        """One joint draw of the arms' mean rewards."""

    @abstractmethod
    def draw_totals(
        self, means: Tensor, arms: Tensor, pulls: int, rng: np.random.Generator
    ) -> Tensor:
        """Total rewards of `pulls` pulls of the arms at positions `arms`.

        Args:
            means: The true mean rewards, `batch x K`.
            arms: Positions, `batch x m`, which is also the result's shape.
            pulls: How often each is pulled.
            rng: The source of noise.
        """

    @abstractmethod
    def _condition(self, weights: Tensor, totals: Tensor) -> None:
        """Update the posterior with each arm's total weight and weighted reward."""

    @abstractmethod
    def _unit_weight(self) -> Tensor | float:
        """The weight of one ordinary pull of each arm."""

    @abstractmethod
    def _weigh(
        self, arms: Tensor, totals: Tensor, pulls: Tensor, noise: Numbers | None
    ) -> tuple[Tensor, Tensor]:
        """Check the rows of an update; return their totals and weights per pull."""

    def update(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        *,
        pulls: Numbers = 1,
        noise_variance: Numbers | None = None,
    ) -> None:
        """Learn from rewards. Each pull settles a pending pull of its arm, if any.

        A refused update changes nothing.

        Args:
            arm: An arm's name, or a list of names, which may repeat.
            reward: For each name, the **total** reward of its pulls.
            pulls: For each name, how many pulls earned that total.
            noise_variance: For each name, the noise of one of those pulls, where it
                differs from that of a Gaussian belief.
        """
        arms, counts = self._rows(arm, pulls)
        totals = to_tensor("reward", reward)
        if totals.numel() != len(arms):
            raise ValueError(
                f"`reward` has {totals.numel()} entries and `arm` has {len(arms)}. "
                "Give one reward for each name, repeating a name as needed."
            )
        totals = totals.flatten()
        if totals[counts == 0].any():
            raise ValueError(
                f"`reward` must be 0 where `pulls` is 0; got {totals[counts == 0]}."
            )
        totals, weight = self._weigh(arms, totals, counts, noise_variance)
        rows = torch.stack([counts, totals, counts * weight, totals * weight])
        sums = rows.new_zeros(4, len(self.arms)).index_add_(1, arms, rows)
        if not (sums + self.totals).isfinite().all():
            raise ValueError(
                f"`reward` {totals.abs().max():g} overflows. Rescale the rewards."
            )
        self._condition(sums[2], sums[3])
        self._count(sums[0], sums[1])

    def add_pending(self, arm: Arm | Iterable[Arm], pulls: Numbers = 1) -> None:
        """Note pulls whose rewards will come later, so that policies allow for them."""
        self.pending = self.pending.index_add(0, *self._rows(arm, pulls))

    def cancel_pending(self, arm: Arm | Iterable[Arm], pulls: Numbers = 1) -> None:
        """Forget pending pulls whose rewards will never come."""
        left = self.pending.index_add(0, *self._rows(arm, pulls), alpha=-1)
        if left.min() < 0:
            worst = int(left.argmin())
            raise ValueError(
                f"`pulls` cancels {self.pending[worst] - left[worst]:.0f} of arm "
                f"{self.arms[worst]!r}, which has {self.pending[worst]:.0f} pending. "
                "Cancel no more than `belief.pending`."
            )
        self.pending = left

    def recommend(self) -> Arm:
        """The arm with the highest posterior mean, which may not be the luckiest."""
        self.check_unbatched()
        return self.arms[int(self.mean.argmax())]

    def record(self, pulls: Tensor, totals: Tensor) -> None:
        """`update` for batches: each arm's pulls and total reward, `batch x K`."""
        weight = self._unit_weight()
        self._condition(pulls * weight, totals * weight)
        self._count(pulls, totals)

    def anticipate(self, pulls: Tensor) -> Self:
        """This belief if `pulls` returned just what it expects of them.

        Means stay and variances fall; the record of pulls is as it was. Without any
        pulls, the result is this belief itself.
        """
        if not pulls.any():
            return self
        belief, weights = self.copy(), pulls * self._unit_weight()
        belief._condition(weights, weights * self.mean)
        return belief

    def copy(self) -> Self:
        """An independent copy."""
        return self._expand(())

    def replicate(self, runs: int) -> Self:
        """Independent copies, along a new first batch dimension."""
        size = sum(tensor.numel() for tensor in self._tensors().values())
        if runs * size > MAX_NUMBERS:
            raise ValueError(
                f"`runs` = {runs:,} copies of this belief would take "
                f"{8e-9 * runs * size:.1f} GB. Use at most {MAX_NUMBERS // size:,} "
                "at a time, with a different seed each time."
            )
        return self._expand((runs,))

    @property
    def clock(self) -> Tensor:
        """The pulls made so far, pending ones included; `batch x 1`."""
        return (self.pulls + self.pending).sum(-1, keepdim=True)

    def check_unbatched(self) -> None:
        """Raise a `ValueError` if the belief has a batch dimension."""
        if self.pulls.dim() > 1:
            raise ValueError(
                f"`belief` has batch shape {tuple(self.pulls.shape[:-1])}, and this "
                "call takes one belief. For batches use `record` and `Policy.select`."
            )

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(arms={reprlib.repr(self.arms)}, "
            f"pulls={self.pulls.sum():.0f}, pending={self.pending.sum():.0f})"
        )

    def _per_arm(self, name: str, value: Numbers) -> Tensor:
        return broadcast(name, to_tensor(name, value), (len(self.arms),))

    def _rows(self, arm: Arm | Iterable[Arm], pulls: Numbers) -> tuple[Tensor, Tensor]:
        self.check_unbatched()
        try:
            positions = [self._positions[name] for name in to_list(arm)]
        except (KeyError, TypeError) as error:
            raise ValueError(
                f"`arm` must be among {reprlib.repr(self.arms)}; got {error}."
            ) from None
        counts = broadcast("pulls", to_tensor("pulls", pulls), (len(positions),))
        check_whole("pulls", counts, "It counts pulls.")
        return torch.tensor(positions, dtype=torch.long), counts.round()

    def _count(self, pulls: Tensor, totals: Tensor) -> None:
        self.pulls, self.totals = self.pulls + pulls, self.totals + totals
        self.pending = (self.pending - pulls).clamp_min_(0)

    def _tensors(self) -> dict[str, Tensor]:
        names = (*self.posterior, "pulls", "totals", "pending")
        return {name: getattr(self, name) for name in names}

    def _expand(self, batch: tuple[int, ...]) -> Self:
        belief = copy.copy(self)
        for name, tensor in self._tensors().items():
            setattr(belief, name, broadcast(name, tensor, (*batch, *tensor.shape)))
        return belief
