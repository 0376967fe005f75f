"""A belief about Gaussian arms whose means are related."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, broadcast, to_tensor
from botorch_gittins.bandits.beliefs.base import MIN_PERIOD, TINY, Belief, normal
from botorch_gittins.utils.arguments import Numbers, check_range

MAX_CORRELATED_ARMS = 5_000
# A period has a level of its own if that is this many standard errors from 0.
_SURPRISE = 3


class CorrelatedBelief(Belief):
    """A joint normal posterior, so that pulling one arm teaches about the others.

    The covariance is kept as `factor @ factor.T` and updated by Potter's square-root
    formula. It therefore stays positive semi-definite, and neither an update nor a
    sample needs a factorisation: both take time `K^2` at most. The prior and the noise
    are taken as certain. An update of several arms and 20 pulls or more is a period: if
    its level is far from what earlier ones imply, it only compares its arms.

    Args:
        arms: The number of arms, or their names.
        covariance: The prior covariance of the arms' means, `K x K`; may be singular.
        mean: The prior mean, for all arms or for each.
        noise_variance: The variance of one reward around its arm's mean; positive.
    """

    posterior = ("_mean", "_variance", "noise_variance", "factor")
    independent = False

    def __init__(
        self,
        arms: int | Iterable[Arm],
        covariance: Numbers,
        *,
        mean: Numbers = 0.0,
        noise_variance: Numbers = 1.0,
    ) -> None:
        self._start(arms, mean, noise_variance)
        size = _check_size(len(self.arms))
        matrix = to_tensor("covariance", covariance)
        if matrix.shape != (size, size):
            raise ValueError(
                f"`covariance` must have shape {(size, size)}, a row and a column for "
                f"each arm; got {tuple(matrix.shape)}."
            )
        self._variance = matrix.diagonal().clone()
        self.factor = _square_root(matrix)

    @classmethod
    def from_kernel(
        cls,
        kernel: Callable[[Tensor], Any],
        X: Numbers,
        *,
        arms: Iterable[Arm] | None = None,
        mean: Numbers = 0.0,
        noise_variance: Numbers = 1.0,
    ) -> Self:
        """The belief of a Gaussian process at the points `X`.

        Args:
            kernel: A GPyTorch kernel, whose present hyperparameters are used.
            X: The arms' features, `K x d`, or `K` numbers.
            arms: The arms' names; by default 0 to `K - 1`.
            mean: The prior mean, for all arms or for each.
            noise_variance: The variance of one reward around its arm's mean.
        """
        points = torch.atleast_1d(to_tensor("X", X))
        size = _check_size(len(points))
        if isinstance(kernel, torch.nn.Module):
            kernel = deepcopy(kernel).to(points)
        with torch.no_grad():
            covariance = kernel(points).to_dense()
        names = size if arms is None else arms
        return cls(names, covariance, mean=mean, noise_variance=noise_variance)

    @classmethod
    def from_factor(
        cls,
        arms: Iterable[Arm],
        mean: Tensor,
        variance: Tensor,
        noise_variance: Tensor,
        factor: Tensor,
    ) -> Self:
        """The belief with these marginals and the covariance `factor @ factor.T`."""
        belief = cls.__new__(cls)
        belief._start(arms, mean, noise_variance)
        check_range("variance", variance, 0, 1e100)
        if factor.shape[-1] > len(belief.arms):
            raise ValueError(
                f"`factor` must have at most {len(belief.arms)} columns; got shape "
                f"{tuple(factor.shape)}."
            )
        belief._variance, belief.factor = variance.clone(), factor.contiguous().clone()
        return belief

    def _start(self, arms: int | Iterable[Arm], mean: Numbers, noise: Numbers) -> None:
        super().__init__(arms)
        self._mean = self._per_arm("mean", mean)
        self.noise_variance = _checked_noise(self._per_arm("noise_variance", noise))

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def variance(self) -> Tensor:
        return self._variance

    @property
    def covariance(self) -> Tensor:
        """The posterior covariance of the arms' means, `batch x K x K`."""
        return self.factor @ self.factor.mT

    def sample(self, rng: np.random.Generator) -> Tensor:
        draws = normal(self.pulls, rng)[..., None, : self.factor.shape[-1]]
        return self.mean + (draws @ self.factor.mT).squeeze(-2)

    def update(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        *,
        pulls: Numbers = 1,
        noise_variance: Numbers | None = None,
    ) -> None:
        arms, counts, totals = self._results(arm, reward, pulls)
        noise = usual = self.noise_variance[arms]
        if noise_variance is not None:
            given = to_tensor("noise_variance", noise_variance)
            noise = _checked_noise(broadcast("noise_variance", given, (len(arms),)))
        rows = torch.stack(
            [counts, totals, counts * usual / noise, totals * usual / noise]
        )
        sums = rows.new_zeros(4, len(self.arms)).index_add_(1, arms, rows)
        if self.pulls.any() and counts.sum() >= MIN_PERIOD and (sums[0] > 0).sum() > 1:
            sums[3] -= sums[2] * self._period_level(sums[2], sums[3])
        self._condition(sums[2], sums[3])
        self._tally(sums[0], sums[1])

    def _period_level(self, pulls: Tensor, totals: Tensor) -> float:
        """What a period adds to all its arms; 0 if chance could explain it."""
        seen = pulls > 0
        rows, noise = self.factor[seen], (self.noise_variance / pulls)[seen]
        weights = torch.linalg.solve(
            rows @ rows.T + noise.diag(), torch.ones_like(noise)
        )
        level = weights @ (totals / pulls - self.mean)[seen] / weights.sum()
        return level.item() if level**2 * weights.sum() > _SURPRISE**2 else 0.0

    def _condition(self, pulls: Tensor, totals: Tensor) -> None:
        weights, totals = pulls / self.noise_variance, totals / self.noise_variance
        size, rank = self.factor.shape[-2:]
        factor = self.factor.view(-1, size, rank)
        mean, variance = self._mean.view(-1, size), self._variance.view(-1, size)
        weights, totals = weights.reshape(-1, size), totals.reshape(-1, size)
        observed = int((weights > 0).sum(-1).max())
        for arm in weights.topk(observed).indices.T[..., None]:
            weight = weights.gather(-1, arm)
            row = factor.gather(1, arm[..., None].expand(-1, 1, rank))
            column = (row @ factor.mT).squeeze(1)
            kept = 1 / (1 + weight * row.square().sum(-1))
            surprise = totals.gather(-1, arm) - weight * mean.gather(-1, arm)
            mean = mean + column * (kept * surprise)
            variance = (variance - column.square() * (kept * weight)).clamp_min_(0)
            gain = column * (kept * weight / (1 + kept.sqrt()))
            factor.addcmul_(gain[..., None], row, value=-1)
        self._mean = mean.view_as(self._mean)
        self._variance = variance.view_as(self._variance)


