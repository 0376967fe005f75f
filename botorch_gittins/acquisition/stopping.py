"""Weitzman's stopping rule."""

from __future__ import annotations

import copy
import math
from typing import Any

from torch import Tensor

from botorch_gittins.acquisition.indices import repeated_pandora
from botorch_gittins.acquisition.pandora import PandoraAcquisition
from botorch_gittins.acquisition.search import optimize_index
from botorch_gittins.model.botorch.default_gp import DefaultOutcome
from botorch_gittins.model.botorch.reader import training_points
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range
from botorch_gittins.utils.decision import StopDecision

# The default model is kept wide so that it explores, and promises about this many times
# the gain that follows. A price is raised to match.
OPTIMISM = 2.5
# Readings that span this many trials' prices have shown the objective's scale.
_SCALE_SEEN = 5
STILL_RUNNING = "Trials are still running."


def points_needed(dim: int, spread: float) -> int:
    """The number of distinct points below which a fitted model may not stop a run.

    Args:
        dim: The number of parameters.
        spread: The range of the results, in trials' prices. Until they have varied,
            the model has no scale, so it must wait longer.
    """
    if spread > _SCALE_SEEN:
        return 5
    return (dim + 5) * (1 if spread > 0 else 5)


def decide(margin: float, tried: int, needed: float) -> StopDecision:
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
    reason = f"No trial is worth its price: the best falls short by {-margin:.3g}."
    return StopDecision(True, margin, reason)


def should_stop(
    acq_function: PandoraAcquisition,
    *,
    bounds: Numbers | None = None,
    choices: Numbers | None = None,
    min_points: int | None = None,
) -> StopDecision:
    """Whether no trial is worth its price: no index beats the best posterior mean.

    It is the rule of `pandora_strategy` and `PandoraSampler`, and gives their answer.

    Args:
        acq_function: The index, at the real price of a trial.
        bounds: The `2 x d` box to search. Give this or `choices`.
        choices: The `n x d` points that could be tried.
        min_points: The distinct points that the model must have seen, so that a poor
            early fit cannot end the run. By default it is 5 once the results span five
            prices, else `d + 5`, and five times that while they are all equal; or all
            of `choices`.

    Returns:
        A decision that is true when it is time to stop, with its `reason`.

    Example:
        >>> should_stop(PandoraAcquisition(model, cost=0.01), bounds=bounds)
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
    rule, tried = (
        _as_in_the_strategies(acq_function),
        training_points(acq_function.model),
    )
    _, incumbent = rule.incumbent()
    needed = points_needed(tried.shape[-1], _spread(acq_function, tried))
    if bounds is not None:
        best = optimize_index(rule, bounds)[1]
    elif choices is not None:
        (X,), _ = as_tensors(choices=choices)
        best = rule(X.detach().to(tried).unsqueeze(-2)).max()
        needed = min(needed, len(X))
    if min_points is not None:
        check_range("min_points", min_points, 0)
        needed = min_points
    margin, pending = float(best) - incumbent.item(), acq_function.X_pending
    if margin <= 0 and pending is not None and len(pending):
        return StopDecision(False, margin, STILL_RUNNING)
    return decide(margin, len(tried), needed)


def _as_in_the_strategies(acquisition: PandoraAcquisition) -> PandoraAcquisition:
    """A copy that may buy several readings, and allows for `OPTIMISM`."""
    parts = acquisition.model.modules()
    factor = OPTIMISM if any(isinstance(x, DefaultOutcome) for x in parts) else 1
    rule: Any = copy.copy(acquisition)

    def index(X: Tensor, belief: Prediction) -> Tensor:
        price = factor * acquisition.price(X.unsqueeze(-2))
        return repeated_pandora(belief, price, math.inf)

    rule.index = index
    return rule


def _spread(acquisition: PandoraAcquisition, tried: Tensor) -> float:
    """The range of the results, in prices; 0 if every reading is the same."""
    parts = (getattr(x, "train_targets", None) for x in acquisition.model.modules())
    if not any((y != y[..., :1]).any() for y in parts if isinstance(y, Tensor)):
        return 0.0
    means = acquisition.expected(tried)
    return (
        (means.max() - means.min()) / acquisition.price(tried[:, None]).mean()
    ).item()
