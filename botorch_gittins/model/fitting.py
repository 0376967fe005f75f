"""From outcomes in any units to a standardised GP's settings, on plain tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.exact import ExactPosterior
from botorch_gittins.model.hyperparameters import (
    NOISE_FLOOR,
    Hyperparameters,
    fit_hyperparameters,
    matern,
)
from botorch_gittins.model.lone_loss import lone_loss
from botorch_gittins.model.mean import TrendMean
from botorch_gittins.model.prior import default_prior
from botorch_gittins.utils.rows import unique_rows

# Hyperparameters are fitted to about this many distinct points at most, since each step
# of the fit is cubic in them. The posterior uses them all.
_MOST_FITTED = 512
MAX_POINTS = 10_000


def check_size(distinct: int) -> None:
    """Refuse more distinct points than the model handles in reasonable time."""
    if distinct > MAX_POINTS:
        raise ValueError(
            f"The model takes {MAX_POINTS:,} distinct points; got {distinct:,}. Round "
            "the parameters, so that near points become repeats."
        )


def standardiser(y: Tensor) -> tuple[Tensor, Tensor]:
    """The outcomes' mean and standard deviation, the latter 1 if they are constant."""
    return y.mean(), y.std() if y.min() < y.max() else y.new_ones(())


@dataclass(frozen=True)
class MaternProcess:
    """The default prior, once fitted."""

    features: Encoding
    found: Hyperparameters
    mean: TrendMean

    def variance(self, Z: Tensor) -> Tensor:
        return Z.new_tensor(self.found.scale)

    def covariance(self, Z: Tensor, others: Tensor) -> Tensor:
        lengths = self.found.lengths
        return self.found.scale * matern(torch.cdist(Z / lengths, others / lengths))[0]


@dataclass(frozen=True)
class Fitted:
    """A GP of `(y - centre) / scale`; `noise` is that of each reading."""

    centre: Tensor
    scale: Tensor
    process: MaternProcess
    noise: Tensor


def fit_outcomes(
    Z: Tensor, y: Tensor, known: Tensor, encoding: Encoding, direction: float
) -> Fitted:
    """Fit to the features of points, their readings, and any known noise variances."""
    prior, lone = default_prior(encoding, direction), lone_loss(Z, direction * y)
    centre, scale = standardiser(y[~lone])
    y, known = (y - centre) / scale, known / scale**2
    distinct, group = unique_rows(Z)
    share = min(1, _MOST_FITTED / len(distinct))
    used = ~lone & ((group * share) % 1 < share)
    found = fit_hyperparameters(Z[used], y[used], prior, known[used])
    noise = known.nan_to_num(found.noise).clamp_min(NOISE_FLOOR)
    mean = TrendMean(prior.dome.to(Z), found.trend)
    if lone.any():
        plain = MaternProcess(Encoding(Z.shape[-1], {}, {}), found, mean)
        others = ExactPosterior(plain, Z[~lone], y[~lone], noise[~lone])
        depth = y[lone].mean() - others.moments(Z[lone][0]).mean[0]
        mean = TrendMean(mean.dome, found.trend, Z[lone][0], depth)
    return Fitted(centre, scale, MaternProcess(encoding, found, mean), noise)


class Observations(NamedTuple):
    """One metric's readings, in the user's units."""

    U: np.ndarray
    """The `n x d` unit coordinates of their points."""
    y: np.ndarray
    variance: np.ndarray
    """Their noise variances, NaN where they are to be inferred."""
    encoding: Encoding
    direction: float = 0.0
    """1 if larger readings are better, -1 if smaller ones are, else 0."""


def fit_posterior(data: Observations) -> ExactPosterior:
    """The default model's posterior."""
    U, y, known = map(torch.from_numpy, data[:3])
    Z = data.encoding(U)
    fit = fit_outcomes(Z, y, known, data.encoding, data.direction)
    units = fit.centre.item(), fit.scale.item()
    return ExactPosterior(
        fit.process, Z, (y - fit.centre) / fit.scale, fit.noise, *units
    )