def _checked_noise(noise: Tensor) -> Tensor:
    remedy = "For exact rewards, give about 1e-10 of the prior variance."
    check_range("noise_variance", noise, 0, open_low=True, remedy=remedy)
    return noise


def _check_size(arms: int) -> int:
    remedy = "Use a `GaussianBelief`, or a Gaussian process with `GittinsAcquisition`."
    check_range("the number of arms", arms, 1, MAX_CORRELATED_ARMS, remedy=remedy)
    return arms


def _square_root(covariance: Tensor) -> Tensor:
    """A `K x rank` factor, forgiving errors as large as those of float32."""
    remedy = "A variance cannot be negative."
    check_range("covariance.diagonal()", covariance.diagonal(), 0, 1e100, remedy=remedy)
    # Working with correlations treats arms of very different scales alike.
    sigma = covariance.diagonal().sqrt()[:, None]
    correlation = covariance / (sigma * sigma.T).clamp_min(TINY)
    if (asymmetry := (correlation - correlation.T).abs().max()) > 1e-5:
        raise ValueError(
            "`covariance` must be symmetric; its correlations differ from their mirror "
            f"images by up to {asymmetry:.2g}. Pass the matrix, not a factor of it."
        )
    values, vectors = torch.linalg.eigh(correlation)
    if values[0] < -1e-5 * values[-1]:
        raise ValueError(
            "`covariance` must be positive semi-definite; its correlation matrix has "
            f"the eigenvalue {values[0]:.2g}. Check it, or add to its diagonal."
        )
    rank = max(1, int((values > 1e-14 * values[-1]).sum()))
    return (sigma * vectors * values.clamp_min(0).sqrt())[:, -rank:].contiguous()
