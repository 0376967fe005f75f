"""A rule turns a posterior and what is left of the budget into a score."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from botorch_gittins.acquisition.indices import gittins
from botorch_gittins.acquisition.outcomes import Index
from botorch_gittins.optimiser.evidence import Evidence
from botorch_gittins.optimiser.options import Options, RewardOptions, check_count
from botorch_gittins.optimiser.step import Step


@dataclass(frozen=True, kw_only=True)
class Rule(Options, ABC):
    """A way to choose trials, with its options. A subclass implements `index`."""

    initial_trials: int | None = None
    default_initial_trials: ClassVar[int] = 3

    def check(self) -> None:
        super().check()
        check_count("initial_trials", self.initial_trials, 0)
        if self.budget is not None and (self.initial_trials or 0) > self.budget:
            raise ValueError(
                f"`initial_trials={self.initial_trials}` is more than "
                f"`budget={self.budget}`, which includes them. Lower it."
            )

    @abstractmethod
    def index(self, step: Step) -> Index:
        """What the next pull is to maximise."""

    def check_history(self, evidence: Evidence) -> None:
        """Raise on results that the rule cannot use, before a trial is spent."""

    def avoided(self, step: Step) -> np.ndarray:
        """Points not to suggest while there are others."""
        return step.dropped

    def may_repeat(self, step: Step) -> bool:
        """Whether to suggest an avoided point when there are no others."""
        return True


@dataclass(frozen=True, kw_only=True)
class Gittins(Rule, RewardOptions):
    """The most total reward: the Gittins index, with the budget left as its horizon."""

    def index(self, step: Step) -> Index:
        horizon = self.horizon(step.spent)
        return lambda X, belief: gittins(belief, self.discount, horizon)
