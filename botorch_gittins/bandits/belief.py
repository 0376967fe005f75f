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
from botorch_gittins.index.improvement import log_improvement
from botorch_gittins.index.table import gaussian_index
from botorch_gittins.utils.arguments import Numbers, check_range

# The most numbers that the copies of a belief may hold together: 2 GB.
MAX_NUMBERS = 2**28
# Stands in for a variance of 0 where one must divide by it.
TINY = 1e-150


def normal(like: Tensor, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(tuple(like.shape)))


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
        noise_variance: The variance of one reward around its arm's mean.
        retired: The arms that are no longer served.
    """

    # The tensors that make up the posterior.
    posterior: ClassVar[tuple[str, ...]]
    # Whether a pull teaches about its own arm only.
    independent: ClassVar[bool] = True
    noise_variance: Tensor
    retired: frozenset[Arm] = frozenset()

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

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Numbers | None = None
    ) -> Tensor:
        """The index of each arm's marginal posterior, with `horizon` pulls left."""
        moments = self.mean, self.variance, self.noise_variance
        return gaussian_index(*moments, discount=discount, horizon=horizon)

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

    def _results(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        pulls: Numbers,
        late: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The checked rows of an update: positions, pulls and totals."""
        arms, counts = self._rows(arm, pulls)
        totals = to_tensor("reward", reward).flatten()
        if len(totals) != len(arms):
            raise ValueError(
                f"`reward` has {len(totals)} entries and `arm` has {len(arms)}. "
                "Give one reward for each name, repeating a name as needed."
            )
        if not late and totals[counts == 0].any():
            raise ValueError(
                f"`reward` must be 0 where `pulls` is 0; got {totals[counts == 0]}."
            )
        check_range("reward", totals, -1e100, 1e100, remedy="Rescale the rewards.")
        return arms, counts, totals

    def retire(self, arm: Arm | Iterable[Arm]) -> None:
        """Stop serving and recommending an arm. Its results still inform the others."""
        retired = self.retired | {self.arms[i] for i in self._rows(arm, 1)[0]}
        if len(retired) == len(self.arms):
            raise ValueError(f"Retiring `arm` {arm!r} would leave none. Add one first.")
        self.retired = retired

    def add_arm(self, arm: Arm) -> None:
        """Bring back a retired arm."""
        if arm not in self.retired:
            raise ValueError(
                f"`arm` {arm!r} is not retired, so it cannot be added. Only a belief "
                "about independent arms takes new ones."
            )
        self.retired = self.retired - {arm}

    def serving(self, among: Iterable[Arm] | None) -> Self:
        """A view in which all arms but those named, if any are, have been retired."""
        if among is None:
            return self
        view, named = (
            copy.copy(self),
            {self.arms[i] for i in self.positions("among", among)},
        )
        view.retired = frozenset(self.arms) - (named - self.retired)
        if len(view.retired) == len(self.arms):
            raise ValueError(
                f"`among` must name an arm that is not retired; got {among!r}."
            )
        return view

    def servable(self) -> Tensor:
        """Which arms are not retired."""
        mask = torch.ones(len(self.arms), dtype=torch.bool)
        mask[self.positions("retired", self.retired)] = False
        return mask

    def positions(self, name: str, arms: Arm | Iterable[Arm]) -> list[int]:
        """Where the arms that the argument `name` lists stand."""
        try:
            return [self._positions[arm] for arm in to_list(arms)]
        except (KeyError, TypeError) as error:
            raise ValueError(
                f"`{name}` must be among {reprlib.repr(self.arms)}; got {error}."
            ) from None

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

    def recommend(self, among: Iterable[Arm] | None = None) -> Arm:
        """The arm with the highest posterior mean, which may not be the luckiest.

        Of independent arms, one that has never been pulled comes last.
        """
        self.check_unbatched()
        allowed = self.serving(among).servable()
        if self.independent and (allowed & (self.pulls > 0)).any():
            allowed &= self.pulls > 0
        return self.arms[int(self.mean.masked_fill(~allowed, -torch.inf).argmax())]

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
        positions = self.positions("arm", arm)
        counts = broadcast("pulls", to_tensor("pulls", pulls), (len(positions),))
        check_whole("pulls", counts, "It counts pulls.")
        return torch.tensor(positions, dtype=torch.long), counts.round()

    def _tally(self, pulls: Tensor, totals: Tensor) -> None:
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
