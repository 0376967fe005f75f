"""The strategies' search, for BoTorch's users."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.acquisition.base import IndexAcquisition
from botorch_gittins.model.botorch.reader import training_points
from botorch_gittins.space.parameters import Range
from botorch_gittins.space.search import maximise
from botorch_gittins.space.space import LinearConstraint, Space
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range, to_count

Constraints = Sequence[tuple[Tensor, Tensor, float]]


def _box(bounds: Numbers, dim: int) -> dict[str, Range]:
    (box,), _ = as_tensors(bounds=bounds)
    if box.shape != (2, dim):
        raise ValueError(
            f"`bounds` must have shape {(2, dim)}; got {tuple(box.shape)}."
        )
    check_range(
        "bounds[1] - bounds[0]", box[1] - box[0], 0, remedy="Put lower bounds first."
    )
    return {str(i): Range(*ends) for i, ends in enumerate(box.T.tolist())}


@torch.no_grad()
def optimize_index(
    acq_function: IndexAcquisition,
    bounds: Numbers,
    q: int = 1,
    *,
    fixed_features: Mapping[int, float] | None = None,
    inequality_constraints: Constraints | None = None,
    equality_constraints: Constraints | None = None,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    """A quicker `optimize_acqf` for the indices, which starts from the points tried.

    Args:
        acq_function: A `GittinsAcquisition` or a `PandoraAcquisition`.
        bounds: The `2 x d` box to search.
        q: The number of points. Each is chosen with those before it pending.
        fixed_features: Values at which to hold some columns.
        inequality_constraints: As in BoTorch, `(indices, coefficients, rhs)` for each
            `sum(X[indices] * coefficients) >= rhs`.
        equality_constraints: The same, for equalities.
        seed: Mixed with the number of points tried, so it can stay the same in a loop.

    Returns:
        The `q x d` points, and their `q` indices.

    Example:
        >>> batch, indices = optimize_index(acquisition, bounds, q=4)
    """
    if not isinstance(acq_function, IndexAcquisition):
        raise TypeError(
            f"`acq_function` must be a GittinsAcquisition or a PandoraAcquisition; got "
            f"{type(acq_function)}. Use BoTorch's `optimize_acqf`."
        )
    tried, before = training_points(acq_function.model), acq_function.X_pending
    dim = tried.shape[-1]

    def column(name: str, i: int) -> str:
        return str(to_count(name, i, -dim, dim - 1) % dim)

    constraints = [
        LinearConstraint(
            {
                column("indices", i): -w
                for i, w in zip(indices.tolist(), weights.tolist(), strict=True)
            },
            -float(rhs),
            equal,
        )
        for equal, given in (
            (False, inequality_constraints),
            (True, equality_constraints),
        )
        for indices, weights, rhs in given or ()
    ]
    fixed = {
        column("fixed_features", i): float(x) for i, x in (fixed_features or {}).items()
    }
    space = Space(_box(bounds, dim), constraints).fixing(fixed)
    rng = np.random.default_rng([to_count("seed", seed, 0), len(tried)])

    def score(X: np.ndarray) -> np.ndarray:
        return (
            acq_function(torch.from_numpy(X).to(tried)[:, None]).double().cpu().numpy()
        )

    starts = space.snap(tried.double().cpu().numpy())
    starts = starts[np.argsort(-score(starts))[:64]]
    found, values = tried[:0], []
    try:
        for _ in range(to_count("q", q)):
            if len(found):
                acq_function.set_X_pending(
                    found if before is None else torch.cat([before.to(found), found])
                )
            x, value = maximise(score, space, starts, rng)
            found = torch.cat([found, torch.from_numpy(x[None]).to(found)])
            values.append(value)
    finally:
        acq_function.set_X_pending(before)
    return found, tried.new_tensor(values)
