"""The indices of a posterior's moments."""

from __future__ import annotations

from torch import Tensor

from botorch_gittins.index.improvement import (
    log_improvement,
    pandora_index,
    revealed_variance,
)
from botorch_gittins.index.table import IndexTable, gaussian_index
from botorch_gittins.model.posterior import Moments


def gittins(
    moments: Moments,
    discount: float | None,
    horizon: float | None,
    table: IndexTable | None = None,
) -> Tensor:
    """The Gittins index, averaged over an ensemble."""
    return gaussian_index(
        *moments[:3], discount=discount, horizon=horizon, table=table
    ).mean(-1)


def pandora(moments: Moments, price: Tensor) -> Tensor:
    """Weitzman's index of what one reading reveals, averaged over an ensemble."""
    variance = revealed_variance(moments.variance, moments.noise_variance)
    return pandora_index(moments.mean, variance, price.unsqueeze(-1)).mean(-1)


def log_gain(moments: Moments, best: float) -> Tensor:
    """The log of how far one reading is expected to lift the mean above `best`."""
    variance = revealed_variance(moments.variance, moments.noise_variance)
    return log_improvement(moments.mean - best, variance.clamp_min(1e-200).sqrt()).mean(
        -1
    )
