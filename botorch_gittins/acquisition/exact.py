"""The posterior of a plain exact GP, from a cached Cholesky factor.

`model.posterior` spends most of its time building lazy operators. This calls the same
kernel, mean and transforms directly, and is used only where the result is the same.
"""

from __future__ import annotations

import gpytorch
import torch
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms import input as inputs
from botorch.models.transforms.outcome import Standardize
from botorch.settings import propagate_grads
from gpytorch.kernels import Kernel, LinearKernel, ScaleKernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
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
        self._parts, self._values = self._state()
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
            residual = y - model.mean_module(self._X)
            self._readings = Conditioned(self._kernel(self._X), noise, residual)
        self._set_pending(None)

    def _state(self) -> tuple[list[torch.nn.Module], Tensor]:
        model = self._model
        parts = list(model.modules())
        tensors: list[Tensor | None] = [*model.train_inputs, model.train_targets]
        for part in parts:
            tensors += [*part._parameters.values(), *part._buffers.values()]
            # Fixed noise is a plain attribute.
            tensors.append(vars(part).get("noise"))
        with torch.no_grad():
            return parts, torch.cat([x.flatten() for x in tensors if x is not None])

    def is_current(self, model: Model) -> bool:
        """Whether this is a snapshot of `model` as it stands.

        Values are compared, since GPyTorch's setters bypass torch's version counters.
        """
        parts, values = self._state()
        return (
            model is self._model
            and parts == self._parts
            and not (model.training or propagate_grads.on())
            and (values.dtype, values.device)
            == (self._values.dtype, self._values.device)
            and torch.equal(values, self._values)
        )

    def _kernel(
        self, X: Tensor, other: Tensor | None = None, diag: bool = False
    ) -> Tensor:
        with gpytorch.settings.lazily_evaluate_kernels(False):
            return to_dense(self._model.covar_module(X, other, diag=diag))

    def moments(self, X: Tensor, pending: Tensor | None) -> Moments:
        """The posterior at `... x 1 x d` points, and jointly with `p x d` others."""
        model, n, square = self._model, len(self._X), self._scale**2
        if pending is not self._pending:
            self._set_pending(pending)
        rows = model.transform_inputs(X.reshape(-1, X.shape[-1]).to(self._X))
        chunks = []
        for x in rows.split(max(1, _ENTRIES // len(self._known))):
            cross = self._kernel(x, self._known)
            white = self._readings.whiten(cross[:, :n])
            mean = model.mean_module(x).addmv(white, self._readings.white)
            variance = self._kernel(x, diag=True) - white.square().sum(-1)
            with_pending = cross[:, n:].addmm(white, self._pending_white.T, alpha=-1)
            chunks.append(torch.column_stack([mean, variance, with_pending]))
        table = torch.cat(chunks).unflatten(0, X.shape[:-2])
        return Moments(
            self._offset + self._scale * table[..., 0],
            square * table[..., 1],
            self._noise,
            None if pending is None else square * table[..., 2:],
        )

    @torch.no_grad()
    def _set_pending(self, pending: Tensor | None) -> None:
        self._pending, self._known = pending, self._X
        self._pending_white = self._X.new_zeros(0, len(self._X))
        if pending is not None:
            x = self._model.transform_inputs(pending.to(self._X))
            self._known = torch.cat([self._X, x])
            self._pending_white = self._readings.whiten(self._kernel(x, self._X))
