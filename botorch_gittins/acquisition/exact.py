"""The posterior of a plain exact GP, from a cached Cholesky factor.

`model.posterior` spends most of its time building lazy operators. This calls the same
kernel, mean and transforms directly, and is used only where the result is the same.
"""

from __future__ import annotations

from typing import Any

import gpytorch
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

from botorch_gittins.acquisition.moments import Moments
from botorch_gittins.model.conditioning import Conditioned, merge_repeats

# Transforms that map each point to one point, whatever the others are.
_POINTWISE = (
    inputs.AffineInputTransform,
    inputs.ChainedInputTransform,
    inputs.InputStandardize,
    inputs.Log10,
    inputs.Normalize,
    inputs.NumericToCategoricalEncoding,
    inputs.Warp,
)
_STATIONARY = (MaternKernel, RBFKernel, ScaleKernel)
_INHERITED = ("__call__", "forward", "posterior", "transform_inputs", "_apply_noise")
# Candidates are scored in chunks with this many kernel entries.
_ENTRIES = 2**19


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


class ExactPosterior:
    """A snapshot of a plain model, in the units of its outcomes."""

    def __init__(self, model: SingleTaskGP) -> None:
        model.eval()
        self._model = model
        self._parts, tensors = self._state()
        self._values = [x.detach().clone() for x in tensors]
        outcome = getattr(model, "outcome_transform", None)
        self._offset = 0.0 if outcome is None else outcome.means.item()
        self._scale = 1.0 if outcome is None else outcome.stdvs.item()
        with torch.no_grad():
            y, noise = model.train_targets, model.likelihood.noise
            self._noise = noise.mean() * self._scale**2
            tiny = torch.finfo(y.dtype).tiny ** 0.5
            self._X, y, noise = merge_repeats(
                model.train_inputs[0], y, noise.expand_as(y).clamp_min(tiny)
            )
            mean, covariance = model.mean_module(self._X), self._kernel(self._X)
            self._readings = Conditioned(covariance, noise, y - mean)
            # The usual priors are the same everywhere, which saves two calls a step.
            kernels = [m for m in model.covar_module.modules() if isinstance(m, Kernel)]
            flat = all(type(kernel) in _STATIONARY for kernel in kernels)
            self._variance = self._kernel(self._X[:1], diag=True) if flat else None
            constant = type(model.mean_module) is ConstantMean
            self._mean = mean[:1].detach().clone() if constant else None
        self._set_pending(None)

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

    def _kernel(
        self, X: Tensor, other: Tensor | None = None, diag: bool = False
    ) -> Tensor:
        with gpytorch.settings.lazily_evaluate_kernels(False):
            return to_dense(self._model.covar_module(X, other, diag=diag))

    def moments(self, X: Tensor, pending: Tensor | None) -> Moments:
        """The posterior at `... x 1 x d` points, and jointly with `p x d` others."""
        if pending is not self._pending:
            self._set_pending(pending)
        rows = self._model.transform_inputs(X.reshape(-1, X.shape[-1]).to(self._X))
        size = max(1, _ENTRIES // len(self._known))
        if len(rows) <= size:
            parts = self._standardised(rows)
        else:
            chunks = zip(*map(self._standardised, rows.split(size)), strict=True)
            parts = [torch.cat(part) for part in chunks]
        mean, variance, *cross = (part.unflatten(0, X.shape[:-2]) for part in parts)
        return Moments(
            self._offset + self._scale * mean,
            self._scale**2 * variance,
            self._noise,
            self._scale**2 * cross[0] if cross else None,
        )

    def _standardised(self, x: Tensor) -> list[Tensor]:
        """The mean, the variance and any covariance with pending points."""
        cross, with_pending = self._kernel(x, self._known), []
        if self._pending is not None:
            cross, rest = cross.tensor_split([len(self._X)], -1)
        white = self._readings.whiten(cross)
        if self._pending is not None:
            with_pending = [rest.addmm(white, self._pending_white.T, alpha=-1)]
        mean = self._model.mean_module(x) if self._mean is None else self._mean
        prior = self._kernel(x, diag=True) if self._variance is None else self._variance
        return [
            mean.addmv(white, self._readings.white),
            prior - torch.linalg.vecdot(white, white),
            *with_pending,
        ]

    @torch.no_grad()
    def _set_pending(self, pending: Tensor | None) -> None:
        self._pending, self._known = pending, self._X
        if pending is not None:
            x = self._model.transform_inputs(pending.to(self._X))
            self._known = torch.cat([self._X, x])
            self._pending_white = self._readings.whiten(self._kernel(x, self._X))
