"""What the index acquisitions share: direction, noise, pending points, constraints."""

from __future__ import annotations

from abc import abstractmethod

import torch
from botorch.acquisition.analytic import AnalyticAcquisitionFunction
from botorch.acquisition.objective import (
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from torch import Tensor

from botorch_gittins.acquisition.outcomes import Outcomes, Risk, sigmas_for
from botorch_gittins.model.botorch.reader import ModelReader, training_points
from botorch_gittins.model.posterior import Anticipated, WeightedSum
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range
from botorch_gittins.utils.rows import unique_rows


def scalar(name: str, value: Numbers | None) -> Tensor | None:
    """One number as a float64 tensor, to be kept in a buffer."""
    if value is None:
        return None
    (tensor,), _ = as_tensors(**{name: value})
    if tensor.numel() != 1:
        raise ValueError(f"`{name}` must be a single number; got {value!r}.")
    return tensor.detach().reshape(()).clone()


class IndexAcquisition(AnalyticAcquisitionFunction):
    r"""An acquisition function that scores each point by an index of its posterior.

    As everywhere in BoTorch, `b x 1 x d` is `b` candidates and `q x d` is one batch of
    `q` points. Such a batch has one value: the sum of its points' indices, each given
    those before it. It cannot be optimised jointly.

    Args:
        model: A fitted model with a Gaussian posterior.
        noise_variance: The noise variance of the next trial, in the units of the
            (transformed) posterior. Read from the model unless given.
        posterior_transform: Makes one output of several.
        maximize: If False, the index is that of minus the outcome, so larger values
            are still better.
        X_pending: `p x d` points whose trials are running. Each row lowers the variance
            as one more reading would, and leaves the mean as it is.
        outcome_constraints: `k x m` and `k x 1` tensors `(A, b)` that require
            `A f(x) <= b` of the model's outputs. Points where that may fail are
            penalised until they lose to those where it holds; if there are none, the
            likeliest to be feasible wins.
        safety: The posterior chance with which each constraint must hold. By default
            it is that of two standard deviations, 0.977.
    """

    noise_variance: Tensor | None

    def __init__(
        self,
        model: Model,
        *,
        noise_variance: Numbers | None,
        posterior_transform: PosteriorTransform | None,
        maximize: bool,
        X_pending: Numbers | None,
        outcome_constraints: tuple[Numbers, Numbers] | None,
        safety: float | None,
    ) -> None:
        super().__init__(model=model, posterior_transform=posterior_transform)
        if maximize not in (True, False):
            raise TypeError(f"`maximize` must be True or False; got {maximize!r}.")
        self.maximize, self._sigmas = maximize, sigmas_for(safety)
        self.register_buffer("noise_variance", scalar("noise_variance", noise_variance))
        if self.noise_variance is not None:
            remedy = "Leave it out to read it from the model."
            check_range("noise_variance", self.noise_variance, 0, remedy=remedy)
        self._readers = [ModelReader(model, posterior_transform)]
        if outcome_constraints is not None:
            self._readers += _excesses(model, *outcome_constraints)
        self.set_X_pending(X_pending)

    @property  # type: ignore[override]
    def X_pending(self) -> Tensor | None:
        return self._X_pending

    @X_pending.setter
    def X_pending(self, points: Numbers | None) -> None:
        """BoTorch's wrappers assign to it, rather than call `set_X_pending`."""
        self.set_X_pending(points)

    def set_X_pending(self, X_pending: Numbers | None = None) -> None:
        """Replace the `p x d` points whose trials are running."""
        pending = None
        if X_pending is not None:
            (points,), dtype = as_tensors(X_pending=X_pending)
            check_range("X_pending", points)
            if points.numel() and points.ndim != 2:
                raise ValueError(
                    f"`X_pending` must be `p x d`; got shape {tuple(points.shape)}."
                )
            pending = points.detach().to(dtype, copy=True) if points.numel() else None
        self._X_pending = pending
        # What the cached outcomes were made from.
        self._sources: object = None

    def _outcomes(self) -> Outcomes:
        """The model's beliefs as they stand, signed so that larger is better."""
        reward, *excesses = posteriors = [r.posterior() for r in self._readers]
        noise = None if self.noise_variance is None else self.noise_variance.item()
        if self._sources != (sources := (posteriors, noise, self.maximize)):
            pending = pulls = None
            if self.X_pending is not None:
                pending, group = unique_rows(self.X_pending.to(self._tried()))
                pulls = group.bincount()
            reward = reward if self.maximize else WeightedSum([(-1, reward)])
            risk = Risk(lambda: excesses, self._sigmas)
            self._cached = Outcomes(Anticipated(reward, pending, pulls, noise), risk)
            self._sources, self._spread = sources, 0.0
        return self._cached

    def _tried(self, points: Tensor | None = None) -> Tensor:
        points = training_points(self.model) if points is None else points
        return self._readers[0].posterior().each(points)

    def incumbent(self, X_baseline: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The tried point with the best posterior mean, and that mean, signed.

        Only points likelier feasible than not compete. If there are none, the point is
        the least risky one and the mean is minus infinity.

        Args:
            X_baseline: The `n x d` points tried; the model's training inputs by
                default.
        """
        X = self._tried(X_baseline)
        order, best = self._outcomes().ranking(X)
        return X.flatten(1)[order[0]], best

    @torch.no_grad()
    def expected(self, X: Tensor) -> Tensor:
        """The posterior mean at `n x d` points, signed so that larger is better."""
        return self._outcomes().reward.at(self._tried(X)).expected

    @abstractmethod
    def index(self, X: Tensor, belief: Prediction) -> Tensor:
        """The index at `... x d` points, given the belief there."""

    def forward(self, X: Tensor) -> Tensor:
        """The index at `batch_shape x 1 x d` points, as a `batch_shape` tensor."""
        if X.ndim < 2:
            raise ValueError(f"`X` must be `b x 1 x d`; got shape {tuple(X.shape)}.")
        X = X if X.ndim > 2 else X[None]
        if X.shape[-2] != 1:
            return self._in_turn(X)
        outcomes = self._outcomes()
        if len(self._readers) > 1 and not self._spread:
            self._spread = outcomes.spread(self.index, self._tried())
        # The model's parameters would otherwise keep every intermediate result alive.
        with torch.set_grad_enabled(X.requires_grad and torch.is_grad_enabled()):
            return outcomes.score(X.squeeze(-2), self.index, self._spread)

    def _in_turn(self, X: Tensor) -> Tensor:
        """The value of one batch, which mixed optimisers ask for once it is chosen."""
        if X.requires_grad or X.shape[:-2].numel() > 1:
            raise UnsupportedError(
                f"{type(self).__name__} scores one point at a time; got "
                f"q={X.shape[-2]}. For a batch, pass `sequential=True` to "
                "`optimize_acqf`."
            )
        before, batch = self.X_pending, X.flatten(end_dim=-2)
        earlier = batch[:0] if before is None else before.to(batch)
        try:
            values = []
            for i, x in enumerate(X.split(1, -2)):
                self.set_X_pending(torch.cat([earlier, batch[:i]]))
                values.append(self(x))
        finally:
            self.set_X_pending(before)
        return torch.stack(values).sum(0)


def _excesses(model: Model, A: Numbers, b: Numbers) -> list[ModelReader]:
    """The outcomes `A f - b`, which must not be positive."""
    ((weights,), _), ((bounds,), _) = as_tensors(A=A), as_tensors(b=b)
    check_range("outcome_constraints", torch.cat([weights.flatten(), bounds.flatten()]))
    if weights.shape != (bounds.numel(), model.num_outputs):
        raise ValueError(
            f"`outcome_constraints` must be `k x {model.num_outputs}` and `k x 1`; got "
            f"shapes {tuple(weights.shape)} and {tuple(bounds.shape)}."
        )
    return [
        ModelReader(model, ScalarizedPosteriorTransform(row, -bound))
        for row, bound in zip(weights, bounds.flatten().tolist(), strict=True)
    ]
