"""Choosing a batch: one pull after another, each with those before it pending."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from botorch_gittins.optimiser.design import design_point, in_design
from botorch_gittins.optimiser.detours import baseline_again, way_across
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optimiser.step import Step
from botorch_gittins.utils.errors import InputError

# A plate is planned at this many values of its shared parameters.
_PLANS = 4
# A point, and the figures behind it.
Pick = tuple[np.ndarray, dict[str, Any]]


class Suggestion(NamedTuple):
    """A point to try, and the figures behind the choice."""

    point: dict[str, Any]
    figures: dict[str, Any]
    """The `horizon` and, after the initial design, the reward's `mean`, `bonus` and
    `noise_variance`."""


def _worth(plan: list[Suggestion]) -> tuple[int, float]:
    """A fuller plate is better, and then one with the greater sum of indices."""
    return len(plan), sum(f.get("mean", 0) + f.get("bonus", 0) for _, f in plan)


class Plate(NamedTuple):
    """How the pulls of a batch are tied to one another."""

    replicates: int | None = None
    """The most pulls that any one point may get."""
    shared: Sequence[str] = ()
    """The parameters that have one value for all of them."""
    to_follow: int = 0
    """How many further pulls of the same batch will be asked for later."""


def plan(rule: Rule, step: Step, count: int, plate: Plate) -> list[Suggestion]:
    """The next `count` pulls, or as many as could show anything new."""
    step = replace(step, to_follow=count - 1 + plate.to_follow)
    if unknown := set(plate.shared) - step.space.parameters.keys():
        raise InputError(
            f"`shared` names {sorted(unknown)}. Use some of "
            f"{list(step.space.parameters)}."
        )
    suggestions = _batch(rule, step, count, plate.replicates)
    if plate.shared and suggestions:
        # The values that a free batch would use are the ones worth sharing.
        space = step.region.space
        X = space.snap(space.encode([point for point, _ in suggestions]))
        columns = {
            name: i for i, name in enumerate(space.parameters) if name in plate.shared
        }
        values = dict.fromkeys(
            tuple((name, space.columns[i].value(x[i])) for name, i in columns.items())
            for x in X
        )
        spaces = [
            replace(step.space, fixed={**dict(items), **space.fixed})
            for items in list(values)[:_PLANS]
        ]
        plans = (
            _batch(rule, replace(step, space=s), count, plate.replicates)
            for s in spaces
        )
        suggestions = max(plans, key=_worth)
    return suggestions


def _batch(
    rule: Rule, step: Step, count: int, replicates: int | None
) -> list[Suggestion]:
    suggestions, chosen = list[Suggestion](), list[np.ndarray]()
    while len(suggestions) < count:
        if (choice := _choose(rule, step)) is None:
            break
        x, figures = choice
        figures = {"horizon": rule.horizon(step.spent), **figures}
        suggestions.append(Suggestion(_point(step, x), figures))
        chosen.append(x)
        if replicates and step.is_full(np.array(chosen), [x]).sum() >= replicates:
            step = replace(step, full=(*step.full, x))
        step = step.after(x)
    return suggestions


def _choose(rule: Rule, step: Step) -> Pick | None:
    """After two bad trials a cautious run goes back, and after one it always may."""
    if (x := baseline_again(step)) is not None:
        return None if step.is_full(x[None])[0] else (x, {})
    setbacks = step.region.setbacks
    if setbacks > 1 and (choice := _way_back(step)):
        return choice
    choice = None
    if in_design(step, rule):
        choice = _from_design(rule, step)
    if choice is None and step.is_ready:
        choice = _by_index(rule, step)
    if choice is None and (setbacks or rule.may_repeat(step)):
        choice = _way_back(step)
    if choice is None and (found := way_across(rule, step)):
        choice = found[0], {}
    return choice


def _way_back(step: Step) -> Pick | None:
    x = step.region.way_back
    return None if x is None or step.is_full(x[None])[0] else (x, {})


def _from_design(rule: Rule, step: Step) -> Pick | None:
    x, is_new = design_point(step)
    if x is None or (step.is_ready and not rule.has_time(step, x)):
        return None
    return (x, {}) if is_new or rule.may_repeat(step) else None


def _by_index(rule: Rule, step: Step) -> Pick | None:
    score = rule.score(step, index := rule.index(step))
    x, value = step.best(score, rule.avoided(step))
    if value == -math.inf and rule.may_repeat(step):
        x, value = step.best(score, step.planned[:0])
    if value == -math.inf:
        return None
    u = step.unit(x[None])
    belief = step.outcomes.reward.at(u)
    mean = belief.expected.item()
    return x, {
        "mean": mean,
        "bonus": index(u, belief).item() - mean,
        "noise_variance": belief.unwarped().noise_variance.mean().item(),
    }


def _point(step: Step, x: np.ndarray) -> dict[str, Any]:
    """The values of `x`: those of an earlier trial, if only rounding parts them."""
    space, X = step.region.space, step.contenders
    same = X[space.keys(X) == space.keys(x[None])]
    same = same[space.contains(same)] if len(same) else same
    return space.decode(same[0] if len(same) else x)
