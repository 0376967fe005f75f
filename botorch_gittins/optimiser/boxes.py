"""The boxes that keep a trial near those known to be safe, and near the one in use."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from botorch_gittins.space.parameters import Parameter, Range
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError

# Beyond the box around the safe points, a trial may go this share of the space, and
# half as much again for each further safe trial; or this share of that box. A model
# knows nothing of slopes that it has not yet seen.
_FIRST_STEP, _GROWTH = 0.02, 0.7

# The least and the greatest number of some parameters.
Box = dict[str, tuple[float, float]]


def around_safe(space: Space, safe: np.ndarray, given: np.ndarray, share: float) -> Box:
    """The box of the points `safe`, with that share of its usual margin.

    It always has the first step from the safe points that were `given`.
    """
    box = {}
    for i, (name, p) in enumerate(space.parameters.items()):
        if i not in space.free or not p.ordered:
            continue
        u, start = (p.to_unit(X[:, i].clip(p.low, p.high)) for X in (safe, given))
        margin = share * max(_FIRST_STEP * (1 + len(safe)) / 2, _GROWTH * np.ptp(u))
        ends = np.r_[u - margin, u + margin, start - _FIRST_STEP, start + _FIRST_STEP]
        low, high = p.from_unit(np.array([ends.min(), ends.max()]))
        near = p.between(low, high, outward=True)
        box[name] = near.low, near.high
    return box


def part_of_a_step(
    space: Space, X: np.ndarray, max_step: Mapping[str, float], share: float
) -> Box:
    """That share of a step beyond the points `X`, once they leave room for a batch."""
    columns = dict(zip(space.parameters, space.snap(X).T, strict=True))
    return {
        name: (columns[name].min() - share * step, columns[name].max() + share * step)
        for name, step in max_step.items()
        if name not in space.fixed and np.ptp(columns[name]) >= step
    }


def check_steps(space: Space, max_step: Mapping[str, float]) -> None:
    for name, step in max_step.items():
        if (p := space.parameters.get(name)) is None or not p.ordered:
            ordered = [name for name, p in space.parameters.items() if p.ordered]
            raise InputError(
                f"`max_step` names {name!r}, which is not an ordered parameter. Use "
                f"some of {ordered}."
            )
        if p.count > 1:
            gap = p.step if isinstance(p, Range) else np.diff(p.numbers).min()
            _check_can_move(name, step, gap, "Its values are")


def _check_can_move(name: str, step: float, gap: float, subject: str) -> None:
    if gap > step * (1 + 1e-9):
        raise InputError(
            f"`max_step[{name!r}]` is {step:g}, so {name!r} could never move. "
            f"{subject} {gap:g} apart. Allow a step of that size, or give it finer "
            "values."
        )


def within_step(
    name: str, p: Parameter, x: np.ndarray, step: float
) -> tuple[float, float]:
    """The numbers within `step` of all of `x`, whose first is the setting in use."""
    low, high = x.max() - step, x.min() + step
    if abs(p.snap(x[:1]) - x[0]) > step * (1 + 1e-9):
        raise InputError(
            f"{name!r} is at {x[0]:g}, and no value of it in the search space is "
            f"within its `max_step` of {step:g}. Move the search space less far at a "
            "time, or attach a trial that ran inside it. If its range depends on "
            "another parameter, suggest it as a share of that."
        )
    if not isinstance(p, Range) and p.count > 1:
        gaps = abs(p.numbers - x[0])
        _check_can_move(name, step, gaps[gaps > 0].min(), f"{x[0]:g} and the next are")
    return low, high


def narrowed(space: Space, *boxes: Box) -> Space | None:
    """The part of `space` that is in all the boxes; None if there is none."""
    parameters = {}
    for name in {name for box in boxes for name in box}:
        p, ends = (
            space.parameters[name],
            np.array([b[name] for b in boxes if name in b]),
        )
        low, high = max(ends[:, 0].max(), p.low), min(ends[:, 1].min(), p.high)
        if low <= p.low and p.high <= high:
            continue
        slack = 1e-9 * (p.high - p.low)
        if not low - slack <= p.snap(np.array([(low + high) / 2]))[0] <= high + slack:
            return None
        parameters[name] = p.between(min(low, high), high)
    return space.replacing(parameters)
