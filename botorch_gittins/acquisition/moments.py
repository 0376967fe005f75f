"""The moments of one Gaussian output, read through `model.posterior`."""

from __future__ import annotations

from typing import NamedTuple

import torch
from botorch.acquisition.objective import (
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.exceptions import UnsupportedError
from botorch.models.ensemble import EnsembleModel
from botorch.models.model import Model
from botorch.models.transforms.outcome import OutcomeTransform
from botorch.posteriors.gpytorch import GPyTorchPosterior, scalarize_posterior_gpytorch
from linear_operator import to_dense
from torch import Tensor


class Moments(NamedTuple):
    """A belief about some points. Shapes are the t-batch's, then any model batch's."""

    mean: Tensor
    variance: Tensor
    noise_variance: Tensor
    cross: Tensor | None = None
    """The covariance with `p` other points, in a last dimension."""


def _not_gaussian(what: object) -> UnsupportedError:
    return UnsupportedError(
        "The index needs a Gaussian posterior, and `model` has a "
        f"{type(what).__name__}. Use a GP whose outcome transform is affine, such as "
        "`Standardize`."
    )


def check_gaussian(model: Model) -> None:
    """Refuse a model whose posterior is known not to be Gaussian."""
    for part in reversed(list(model.modules())):
        if isinstance(part, EnsembleModel) or (
            isinstance(part, OutcomeTransform) and not part._is_linear
        ):
            raise _not_gaussian(part)


def _joint(
    model: Model, transform: PosteriorTransform | None, X: Tensor, noisy: bool
) -> tuple[Tensor, Tensor]:
    # Covariances are read directly: `posterior.variance` has an absolute floor.
    linear = type(transform) is ScalarizedPosteriorTransform
    posterior = model.posterior(
        X, observation_noise=noisy, posterior_transform=None if linear else transform
    )
    if not isinstance(posterior, GPyTorchPosterior):
        raise _not_gaussian(posterior)
    if linear and isinstance(transform, ScalarizedPosteriorTransform):
        mean, covariance = scalarize_posterior_gpytorch(
            posterior, transform.get_buffer("weights").to(X), transform.offset
        )
        return mean, to_dense(covariance)
    return posterior.mean.squeeze(-1), posterior.distribution.covariance_matrix


def posterior_moments(
    model: Model, transform: PosteriorTransform | None, X: Tensor, others: Tensor | None
) -> Moments:
    """The posterior at `... x 1 x d` points, and jointly with `p x d` others."""
    with torch.no_grad():
        noisy = _joint(model, transform, X, True)[1][..., 0, 0]
    if others is not None:
        X = torch.cat([X, others.to(X).expand(*X.shape[:-2], -1, -1)], -2)
    mean, covariance = _joint(model, transform, X, False)
    variance = covariance[..., 0, 0]
    return Moments(
        mean[..., 0],
        variance,
        (noisy - variance.detach()).clamp_min(0),
        None if others is None else covariance[..., 0, 1:],
    )
