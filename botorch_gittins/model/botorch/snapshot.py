"""A plain BoTorch GP as an `ExactPosterior`.

`model.posterior` spends most of its time building lazy operators. This calls the same
kernel, mean and transforms directly, and is used only where the result is the same.
"""

from __future__ import annotations

from typing import Any

import torch
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms import input as inputs
from botorch.models.transforms.outcome import Standardize
from botorch.settings import propagate_grads
from gpytorch.kernels import Kernel, LinearKernel, MaternKernel, RBFKernel, ScaleKernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from gpytorch.means import ConstantMean
from linear_operator import to_dense
from torch import Tensor

from botorch_gittins.model.botorch.default_gp import DefaultOutcome
from botorch_gittins.model.default import DefaultPosterior
from botorch_gittins.model.encoding import EncodeInputs
from botorch_gittins.model.gp.exact import ExactPosterior
from botorch_gittins.model.posterior import Posterior, WeightedSum

# Transforms that map each point to one point, whatever the others are.
_POINTWISE = (
    inputs.AffineInputTransform,
    inputs.ChainedInputTransform,
    inputs.InputStandardize,
    inputs.Log10,
    inputs.Normalize,
    inputs.NumericToCategoricalEncoding,
    inputs.Warp,
    EncodeInputs,
)
_STATIONARY = (MaternKernel, RBFKernel, ScaleKernel)
_INHERITED = ("__call__", "forward", "posterior", "transform_inputs", "_apply_noise")


def is_plain(model: Model) -> bool:
    """Whether `model.posterior` is the textbook formula for one unbatched output."""
    if not isinstance(model, SingleTaskGP) or propagate_grads.on():
        return False
    outcome, likelihood = getattr(model, "outcome_transform", None), model.likelihood
    return (
        all(getattr(type(model), f) is getattr(SingleTaskGP, f) for f in _INHERITED)
        and not any(f in vars(model) for f in _INHERITED)
        and model.train_targets.ndim == 1
        and not model.covar_module.batch_shape
        and not getattr(model.mean_module, "batch_shape", ())
        and type(likelihood) in (GaussianLikelihood, FixedNoiseGaussianLikelihood)
        and getattr(likelihood, "second_noise_covar", None) is None
        and likelihood.noise.ndim == 1
        and (
            outcome is None
            or type(outcome) is DefaultOutcome
            or (type(outcome) is Standardize and outcome._outputs is None)
        )
        and all(map(_is_plain_part, model.modules()))
    )


def _is_plain_part(part: torch.nn.Module) -> bool:
    if isinstance(part, inputs.InputTransform):
        return type(part) in _POINTWISE and not getattr(part, "batch_shape", ())
    # Inducing-point and interpolation kernels bring their own approximate posterior.
    return (
        not isinstance(part, Kernel)
        or type(part).prediction_strategy is Kernel.prediction_strategy
        or type(part) in (ScaleKernel, LinearKernel)
    )


class Snapshot:
    """A plain model as it stands: its prior as a `Process`, and its `posterior`."""

    @torch.no_grad()
    def __init__(self, model: SingleTaskGP) -> None:
        self._model = model.eval()
        self._parts, tensors = self._state()
        self._values = [x.detach().clone() for x in tensors]
        Z, y = model.train_inputs[0], model.train_targets
        # The usual priors are the same everywhere, which saves two calls a step.
        kernels = [m for m in model.covar_module.modules() if isinstance(m, Kernel)]
        flat = all(type(kernel) in _STATIONARY for kernel in kernels)
        self._variance = model.covar_module(Z[:1], diag=True) if flat else None
        constant = type(model.mean_module) is ConstantMean
        self._mean = model.mean_module(Z[:1]).detach().clone() if constant else None
        outcome = getattr(model, "outcome_transform", None)
        exact = ExactPosterior(self, Z, y, model.likelihood.noise)
        self.posterior: Posterior = exact
        if isinstance(outcome, DefaultOutcome):
            self.posterior = DefaultPosterior(exact, outcome.outcome_model)
        elif outcome is not None:
            units = [(outcome.stdvs.item(), exact)], outcome.means.item()
            self.posterior = WeightedSum(*units)

    def features(self, X: Tensor) -> Tensor:
        return self._model.transform_inputs(X)

    def mean(self, Z: Tensor) -> Tensor:
        return self._model.mean_module(Z) if self._mean is None else self._mean

    def variance(self, Z: Tensor) -> Tensor:
        known = self._variance
        return self._model.covar_module(Z, diag=True) if known is None else known

    def covariance(self, Z: Tensor, others: Tensor) -> Tensor:
        # Calling the kernel would wrap it lazily, unless a global setting were changed.
        kernel = self._model.covar_module
        if kernel.active_dims is not None:
            Z, others = Z[:, kernel.active_dims], others[:, kernel.active_dims]
        return to_dense(kernel.forward(Z, others))

    def _state(self) -> tuple[list[Any], list[Tensor]]:
        model = self._model
        parts: list[Any] = [model]
        tensors = [*model.train_inputs, model.train_targets]
        # This runs at every step, and is several times quicker than `model.modules()`.
        for part in parts:
            own = vars(part)
            parts += [child for child in own["_modules"].values() if child is not None]
            # Fixed noise is a plain attribute.
            tensors += [
                *own["_parameters"].values(),
                *own["_buffers"].values(),
                own.get("noise"),
            ]
        return parts, [x for x in tensors if x is not None]

    def is_current(self, model: Model) -> bool:
        """Whether this is a snapshot of `model` as it stands.

        Values are compared, since GPyTorch's setters bypass torch's version counters.
        """
        parts, values = self._state()
        return (
            model is self._model
            and parts == self._parts
            and not (model.training or propagate_grads.on())
            and len(values) == len(self._values)
            and all(
                now.dtype == then.dtype
                and now.device == then.device
                and now.equal(then)
                for now, then in zip(values, self._values, strict=True)
            )
        )
