r"""The indices of beliefs that are not Gaussian: warped ones, and mixtures.

The reward is `f = expm1(k z) / k` with `z ~ N(mean, sigma^2)`: Gaussian for a curvature
`k` of 0, and else a shifted log-normal. With `d = (mean - log1p(k g) / k) / sigma`,

    E[(f - g)+] = (E[f] + 1 / k) cdf(d + k sigma) - (g + 1 / k) cdf(d)

and its slope in `g` is `-cdf(d)`. The last dimension holds equally likely members of a
mixture. Each root is found without gradients; one more Newton step then carries them.
"""

from __future__ import annotations

import torch
from torch import Tensor

from botorch_gittins.index.improvement import normal_pdf, normal_tail

_TINY = 1e-300


def warp(z: Tensor, curvature: float) -> Tensor:
    """The reward at `z`."""
    return (curvature * z).clamp_max(300).expm1() / curvature if curvature else z


def unwarp(f: Tensor, curvature: float) -> Tensor:
    """The `z` of a reward; far out for one that is beyond the warp's edge."""
    return (curvature * f).clamp_min(2e-16 - 1).log1p() / curvature if curvature else f


class Warped:
    """Such a belief, with its expected reward."""

    def __init__(self, mean: Tensor, variance: Tensor, curvature: float) -> None:
        self.mean, self.k = mean, curvature
        self.sigma = variance.clamp_min(_TINY**0.5).sqrt()
        self.expected = warp(mean + curvature / 2 * variance, curvature)

    def improvement(self, g: Tensor) -> tuple[Tensor, Tensor]:
        """`E[(f - g)+]` and `P(f > g)`, where `g` has 1 as its last dimension."""
        k = self.k
        z = (unwarp(g, k) - self.mean) / self.sigma
        chance = normal_tail(z)
        if k:
            upper = (self.expected + 1 / k) * normal_tail(z - k * self.sigma)
            gain = upper - (g + 1 / k) * chance
        else:
            gain = self.sigma * normal_pdf(z) + (self.mean - g) * chance
        if gain.shape[-1] == 1:
            return gain, chance
        return gain.mean(-1, keepdim=True), chance.mean(-1, keepdim=True)


def gittins_root(
    belief: Warped, reward: Tensor, weight: Tensor, start: Tensor
) -> Tensor:
    """The `g` with `reward - g + weight * E[(f - g)+] = 0`, from a guess.

    For one Gaussian with index `mean + b sigma`, `weight = b / E[(Z - b)+]` gives that
    index exactly. The left side is convex and falls, so Newton's method converges.
    """

    def step(g: Tensor) -> Tensor:
        gain, chance = belief.improvement(g)
        return (reward - g).addcmul(weight, gain) / (1 + weight * chance).detach()

    with torch.no_grad():
        g = start.detach()
        tolerance = 1e-4 * (g - reward).abs() + 1e-13 * g.abs()
        for _ in range(40):
            g = g + (change := step(g))
            if not (change.abs() > tolerance).any():
                break
    return (g + step(g)).squeeze(-1)


def pandora_root(belief: Warped, cost: Tensor, start: Tensor) -> Tensor:
    """The `g` with `E[(f - g)+] = cost`, from a guess at its `z`.

    Newton's method runs on the logarithm of the left side, as a function of `z`.
    """
    k = belief.k
    with torch.no_grad():
        low = (belief.mean - 8 * belief.sigma).amin(-1, keepdim=True)
        high = (belief.mean + 30 * belief.sigma).amax(-1, keepdim=True)
        z, reach = start.clamp(low, high), (high - low) / 12
        for _ in range(40):
            gain, chance = (x.clamp_min(_TINY) for x in belief.improvement(warp(z, k)))
            change = (gain / cost).log() * gain / chance * (-k * z).exp()
            z, before = (
                (z + change.nan_to_num().clamp(-reach, reach)).clamp(low, high),
                z,
            )
            if not ((z - before).abs() > 1e-5 * reach).any():
                break
        g = warp(z, k)
    gain, chance = belief.improvement(g)
    # Below `low` the left side is linear, so this step is exact there.
    last = (gain - cost) / chance.detach().clamp_min(_TINY)
    span = (warp(high, k) - warp(low, k)).detach()
    return (g + torch.where(z > low, last.clamp(-span, span), last)).squeeze(-1)
