"""The initial design: the trials that come before the model can choose."""

from __future__ import annotations

import numpy as np
import torch
from scipy.spatial.distance import cdist

from botorch_gittins.model.covariates.selection import RelatedModel
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optimiser.step import Step
from botorch_gittins.space.sampling import design, nonempty, sample


def _related(step: Step) -> list[RelatedModel]:
    metrics = step.history.goal.objective
    return [model for metric in metrics for model in step.models.related(metric)]


def _size(step: Step, rule: Rule) -> int:
    if rule.initial_trials is not None:
        return rule.initial_trials
    if step.limits.safe_start:
        # A limit's model is too sure of itself until it has seen every slope.
        return max(3, min(len(step.space.free) + 3, int(rule.budget or 60) // 3))
    # A design is blind to what other campaigns have shown.
    return 2 if _related(step) else rule.default_initial_trials


def in_design(step: Step, rule: Rule) -> bool:
    """Whether the next pull belongs to the design."""
    size = _size(step, rule)
    lacks_results = step.history.result_count < min(size, 2)
    return step.designed < size or lacks_results or not step.is_ready


def _candidates(step: Step) -> np.ndarray:
    """Given earlier campaigns, two times in three they are those that these favour."""
    space, position, related = step.region.space, step.position, _related(step)
    if not related or position % 3 == 1:
        return design(space, step.seed, position)
    X = nonempty(np.vstack([design(space, step.seed, position + i) for i in range(4)]))
    promise = torch.cat([model(step.unit(X)) for model in related], -1).mean(-1)
    return X[promise.argsort(descending=True)[: 1 + position].numpy()]


def design_point(step: Step) -> tuple[np.ndarray | None, bool]:
    """Of some points, the allowed one furthest from all so far; and if it is new."""
    space, history, rng = step.region.space, step.history, step.rng()
    X = _candidates(step)
    before = np.vstack([history.X[history.in_reach], step.planned])
    if len(before) and len(X):
        Z = [step.models.encoding.features(space.unit(x)) for x in (X, before)]
        X = X[np.argsort(-cdist(*Z).min(-1), kind="stable")]
    grid = space.grid
    spare = sample(space, 256, rng) if grid is None else rng.permutation(grid)
    X = nonempty(np.vstack([X, spare]))
    if not len(X := X[step.allows(X)]):
        return None, False
    is_new = ~np.isin(space.keys(X), space.keys(step.taken))
    return X[is_new.argmax()], bool(is_new.any())
