"""Beliefs about arms that pay 0 or 1."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import torch
from scipy import special
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, check_whole
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.posterior import DEFAULT, STATED
from botorch_gittins.index.bernoulli_table import bernoulli_index
from botorch_gittins.utils.arguments import Numbers, check_range

_UNDERFLOW = 1e-280


class BetaBelief(FamilyBelief):
    """Beta posteriors over the success rates of Bernoulli arms.

    Args:
        arms: The number of arms, or their names.
        alpha: The prior's count of wins, for all arms or for each.
        beta: The prior's count of losses. With neither, the prior is uniform until the
            data show a level and a spread.
        learn: If False, the prior is certain and nothing changes.
        maximize: If False, policies and reports seek the lowest rate.

    Example:
        >>> belief = BetaBelief(["red", "blue"])
        >>> belief.update("red", 30, pulls=1000)
    """

    kind, law = "beta", NoiseLaw(linear=1, square=-1)

    def __init__(
        self,
        arms: int | Iterable[Arm],
        *,
        alpha: Numbers | None = None,
        beta: Numbers | None = None,
        learn: bool = True,
        maximize: bool = True,
    ) -> None:
        Belief.__init__(self, arms)
        wins = self._per_arm("alpha", 1 if alpha is None else alpha)
        losses = self._per_arm("beta", 1 if beta is None else beta)
        for name, counts in (("alpha", wins), ("beta", losses)):
            check_range(name, counts, 1e-100, 1e100, remedy="A uniform prior has 1.")
        trust = DEFAULT if alpha is None and beta is None else STATED
        self._start(wins, wins + losses, 1.0, trust, learn, maximize)

    @property
    def alpha(self) -> Tensor:
        return self._total / self.dispersion

    @property
    def beta(self) -> Tensor:
        return ((self._count - self._total) / self.dispersion).clamp_min(1e-100)

    def _negated(self) -> FamilyBelief:
        """The failures are the rewards."""
        view = self.copy()
        view._total, view.totals = self.beta * self.dispersion, self.pulls - self.totals
        return view

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Numbers | None = None
    ) -> Tensor:
        return bernoulli_index(
            self.alpha, self.beta, discount=discount, horizon=horizon
        )

    def log_improvement(self, threshold: Tensor, *, expected: bool) -> Tensor:
        a, b = self.alpha.numpy(), self.beta.numpy()
        gap = (1 - threshold).clamp(0, 1).numpy()
        gain = torch.from_numpy(special.betainc(b, a, gap))
        if expected:
            above = torch.from_numpy(special.betainc(b, a + 1, gap))
            gain = self.mean * above - threshold * gain
        # Where the exact tail underflows, a normal one still ranks the arms.
        rough = super().log_improvement(threshold, expected=expected)
        return torch.where(gain > _UNDERFLOW, gain.log(), rough + math.log(_UNDERFLOW))

    def sample(self, rng: np.random.Generator) -> Tensor:
        return torch.from_numpy(rng.beta(self.alpha.numpy(), self.beta.numpy()))

    def draw_totals(
        self, means: Tensor, arms: Tensor, pulls: int, rng: np.random.Generator
    ) -> Tensor:
        rates = means.gather(-1, arms).numpy()
        # One uniform a pull keeps the luck of different policies in step.
        if pulls == 1:
            return torch.from_numpy(rng.random(rates.shape) < rates).double()
        return torch.from_numpy(rng.binomial(pulls, rates)).double()

    def check_rewards(self, totals: Tensor, pulls: Tensor) -> Tensor:
        remedy = (
            "It counts successes: give 0 or 1, or their number together with `pulls`. "
            "For other rewards use a `GaussianBelief`."
        )
        check_whole("reward", totals, remedy)
        return super().check_rewards(totals.round(), pulls)
