"""Named arms, and the record of their pulls."""

from __future__ import annotations

import copy
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from botorch_gittins.bandits.arguments import (
    Arm,
    arm_names,
    broadcast,
    check_order,
    check_whole,
    to_list,
    to_tensor,
)
from botorch_gittins.utils.arguments import Numbers, check_range


@dataclass
class _Counter:
    """It is shared with a belief's views, which are made anew for each call."""

    clock: int = -1
    count: int = 0


class Record:
    """What has been asked of `K` arms, and what they have paid.

    Attributes:
        arms: The names of the arms.
        pulls: How many rewards each arm has returned.
        totals: The sum of those rewards.
        pending: How many of each arm's pulls still await their reward.
        retired: The arms that are no longer served.
    """

    retired: frozenset[Arm] = frozenset()

    def __init__(self, arms: int | Iterable[Arm]) -> None:
        self.arms = arm_names(arms)
        self._positions = {arm: i for i, arm in enumerate(self.arms)}
        self.pulls = torch.zeros(len(self.arms), dtype=torch.float64)
        self.totals = torch.zeros_like(self.pulls)
        self.pending = torch.zeros_like(self.pulls)
        self._assigned = _Counter()

    @property
    def clock(self) -> Tensor:
        """The pulls made so far, pending ones included; `batch x 1`."""
        return (self.pulls + self.pending).sum(-1, keepdim=True)

    def count_assignment(self) -> int:
        """How many came before this one since the clock last moved."""
        assigned, clock = self._assigned, int(self.clock)
        assigned.count = assigned.count + 1 if assigned.clock == clock else 0
        assigned.clock = clock
        return assigned.count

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

    def _results(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        pulls: Numbers,
        late: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The checked rows of an update: positions, pulls and totals."""
        arms, counts = self._rows(arm, pulls)
        for name, column in (("reward", reward), ("pulls", pulls)):
            check_order(name, column, arm)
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

    def _tally(self, pulls: Tensor, totals: Tensor) -> None:
        self.pulls, self.totals = self.pulls + pulls, self.totals + totals
        self.pending = (self.pending - pulls).clamp_min_(0)

    def _append(self, arm: Arm) -> None:
        self.check_unbatched()
        self.arms = arm_names([*self.arms, *to_list(arm)[:1]])
        self._positions = {name: i for i, name in enumerate(self.arms)}
        for name in ("pulls", "totals", "pending"):
            setattr(self, name, pad(getattr(self, name), (0, 1)))
