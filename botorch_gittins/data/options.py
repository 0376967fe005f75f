"""The options that strategies share: checked when made, and saved as plain values."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import torch

from botorch_gittins.data.trial import Trial
from botorch_gittins.index.table import shipped_table
from botorch_gittins.utils.arguments import check_future, check_range, to_count
from botorch_gittins.utils.errors import InputError


def check_count(name: str, value: int | None, low: int) -> None:
    if value is not None:
        to_count(name, value, low, 2**63)


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every strategy takes. The field names are part of the saved format."""

    budget: int | None = None
    noise_variance: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if isinstance(value, np.generic | np.ndarray | torch.Tensor):
                object.__setattr__(self, option.name, value.tolist())
        check_count("budget", self.budget, 1)
        check_count("seed", self.seed, 0)
        if self.noise_variance is not None:
            remedy = "Leave it out to estimate it."
            check_range("noise_variance", self.noise_variance, 0, remedy=remedy)
        self.check()

    def check(self) -> None:
        """Raise on a value that the strategy cannot use."""

    def saved(self) -> dict[str, Any]:
        return {
            name: value for name, value in asdict(self).items() if value is not None
        }

    def horizon(self, spent: int) -> int | None:
        """The pulls left, the next included; 1 from the end of the budget onwards."""
        return None if self.budget is None else max(1, int(self.budget) - spent)

    def check_room(self, trials: Iterable[Trial]) -> None:
        """Raise if the budget was gone before the first suggestion."""
        spent = 0
        for trial in trials:
            if trial.suggested:
                return
            spent += trial.budget_used
        if spent >= (self.budget or math.inf):
            raise InputError(
                f"The experiment's {spent} trials have already used up "
                f"`budget={self.budget}`, which counts attached ones. For 20 more, "
                f"pass `budget={spent + 20}`."
            )


@dataclass(frozen=True, kw_only=True)
class RewardOptions(Options):
    """A budget or a discount."""

    discount: float | None = None

    def check(self) -> None:
        super().check()
        check_future(self.discount, self.budget, horizon_name="budget")
        if self.budget is not None:
            check_range("budget", self.budget, 1, shipped_table().max_horizon)
        shipped_table().check_covers(self.discount, self.budget)
