"""The belief about one scalar outcome of a model, given the trials still running."""

from __future__ import annotations

from typing import Any

import torch
from botorch.acquisition.objective import (
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.models import ModelListGP, MultiTaskGP
from botorch.models.model import Model, ModelList
from botorch.sampling.pathwise.utils import get_train_inputs
from botorch.utils.transforms import is_ensemble
from torch import Tensor

from botorch_gittins.acquisition.exact import ExactPosterior, is_plain
from botorch_gittins.acquisition.moments import Moments, posterior_moments
from botorch_gittins.index.rows import unique_rows


def training_points(model: Model) -> Tensor:
    """The distinct `n x d` points that `model` was trained on, as it takes them."""
    if isinstance(model, ModelList):
        parts: Any = model.models
        X = torch.cat([training_points(part) for part in parts])
    else:
        X = get_train_inputs(model)[0].flatten(end_dim=-2)
        if isinstance(model, MultiTaskGP):
            X = X[:, torch.arange(X.shape[-1]) != model._task_feature]
    return unique_rows(X)[0]


def as_candidates(model: Model, points: Tensor) -> Tensor:
    """Shape `n x d` points so that each meets every batch of `model`."""
    ones = [1] * (1 + len(model.batch_shape) - is_ensemble(model))
    return points.reshape(len(points), *ones, -1)


class Outcome:
    """A model's output, or what a posterior transform makes of its outputs."""

    def __init__(self, model: Model, transform: PosteriorTransform | None) -> None:
        self._model, self._transform = model, transform
        self._exact: dict[int, ExactPosterior] = {}
        self.set_pending(None)

    def set_pending(self, X_pending: Tensor | None) -> None:
        """Count each row of `X_pending` as one reading whose value is yet unknown."""
        self._pending: Tensor | None = None
        # The root of the pending readings, and the terms and noise it was made for.
        self._root: tuple[Tensor, object] | None = None
        if X_pending is not None and len(X_pending):
            self._pending, group = unique_rows(X_pending)
            self._repeats = group.bincount()

    def _terms(self) -> list[tuple[float, ExactPosterior]] | None:
        """Current snapshots of the weighted outputs, or None unless all are plain."""
        model, transform = self._model, self._transform
        parts: Any = model.models if type(model) is ModelListGP else [model]
        if transform is None:
            weights = [1.0]
        elif type(transform) is ScalarizedPosteriorTransform:
            weights = transform.get_buffer("weights").tolist()
        else:
            return None
        if len(weights) != len(parts):
            return None
        terms = []
        for i, (weight, part) in enumerate(zip(weights, parts, strict=True)):
            if weight == 0:
                continue
            if i not in self._exact or not self._exact[i].is_current(part):
                if not is_plain(part):
                    return None
                self._exact[i] = ExactPosterior(part)
            terms.append((weight, self._exact[i]))
        return terms or None

    def _joint(
        self, terms: list[tuple[float, ExactPosterior]] | None, X: Tensor
    ) -> Moments:
        if terms is None:
            return posterior_moments(self._model, self._transform, X, self._pending)
        if self._transform is None:
            return terms[0][1].moments(X, self._pending)
        total: list = [
            self._transform.offset,
            0,
            0,
            None if self._pending is None else 0,
        ]
        for weight, exact in terms:
            for k, moment in enumerate(exact.moments(X, self._pending)):
                if moment is not None:
                    total[k] = total[k] + moment * (weight**2 if k else weight)
        return Moments(*total)

    def moments(self, X: Tensor, noise_variance: Tensor | None = None) -> Moments:
        """The belief at `... x 1 x d` points; the noise is the model's unless given."""
        terms = self._terms()
        mean, variance, noise, cross = self._joint(terms, X)
        if cross is not None:
            key = terms, None if noise_variance is None else noise_variance.item()
            if self._root is None or terms is None or self._root[1] != key:
                self._root = self._pending_root(terms, noise_variance, X), key
            white = (cross.unsqueeze(-2) @ self._root[0]).squeeze(-2)
            variance = variance - white.square().sum(-1)
        noise = noise if noise_variance is None else noise_variance.to(mean)
        return Moments(mean, variance.clamp_min(0), noise)

    @torch.no_grad()
    def _pending_root(
        self,
        terms: list[tuple[float, ExactPosterior]] | None,
        noise_variance: Tensor | None,
        like: Tensor,
    ) -> Tensor:
        """A square root of the pseudo-inverse of the pending readings' covariance."""
        assert self._pending is not None
        joint = self._joint(terms, as_candidates(self._model, self._pending.to(like)))
        assert joint.cross is not None
        noise = joint.noise_variance if noise_variance is None else noise_variance
        noise = noise.to(joint.mean).expand_as(joint.mean).movedim(0, -1)
        covariance = (
            joint.cross.movedim(0, -2) + (noise / self._repeats.to(noise)).diag_embed()
        )
        values, vectors = torch.linalg.eigh(covariance)
        # Without noise, close points are redundant; their directions are dropped.
        kept = values > values[..., -1:].abs() * torch.finfo(values.dtype).eps ** 0.7
        return vectors * torch.where(kept, values.rsqrt(), 0).unsqueeze(-2)
