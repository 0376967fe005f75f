"""The acquisition function for the most total reward."""

from __future__ import annotations

from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from torch import Tensor

from botorch_gittins.acquisition.base import IndexAcquisition, scalar
from botorch_gittins.acquisition.indices import gittins
from botorch_gittins.index.table import IndexTable, shipped_table
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.arguments import Numbers

DEFAULT_DISCOUNT = 0.99


class GittinsAcquisition(IndexAcquisition):
    r"""The Gittins index of each point's marginal posterior.

    `Gittins(x) = mu(x) + bonus(sigma^2(x), noise_variance, horizon or discount)`

    Args:
        model: A fitted model with a Gaussian posterior.
        discount: The weight of each trial relative to the one before; 0.99 if neither
            this nor `horizon` is given.
        horizon: The trials yet to finish, counting the next and the pending ones. Each
            pending point uses one up, and with one left the index is the mean.
        table: A table to read in place of the shipped one.

    The other arguments are those of `IndexAcquisition`.

    Example:
        >>> model = SingleTaskGP(train_X, train_Y)
        >>> gittins = GittinsAcquisition(model, horizon=40)
        >>> index = gittins(test_X)
    """

    discount: Tensor | None
    horizon: Tensor | None

    def __init__(
        self,
        model: Model,
        *,
        discount: Numbers | None = None,
        horizon: Numbers | None = None,
        noise_variance: Numbers | None = None,
        posterior_transform: PosteriorTransform | None = None,
        maximize: bool = True,
        X_pending: Numbers | None = None,
        table: IndexTable | None = None,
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
        if discount is None and horizon is None:
            discount = DEFAULT_DISCOUNT
        if not isinstance(table, IndexTable | None):
            raise TypeError(f"`table` must come from `IndexTable.load`; got {table!r}.")
        self.table = table
        self.register_buffer("discount", scalar("discount", discount))
        self.register_buffer("horizon", scalar("horizon", horizon))
        (table or shipped_table()).check_covers(self.discount, self.horizon)

    @property
    def trials_left(self) -> float | None:
        """The horizon of the next trial, after the pending ones."""
        if self.horizon is None:
            return None
        running = 0 if self.X_pending is None else len(self.X_pending)
        return max(1.0, self.horizon.item() - running)

    def index(self, X: Tensor, belief: Prediction) -> Tensor:
        discount = None if self.discount is None else self.discount.item()
        return gittins(belief, discount, self.trials_left, self.table)
