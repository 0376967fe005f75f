"""What an unfinished trial would have ended at, by the learning curves of others."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import TypeVar

import numpy as np

from botorch_gittins.data.trial import Reading

Key = TypeVar("Key")
# Readings by step. One with no step is final, and stands at infinity.
Curve = dict[float, Reading]


def final_readings(
    curves: Mapping[Key, Curve], whole: Container[Key], running: Container[Key]
) -> dict[Key, Reading]:
    """Each curve's last reading, moved by what `whole` ones gained from that step on.

    Where none shows that, the reading of a curve that is still `running` is left out.
    """
    last = {key: max(curve) for key, curve in curves.items()}
    partial = {k: step for k, step in last.items() if k not in whole and step < np.inf}
    guides = (
        {step: reading.mean for step, reading in curve.items()}
        for key, curve in curves.items()
        if key in whole and len(curve) > 1
    )
    gains = gains_after(partial.values(), guides)
    readings = {key: curves[key][step] for key, step in last.items()}
    for key, step in partial.items():
        if step in gains:
            readings[key] = readings[key]._replace(
                mean=readings[key].mean + gains[step]
            )
        elif key in running:
            del readings[key]
    return readings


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
