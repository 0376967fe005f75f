"""Weitzman's stopping rule, and the exchange rate that a budget implies."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from botorch.acquisition.analytic import _log_ei_helper
from torch import Tensor

from botorch_gittins.acquisition.base import IndexAcquisition
from botorch_gittins.acquisition.outcome import training_points
from botorch_gittins.acquisition.pandora import PandoraAcquisition, revealed_variance
from botorch_gittins.acquisition.search import maximise
from botorch_gittins.acquisition.space import Space
from botorch_gittins.index.arguments import Numbers, as_tensors, check_range


class StopDecision(NamedTuple):
    """Whether to stop; it is true exactly when `stop` is."""

    stop: bool
    margin: float
    """The best index less the incumbent's mean, in the objective's units."""
    reason: str

    def __bool__(self) -> bool:
        return self.stop


def trusted_after(dim: int, readings: Iterable[Tensor]) -> int:
    """The number of distinct points below which a fitted model may not stop a run.

    Readings that are all equal give the model no scale, so it must then wait longer.
    """
    varied = any((y != y[..., :1]).any() for y in readings)
    return (dim + 5) * (1 if varied else 5)


def decide(margin: float, tried: int, needed: int) -> StopDecision:
    """Stop if no index beats the incumbent and the model has seen enough."""
    if margin > 0:
        return StopDecision(
            False, margin, f"An index beats the incumbent by {margin:.3g}."
        )
    if tried < needed:
        reason = (
            f"The model has seen {tried} distinct points, and needs {needed} to stop."
        )
        return StopDecision(False, margin, reason)
    return StopDecision(True, margin, f"Every index is {-margin:.3g} or more too low.")


def should_stop(
    acq_function: PandoraAcquisition,
    *,
    bounds: Numbers | None = None,
    choices: Numbers | None = None,
    min_points: int | None = None,
) -> StopDecision:
    """Whether no trial is worth its price: no index beats the best posterior mean.

    Args:
        acq_function: The index, at the real price of a trial.
        bounds: The `2 x d` box to search. Give this or `choices`.
        choices: The `n x d` points that could be tried.
        min_points: The distinct points that the model must have seen, so that a poor
            early fit cannot end the run. By default `d + 5`, five times that while all
            readings are equal, or all of `choices`.
    """
    if not isinstance(acq_function, PandoraAcquisition):
        raise TypeError(
            f"`acq_function` must be a PandoraAcquisition; got {type(acq_function)}. "
            "For an Ax client, use `botorch_gittins.ax.should_stop`."
        )
    if (bounds is None) == (choices is None):
        raise ValueError(
            f"Give one of `bounds` and `choices`; got {bounds}, {choices}."
        )
    tried = training_points(acq_function.model)
    point, incumbent = acq_function.incumbent()
    parts = (
        getattr(part, "train_targets", None) for part in acq_function.model.modules()
    )
    needed = trusted_after(tried.shape[-1], (y for y in parts if y is not None))

    def score(X: Tensor) -> Tensor:
        return acq_function(X.to(tried).unsqueeze(-2)).to(X)

    if choices is not None:
        (X,), _ = as_tensors(choices=choices)
        best, needed = score(X).max().item(), min(needed, len(X))
    elif bounds is not None:
        space = Space(as_tensors(bounds=bounds)[0][0].cpu())
        start = point[None].to(space.bounds)
        best = maximise(score, space, start, torch.Generator().manual_seed(0))[1]
    if min_points is not None:
        check_range("min_points", min_points, 0)
        needed = min_points
    return decide(best - incumbent.item(), len(tried), needed)


def log_expected_improvement(gap: Tensor, sd: Tensor) -> Tensor:
    """`log E[(gap + sd Z)+]`."""
    return _log_ei_helper(gap / sd) + sd.log()


def log_improvement(
    acq_function: IndexAcquisition, X_baseline: Tensor
) -> Callable[[Tensor], Tensor]:
    """The log expected gain in the best mean from a reading at `n x 1 x d` points."""
    point, best = acq_function.incumbent(X_baseline)
    if best.isinf():
        best = acq_function.moments(point[None, None]).mean.mean()

    def log_gain(X: Tensor) -> Tensor:
        mean, variance, noise, _ = acq_function.moments(X)
        sd = revealed_variance(variance, noise).clamp_min(1e-30).sqrt()
        gain = log_expected_improvement(mean - best, sd)
        feasible = torch.special.log_ndtr(-acq_function.risk(X))
        return acq_function.over_members(gain + feasible)

    return log_gain


def exchange_rate(log_ratio: float, trials_left: float) -> float:
    """What a unit of cost is worth, in the objective's units, under a budget.

    For a last trial it is the best expected improvement per cost, `exp(log_ratio)`: the
    rate at which Weitzman's rule is just ready to stop. With more trials left, each is
    worth less.
    """
    return math.exp(max(log_ratio, -60)) / max(trials_left, 1)
