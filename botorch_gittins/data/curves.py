"""What an unfinished trial would have ended at, by the learning curves of others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np


def gains_after(
    steps: Iterable[float], curves: Iterable[Mapping[float, float]]
) -> dict[float, float]:
    """The median change from each step to the end, over the curves begun by then.

    A step that no curve had reached is left out.
    """
    at = np.unique(list(steps))
    if not len(at):
        return {}
    rows = []
    for curve in curves:
        known = sorted(curve)
        values = [curve[step] for step in known]
        rows.append(values[-1] - np.interp(at, known, values, left=np.nan))
    by_step = np.reshape(rows, (-1, len(at))).T
    return {
        step: float(np.median(finite))
        for step, gains in zip(at.tolist(), by_step, strict=True)
        if len(finite := gains[np.isfinite(gains)])
    }
