"""Any BoTorch model as a `Posterior`."""

from __future__ import annotations

from typing import Any

import torch
from botorch.acquisition.objective import (
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP, MultiTaskGP
from botorch.models.ensemble import EnsembleModel
from botorch.models.model import Model, ModelList
from botorch.models.transforms.outcome import (
    ChainedOutcomeTransform,
    Log,
    OutcomeTransform,
)
from botorch.posteriors import TransformedPosterior
from botorch.posteriors.gpytorch import GPyTorchPosterior, scalarize_posterior_gpytorch
from botorch.utils.transforms import is_ensemble
from linear_operator import to_dense
from torch import Tensor

from botorch_gittins.model.botorch.default_gp import DefaultOutcome
from botorch_gittins.model.botorch.snapshot import Snapshot, is_plain
from botorch_gittins.model.posterior import Posterior, WeightedSum
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.rows import unique_rows


def training_points(model: Any) -> Tensor:
    """The distinct `n x d` points that `model` was trained on, as it takes them."""
    if isinstance(model, ModelList):
        return unique_rows(torch.cat([training_points(m) for m in model.models]))[0]
    # In evaluation mode `train_inputs` are transformed. A variational GP nests them.
    X = getattr(model, "_original_train_inputs", None)
    if X is None or model.training:
        X = getattr(model, "model", model).train_inputs[0]
    X = X.flatten(end_dim=-2)
    if isinstance(model, MultiTaskGP):
        X = X[:, torch.arange(X.shape[-1]) != model._task_feature]
    return unique_rows(X)[0]


def _not_gaussian(what: object) -> UnsupportedError:
    return UnsupportedError(
        "The index needs a posterior that is Gaussian, or Gaussian under a `Log`, and "
        f"`model` has a {type(what).__name__}. Use a GP whose outcome transform is "
        "`Standardize`, `Log`, or those two chained with `Log` first."
    )


def _is_logged(model: Model) -> bool:
    """Whether the model is of the logarithm of its outputs."""
    first = getattr(model, "outcome_transform", None)
    if isinstance(first, ChainedOutcomeTransform):
        first = next(iter(first.values()))
    return isinstance(first, Log) and not any(
        isinstance(part, Log) and part is not first for part in model.modules()
    )


class _AnyPosterior(Posterior):
    """Read through `model.posterior`."""

    def __init__(self, model: Model, transform: PosteriorTransform | None) -> None:
        self._model, self._transform = model, transform
        self._is_ensemble = is_ensemble(model)
        self._is_logged = transform is None and _is_logged(model)
        self.batch_dims = len(model.batch_shape) - self._is_ensemble

    def _joint(self, X: Tensor, noisy: bool) -> tuple[Tensor, Tensor]:
        # Covariances are read directly: `posterior.variance` has an absolute floor.
        transform: Any = self._transform
        linear = type(transform) is ScalarizedPosteriorTransform
        posterior = self._model.posterior(
            X,
            observation_noise=noisy,
            posterior_transform=None if linear else transform,
        )
        if self._is_logged and isinstance(posterior, TransformedPosterior):
            posterior = posterior._posterior
        if not isinstance(posterior, GPyTorchPosterior):
            raise _not_gaussian(posterior)
        if linear:
            weights = transform.weights.to(X)
            mean, lazy = scalarize_posterior_gpytorch(
                posterior, weights, transform.offset
            )
        else:
            mean = posterior.mean.squeeze(-1)
            lazy = posterior.distribution.lazy_covariance_matrix
        if mean.shape[-1] != X.shape[-2]:
            raise UnsupportedError(
                f"`model` turns each point into {mean.shape[-1] // X.shape[-2]}, as "
                "`InputPerturbation` and `AppendFeatures` do. Pass a "
                "`posterior_transform` that makes them one again, such as "
                "`ExpectationPosteriorTransform`."
            )
        if self._is_ensemble:
            return mean, to_dense(lazy)
        return mean.unsqueeze(-2), to_dense(lazy).unsqueeze(-3)

    def at(self, X: Tensor, others: Tensor | None = None) -> Prediction:
        X = X.unsqueeze(-2)
        with torch.no_grad():
            noisy = self._joint(X, True)[1][..., 0, 0]
        if others is not None:
            X = torch.cat([X, others.to(X).expand(*X.shape[:-2], -1, -1)], -2)
        mean, covariance = self._joint(X, False)
        variance = covariance[..., 0, 0]
        return Prediction(
            mean[..., 0],
            variance,
            (noisy - variance.detach()).clamp_min(0),
            None if others is None else covariance[..., 0, 1:],
            anchor=float(self._is_logged),
            curvature=float(self._is_logged),
        )


class ModelReader:
    """Gives the posterior of a model's one output, or of what a transform makes."""

    def __init__(self, model: Model, transform: PosteriorTransform | None) -> None:
        for part in reversed(list(model.modules())):
            if isinstance(part, EnsembleModel) or (
                isinstance(part, OutcomeTransform)
                and not part._is_linear
                and not isinstance(part, ChainedOutcomeTransform | Log | DefaultOutcome)
            ):
                raise _not_gaussian(part)
        self._model, self._transform = model, transform
        self._snapshots: dict[int, Snapshot] = {}
        self._sum: WeightedSum | None = None
        # The outputs of a logged model are summed after the exponential, so one by one.
        self._parts: Any = [model]
        if model.num_outputs > 1 and _is_logged(model):
            self._parts = [model.subset_output([i]) for i in range(model.num_outputs)]

    def _output(self, i: int, model: Any) -> Posterior:
        if i not in self._snapshots or not self._snapshots[i].is_current(model):
            if not is_plain(model):
                return _AnyPosterior(model, None)
            self._snapshots[i] = Snapshot(model)
        return self._snapshots[i].posterior

    def posterior(self) -> Posterior:
        """The posterior now. It is the same object only if nothing has changed."""
        model, transform = self._model, self._transform
        parts: Any = model.models if type(model) is ModelListGP else self._parts
        if transform is None:
            return self._output(0, parts[0])
        linear = type(transform) is ScalarizedPosteriorTransform
        weights = transform.get_buffer("weights").tolist() if linear else []
        if len(weights) != len(parts) or not any(weights):
            return _AnyPosterior(model, transform)
        terms = [(w, self._output(i, parts[i])) for i, w in enumerate(weights) if w]
        offset: Any = transform.offset
        if self._sum is None or (self._sum.terms, self._sum.offset) != (terms, offset):
            self._sum = WeightedSum(terms, offset)
        return self._sum
