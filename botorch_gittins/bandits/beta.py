"""Beliefs about arms that pay 0 or 1."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import torch
from scipy import special
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, check_whole
from botorch_gittins.bandits.belief import Belief
from botorch_gittins.bandits.gaussian import log_gaussian_improvement
from botorch_gittins.index.bernoulli_table import bernoulli_index
from botorch_gittins.utils.arguments import Numbers, check_range

_UNDERFLOW = 1e-280


class BetaBelief(Belief):
    """Independent Beta posteriors over the success rates of Bernoulli arms.

    Args:
        arms: The number of arms, or their names.
        alpha: The prior's count of wins, for all arms or for each.
        beta: The prior's count of losses.

    Example:
        >>> belief = BetaBelief(["red", "blue"])
        >>> belief.update("red", 30, pulls=1000)
    """

    posterior = ("alpha", "beta")

    def __init__(
        self, arms: int | Iterable[Arm], *, alpha: Numbers = 1.0, beta: Numbers = 1.0
    ) -> None:
        super().__init__(arms)
        self.alpha = self._per_arm("alpha", alpha)
        self.beta = self._per_arm("beta", beta)
        for name in self.posterior:
            remedy = "A uniform prior has 1."
            check_range(name, getattr(self, name), 1e-100, 1e100, remedy=remedy)

    @property
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Tensor:
        count = self.alpha + self.beta
        return self.alpha * self.beta / (count * count * (count + 1))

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
        rough = log_gaussian_improvement(self, threshold, expected=expected)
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

    def _condition(self, weights: Tensor, totals: Tensor) -> None:
        self.alpha, self.beta = self.alpha + totals, self.beta + (weights - totals)

    def _unit_weight(self) -> float:
        return 1.0

    def _weigh(
        self, arms: Tensor, totals: Tensor, pulls: Tensor, noise: Numbers | None
    ) -> tuple[Tensor, Tensor]:
        if noise is not None:
            raise ValueError(
                f"`noise_variance` has no meaning for binary rewards; got {noise!r}. "
                "Leave it out, or use a `GaussianBelief`."
            )
        remedy = (
            "It counts successes: give 0 or 1, or their number together with `pulls`. "
            "For other rewards use a `GaussianBelief`."
        )
        check_whole("reward", totals, remedy)
        if (excess := totals.round() > pulls).any():
            raise ValueError(
                f"`reward` cannot exceed `pulls`; got {totals[excess][0]:g} in "
                f"{pulls[excess][0]:g}. {remedy}"
            )
        return totals.round(), torch.ones_like(totals)
