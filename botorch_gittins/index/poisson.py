"""The index of an arm whose belief is a Gamma distribution, as for Poisson counts.

In standard deviations, it is that of a Bernoulli arm with the same share of noise,
whose rate `p` gives a pull and the belief the same skew: `p (1 - p) = r / (1 + 4 r)`
for `r` events a pull. That is exact for rare events. For frequent ones `p` tends to a
half, and the difference between that arm's bonus and the Gaussian one is added back.

A belief that is worth only a pull or two is nearly revealed by the next one. Its index
is then the root of `mean - g + w E[(rate - g)+]`, with the Gaussian's weight `w`.
"""

from __future__ import annotations

import torch
from torch import Tensor

from botorch_gittins.index.bernoulli_table import bernoulli_index
from botorch_gittins.index.improvement import normal_pdf, normal_tail
from botorch_gittins.index.table import gaussian_index
from botorch_gittins.utils.arguments import Numbers


def gamma_index(
    mean: Tensor,
    variance: Tensor,
    noise_variance: Tensor,
    *,
    discount: Numbers | None = None,
    horizon: Numbers | None = None,
) -> Tensor:
    """The arguments are `gaussian_index`'s, with the noise at the mean."""
    count, events = noise_variance / variance, mean**2 / noise_variance
    spread = events / (1 + 4 * events)
    rate = 2 * spread / (1 + (1 - 4 * spread).sqrt())
    rates = torch.stack([rate, torch.full_like(rate, 0.5)])
    index = bernoulli_index(
        rates * count, (1 - rates) * count, discount=discount, horizon=horizon
    )
    skewed, even = (index - rates) / (rates * (1 - rates) / (count + 1)).sqrt()
    normal = gaussian_index(0.0, 1.0, count, discount=discount, horizon=horizon)
    bonus = skewed + 4 * spread * (normal - even)
    if count.min() < 30:
        bonus = bonus.lerp(
            _revealed(count * events, normal), 1 / (1 + (count / 1.75) ** 2.5)
        )
    return mean + variance.sqrt() * bonus


def _revealed(shape: Tensor, normal: Tensor) -> Tensor:
    """That root's bonus, in standard deviations, by Newton's method."""
    weight = normal / (normal_pdf(normal) - normal * normal_tail(normal))
    g = shape + normal * shape.sqrt()
    for _ in range(24):
        above, chance = (torch.special.gammaincc(a, g) for a in (shape + 1, shape))
        g = shape * (1 + weight * above) / (1 + weight * chance)
    return (g - shape) / shape.sqrt()
