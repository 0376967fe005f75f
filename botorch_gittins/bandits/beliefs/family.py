"""Beliefs about independent arms. A kind of outcome is data over this one core.

The posterior is conjugate: each arm is worth `count` pulls that earned `total`, so its
mean is their ratio. Results go into a ledger, from which the posterior is made anew
when it is next read. Single pulls update it directly, and join the ledger in groups.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.intake import Intake
from botorch_gittins.bandits.inference.cells import Cells
from botorch_gittins.bandits.inference.dispersion import (
    Overdispersion,
    by_arm,
    excess_by_arm,
)
from botorch_gittins.bandits.inference.ledger import Label, Ledger
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.posterior import STATED, Assumptions, Posterior
from botorch_gittins.bandits.policies.traffic import check_traffic
from botorch_gittins.index.restless import restless_bonus
from botorch_gittins.utils.arguments import Numbers, check_range

# All is learnt anew after this share more single pulls, or at most so many.
_RELEARN, _MOST_RECENT = 0.05, 100
_ONE_NUMBER = int, float, np.integer, np.floating, np.bool_
_ONE_PULL = torch.ones(1, dtype=torch.float64)


class FamilyBelief(Intake, Belief):
    """The base of a family of outcomes. A subclass sets `kind` and `law`.

    Its index, draws and tails are then Gaussian ones, unless it overrides them.

    Args:
        arms: The number of arms, or their names.
        mean: The prior mean, for all arms or for each. Learnt unless given.
        variance: The prior variance. Give it with `mean`.
        learn: If False, the prior and the noise are certain and nothing changes.
        maximize: If False, policies and reports seek the least mean.

    Attributes:
        kind: The name under which the family is saved.
        law: How one pull's variance depends on its mean.
        learns_noise: Whether that variance has a factor, its dispersion, of any size.
        overdispersion: If not, how that factor may be above 1 all the same.
    """

    kinds: ClassVar[dict[str, type[FamilyBelief]]] = {}
    kind: ClassVar[str]
    overdispersion: ClassVar[Overdispersion] = Overdispersion(chance=0.06, size=1.25)
    posterior: ClassVar[tuple[str, ...]] = ("_total", "_count", "dispersion", "drift")
    # Whether the moments are no longer those of `fit`.
    is_view = False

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
        maximize: bool = True,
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
        trust = -math.inf if mean is None else STATED
        self._start(centre * count, count, 1.0, trust, learn, maximize)

    def _start(
        self,
        total: Tensor,
        count: Tensor,
        dispersion: Any,
        trust: float,
        learn: bool,
        maximize: bool,
    ) -> None:
        """Begin from a prior, which a learnt one must beat by `trust` nats."""
        self.prior = np.array(
            [total.numpy(), count.numpy(), np.broadcast_to(dispersion, len(total))]
        )
        self.trust, self.learn, self.maximize = trust, learn, bool(maximize)
        self.adopt(Ledger(Cells.empty(len(self.arms))))

    @classmethod
    def estimate_dispersion(cls, cells: Cells, stated: np.ndarray) -> np.ndarray:
        """The noise's factor by which to choose arms, `batch x K`."""
        return (by_arm if cls.learns_noise else excess_by_arm)(cells, cls.law, stated)

    def _posterior_of(self, ledger: Ledger) -> Posterior:
        is_stated = bool(self.law.constant) and not self.learns_noise
        assumed = Assumptions(
            self.law,
            self.prior,
            self.trust,
            self.learn,
            None if self.learns_noise else self.overdispersion,
            None if is_stated else self.estimate_dispersion,
            self.sign,
        )
        return Posterior(ledger.traced(self.law) if self.learn else ledger, assumed)

    def adopt(self, ledger: Ledger) -> None:
        """Take `ledger` as all the results."""
        self.fit = self._posterior_of(ledger)
        self.ledger = self.fit.ledger
        # The positions and rewards of the single pulls that the ledger lacks.
        self.recent: tuple[tuple[int, float], ...] = ()
        for name in FamilyBelief.posterior:
            vars(self).pop(name, None)
        made, totals = (torch.tensor(x) for x in ledger.overall[:2])
        self.pending = (self.pending - (made - self.pulls).clamp_min(0)).clamp_min(0)
        self.pulls, self.totals = made, totals

    def settled(self) -> Posterior:
        """`fit`, with the latest single pulls in its ledger."""
        return self._posterior_of(self._whole_ledger()) if self.recent else self.fit

    def _whole_ledger(self) -> Ledger:
        if not self.recent:
            return self.ledger
        arms, rewards = map(np.array, zip(*self.recent, strict=True))
        cells = self._cells(np.ones(len(arms)), rewards, None)
        return self.ledger.adding_unbatched(cells, arms, None)

    def _as_tensor(self, x: np.ndarray) -> Tensor:
        return torch.from_numpy(x + np.zeros(self.pulls.shape))

    @cached_property
    def _total(self) -> Tensor:
        return self._as_tensor(self.fit.conjugate.total)

    @cached_property
    def _count(self) -> Tensor:
        return self._as_tensor(self.fit.conjugate.weight)

    @cached_property
    def dispersion(self) -> Tensor:
        """The factor on each arm's noise."""
        return self._as_tensor(self.fit.dispersion)

    @cached_property
    def drift(self) -> Tensor:
        """The variance that a mean gains at each pull of any arm, over that of one
        pull's noise. It is 0 until the data show that the arms change."""
        return self._as_tensor(self.fit.drift)

    @property
    def mean(self) -> Tensor:
        return self._total / self._count

    @property
    def variance(self) -> Tensor:
        return self.noise_variance / (self._count - self.dispersion * self.law.square)

    @property
    def noise_variance(self) -> Tensor:  # type: ignore[override]
        return self.dispersion * self.law(self.mean)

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

    @property
    def estimate(self) -> np.ndarray:
        """Unlike `mean`, it allows in full for the chance that the arms are alike."""
        fit = self.settled()
        if self.is_view or (pooled := fit.conjugate.pooled) is None:
            return self.mean.numpy()
        total, count, *_ = fit.matched(pooled)
        return total / count

    def exposure(self) -> tuple[np.ndarray, np.ndarray | float]:
        if not self.learn:
            return super().exposure()
        found = self.settled().estimates
        return found.exposure, found.mean - found.past_mean

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Once the prior is learnt, the draws share the errors in it."""
        if self.is_view or (pooled := self.settled().conjugate.pooled) is None:
            return super().draws(count, rng)
        many = self.replicate(count)
        many.dispersion = torch.tensor(pooled.evidence.dispersion).expand(count, -1)
        many._total, many._count = map(
            torch.from_numpy, pooled.draw(self.law, count, rng)
        )
        shift = self.estimate - pooled.moments(self.law)[0]
        return (many.sample(rng).numpy() + shift).clip(*self.law.support)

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
                For a rate with repeat users, it is `pulls` times the square of the
                rate's standard error by user.
            batch: The name of the period, such as a date, or one for each name. Results
                are added to any that it has.
            final: False if rewards are still arriving. The batch then steers traffic,
                but intervals and the verdict wait for it.
            split: The weights that were asked for, one for each arm of the belief. It
                warns if the pulls do not match them.
        """
        is_plain = final and noise_variance is None and batch is None and split is None
        if is_plain and self._is_one_pull(arm, reward, pulls):
            self.add_pull(self.positions("arm", arm)[0], float(reward))  # type: ignore[arg-type]
            if len(self.recent) >= self._most_recent():
                self.adopt(self._whole_ledger())
            return
        before = self._whole_ledger()
        ledger = self._entered(
            before, arm, reward, pulls, noise_variance, batch, final, anew=False
        )
        if split is not None:
            received = ledger.overall.pulls - before.overall.pulls
            check_traffic(self.arms, received, self._per_arm("split", split).numpy())
        self.adopt(ledger)

    def _is_one_pull(self, arm: Any, reward: Any, pulls: Any) -> bool:
        return (
            isinstance(arm, str | int | np.integer)
            and isinstance(pulls, _ONE_NUMBER)
            and isinstance(reward, _ONE_NUMBER)
            and pulls == 1 == self.pulls.dim()
            and abs(float(reward)) < 1e100
        )

    def add_pull(self, position: int, reward: float) -> None:
        """The conjugate update for one pull, with the prior and the noise held."""
        given = torch.from_numpy(np.array([reward]))
        reward = self.check_rewards(given, _ONE_PULL).item()
        pull = np.zeros(len(self.arms))
        pull[position] = 1
        pulls, totals = torch.from_numpy(pull), torch.from_numpy(reward * pull)
        self._condition(pulls, totals)
        self._tally(pulls, totals)
        self.recent = (*self.recent, (position, reward))

    def _most_recent(self) -> float:
        """Under drift, a mean forgets in about `1 / sqrt(drift)` pulls."""
        pulls, drift = self.fit.summary.pulls.sum(), self.fit.drift.item()
        return min(_RELEARN * pulls, _MOST_RECENT, 0.1 / math.sqrt(drift + 1e-30))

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
        before = self._whole_ledger()
        self.adopt(
            self._entered(
                before, arm, reward, pulls, noise_variance, batch, final, anew=True
            )
        )

    def record(self, pulls: Tensor, totals: Tensor) -> None:
        ledger, cells = (
            self._whole_ledger(),
            self._cells(pulls.numpy(), totals.numpy(), None),
        )
        ledger = replace(ledger, unbatched=ledger.unbatched.plus(cells))
        before, after = (
            int(math.log1p(x.sum(-1).max()) / _RELEARN)
            for x in (self.pulls, self.pulls + pulls)
        )
        if self.pulls.dim() == 1 or (self.learn and after > before):
            self.adopt(ledger)
        else:
            super().record(pulls, totals)
            self.ledger, self.recent = ledger, ()

    def replicate(self, runs: int) -> Self:
        belief = super().replicate(runs)
        if self.ledger.periods:
            belief.ledger = Ledger(self.fit.summary)
        return belief

    def as_rewards(self) -> FamilyBelief:
        if self.maximize:
            return self
        view = self._negated()
        view.maximize, view.is_view = True, True
        return view

    def _negated(self) -> FamilyBelief:
        """A skewed posterior's lower tail is short, and a normal one stands for it."""
        view = _Normal.__new__(_Normal)
        vars(view).update(vars(self))
        view.dispersion, view.drift = self.noise_variance, self.drift
        view._count = self.noise_variance / self.variance
        view._total, view.totals = -self.mean * view._count, -self.totals
        return view

    def sure_of(self, arms: Tensor) -> Self:
        """This belief with no doubt about the arms that are marked."""
        belief, factor = self.copy(), torch.where(arms, 1e9, 1.0)
        belief._total, belief._count = self._total * factor, self._count * factor
        return belief

    def assuming(self, mean: Tensor, variance: Tensor, noise: Tensor) -> Self:
        """This belief with the moments that a wider model gives its arms."""
        belief = self.copy()
        mean = torch.from_numpy(self.law.inside(mean.numpy(), self.mean.numpy() / 10))
        if self.learns_noise and not self.fit.summary.freedom.any():
            belief.dispersion = noise / self.law(mean)
        count = self.law(mean) / variance + self.law.square
        belief._count = belief.dispersion * count.maximum(self.law(mean) / variance / 2)
        belief._total, belief.is_view = mean * belief._count, True
        return belief

    def conjugate(self) -> Self:
        """This belief had its prior been certain, and its periods alike."""
        if self.is_view or not self.maximize:
            raise ValueError(
                "`belief` has `maximize=False`, which the exact solver does not take. "
                "Count the other outcome as the success."
            )
        belief = copy.copy(self)
        if self.learn:
            belief.learn = False
            belief.adopt(self._whole_ledger())
            belief.pulls, belief.totals = self.pulls, self.totals
        return belief.copy()

    def add_arm(self, arm: Arm) -> None:
        """Add an arm, with the arms' average prior; or bring back a retired one."""
        if arm in self.arms:
            return super().add_arm(arm)
        ledger = self._whole_ledger()
        self._append(arm)
        self.prior = np.c_[self.prior, self.prior.mean(-1)]
        self.adopt(ledger.widened())

    def _condition(self, pulls: Tensor, totals: Tensor) -> None:
        self._total, self._count = self._total + totals, self._count + pulls


class _Normal(FamilyBelief):
    law = NoiseLaw(constant=1)
