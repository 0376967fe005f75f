"""Beliefs about arms whose rewards are their means plus Gaussian noise."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import MIN_PERIOD, TINY, Belief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.inference.cells import Cells, ratio
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.posterior import DEFAULT, STATED
from botorch_gittins.index.student import student_bonus
from botorch_gittins.utils.arguments import Numbers, check_range

# An arm's noise is that of all arms, as if shown by this many of its own pulls.
_COMMON_NOISE = 10


class GaussianBelief(FamilyBelief):
    """Normal posteriors over the arms' means.

    What is not given starts at 0, 1 and 1, and is learnt once the data differ.

    Args:
        arms: The number of arms, or their names.
        mean: The prior mean, for all arms or for each.
        variance: The prior variance.
        noise_variance: The variance of one reward around its arm's mean.
        learn: If False, the prior and the noise are certain and nothing changes.
        maximize: If False, policies and reports seek the least mean.

    Example:
        >>> belief = GaussianBelief(3, mean=20, variance=25, noise_variance=[1, 4, 9])
        >>> belief.update([0, 0, 2], [21.3, 19.8, 26.0])
    """

    kind, law = "gaussian", NoiseLaw(constant=1)

    def __init__(
        self,
        arms: int | Iterable[Arm],
        *,
        mean: Numbers | None = None,
        variance: Numbers | None = None,
        noise_variance: Numbers | None = None,
        learn: bool = True,
        maximize: bool = True,
    ) -> None:
        Belief.__init__(self, arms)
        self.learns_noise = noise_variance is None
        centre = self._per_arm("mean", 0 if mean is None else mean)
        spread = self._per_arm("variance", 1 if variance is None else variance)
        noise = self._per_arm(
            "noise_variance", 1 if noise_variance is None else noise_variance
        )
        check_range("variance", spread, 0, 1e100)
        check_range(
            "noise_variance", noise, 0, 1e100, remedy="Give the square of the sd."
        )
        # Exact rewards are ones whose noise is lost in rounding.
        spread = spread.clamp_min(TINY**0.5)
        noise = noise.maximum(1e-40 * spread)
        trust = DEFAULT if mean is None and variance is None else STATED
        self._start(
            centre * noise / spread,
            noise / spread,
            noise.numpy(),
            trust,
            learn,
            maximize,
        )

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Numbers | None = None
    ) -> Tensor:
        index = super().gittins_index(discount=discount, horizon=horizon)
        if not (self.learn and self.learns_noise):
            return index
        own = self.fit.summary.freedom
        freedom = np.minimum(own + _COMMON_NOISE, own.sum(-1, keepdims=True))
        sd, pulls = self.variance.sqrt(), self.noise_variance / self.variance
        bonus = student_bonus(
            (index - self.mean) / sd, pulls, torch.from_numpy(freedom)
        )
        return index.where(self.dispersion == 1, self.mean + sd * bonus)

    def _negated(self) -> FamilyBelief:
        view = self.copy()
        view._total, view.totals = -self._total, -self.totals
        return view

    @classmethod
    def estimate_dispersion(cls, cells: Cells, stated: np.ndarray) -> np.ndarray:
        """Each arm's expected noise variance."""
        weight, total = cells.evidence(stated)
        seen, means = weight > 0, ratio(total, weight)
        arms = seen.sum(-1, keepdims=True)
        level = ratio(means.sum(-1, keepdims=True), arms)
        spread = ratio((seen * (means - level) ** 2).sum(-1, keepdims=True), arms - 1)
        scatter, freedom = (x.sum(-1, keepdims=True) for x in cells[-2:])
        # One imagined repeat, as wide as the arms' spread, stops an early lock-in. If
        # the results are totals, that spread is one of averages.
        pulls = ratio(cells.weight.sum(-1, keepdims=True), freedom + arms)
        most = np.where(freedom >= 2, 4 * ratio(scatter, freedom), (level**2).clip(1))
        spread = np.maximum(spread, np.minimum(pulls * spread, most))
        imagined = np.where(scatter + spread > 1e-26 * level**2, spread, 1)
        common = (scatter + imagined) / np.maximum(freedom - 2, 1)
        # A quiet arm may just not have shown its rare large rewards yet.
        own = (cells.scatter + _COMMON_NOISE * common) / (
            cells.freedom + _COMMON_NOISE - 2
        )
        surprise = np.maximum(freedom, 1) * (common - 1 - np.log(common)) / 2
        is_shown = (surprise > DEFAULT) & ((freedom > 0) | (pulls >= MIN_PERIOD))
        return np.where(is_shown, np.maximum(own, common / 2), 1.0)
