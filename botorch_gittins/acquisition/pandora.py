"""The acquisition function for the best point for the money."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from torch import Tensor

from botorch_gittins.acquisition.base import IndexAcquisition, scalar
from botorch_gittins.acquisition.indices import pandora
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range


class PandoraAcquisition(IndexAcquisition):
    r"""Weitzman's index of what one more reading at each point would reveal.

    `Pandora(x)` is the `g` with `E[(m(x) - g)+] = cost(x)`, where `m(x)` is the
    posterior mean after the reading. Without noise, that is `f(x)`.

    Args:
        model: A fitted model with a Gaussian posterior.
        cost: The price of a trial, in the units of the (transformed) posterior. A
            positive number; a function from `... x d` points to `...` or `... x 1`
            prices; or a BoTorch model, whose posterior mean is used.

    The other arguments are those of `IndexAcquisition`.

    Example:
        >>> model = SingleTaskGP(train_X, train_Y)
        >>> pandora = PandoraAcquisition(model, cost=0.01)
        >>> index = pandora(test_X)
    """

    cost: Any

    def __init__(
        self,
        model: Model,
        cost: Numbers | Callable[[Tensor], Numbers] | Model,
        *,
        noise_variance: Numbers | None = None,
        posterior_transform: PosteriorTransform | None = None,
        maximize: bool = True,
        X_pending: Numbers | None = None,
        outcome_constraints: tuple[Numbers, Numbers] | None = None,
        safety: float | None = None,
    ) -> None:
        super().__init__(
            model,
            noise_variance=noise_variance,
            posterior_transform=posterior_transform,
            maximize=maximize,
            X_pending=X_pending,
            outcome_constraints=outcome_constraints,
            safety=safety,
        )
        if isinstance(cost, Model) or callable(cost):
            self.cost = cost
        else:
            self.register_buffer("cost", scalar("cost", cost))
            remedy = (
                "If trials were free, every unknown point's index would be infinite."
            )
            check_range("cost", self.cost, 0, open_low=True, remedy=remedy)

    def price(self, X: Tensor) -> Tensor:
        """The cost at `... x 1 x d` points, as a `...` tensor."""
        if isinstance(self.cost, Tensor):
            return self.cost.to(X).expand(X.shape[:-2])
        given = (
            cast(Any, self.cost.posterior(X)).mean
            if isinstance(self.cost, Model)
            else self.cost(X)
        )
        (price,), _ = as_tensors(cost=given)
        check_range("cost", price, 0, remedy="Model the log of the cost to keep it so.")
        if price.numel() not in (1, X.shape[:-2].numel()):
            raise ValueError(
                f"`cost` must give one price a point; got shape {tuple(price.shape)} "
                f"for points of shape {tuple(X.shape)}. Reduce over the last dimension."
            )
        price = price.to(X).flatten().expand(X.shape[:-2].numel())
        # A free point gets a very large index rather than an infinite one.
        return price.reshape(X.shape[:-2]).clamp_min(torch.finfo(X.dtype).tiny ** 0.5)

    def index(self, X: Tensor, belief: Prediction) -> Tensor:
        return pandora(belief, self.price(X.unsqueeze(-2)))
