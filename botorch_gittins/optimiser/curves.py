"""What an unfinished trial would have ended at, by the learning curves of others."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np


def gain_after(step: float, curves: Iterable[Mapping[float, float]]) -> float | None:
    """The median change from `step` to the end, over the curves that began by then."""
    gains = []
    for curve in curves:
        if min(curve) <= step:
            steps = sorted(curve)
            means = [curve[s] for s in steps]
            gains.append(means[-1] - np.interp(step, steps, means))
    finite = [gain for gain in gains if math.isfinite(gain)]
    return float(np.median(finite)) if finite else None
