"""Strong policies from the wider literature. `scale = 1` is each one as published."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor

from botorch_gittins.bandits import Belief, BetaBelief, GaussianBelief, Policy
from botorch_gittins.index.improvement import noise_free_bonus, normal_pdf, normal_tail


def _per_state(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray], belief: BetaBelief
) -> Tensor:
    """Evaluate a slow function once for each distinct (alpha, beta)."""
    states = torch.complex(belief.alpha, belief.beta).numpy()
    distinct, inverse = np.unique(states, return_inverse=True)
    return torch.from_numpy(function(distinct.real, distinct.imag)[inverse])


@dataclass(frozen=True)
class ScaledThompson(Policy):
    """Thompson sampling with each draw's distance from the mean times `scale`."""

    scale: float = 1.0
    randomised = True

    def scores(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        return belief.mean.lerp(belief.sample(rng), self.scale)


@dataclass(frozen=True)
class BayesUCB(Policy):
    """Kaufmann, Cappé and Garivier: the posterior quantile `1 - scale / t`."""

    scale: float = 1.0

    def scores(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        level = 1 - self.scale / (float(belief.clock.max()) + 2 * self.scale)
        if isinstance(belief, BetaBelief):
            return _per_state(lambda a, b: special.betaincinv(a, b, level), belief)
        return belief.mean + special.ndtri(level) * belief.variance.sqrt()


@dataclass(frozen=True)
class OptimisticGittins(Policy):
    """Gutin and Farias: the index if one pull revealed the arm's mean.

    The future is worth `scale * (t + 100)` pulls, so the discount grows with `t`.
    """

    scale: float = 1.0

    def scores(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        future = self.scale * (belief.clock.max() + 100)
        if not isinstance(belief, BetaBelief):
            return belief.mean + noise_free_bonus(future) * belief.variance.sqrt()

        def solve(a: np.ndarray, b: np.ndarray, w: float = float(future)) -> np.ndarray:
            level = mean = a / (a + b)
            while True:
                tail = special.betainc(b, a, 1 - level)
                above = mean * special.betainc(b, a + 1, 1 - level)
                last, level = level, (mean + w * above) / (1 + w * tail)
                if (level - last).max() < 1e-4:
                    return level

        return _per_state(solve, belief)


def _cells(belief: Belief) -> tuple[Tensor, Tensor]:
    """Each arm's mass and first moment in cells common to all: `batch x K x cells`."""
    if isinstance(belief, BetaBelief):
        # In this angle, a posterior's width depends on its count alone.
        angle = (torch.arange(128).double() + 0.5) * math.pi / 256
        logs = torch.stack([angle.sin().log(), angle.cos().log()])
        powers = 2 * torch.stack([belief.alpha, belief.beta], -1) - 1
        mass = (powers @ logs).log_softmax(-1).clamp_min_(-50).exp_()
        return mass, mass * angle.sin() ** 2
    mean, sd = belief.mean[..., None], belief.variance.sqrt()[..., None]
    edges = (mean + sd * torch.linspace(-4.5, 4.5, 14)).flatten(-2).sort().values
    z = ((edges[..., None, :] - mean) / sd).clamp_(-8, 8)
    mass = normal_tail(-z).diff()
    return mass, mean * mass - sd * normal_pdf(z).diff()


@dataclass(frozen=True)
class InformationDirected(Policy):
    """Russo and Van Roy's variance-based information-directed sampling, by quadrature.

    With Gaussian rewards, an arm's information is divided by the variance of its next
    reward, so that noisier arms teach less.
    """

    randomised = True

    def regret_and_information(self, belief: Belief) -> tuple[Tensor, Tensor]:
        mass, moment = _cells(belief)
        below = (mass.cumsum(-1) - mass / 2).clamp_min_(1e-20)
        # Chance that the arm lies in the cell, and all the others lie below it.
        wins = mass / below * below.prod(-2, keepdim=True)
        total = wins.sum((-2, -1))[..., None, None]
        # joint[a, i] = E[mean of arm i; arm a is best]
        joint = wins @ ((moment.cumsum(-1) - moment / 2) / below).mT / total
        chance = (wins.sum(-1, keepdim=True) / total).clamp_min(1e-100)
        own = (wins * moment / mass.clamp_min(1e-100)).sum(-1) / total[..., 0]
        joint = joint.diagonal_scatter(own, dim1=-2, dim2=-1)
        mean = joint.sum(-2)
        information = ((joint - chance * mean[..., None, :]) ** 2 / chance).sum(-2)
        if isinstance(belief, GaussianBelief):
            information = information / (belief.noise_variance + belief.variance)
        return (own.sum(-1, keepdim=True) - mean).clamp_min(0), information + 1e-100

    def scores(self, belief: Belief, rng: np.random.Generator) -> Tensor:
        regret, gain = self.regret_and_information(belief)
        # The best mixture has two arms: q of the row's arm, the rest of the column's.
        r, g = regret[..., None, :], gain[..., None, :]
        dr, dg = regret[..., None] - r, gain[..., None] - g
        q = (r / dr - 2 * g / dg).nan_to_num(0).clamp(0, 1)
        ratio = ((r + q * dr) ** 2 / (g + q * dg).clamp_min(1e-200)).flatten(-2)
        pair = ratio.argmin(-1, keepdim=True)
        first = torch.from_numpy(rng.random(pair.shape)) < q.flatten(-2).gather(
            -1, pair
        )
        arm = torch.where(first, pair // len(belief.arms), pair % len(belief.arms))
        return torch.zeros_like(regret).scatter(-1, arm, 1.0)
