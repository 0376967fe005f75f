"""Other rules for the product's own optimiser: the same model, design and search."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from botorch_gittins.acquisition.indices import log_gain
from botorch_gittins.acquisition.outcomes import Index
from botorch_gittins.index.warped import warp
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optimiser.step import Step


@dataclass(frozen=True, kw_only=True)
class UCB(Rule):
    """The quantile `sqrt(beta)` standard deviations up, through the warp."""

    beta: float

    def index(self, step: Step) -> Index:
        def quantile(U: Tensor, belief: Prediction) -> Tensor:
            z = belief.mean + (self.beta * belief.variance).sqrt()
            return (belief.anchor + warp(z, belief.curvature) + belief.outlier_loss)[
                :, 0
            ]

        return quantile


@dataclass(frozen=True, kw_only=True)
class LogEI(PandoraRule):
    """Expected improvement on the best posterior mean; per unit of cost if `per_cost`.

    It has `PandoraRule`'s initial design, budget and rule for repeats.
    """

    per_cost: bool = False

    def index(self, step: Step) -> Index:
        cost = step.models.costs(self.cost_metric if self.per_cost else None).expected
        best = step.outcomes.reward.at(step.incumbent).expected.item()
        return lambda U, belief: log_gain(belief, best) - cost(U).log()


@dataclass(frozen=True, kw_only=True)
class Thompson(Rule):
    """One joint draw from the posterior, for a space small enough to list."""

    def index(self, step: Step) -> Index:
        assert step.space.grid is not None
        arms = step.unit(step.space.grid)
        joint = step.models.reward.at(arms, arms)
        mean, variance, _, cross, *_ = joint
        assert cross is not None
        root = psd_safe_cholesky(
            cross[:, 0] + 1e-8 * variance.max() * torch.eye(len(arms))
        )
        draw = mean[:, 0] + root @ torch.from_numpy(step.rng().normal(size=len(arms)))
        draw = warp(draw, joint.curvature) + joint.expected - joint.ordinary[:, 0]

        def drawn(U: Tensor, belief: Prediction) -> Tensor:
            return (
                draw if len(U) == len(arms) else draw[torch.cdist(U, arms).argmin(-1)]
            )

        return drawn
