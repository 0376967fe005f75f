"""How far the next trial may go: from the last one, and from those known to be safe."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError

# Beyond the box around the safe points, a trial may go this share of the space, and
# half as much again for each further safe trial; or this share of that box. A model
# knows nothing of slopes that it has not yet seen.
_FIRST_STEP, _GROWTH = 0.02, 0.7


def near_safe(space: Space, safe: np.ndarray) -> Space:
    """The part of `space` around the points `safe`; all of it if there are none."""
    narrowed = {}
    for i, (name, parameter) in enumerate(space.parameters.items()):
        if len(safe) and i in space.free and parameter.ordered:
            u = parameter.to_unit(parameter.snap(safe[:, i]))
            margin = max(_FIRST_STEP * (1 + len(safe)) / 2, _GROWTH * np.ptp(u))
            ends = np.array([u.min() - margin, u.max() + margin])
            if ends[0] > 0 or ends[1] < 1:
                low, high = parameter.from_unit(ends)
                narrowed[name] = parameter.between(low, high, outward=True)
    return space.replacing(narrowed)


def within_step(space: Space, last: np.ndarray, max_step: Mapping[str, float]) -> Space:
    """The part of `space` that is at most `max_step` from the points `last`, if any."""
    narrowed = {}
    for name, step in max_step.items():
        if (parameter := space.parameters.get(name)) is None or not parameter.ordered:
            ordered = [name for name, p in space.parameters.items() if p.ordered]
            raise InputError(
                f"`max_step` names {name!r}, which is not an ordered parameter. Use "
                f"some of {ordered}."
            )
        if len(last) and name not in space.fixed:
            (x,) = parameter.snap(last[-1:, list(space.parameters).index(name)])
            narrowed[name] = parameter.between(x - step, x + step)
    return space.replacing(narrowed)
