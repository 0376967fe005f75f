"""Beliefs about independent arms. A kind of outcome is data over this one core.

The posterior is conjugate: each arm is worth `count` pulls that earned `total`, so its
mean is their ratio. Results go into a ledger, from which the posterior is made anew.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, broadcast, to_list
from botorch_gittins.bandits.beliefs.base import MIN_PERIOD, Belief
from botorch_gittins.bandits.inference.cells import Cells, ratio
from botorch_gittins.bandits.inference.ledger import Label, Ledger
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.posterior import (
    conjugate_posterior,
    net_of_drift,
    net_of_periods,
    wandered,
)
from botorch_gittins.bandits.policies.traffic import check_traffic
from botorch_gittins.index.restless import restless_bonus
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range

# A learnt prior replaces a stated one, or a default, that it beats by this many nats.
STATED, DEFAULT = 7.0, 2.0
# A standard error given with a single mean counts as this many degrees of freedom.
_STATED_FREEDOM = 8


class FamilyBelief(Belief):
    """The base of a family of outcomes. A subclass sets `kind` and `law`.

    Its index, draws and tails are then Gaussian ones, unless it overrides them.

    Args:
        arms: The number of arms, or their names.
        mean: The prior mean, for all arms or for each. Learnt unless given.
        variance: The prior variance. Give it with `mean`.
        learn: If False, the prior and the noise are certain and nothing changes.

    Attributes:
        kind: The name under which the family is saved.
        law: How one pull's variance depends on its mean.
        learns_noise: Whether that variance has an unknown factor, its dispersion.
        drift: The variance that a mean gains at each pull of any arm, over that of one
            pull's noise. It is 0 until the data show that the arms change.
    """

    kinds: ClassVar[dict[str, type[FamilyBelief]]] = {}
    kind: ClassVar[str]
    law: ClassVar[NoiseLaw]
    learns_noise: bool = False
    # Whether periods may differ, so that an arm teaches nothing alone.
    has_periods = False
    posterior: ClassVar[tuple[str, ...]] = ("_total", "_count", "dispersion", "drift")

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            cls.kinds[cls.kind] = cls

    def __init__(
        self,
        arms: int | Iterable[Arm],
        *,
        mean: Numbers | None = None,
        variance: Numbers | None = None,
        learn: bool = True,
    ) -> None:
        super().__init__(arms)
        if (mean is None) != (variance is None) or (mean is None and not learn):
            raise ValueError(
                "Give both `mean` and `variance`, or let both be learnt; got "
                f"mean={mean}, variance={variance}, learn={learn}."
            )
        centre = self._per_arm(
            "mean", min(1, self.law.support[1] / 2) if mean is None else mean
        )
        spread = self._per_arm(
            "variance", self.law(centre) / 4 if variance is None else variance
        )
        check_range("mean", centre, *self.law.support, open_low=True, open_high=True)
        check_range("variance", spread, 0, 1e100, open_low=True)
        count = self.law(centre) / spread + self.law.square
        self._start(
            centre * count, count, 1.0, -math.inf if mean is None else STATED, learn
        )

    def _start(
        self, total: Tensor, count: Tensor, dispersion: Any, trust: float, learn: bool
    ) -> None:
        """Begin from a prior, which a learnt one must beat by `trust` nats."""
        self.prior = np.array(
            [total.numpy(), count.numpy(), np.broadcast_to(dispersion, len(total))]
        )
        self.trust, self.learn = trust, learn
        self.adopt(Ledger(Cells.empty(len(self.arms))))

    @property
    def mean(self) -> Tensor:
        return self._total / self._count

    @property
    def variance(self) -> Tensor:
        return self.noise_variance / (self._count - self.dispersion * self.law.square)

    @property
    def noise_variance(self) -> Tensor:  # type: ignore[override]
        return self.dispersion * self.law(self.mean)

    @property
    def knows_noise(self) -> bool:
        """Whether the noise is given, or has been measured."""
        unknown = self.learn and self.learns_noise and bool(self.law.constant)
        return not unknown or self.summary.freedom.sum() >= _STATED_FREEDOM

    def whittle_index(
        self, *, discount: float | None = None, horizon: float | Tensor | None = None
    ) -> Tensor:
        if not self.drift.any():
            return self.gittins_index(discount=discount, horizon=horizon)
        return self.mean + restless_bonus(
            lambda **future: self.gittins_index(**future) - self.mean,
            self.variance / self.noise_variance,
            self.drift,
            discount,
            horizon,
        )

    def check_rewards(self, totals: Tensor, pulls: Tensor) -> Tensor:
        """Raise unless `pulls` pulls can earn `totals`, and return them tidied."""
        low, high = self.law.support
        check_range(
            "reward", totals, low, remedy="Use a `GaussianBelief` for negative ones."
        )
        if (excess := totals > high * pulls + 1e-6).any():
            raise ValueError(
                f"`reward` cannot exceed `pulls` times {high:g}; got "
                f"{totals[excess][0]:g} in {pulls[excess][0]:g}."
            )
        return totals

    def update(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        *,
        pulls: Numbers = 1,
        noise_variance: Numbers | None = None,
        batch: Label | Iterable[Label | None] | None = None,
        final: bool = True,
        split: Numbers | None = None,
    ) -> None:
        """Learn from rewards. Each pull settles a pending pull of its arm, if any.

        An update of 20 pulls or more is a period: what its arms share is not held for
        or against any of them. A refused update changes nothing.

        Args:
            arm: An arm's name, or a list of names, which may repeat.
            reward: For each name, the **total** reward of its pulls.
            pulls: For each name, how many pulls earned that total. With `batch` it may
                be 0, for late rewards of pulls already reported.
            noise_variance: For each name, the variance of one of those pulls, if known.
            batch: The name of the period, such as a date, or one for each name. Results
                are added to any that it has.
            final: False if rewards are still arriving, so that the batch says nothing
                about the level and only compares its arms.
            split: The weights that were asked for, one for each arm of the belief. It
                warns if the pulls do not match them.
        """
        ledger = self._entered(arm, reward, pulls, noise_variance, batch, final, False)
        if split is not None:
            received = ledger.overall.pulls - self.ledger.overall.pulls
            check_traffic(self.arms, received, self._per_arm("split", split).numpy())
        self.adopt(ledger)

    def revise(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        *,
        pulls: Numbers,
        batch: Label | Iterable[Label],
        noise_variance: Numbers | None = None,
        final: bool = True,
    ) -> None:
        """`update`, but in place of what these arms have so far reported in `batch`."""
        self.adopt(
            self._entered(arm, reward, pulls, noise_variance, batch, final, True)
        )

    def _entered(
        self,
        arm: Any,
        reward: Numbers,
        pulls: Numbers,
        noise: Any,
        batch: Any,
        final: bool,
        anew: bool,
    ) -> Ledger:
        arms, counts, totals = self._results(arm, reward, pulls, late=batch is not None)
        totals = self.check_rewards(totals, counts.where(counts > 0, math.inf))
        rows, ledger = self._cells(counts.numpy(), totals.numpy(), noise), self.ledger
        if batch is None:
            is_period = not final or (self.learn and counts.sum() >= MIN_PERIOD)
            batch = f"#{len(ledger.periods)}" if is_period else None
        labels = to_list(batch)
        if all(label is None for label in labels):
            return ledger.adding_unbatched(
                rows, arms.numpy(), self.law if self.learn else None
            )
        labels = [x if isinstance(x, int | str) else str(x) for x in labels]
        if len(labels) not in (1, len(arms)):
            raise ValueError(
                f"`batch` must be one name, or one for each of {len(arms)} rows; got "
                f"{reprlib.repr(batch)}."
            )
        labels = labels * len(arms) if len(labels) == 1 else labels
        ledger = ledger.adding(rows, arms.numpy(), labels, final, anew)
        if totals[counts == 0].any():
            cells = ledger.rows[2]
            if cells.reward[cells.pulls == 0].any():
                raise ValueError(
                    f"`reward` is for pulls that `batch` {reprlib.repr(batch)} does "
                    "not have. Report them first, under the same name."
                )
            self.check_rewards(
                torch.from_numpy(cells.reward), torch.from_numpy(cells.pulls)
            )
        return ledger

    def _cells(self, pulls: np.ndarray, totals: np.ndarray, noise: Any) -> Cells:
        """A cell for each row. `noise` may be NaN where it is unknown."""
        zero = np.zeros_like(totals)
        if noise is None:
            return Cells(pulls, totals, pulls, totals, zero, zero, zero, zero)
        if not (self.learns_noise or self.law.constant):
            raise ValueError(
                f"`noise_variance` follows from the mean for {self.kind} rewards; got "
                f"{noise!r}. Leave it out, or use a `GaussianBelief`."
            )
        (given,), _ = as_tensors(noise_variance=noise)
        given = broadcast("noise_variance", given.detach().cpu(), totals.shape)
        check_range(
            "noise_variance",
            given[~given.isnan()],
            0,
            remedy="Give the square of the sd.",
        )
        known, variance = ~given.isnan().numpy(), given.nan_to_num().numpy()
        # The variance of a sample is evidence about the arm's, and that of a single
        # mean is believed. Neither makes a result certain by being 0.
        exact = (
            (variance > 0)
            & bool(self.law.constant)
            & ((pulls == 1) | (not self.learns_noise))
        )
        freedom = np.where(exact, _STATED_FREEDOM, known * (pulls - 1).clip(0))
        precision = ratio(exact, variance)
        return Cells(
            pulls,
            totals,
            pulls * ~exact,
            totals * ~exact,
            pulls * precision,
            totals * precision,
            freedom * variance,
            freedom,
        )

    def estimate_dispersion(self, cells: Cells) -> np.ndarray:
        """The noise's unknown factor, `batch x K`; by default the same for all arms."""
        weight, total = cells.evidence(self.prior[2])
        expected = cells.freedom * self.law(ratio(total, weight))
        found = ratio(
            cells.scatter.sum(-1, keepdims=True), expected.sum(-1, keepdims=True)
        )
        return np.where(found > 0, found, self.prior[2]) + 0 * total

    def adopt(self, ledger: Ledger) -> None:
        """Make the posterior from `ledger`."""
        self.ledger, dispersion = ledger, self.prior[2]
        self.summary, self.has_periods = ledger.overall, False
        drift = np.zeros(1)
        if self.learn:
            self.ledger = ledger.traced(self.law)
            is_free = self.learns_noise and self.law.constant
            ledger, drift = net_of_drift(
                self.ledger, self.law, 0 if is_free else dispersion.min()
            )
            estimate = self.estimate_dispersion if self.learns_noise else None
            self.summary, dispersion, self.has_periods = net_of_periods(
                ledger, self.law, dispersion, estimate
            )
        total, count, self.shared_variance = conjugate_posterior(
            self.summary,
            self.law,
            dispersion,
            self.prior,
            self.trust if self.learn else math.inf,
            self.has_periods,
        )
        if self.law.constant and drift.any():
            moved = wandered(self.summary, dispersion, drift)
            total, count = np.where(drift > 0, moved, [total, count + 0 * total])
        self._total, self._count = (
            torch.from_numpy(total),
            torch.from_numpy(count + 0 * total),
        )
        self.dispersion = torch.from_numpy(dispersion + 0 * total)
        self.drift = torch.from_numpy(drift + 0 * total)
        made = torch.from_numpy(self.summary.pulls.copy())
        self.pending = (self.pending - (made - self.pulls).clamp_min(0)).clamp_min(0)
        self.pulls, self.totals = made, torch.from_numpy(self.summary.reward.copy())

    def record(self, pulls: Tensor, totals: Tensor) -> None:
        rows = self._cells(pulls.numpy(), totals.numpy(), None)
        ledger = replace(self.ledger, unbatched=self.ledger.unbatched.plus(rows))
        # In a simulation, learning again after every 5% more pulls is enough.
        before, after = (
            int(20 * math.log1p(x.sum(-1).max()))
            for x in (self.pulls, self.pulls + pulls)
        )
        if self.pulls.dim() == 1 or (self.learn and after > before):
            self.adopt(ledger)
        else:
            self.ledger = ledger
            super().record(pulls, totals)

    def replicate(self, runs: int) -> Self:
        belief = super().replicate(runs)
        if self.ledger.periods:
            belief.ledger = Ledger(self.summary)
        return belief

    def against(self, leads: Tensor) -> Self:
        """This belief with the marked arm's variance moved onto each other arm."""
        belief, variance = self.copy(), self.variance
        widened = variance + (variance * leads).sum(-1, keepdim=True)
        factor = torch.where(leads, 1e9, variance / widened)
        belief._total, belief._count = self._total * factor, self._count * factor
        return belief

    def assuming(self, mean: Tensor, variance: Tensor, noise: Tensor) -> Self:
        """This belief with the moments that a wider model gives its arms."""
        belief = self.copy()
        mean = torch.from_numpy(self.law.inside(mean.numpy(), self.mean.numpy() / 10))
        if self.learns_noise and not self.summary.freedom.any():
            belief.dispersion = noise / self.law(mean)
        count = self.law(mean) / variance + self.law.square
        belief._count = belief.dispersion * count.maximum(self.law(mean) / variance / 2)
        belief._total = mean * belief._count
        return belief

    def conjugate(self) -> Self:
        """This belief had its prior been certain, and its periods alike."""
        belief = self.copy()
        if self.learn:
            belief.learn = False
            belief.adopt(self.ledger)
            for name, tensor in belief._tensors().items():
                setattr(belief, name, tensor.expand_as(self.pulls).clone())
        return belief

    def add_arm(self, arm: Arm) -> None:
        """Add an arm, with the arms' average prior; or bring back a retired one."""
        if arm in self.arms:
            return super().add_arm(arm)
        self._append(arm)
        self.prior = np.c_[self.prior, self.prior.mean(-1)]
        self.adopt(self.ledger.widened())

    def _condition(self, pulls: Tensor, totals: Tensor) -> None:
        self._total, self._count = self._total + totals, self._count + pulls
