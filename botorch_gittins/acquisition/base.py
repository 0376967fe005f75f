"""What the index acquisitions share: direction, noise, pending points, constraints."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property

import torch
from botorch.acquisition.analytic import AnalyticAcquisitionFunction
from botorch.acquisition.objective import (
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from botorch.utils.transforms import (
    is_ensemble,
    t_batch_mode_transform,
)
from torch import Tensor

from botorch_gittins.acquisition.moments import Moments, check_gaussian
from botorch_gittins.acquisition.outcome import Outcome, as_candidates, training_points
from botorch_gittins.index.arguments import Numbers, as_tensors, check_range

# A point is safe if each constraint holds this many standard deviations from its mean.
SAFETY = 2.0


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
            `A f(x) <= b` of the model's outputs. Points where that fails within two
            posterior standard deviations are penalised until they lose to those where
            it holds; if there are none, the likeliest to be feasible wins.
    """

    noise_variance: Tensor | None
    X_pending: Tensor | None  # type: ignore[assignment]

    def __init__(
        self,
        model: Model,
        *,
        noise_variance: Numbers | None,
        posterior_transform: PosteriorTransform | None,
        maximize: bool,
        X_pending: Numbers | None,
        outcome_constraints: tuple[Numbers, Numbers] | None,
    ) -> None:
        super().__init__(model=model, posterior_transform=posterior_transform)
        check_gaussian(model)
        if maximize not in (True, False):
            raise TypeError(f"`maximize` must be True or False; got {maximize!r}.")
        self.maximize = maximize
        self.register_buffer("noise_variance", scalar("noise_variance", noise_variance))
        if self.noise_variance is not None:
            remedy = "Leave it out to read it from the model."
            check_range("noise_variance", self.noise_variance, 0, remedy=remedy)
        self._objective = Outcome(model, posterior_transform)
        self._constraints = (
            []
            if outcome_constraints is None
            else _excesses(model, *outcome_constraints)
        )
        self.set_X_pending(X_pending)

    def set_X_pending(self, X_pending: Numbers | None = None) -> None:
        """Replace the `p x d` points whose trials are running."""
        self.X_pending = None
        if X_pending is not None:
            (points,), dtype = as_tensors(X_pending=X_pending)
            check_range("X_pending", points)
            if points.numel() and points.ndim != 2:
                raise ValueError(
                    f"`X_pending` must be `p x d`; got shape {tuple(points.shape)}."
                )
            self.X_pending = (
                points.detach().to(dtype, copy=True) if points.numel() else None
            )
        self._objective.set_pending(self.X_pending)

    def moments(self, X: Tensor) -> Moments:
        """The belief at `... x 1 x d` points, signed so that larger is better."""
        moments = self._objective.moments(X, self.noise_variance)
        return moments if self.maximize else moments._replace(mean=-moments.mean)

    def risk(self, X: Tensor) -> Tensor:
        """The worst constraint's expected excess at `... x 1 x d` points, in sigmas.

        It is positive where a violation is likelier than not. Pending trials do not
        lower it: a point is no safer for a reading that has not arrived.
        """
        worst = X.new_tensor(-torch.inf)
        for excess in self._constraints:
            mean, variance, *_ = excess.moments(X)
            floor = torch.finfo(mean.dtype).tiny ** 0.25
            worst = torch.maximum(worst, mean / variance.clamp_min(floor).sqrt())
        return worst

    def over_members(self, values: Tensor) -> Tensor:
        """Average per-member values, if the model is an ensemble."""
        return values.mean(-1) if is_ensemble(self.model) else values

    @torch.no_grad()
    def incumbent(self, X_baseline: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The tried point with the best posterior mean, and that mean, signed.

        Only points likelier feasible than not compete. If there are none, the point is
        the least risky one and the mean is minus infinity.

        Args:
            X_baseline: The `n x d` points tried; the model's training inputs by
                default.
        """
        points = training_points(self.model) if X_baseline is None else X_baseline
        X = as_candidates(self.model, points)
        mean = self.moments(X).mean
        risk = self.over_members(self.risk(X).expand_as(mean))
        best, row = self.over_members(mean).masked_fill(risk > 0, -torch.inf).max(0)
        return points[torch.where(best.isinf(), risk.argmin(0), row)], best

    @abstractmethod
    def index(self, X: Tensor, moments: Moments) -> Tensor:
        """The index at `... x 1 x d` points, given the belief there."""

    def forward(self, X: Tensor) -> Tensor:
        """The index at `batch_shape x 1 x d` points, as a `batch_shape` tensor."""
        if X.ndim == 2 and len(X) > 1 and not X.requires_grad:
            return self._in_turn(X)
        if X.ndim >= 2 and X.shape[-2] != 1:
            raise UnsupportedError(
                f"{type(self).__name__} scores one point at a time; got "
                f"q={X.shape[-2]}. For a batch, pass `sequential=True` to "
                "`optimize_acqf`."
            )
        # The model's parameters would otherwise keep every intermediate result alive.
        with torch.set_grad_enabled(X.requires_grad and torch.is_grad_enabled()):
            return self._forward(X)

    def _in_turn(self, batch: Tensor) -> Tensor:
        """The summed indices of a finished `q x d` batch, each given those before it.

        BoTorch's mixed optimisers ask for this after choosing the points one by one.
        """
        before = self.X_pending
        earlier = batch[:0] if before is None else before.to(batch)
        try:
            values = []
            for i, x in enumerate(batch):
                self.set_X_pending(torch.cat([earlier, batch[:i]]))
                values.append(self(x[None]))
        finally:
            self.set_X_pending(before)
        return torch.stack(values).sum(0)

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def _forward(self, X: Tensor) -> Tensor:
        moments = self.moments(X)
        index = self.index(X, moments)
        if not self._constraints:
            return self.over_members(index)
        # An unsafe point loses its bonus, and then ranks by its risk. The penalty is in
        # the objective's scale, and ignores its offset.
        shortfall = (self.risk(X) + SAFETY).clamp_min(0)
        forfeit = (index - moments.mean).clamp_min(0) * -torch.expm1(-4 * shortfall**2)
        penalty = 100 * self._spread * shortfall**2 / (1 + shortfall)
        return self.over_members(index - forfeit - penalty)

    @cached_property
    @torch.no_grad()
    def _spread(self) -> float:
        """How much the index varies over the points tried, and never zero."""
        X = as_candidates(self.model, training_points(self.model))
        moments = self.moments(X)
        index, total = self.index(X, moments), moments.variance + moments.noise_variance
        return (index.max() - index.min() + total.sqrt().mean()).item()


def _excesses(model: Model, A: Numbers, b: Numbers) -> list[Outcome]:
    """The outcomes `A f - b`, which must not be positive."""
    ((weights,), _), ((bounds,), _) = as_tensors(A=A), as_tensors(b=b)
    check_range("outcome_constraints", torch.cat([weights.flatten(), bounds.flatten()]))
    if weights.shape != (bounds.numel(), model.num_outputs):
        raise ValueError(
            f"`outcome_constraints` must be `k x {model.num_outputs}` and `k x 1`; got "
            f"shapes {tuple(weights.shape)} and {tuple(bounds.shape)}."
        )
    return [
        Outcome(model, ScalarizedPosteriorTransform(row, -bound))
        for row, bound in zip(weights, bounds.flatten().tolist(), strict=True)
    ]
