"""Trials that a cautious run needs before it can go on, whatever their index."""

from __future__ import annotations

import math

import numpy as np

from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optimiser.step import Step
from botorch_gittins.utils.errors import InputError

# A baseline that has gone wrong this many times did not do so by chance.
_ATTEMPTS = 2


def baseline_again(step: Step) -> np.ndarray | None:
    """The baseline, if the run was to start safely from it and so far cannot."""
    history, goal = step.history, step.history.goal
    if not (rows := list(goal.baseline)):
        return None
    is_lost = history.wasted[rows].all()
    lacks_start = bool(goal.limits) and not step.limits.safe_start
    has_max_loss = any(limit.slack for limit in goal.limits)
    is_measure = has_max_loss or (is_lost and any(x.relative for x in goal.limits))
    has_begun = history.has_result & ~history.free
    has_begun[: rows[0]] &= history.suggested[: rows[0]]
    is_first = is_lost and not has_begun.any()
    is_needed = lacks_start and (is_measure or (is_first and step.safety is not None))
    if not (is_needed or (is_first and (lacks_start or step.max_step))):
        return None
    x = step.space.with_fixed(history.X[rows[:1]])
    setbacks = (history.crashed | step.limits.broken)[rows].sum()
    if setbacks < _ATTEMPTS and step.space.contains(x)[0]:
        return x[0]
    if is_needed:
        raise InputError(
            f"{'`max_loss`' if has_max_loss else 'A limit'} depends on the "
            f"baseline, trial {history.trials[rows[0]].number}, which has failed, "
            "breaks a constraint or is outside the search space. Attach a trial inside "
            "it that meets the limits, or choose another baseline."
        )
    return None


def way_across(rule: Rule, step: Step) -> tuple[np.ndarray, float] | None:
    """A step over points already read towards an unread one, and that one's score."""
    if not (step.max_step and step.is_ready) or step.running:
        return None
    far, here = step.in_many_steps, step.region.way_back
    target, score = far.best(rule.score(far, rule.index(far)), rule.avoided(far))
    if here is None or score == -math.inf:
        return None
    if step.region.setbacks:
        return here, score
    u = step.unit(target[None])
    x, nearness = step.best(lambda U: -(U - u).norm(dim=-1), step.dropped)
    is_nearer = -nearness < (step.unit(here[None]) - u).norm().item() - 1e-9
    return (x, score) if is_nearer else None
