"""A strategy's options: checked when made, and stored with Ax as plain values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import torch
from ax.exceptions.core import UserInputError

from botorch_gittins.ax.ledger import Ledger
from botorch_gittins.index.arguments import (
    as_tensors,
    check_future,
    check_range,
    to_count,
)
from botorch_gittins.index.table import shipped_table


def _check_count(name: str, value: int | None, low: int) -> None:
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
        _check_count("budget", self.budget, 1)
        _check_count("seed", self.seed, 0)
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

    def horizon(self, ledger: Ledger) -> int | None:
        """The pulls left, the next included; 1 from the end of the budget onwards."""
        return None if self.budget is None else max(1, int(self.budget) - ledger.spent)

    def check_room(self, ledger: Ledger) -> None:
        """Raise if the budget was gone before the first suggestion."""
        first = ledger.seed is None and not ledger.suggested
        if first and ledger.spent >= (self.budget or math.inf):
            raise UserInputError(
                f"The experiment's {ledger.spent} trials have already used up "
                f"`budget={self.budget}`, which counts attached ones. For 20 more, "
                f"pass `budget={ledger.spent + 20}`."
            )

    def seed_for(self, ledger: Ledger) -> int:
        """The seed given, else the experiment's, else a new one from torch."""
        for seed in (self.seed, ledger.seed):
            if seed is not None:
                return int(seed)
        return int(torch.randint(2**31, ()))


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


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """What the strategies with a GP take."""

    initial_trials: int | None = None

    def check(self) -> None:
        super().check()
        _check_count("initial_trials", self.initial_trials, 0)
        if self.budget is not None and (self.initial_trials or 0) > self.budget:
            raise ValueError(
                f"`initial_trials={self.initial_trials}` is more than "
                f"`budget={self.budget}`, which includes them. Lower it."
            )


@dataclass(frozen=True, kw_only=True)
class GittinsOptions(RewardOptions, ModelOptions):
    """The options of `gittins_strategy`."""


@dataclass(frozen=True, kw_only=True)
class PandoraOptions(ModelOptions):
    """The options of `pandora_strategy`."""

    cost_metric: str | None = None
    cost_budget: float | None = None
    price: float | None = None

    def check(self) -> None:
        super().check()
        ways = {
            "budget": self.budget,
            "cost_budget": self.cost_budget,
            "price": self.price,
        }
        given = {name: value for name, value in ways.items() if value is not None}
        if len(given) != 1:
            raise ValueError(
                f"Give exactly one of `budget`, `cost_budget` and `price`; got {given}."
            )
        for name, value in given.items():
            check_range(name, value, 0, open_low=True)
        if not isinstance(self.cost_metric, str | None):
            raise TypeError(
                f"`cost_metric` must be a metric's name; got {self.cost_metric!r}."
            )
        if self.cost_budget is not None and self.cost_metric is None:
            raise ValueError(
                f"`cost_budget={self.cost_budget}` needs `cost_metric`, the name of "
                "the metric that reports what each trial cost."
            )
        if self.budget is not None and self.cost_metric is not None:
            raise ValueError(
                f"`budget` counts trials of equal cost, so `cost_metric="
                f"{self.cost_metric!r}` would be unused. Give `cost_budget` instead."
            )


@dataclass(frozen=True, kw_only=True)
class BanditOptions(RewardOptions):
    """The options of `bandit_strategy`."""

    outcome: str
    prior: Sequence[float] | None = None

    def check(self) -> None:
        super().check()
        if self.outcome not in ("binary", "gaussian"):
            raise ValueError(
                f'`outcome` must be "binary" or "gaussian"; got {self.outcome!r}.'
            )
        binary = self.outcome == "binary"
        if binary and self.noise_variance is not None:
            raise ValueError(
                f"`noise_variance={self.noise_variance}` has no meaning for binary "
                'outcomes. Leave it out, or pass `outcome="gaussian"`.'
            )
        if self.prior is not None:
            (prior,), _ = as_tensors(prior=self.prior)
            form = "Give (alpha, beta)." if binary else "Give (mean, variance)."
            if prior.shape != (2,):
                raise ValueError(
                    f"`prior` must be two numbers; got {self.prior!r}. {form}"
                )
            check_range("prior", prior, remedy=form)
            check_range(
                "prior", prior[0 if binary else 1 :], 0, open_low=True, remedy=form
            )
            object.__setattr__(self, "prior", prior.tolist())

    @property
    def needs_scale(self) -> bool:
        """Whether the prior must be estimated from the data."""
        return self.outcome == "gaussian" and self.prior is None
