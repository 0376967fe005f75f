"""What every belief shares: a posterior, its index and its draws."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import (
    Arm,
    broadcast,
)
from botorch_gittins.bandits.beliefs.record import Record
from botorch_gittins.index.improvement import log_improvement
from botorch_gittins.index.table import gaussian_index
from botorch_gittins.utils.arguments import Numbers

# The most numbers that the copies of a belief may hold together: 2 GB.
MAX_NUMBERS = 2**28
# Stands in for a variance of 0 where one must divide by it.
TINY = 1e-150
# An update of at least this many pulls is a period.
MIN_PERIOD = 20


def normal(like: Tensor, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(tuple(like.shape)))


class Belief(Record, ABC):
    """A posterior over the mean rewards of `K` arms, updated in place.

    Its tensors are float64, on the CPU, with shape `batch x K`. A new belief has no
    batch dimension; `replicate` adds one. Methods that take arm names check their
    input and are for unbatched beliefs; those that take tensors trust it.

    Attributes:
        noise_variance: The variance of one reward around its arm's mean.
    """

    # The tensors that make up the posterior.
    posterior: ClassVar[tuple[str, ...]]
    # Whether a pull teaches about its own arm only.
    independent: ClassVar[bool] = True
    noise_variance: Tensor
    maximize = True

    @property
    def sign(self) -> int:
        """1 if greater means are better, and -1 if lesser ones are."""
        return 1 if self.maximize else -1

    def as_rewards(self) -> Belief:
        """A view for choosing arms, in which greater means are better."""
        return self

    @property
    @abstractmethod
    def mean(self) -> Tensor:
        """The posterior mean of each arm's mean reward."""

    @property
    @abstractmethod
    def variance(self) -> Tensor:
        """The posterior variance of each arm's mean reward."""

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Numbers | None = None
    ) -> Tensor:
        """The index of each arm's marginal posterior, with `horizon` pulls left."""
        moments = self.mean, self.variance, self.noise_variance
        return gaussian_index(*moments, discount=discount, horizon=horizon)

    def whittle_index(
        self, *, discount: float | None = None, horizon: float | Tensor | None = None
    ) -> Tensor:
        """The index that allows for any drift learnt; Gittins' if there is none."""
        return self.gittins_index(discount=discount, horizon=horizon)

    def log_improvement(self, threshold: Tensor, *, expected: bool) -> Tensor:
        """The log of `E[(mean reward - threshold)+]`, or of the chance of a gain."""
        gap, sigma = self.mean - threshold, self.variance.clamp_min(TINY).sqrt()
        return (
            log_improvement(gap, sigma)
            if expected
            else torch.special.log_ndtr(gap / sigma)
        )

    def sample(self, rng: np.random.Generator) -> Tensor:
        """One joint draw of the arms' mean rewards."""
        return self.mean + self.variance.sqrt() * normal(self.pulls, rng)

    @property
    def estimate(self) -> np.ndarray:
        """The means to report, for an unbatched belief."""
        return self.mean.numpy()

    def exposure(self) -> tuple[np.ndarray, np.ndarray | float]:
        """The pulls that `estimate` applies to, and how far it has drifted since."""
        return self.pulls.numpy(), 0.0

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Many joint draws of an unbatched belief, `count x K`."""
        return self.replicate(count).sample(rng).numpy()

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
        sigma = (pulls * self.noise_variance.gather(-1, arms)).sqrt()
        return pulls * means.gather(-1, arms) + sigma * normal(arms, rng)

    @abstractmethod
    def _condition(self, pulls: Tensor, totals: Tensor) -> None:
        """Update the posterior with each arm's ordinary pulls and their reward."""

    @abstractmethod
    def update(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        *,
        pulls: Numbers = 1,
        noise_variance: Numbers | None = None,
    ) -> None:
        """Learn from the **total** `reward` of `pulls` pulls, for each arm named."""

    def recommend(self, among: Iterable[Arm] | None = None) -> Arm:
        """The arm with the best posterior mean, which may not be the luckiest.

        Of independent arms, one that has never been pulled comes last.
        """
        self.check_unbatched()
        allowed = self.serving(among).servable()
        if self.independent and (allowed & (self.pulls > 0)).any():
            allowed &= self.pulls > 0
        return self.arms[
            int((self.sign * self.mean).masked_fill(~allowed, -torch.inf).argmax())
        ]

    def record(self, pulls: Tensor, totals: Tensor) -> None:
        """`update` for batches: each arm's pulls and total reward, `batch x K`."""
        self._condition(pulls, totals)
        self._tally(pulls, totals)

    def anticipate(self, pulls: Tensor) -> Self:
        """This belief if `pulls` returned just what it expects of them.

        Means stay and variances fall; the record of pulls is as it was. Without any
        pulls, the result is this belief itself.
        """
        if not pulls.any():
            return self
        belief = self.copy()
        belief._condition(pulls, pulls * self.mean)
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

    def _tensors(self) -> dict[str, Tensor]:
        names = (*self.posterior, "pulls", "totals", "pending")
        return {name: getattr(self, name) for name in names}

    def _expand(self, batch: tuple[int, ...]) -> Self:
        belief = copy.copy(self)
        belief._assigned = copy.copy(self._assigned)
        for name, tensor in self._tensors().items():
            setattr(belief, name, broadcast(name, tensor, (*batch, *tensor.shape)))
        return belief
