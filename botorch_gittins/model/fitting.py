"""From outcomes in any units to a standardised GP's settings, on plain tensors."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_gittins.index.rows import unique_rows
from botorch_gittins.model.conditioning import Conditioned, merge_repeats
from botorch_gittins.model.hyperparameters import (
    NOISE_FLOOR,
    Hyperparameters,
    Prior,
    fit_hyperparameters,
)
from botorch_gittins.model.mean import TrendMean

# Hyperparameters are fitted to about this many distinct points at most, since each step
# of the fit is cubic in them. The posterior uses them all.
_MOST_FITTED = 512


def standardiser(y: Tensor) -> tuple[Tensor, Tensor]:
    """The outcomes' mean and standard deviation, the latter 1 if they are constant."""
    return y.mean(), y.std() if y.min() < y.max() else y.new_ones(())


@dataclass(frozen=True)
class Fitted:
    """A GP of `(y - centre) / scale`; `noise` is that of each reading."""

    centre: Tensor
    scale: Tensor
    found: Hyperparameters
    mean: TrendMean
    noise: Tensor


def fit_outcomes(
    X: Tensor, y: Tensor, known: Tensor, prior: Prior, lone: Tensor
) -> Fitted:
    """Fit to encoded points and their readings.

    Args:
        X: `n x d` points of the unit cube.
        y: Their readings.
        known: The readings' noise variances, NaN where they are to be inferred.
        prior: The prior of the standardised GP.
        lone: Which readings are at a lone loss.
    """
    centre, scale = standardiser(y[~lone])
    y, known = (y - centre) / scale, known / scale**2
    distinct, group = unique_rows(X)
    share = min(1, _MOST_FITTED / len(distinct))
    used = ~lone & ((group * share) % 1 < share)
    found = fit_hyperparameters(X[used], y[used], prior, known[used])
    noise = known.nan_to_num(found.noise).clamp_min(NOISE_FLOOR)
    mean = TrendMean(prior.dome, found.trend)
    if lone.any():
        rest, averages, variances = merge_repeats(X[~lone], y[~lone], noise[~lone])
        dent = X[lone][:1]
        Z = torch.cat([dent, rest]) / found.lengths
        K = found.scale * prior.profile(torch.cdist(Z, Z))[0]
        others = Conditioned(K[1:, 1:], variances, averages - mean(rest))
        expected = mean(dent) + others.whiten(K[:1, 1:]) @ others.white
        mean = TrendMean(prior.dome, found.trend, dent[0], y[lone].mean() - expected[0])
    return Fitted(centre, scale, found, mean, noise)
