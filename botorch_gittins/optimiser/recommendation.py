"""Which of the trials so far is best."""

from __future__ import annotations

from typing import Any

import numpy as np

from botorch_gittins.data.trial import Status, Trial
from botorch_gittins.optimiser.step import Step
from botorch_gittins.utils.errors import NotEnoughDataError
from botorch_gittins.utils.rows import group_rows


def recommend(step: Step) -> tuple[Trial, dict[str, Any]]:
    """The best feasible trial, and its point in the step's context."""
    step.require()
    history, rows = step.history, _competing(step)
    X = step.space.with_fixed(history.X[rows])
    U, moved = step.unit(X), (history.X[rows] != X).any(-1)
    feasible = step.limits.hold(U, rows, moved, step.noise_variance == 0)
    if not feasible.any():
        raise NotEnoughDataError(
            "No arm tried so far is likely to meet the outcome constraints. Run more "
            "trials, or loosen them."
        )
    # The last of these decides, and each earlier one breaks the ties of the next.
    ranks = [step.models.reward.at(U).expected.numpy()]
    if _is_exact(step) and not moved.any():
        ranks.append(np.nan_to_num(history.rewards[rows], nan=-np.inf))
    ranks += [
        step.limits.are_read[rows],
        history.status[rows] == Status.COMPLETED,
        feasible,
    ]
    best = np.lexsort([-np.arange(len(rows)), *ranks])[-1]
    return history.trials[rows[best]], step.space.decode(X[best])


def _is_exact(step: Step) -> bool:
    """Whether a reading is the truth, and still is."""
    shown = step.history.objective_is_noisy
    is_exact = shown is False or (shown is None and step.noise_variance == 0)
    return is_exact and step.models.reward.memory == np.inf


def _competing(step: Step) -> np.ndarray:
    """One trial for each arm that has a result and lies in the space."""
    history, space = step.history, step.space
    rows = history.has_result.nonzero()[0]
    unfinished = history.status[rows] != Status.COMPLETED
    rows = rows[
        np.lexsort([~step.limits.are_read[rows], step.limits.broken[rows], unfinished])
    ]
    rows = rows[group_rows(history.X[rows])[0]]
    X = space.with_fixed(history.X[rows])
    # A context must not move an arm to a branch in which it was never tried.
    same_branch = (space.active(X) == space.active(history.X[rows])).all(-1)
    if not (inside := space.contains(X, rounded=True) & same_branch).any():
        raise NotEnoughDataError(
            "No arm with a result lies in the search space"
            f"{f' with {space.fixed}' if space.fixed else ''}. Complete a trial there."
        )
    return step.shortlist(rows[inside])
