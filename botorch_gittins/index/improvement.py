r"""The inverse of the standardised improvement `h(z) = E[(Z - z)+]`.

Weitzman's index solves `h(z) = cost / sigma`, and the noise-free Gittins index solves
`h(z) = z / future`. With `h(z) = pdf(z) - z * tail(z)`, each root is a ratio that is
stationary in `z`. Evaluating that ratio at a detached root is therefore both a last
Newton step and the implicit derivative, and autograd does the rest.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from botorch_gittins.utils.arguments import (
    Numbers,
    as_tensors,
    check_range,
    check_variance,
    chunks,
)

_SMALLEST = 1e-300


def normal_pdf(z: Tensor) -> Tensor:
    """The standard normal density."""
    return torch.exp(-0.5 * z * z - 0.5 * math.log(2 * math.pi))


def normal_tail(z: Tensor) -> Tensor:
    """`P(Z > z)`, to full relative precision in the upper tail."""
    return 0.5 * torch.erfc(z * math.sqrt(0.5))


def log_improvement(gap: Tensor, sigma: Tensor) -> Tensor:
    """`log E[(gap + sigma Z)+]`, finite far into the tail."""
    z = (-gap / sigma).clamp_min(-30)
    # E[Z - z | Z > z], which cancels for large z, where it tends to 1 / z.
    excess = math.sqrt(2 / math.pi) / torch.special.erfcx(z / math.sqrt(2)) - z
    gain = (sigma * torch.where(z < 1e4, excess, 1 / z)).maximum(gap)
    return torch.special.log_ndtr(-z) + gain.log()


def revealed_variance(variance: Tensor, noise_variance: Tensor) -> Tensor:
    """The variance of the change that one reading makes to the posterior mean."""
    total = variance + noise_variance
    return variance * (variance / total.masked_fill(total == 0, 1))


@torch.no_grad()
def _root(z: Tensor, level: Tensor | float, slope: Tensor | float) -> Tensor:
    """Solve `h(z) = level + slope * z` from the guess `z`, by Newton on the log."""
    for _ in range(50):
        tail = normal_tail(z)
        h = normal_pdf(z).addcmul_(z, tail, value=-1)
        target = level + slope * z
        step = (h / target).log_().div_(tail.div_(h).add_(slope / target))
        z = z + step
        if not (step.abs_() > 1e-6).any():
            break
    return z


def noise_free_bonus(future: Tensor) -> Tensor:
    """The `b` with `b = future * E[(Z - b)+]`: the bonus in sigmas without noise."""
    weight = future.detach().clamp_min(_SMALLEST)
    z = _root(0.3 * weight.log1p(), 0.0, 1 / weight)
    return future * normal_pdf(z) / (1 + future * normal_tail(z))


def _pandora_bonus(variance: Tensor, cost: Tensor) -> Tensor:
    known, free = variance <= 0, cost == 0
    # Masking before the square root keeps its infinite slope out of the gradient.
    sigma = variance.masked_fill(known, 1).sqrt().masked_fill(known, 0)
    # Above 40, the tail is exactly 1 and the density exactly 0.
    ratio = (cost / sigma).detach().nan_to_num_(40.0).clamp_(_SMALLEST, 40)
    z = _root((0.05 / ratio).log1p_().mul_(1.9).sqrt_().sub_(ratio), ratio, 0.0)
    bonus = (sigma * normal_pdf(z) - cost) / normal_tail(z)
    return bonus.masked_fill(free & ~known, math.inf)


def pandora_index(mean: Numbers, variance: Numbers, cost: Numbers) -> Tensor:
    r"""Weitzman's index: the `g` with `E[(f - g)+] = cost`, `f ~ N(mean, variance)`.

    A known value has index `mean - cost`. An unknown one that is free to look at has
    index infinity.

    Args:
        mean: The belief's mean.
        variance: The belief's variance.
        cost: The price of looking, in the units of `mean`.

    Returns:
        The index, broadcast over the arguments and differentiable in all three.

    Example:
        >>> pandora_index(0.0, 1.0, 0.01)
    """
    (m, v, c), dtype = as_tensors(mean=mean, variance=variance, cost=cost)
    check_range("mean", m)
    check_range("cost", c, 0, remedy="Give the price of a trial, not its negative.")
    check_variance(v)
    v, c = torch.broadcast_tensors(v, c)
    bonus = torch.cat([_pandora_bonus(*chunk) for chunk in chunks(v, c)])
    return (m + bonus.view(v.shape)).to(dtype)
