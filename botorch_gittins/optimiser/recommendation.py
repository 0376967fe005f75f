"""Which of the trials so far is best."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from botorch_gittins.data.trial import Status, Trial
from botorch_gittins.optimiser.step import Step
from botorch_gittins.utils.errors import NotEnoughDataError
from botorch_gittins.utils.rows import group_rows


def recommend(step: Step) -> tuple[Trial, dict[str, Any]]:
    step.require()
    history, space = step.history, step.space
    rows = history.has_result.nonzero()[0]
    rows = rows[np.argsort(history.status[rows] != Status.COMPLETED, kind="stable")]
    rows = rows[group_rows(history.X[rows])[0]]
    X = space.with_fixed(history.X[rows])
    # A context must not move an arm to a branch in which it was never tried.
    same_branch = (space.active(X) == space.active(history.X[rows])).all(-1)
    if not (inside := space.contains(X) & same_branch).any():
        raise NotEnoughDataError(
            "No arm with a result lies in the search space"
            f"{f' with {space.fixed}' if space.fixed else ''}. Complete a trial there."
        )
    inside &= np.isin(rows, step.shortlist(rows[inside]))
    for among in (inside & (history.status[rows] == Status.COMPLETED), inside):
        if among.any():
            order, mean = step.outcomes.ranking(step.unit(X[among]))
            if mean > -math.inf:
                best = int(order[0])
                return history.trials[rows[among][best]], space.decode(X[among][best])
    raise NotEnoughDataError(
        "No arm tried so far is likely to meet the outcome constraints. Run more "
        "trials, or loosen them."
    )
