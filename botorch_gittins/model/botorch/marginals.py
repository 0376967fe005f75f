"""Any `Posterior` as a BoTorch model, for analyses that take one point at a time."""

from __future__ import annotations

from typing import Any

import torch
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultivariateNormal
from linear_operator.operators import DiagLinearOperator
from torch import Tensor

from botorch_gittins.model.posterior import Posterior

_STEP = 1e-5


class MarginalModel(Model):
    """Each point's own mean and variance, with no covariance between points."""

    num_outputs = 1
    batch_shape = torch.Size()

    def __init__(self, posterior: Posterior) -> None:
        super().__init__()
        self._posterior = posterior
        # Ax reads the device from a model's first parameter.
        self.device_marker = torch.nn.Parameter(torch.zeros((), dtype=torch.float64))

    def posterior(  # type: ignore[override]
        self,
        X: Tensor,
        observation_noise: bool = False,
        posterior_transform: Any = None,
    ) -> GPyTorchPosterior:
        points = X.detach().double()
        with torch.no_grad():
            prediction = self._posterior.at(points)
            mean = prediction.expected
            variance = prediction.total_variance(observation_noise)
        if X.requires_grad:
            mean = mean + ((X - points) * self._slopes(points, mean)).sum(-1)
        found = GPyTorchPosterior(
            MultivariateNormal(mean, DiagLinearOperator(variance))
        )
        return found if posterior_transform is None else posterior_transform(found)

    @torch.no_grad()
    def _slopes(self, X: Tensor, mean: Tensor) -> Tensor:
        """By differences, since a model fitted in inference mode has no gradients."""
        steps = _STEP * torch.eye(X.shape[-1]).to(X)
        moved = [self._posterior.at(X + step).expected for step in steps]
        return (torch.stack(moved, -1) - mean[..., None]) / _STEP
