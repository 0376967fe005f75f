"""What a model believes about one outcome at some points."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from botorch_gittins.index.warped import unwarp, warp


class Prediction(NamedTuple):
    """Tensors are `... x members`, where all models but ensembles have one member.

    An ordinary reading is `anchor + warp(z, curvature)`, and these are the moments of
    the Gaussian `z`. It is in the user's units near `anchor`, and everywhere if
    `curvature` is 0.
    """

    mean: Tensor
    variance: Tensor
    noise_variance: Tensor
    cross: Tensor | None = None
    """The covariance with `p` other points, in a last dimension."""
    anchor: float = 0.0
    curvature: float = 0.0
    chance: Tensor | None = None
    """The chance that every trial at the point is an outlier, which one trial shows."""
    outlier_size: Tensor | float = 0.0
    """What that would add to the outcome."""
    spike_loss: Tensor | float = 0.0
    """What outliers that happen only now and then at the point add, on average."""

    @property
    def ordinary(self) -> Tensor:
        """The expected outcome if there is no outlier."""
        k = self.curvature
        return self.anchor + warp(
            self.mean + k / 2 * self.variance if k else self.mean, k
        )

    @property
    def outlier_loss(self) -> Tensor | float:
        """What outliers add to the expected outcome."""
        return (
            0.0
            if self.chance is None
            else self.chance * self.outlier_size + self.spike_loss
        )

    @property
    def expected(self) -> Tensor:
        """The expected outcome, over all members."""
        return (self.ordinary + self.outlier_loss).mean(-1)

    @property
    def slope(self) -> Tensor:
        """How much the outcome moves with `z`, on average."""
        k = self.curvature
        return (k * self.mean + k * k / 2 * self.variance).clamp(-100, 100).exp()

    def times(self, weight: float, offset: float = 0.0) -> Prediction:
        """The belief about `weight * outcome + offset`."""
        if weight == 1:
            return self._replace(anchor=self.anchor + offset)
        return Prediction(
            weight * self.mean,
            weight**2 * self.variance,
            weight**2 * self.noise_variance,
            None if self.cross is None else weight**2 * self.cross,
            weight * self.anchor + offset,
            self.curvature / weight,
            self.chance,
            weight * self.outlier_size,
            weight * self.spike_loss,
        )

    def unwarped(self) -> Prediction:
        """The belief with Gaussian ordinary readings of the same mean and variance.

        Its `cross` lacks a factor of the other points' `slope`.
        """
        if not (k := self.curvature):
            return self
        slope = self.slope
        return self._replace(
            mean=warp(self.mean + k / 2 * self.variance, k),
            variance=slope**2 * warp(self.variance, k * k),
            noise_variance=slope**2 * self.noise_variance,
            cross=None if self.cross is None else slope[..., None] * self.cross,
            curvature=0.0,
        )

    def total_variance(self, noisy: bool = False) -> Tensor:
        """The variance of the outcome, or of a reading, members and outliers too."""
        plain = self.unwarped()
        variance = plain.variance.clamp_min(0) + noisy * plain.noise_variance
        if self.chance is not None:
            variance = (
                variance
                + self.chance * (1 - self.chance) * self.outlier_size**2
                + self.spike_loss**2
            )
        return variance.mean(-1) + plain.mean.var(-1, correction=0)

    def sigmas_above_zero(self) -> Tensor:
        """How many standard deviations of `z` the outcome is above 0."""
        zero = unwarp(
            torch.zeros_like(self.mean) - self.anchor - self.outlier_loss,
            self.curvature,
        )
        floor = torch.finfo(zero.dtype).tiny ** 0.25
        return ((self.mean - zero) / self.variance.clamp_min(floor).sqrt()).mean(-1)
