"""An objective and its constraints, as the beliefs that one decision rests on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import torch
from torch import Tensor

from botorch_gittins.model.posterior import Anticipated, Posterior
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.arguments import check_range

# Maps `... x d` points and the belief there to `...` values in the objective's units.
Index = Callable[[Tensor, Prediction], Tensor]
# A point is safe if each constraint holds this many standard deviations from its mean.
SAFETY = 2.0
# An unsafe point pays this many spreads of the index for each standard deviation that
# it lacks, which is enough for any safe point to beat it.
_PENALTY = 100
# It has lost most of its bonus once it lacks this many.
_FORFEIT_BY = 0.5


def sigmas_for(safety: float | None, default: float = SAFETY) -> float:
    """The margin, in standard deviations, at which a limit holds with that chance."""
    if safety is None:
        return default
    remedy = "It is the chance with which each constraint must hold."
    check_range("safety", safety, 0.5, 1, open_high=True, remedy=remedy)
    return NormalDist().inv_cdf(safety)


class Risk:
    """The worst expected excess over some limits, in standard deviations.

    It is positive where a violation is likelier than not. Pending trials do not change
    it: a reading to come makes no point safer.

    Args:
        excesses: Gives the posteriors of the amounts by which the limits are broken.
        sigmas: A point is safe if its risk is this far below 0.
    """

    def __init__(
        self, excesses: Callable[[], Sequence[Posterior]], sigmas: float
    ) -> None:
        self.excesses, self.sigmas = excesses, sigmas
        self._latest: tuple[Tensor, Tensor] | None = None

    def __call__(self, X: Tensor) -> Tensor:
        """The risk at `... x d` points. A search asks twice for the same ones."""
        if self._latest is None or self._latest[0] is not X:
            worst = X.new_full(X.shape[:-1], -torch.inf)
            for excess in self.excesses():
                worst = worst.maximum(excess.at(X).sigmas_above_zero())
            self._latest = X, worst
        return self._latest[1]


@dataclass(frozen=True)
class Outcomes:
    """Beliefs about a reward, and about the limits on other outcomes."""

    reward: Anticipated
    risk: Risk

    @torch.no_grad()
    def ranking(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The order of `n x ... x d` points by mean reward, and the best such mean.

        Points that probably break a constraint come last, the least risky first, and
        their mean counts as minus infinity.
        """
        mean = self.reward.at(X).expected
        risk = self.risk(X).expand_as(mean).clamp_min(0)
        order = mean.argsort(dim=0, descending=True, stable=True)
        order = order.gather(0, risk.gather(0, order).argsort(dim=0, stable=True))
        return order, mean.masked_fill(risk > 0, -torch.inf).amax(0)

    @torch.no_grad()
    def spread(self, index: Index, tried: Tensor) -> float:
        """How much the index varies over the points `tried`; 0 only with no limits."""
        if not self.risk.excesses():
            return 0.0
        belief = self.reward.at(tried)
        values, total = index(tried, belief), belief.total_variance(noisy=True)
        return (values.max() - values.min() + total.sqrt().mean()).item()

    def score(self, X: Tensor, index: Index, spread: float) -> Tensor:
        """The index at `... x d` points. An unsafe one loses its bonus, and then ranks
        by its risk."""
        belief = self.reward.at(X)
        value = index(X, belief)
        if not self.risk.excesses():
            return value
        lack = (self.risk(X) + self.risk.sigmas).clamp_min(0)
        bonus = (value - belief.expected).clamp_min(0)
        forfeit = -bonus * torch.expm1(-((lack / _FORFEIT_BY) ** 2))
        return value - forfeit - _PENALTY * spread * lack**2 / (1 + lack)
