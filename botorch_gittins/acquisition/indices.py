"""The indices of a `Prediction`, in the user's units."""

from __future__ import annotations

import torch
from torch import Tensor

from botorch_gittins.index.improvement import (
    log_improvement,
    normal_pdf,
    normal_tail,
    pandora_index,
    revealed_variance,
)
from botorch_gittins.index.table import IndexTable, gaussian_index
from botorch_gittins.index.warped import (
    Warped,
    gittins_root,
    pandora_root,
    unwarp,
    warp,
)
from botorch_gittins.model.prediction import Prediction


def _is_gaussian(belief: Prediction) -> bool:
    return not belief.curvature and belief.mean.shape[-1] == 1


def _spike_loss(belief: Prediction) -> Tensor | float:
    return (
        belief.spike_loss.mean(-1)
        if isinstance(belief.spike_loss, Tensor)
        else belief.spike_loss
    )


def _pooled(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance over all members, as one member."""
    if mean.shape[-1] == 1:
        return mean, variance
    spread, centre = torch.var_mean(mean, -1, correction=0, keepdim=True)
    return centre, variance.mean(-1, keepdim=True) + spread


def gittins(
    belief: Prediction,
    discount: float | None,
    horizon: float | None,
    table: IndexTable | None = None,
) -> Tensor:
    """The `g` with `expected - g + w (1 - chance) E[(ordinary - g)+] = 0`.

    The weight `w` of the future is the one that makes `g` the Gittins index of a
    Gaussian with the same variance and noise.
    """
    mean, variance = belief.mean.double(), belief.variance.double()
    centre, total = _pooled(mean, variance)
    noise = belief.noise_variance.expand_as(mean).mean(-1, keepdim=True)
    bonus = gaussian_index(
        0.0, total, noise, discount=discount, horizon=horizon, table=table
    )
    if _is_gaussian(belief) and belief.chance is None:
        return (belief.anchor + mean + bonus).squeeze(-1).to(belief.mean)
    b = bonus / total.clamp_min(1e-150).sqrt()
    weight = b / (normal_pdf(b) - b * normal_tail(b))
    if belief.chance is not None:
        weight = weight * (1 - belief.chance)
    ordinary = Warped(mean, variance, belief.curvature)
    reward = (ordinary.expected + belief.outlier_loss - belief.spike_loss).mean(
        -1, keepdim=True
    )
    root = gittins_root(
        ordinary, reward, weight, warp(centre + bonus, belief.curvature)
    )
    return (belief.anchor + root + _spike_loss(belief)).to(belief.mean)


def _revealed(belief: Prediction) -> tuple[Tensor, Tensor]:
    """The moments of the `z` whose warp is the expected outcome after one reading."""
    variance = revealed_variance(
        belief.variance.double(), belief.noise_variance.double()
    )
    return belief.mean + belief.curvature / 2 * (belief.variance - variance), variance


def pandora(belief: Prediction, price: Tensor) -> Tensor:
    """Weitzman's index of what one reading reveals. An outlier wastes its price."""
    mean, variance = _revealed(belief)
    k, cost = belief.curvature, price.double().unsqueeze(-1).expand_as(mean[..., :1])
    if belief.chance is not None:
        cost = cost / (1 - belief.chance).clamp_min(1e-30)
    if _is_gaussian(belief):
        index = pandora_index(mean, variance, cost).squeeze(-1)
    else:
        centre, total = _pooled(mean.detach(), variance.detach())
        # The Gaussian root, roughly, at the price that the warp's slope implies.
        ratio = cost.detach() / (total.sqrt() * (k * centre).exp()).clamp_min(1e-200)
        start = centre + total.sqrt() * ((0.05 / ratio).log1p().mul(1.9).sqrt() - ratio)
        index = pandora_root(Warped(mean, variance, k), cost, start.nan_to_num())
    index = belief.anchor + index + _spike_loss(belief)
    if belief.chance is not None:
        # Whatever the chance, the point is worth what it is expected to give.
        index = index.maximum(belief.expected - price)
    return index.to(belief.mean)


def repeated_pandora(belief: Prediction, price: Tensor, most: float) -> Tensor:
    """The best index of reading each point once, or up to `most` times.

    Where one noisy reading says too little to be worth its price, several may be.
    """
    counts = [n for n in (1, 3, 9) if n == 1 or n <= most]
    readings = price.new_tensor(counts).view(-1, *[1] * price.ndim)
    noise = belief.noise_variance / readings[..., None]
    return pandora(belief._replace(noise_variance=noise), price * readings).amax(0)


def log_gain(belief: Prediction, best: float) -> Tensor:
    """The log of how far one reading is expected to lift the mean above `best`.

    On a warped scale it uses the warp's slope where the gain is likeliest to lie.
    """
    mean, variance = _revealed(belief)
    k, sigma = belief.curvature, variance.clamp_min(1e-200).sqrt()
    level = unwarp(mean.new_tensor(best - belief.anchor) - belief.spike_loss, k)
    gain = log_improvement(mean - level, sigma)
    if k:
        typical = gain - torch.special.log_ndtr((mean - level) / sigma)
        gain = gain + k * (
            level + typical.exp().minimum((mean - level).abs() + sigma) / 2
        )
    if belief.chance is not None:
        gain = gain + (1 - belief.chance).clamp_min(1e-30).log()
    return gain.logsumexp(-1) - torch.tensor(gain.shape[-1]).log()
