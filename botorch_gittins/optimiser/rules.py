"""A rule turns a posterior and what is left of the budget into a score."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from botorch_gittins.acquisition.indices import gittins
from botorch_gittins.acquisition.outcomes import Index, sigmas_for
from botorch_gittins.data.options import Options, RewardOptions, check_count
from botorch_gittins.optimiser.step import Step
from botorch_gittins.utils.arguments import check_range

# Under drift, what a pull teaches is worth this share of the model's memory in pulls.
_USEFUL = 0.2


@dataclass(frozen=True, kw_only=True)
class Rule(Options, ABC):
    """A way to choose trials, with its options. A subclass implements `index`."""

    initial_trials: int | None = None
    max_step: Mapping[str, float] | None = None
    max_loss: float | None = None
    safety: float | None = None
    default_initial_trials: ClassVar[int] = 3

    def check(self) -> None:
        super().check()
        check_count("initial_trials", self.initial_trials, 0)
        if self.budget is not None and (self.initial_trials or 0) > self.budget:
            raise ValueError(
                f"`initial_trials={self.initial_trials}` is more than "
                f"`budget={self.budget}`, which includes them. Lower it."
            )
        sigmas_for(self.safety)
        if self.max_loss is not None:
            remedy = "It is how much worse than the baseline a trial may be."
            check_range("max_loss", self.max_loss, 0, open_low=True, remedy=remedy)
        if self.max_step is not None:
            if not isinstance(self.max_step, Mapping):
                raise TypeError(
                    "`max_step` must give a step for each parameter that has a limit, "
                    f"in its own units, as in {{'x': 0.1}}; got {self.max_step!r}."
                )
            for name, step in self.max_step.items():
                check_range(f"max_step[{name!r}]", step, 0, open_low=True)
            object.__setattr__(
                self, "max_step", {k: float(x) for k, x in self.max_step.items()}
            )

    @property
    def drifts(self) -> bool:
        """Whether the model is to look for change over time."""
        return False

    @abstractmethod
    def index(self, step: Step) -> Index:
        """What the next pull is to maximise."""

    def score(self, step: Step, index: Index) -> Callable[[Tensor], Tensor]:
        """What the search maximises: the index, where the rule allows a trial."""
        return step.score(index)

    def check_history(self, step: Step) -> None:
        """Raise on results that the rule cannot use, before a trial is spent."""

    def has_time(self, step: Step, x: np.ndarray) -> bool:
        """Whether a point of the initial design can be afforded."""
        return True

    def avoided(self, step: Step) -> np.ndarray:
        """Points not to suggest while there are others."""
        return step.dropped

    def may_repeat(self, step: Step) -> bool:
        """Whether to suggest an avoided point when there are no others."""
        return True


@dataclass(frozen=True, kw_only=True)
class GittinsRule(Rule, RewardOptions):
    """The most total reward: the Gittins index, with the budget left as its horizon."""

    def index(self, step: Step) -> Index:
        # Nothing that a batch teaches can be used within it.
        horizon, discount = self.horizon(step.spent + step.to_follow), self.discount
        if discount is not None:
            discount = min(discount, 1 - 1 / (1 + _USEFUL * step.models.reward.memory))
        return lambda X, belief: gittins(belief, discount, horizon)

    @property
    def drifts(self) -> bool:
        return self.discount is not None
