"""Ax's data as one `Reading` for each metric of each arm of each trial."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

from ax.core.data import MAP_KEY, Data

from botorch_gittins.data.curves import gains_after
from botorch_gittins.data.trial import Reading, Trial

# A trial's index and an arm's name.
Key = tuple[int, str]
# Readings by step. One with no step is final, and stands at infinity.
Curve = dict[float, Reading]


def read_data(
    data: Data, completed: Set[int], running: Set[int], verbatim: str | None = None
) -> dict[Key, dict[str, Reading]]:
    """The latest readings, as estimates of the final ones.

    An unfinished trial's reading at some step is moved by what completed trials gained
    from that step on. Where none shows that, a running trial's reading is left out.
    Readings of the metric `verbatim` are always taken as they are.
    """
    table = data.full_df
    columns = [
        table[name].to_numpy(float, na_value=blank).tolist()
        if name in table
        else [blank] * len(table)
        for name, blank in (
            ("mean", math.nan),
            ("sem", math.nan),
            ("n", math.nan),
            (MAP_KEY, math.inf),
        )
    ]
    labels = [
        table[name].tolist() for name in ("metric_signature", "trial_index", "arm_name")
    ]
    curves: dict[str, dict[Key, Curve]] = defaultdict(lambda: defaultdict(dict))
    for metric, trial, arm, mean, sem, n, step in zip(*labels, *columns, strict=True):
        curves[metric][trial, arm][step] = Reading(mean, sem * sem, n)
    readings: dict[Key, dict[str, Reading]] = defaultdict(dict)
    for metric, by_arm in curves.items():
        whole = [
            {step: reading.mean for step, reading in c.items()}
            for (trial, _), c in by_arm.items()
            if trial in completed and len(c) > 1
        ]
        gains = gains_after(
            (max(c) for key, c in by_arm.items() if key[0] not in completed), whole
        )
        for key, curve in by_arm.items():
            step = max(curve)
            reading = curve[step]
            if step < math.inf and key[0] not in completed and metric != verbatim:
                gain = gains.get(step)
                if gain is None and key[0] in running:
                    continue
                reading = reading._replace(mean=reading.mean + (gain or 0))
            readings[key][metric] = reading
    return readings


def warn_of_rounding(trials: Sequence[Trial], metrics: Iterable[str]) -> None:
    """Warn of a metric whose differences would not survive being saved."""
    for metric in metrics:
        means = [t.readings[metric].mean for t in trials if metric in t.readings]
        finite = [mean for mean in means if math.isfinite(mean)] or [0.0]
        if 0 < (max(finite) - min(finite) or abs(finite[0])) < 1e-7:
            warnings.warn(
                f"Ax saves results to ten decimal places, and those of {metric!r} vary "
                "by less than 1e-7, so saving would lose their differences. "
                "Report them in smaller units, so that the numbers are near 1.",
                stacklevel=2,
            )
