"""Beliefs about arms whose rewards are their means plus Gaussian noise."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, broadcast, to_tensor
from botorch_gittins.bandits.belief import Belief
from botorch_gittins.index.improvement import log_improvement
from botorch_gittins.index.table import gaussian_index
from botorch_gittins.utils.arguments import Numbers, check_range

MAX_CORRELATED_ARMS = 5_000
# Stands in for a variance of 0 where one must divide by it.
_TINY = 1e-150


def log_gaussian_improvement(
    belief: Belief, threshold: Tensor, *, expected: bool
) -> Tensor:
    """`Belief.log_improvement` for normal marginals, finite far into the tail."""
    sigma = belief.variance.clamp_min(_TINY).sqrt()
    gap = belief.mean - threshold
    return (
        log_improvement(gap, sigma) if expected else torch.special.log_ndtr(gap / sigma)
    )


class GaussianBelief(Belief):
    """Independent normal posteriors over the arms' means, with known noise.

    Args:
        arms: The number of arms, or their names.
        mean: The prior mean, for all arms or for each.
        variance: The prior variance.
        noise_variance: The variance of one reward around its arm's mean.

    Example:
        >>> belief = GaussianBelief(3, mean=20, variance=25, noise_variance=[1, 4, 9])
        >>> belief.update([0, 0, 2], [21.3, 19.8, 26.0])
    """

    posterior: ClassVar[tuple[str, ...]] = ("_mean", "_variance", "noise_variance")

    def __init__(
        self,
        arms: int | Iterable[Arm],
        *,
        mean: Numbers = 0.0,
        variance: Numbers = 1.0,
        noise_variance: Numbers = 1.0,
    ) -> None:
        super().__init__(arms)
        self._mean = self._per_arm("mean", mean)
        self._variance = self._per_arm("variance", variance)
        self.noise_variance = self._per_arm("noise_variance", noise_variance)
        check_range("variance", self._variance, 0, 1e100)
        self._check_noise(self.noise_variance)

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def variance(self) -> Tensor:
        return self._variance

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Numbers | None = None
    ) -> Tensor:
        return gaussian_index(
            self.mean,
            self.variance,
            self.noise_variance,
            discount=discount,
            horizon=horizon,
        )

    def log_improvement(self, threshold: Tensor, *, expected: bool) -> Tensor:
        return log_gaussian_improvement(self, threshold, expected=expected)

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self.mean + self._spread(_normal(self.mean, rng))

    def draw_totals(
        self, means: Tensor, arms: Tensor, pulls: int, rng: np.random.Generator
    ) -> Tensor:
        sigma = (pulls * self.noise_variance.gather(-1, arms)).sqrt()
        return pulls * means.gather(-1, arms) + sigma * _normal(arms, rng)

    def _spread(self, normal: Tensor) -> Tensor:
        return self.variance.sqrt() * normal

    def _condition(self, weights: Tensor, totals: Tensor) -> None:
        kept = 1 / (1 + self._variance * weights)
        self._variance = self._variance * kept
        self._mean = self._mean * kept + self._variance * totals

    def _unit_weight(self) -> Tensor:
        return 1 / self.noise_variance.clamp_min(_TINY)

    def _weigh(
        self, arms: Tensor, totals: Tensor, pulls: Tensor, noise: Numbers | None
    ) -> tuple[Tensor, Tensor]:
        if noise is None:
            return totals, self._unit_weight()[arms]
        name = "noise_variance"
        variance = broadcast(name, to_tensor(name, noise), (len(arms),))
        self._check_noise(variance)
        return totals, 1 / variance.clamp_min(_TINY)

    def _check_noise(self, noise: Tensor) -> None:
        check_range("noise_variance", noise, 0, remedy="Give the square of the sd.")


class CorrelatedBelief(GaussianBelief):
    """A joint normal posterior, so that pulling one arm teaches about the others.

    The covariance is kept as `factor @ factor.T` and updated by Potter's square-root
    formula. It therefore stays positive semi-definite, and neither an update nor a
    sample needs a factorisation: both take time `K^2` at most.

    Args:
        arms: The number of arms, or their names.
        covariance: The prior covariance of the arms' means, `K x K`; may be singular.
        mean: The prior mean, for all arms or for each.
        noise_variance: The variance of one reward around its arm's mean; positive.
    """

    posterior = (*GaussianBelief.posterior, "factor")
    independent = False

    def __init__(
        self,
        arms: int | Iterable[Arm],
        covariance: Numbers,
        *,
        mean: Numbers = 0.0,
        noise_variance: Numbers = 1.0,
    ) -> None:
        super().__init__(arms, mean=mean, noise_variance=noise_variance)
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
    def from_factor(cls, marginals: GaussianBelief, factor: Tensor) -> Self:
        """The belief with these marginals and the covariance `factor @ factor.T`."""
        belief = cls.__new__(cls)
        vars(belief).update(vars(marginals.copy()), factor=factor.contiguous().clone())
        belief._check_noise(belief.noise_variance)
        if factor.shape[-1] > len(belief.arms):
            raise ValueError(
                f"`factor` must have at most {len(belief.arms)} columns; got shape "
                f"{tuple(factor.shape)}."
            )
        return belief

    @property
    def covariance(self) -> Tensor:
        """The posterior covariance of the arms' means, `batch x K x K`."""
        return self.factor @ self.factor.mT

    def _spread(self, normal: Tensor) -> Tensor:
        rank = self.factor.shape[-1]
        return (normal[..., None, :rank] @ self.factor.mT).squeeze(-2)

    def _condition(self, weights: Tensor, totals: Tensor) -> None:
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

    def _check_noise(self, noise: Tensor) -> None:
        remedy = "For exact rewards, give about 1e-10 of the prior variance."
        check_range("noise_variance", noise, 0, open_low=True, remedy=remedy)


def _normal(like: Tensor, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(tuple(like.shape)))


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
    correlation = covariance / (sigma * sigma.T).clamp_min(_TINY)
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
