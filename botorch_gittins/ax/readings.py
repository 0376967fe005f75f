"""Ax's data as one `Reading` for each metric of each arm of each trial."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from ax.core.data import MAP_KEY, Data, DataRow
from ax.core.experiment import Experiment
from ax.core.map_metric import MapMetric

from botorch_gittins.ax.hooks import MARK
from botorch_gittins.data.cells import plain
from botorch_gittins.data.curves import Curve, final_readings
from botorch_gittins.data.trial import Reading, Trial

# A trial's index and an arm's name.
Key = tuple[int, str]


def read_data(
    data: Data, completed: Set[int], running: Set[int], verbatim: str | None = None
) -> dict[Key, dict[str, Reading]]:
    """The latest readings, as estimates of the final ones, except of `verbatim`."""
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
        whole = (
            by_arm.keys()
            if metric == verbatim
            else {k for k in by_arm if k[0] in completed}
        )
        going = {key for key in by_arm if key[0] in running}
        for key, reading in final_readings(by_arm, whole, going).items():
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


def attach_readings(
    experiment: Experiment, arms: Iterable[tuple[int, str, Mapping[str, Reading]]]
) -> None:
    """Attach final readings, given each arm's trial index and name."""
    metrics = experiment.signature_to_metric
    rows = [
        DataRow(
            *(index, arm, metrics[key].name, key, mean, math.sqrt(variance)),
            step=math.nan if math.isnan(n) else None,
            n=None if math.isnan(n) else round(n),
        )
        for index, arm, readings in arms
        for key, (mean, variance, n) in readings.items()
    ]
    if rows:
        experiment.attach_data(Data(data_rows=rows))


def adopt_columns(experiment: Experiment, cost: str | None = None) -> None:
    """Attach what tables' other columns held of metrics that have since been named."""
    kept = {
        index: columns
        for index, trial in experiment.trials.items()
        if (columns := trial.run_metadata.get(MARK, {}).get("columns"))
    }
    headers = {header for columns in kept.values() for header in columns}
    if cost and cost not in experiment.metrics and plain(cost) in headers:
        experiment.add_metric(MapMetric(cost))
    named = {plain(n): m.signature for n, m in experiment.metrics.items()}
    if not (found := named.keys() & headers):
        return
    table = experiment.lookup_data().full_df
    has = set(zip(table.trial_index, table.metric_signature, strict=True))
    arms = []
    for index, columns in kept.items():
        readings = {}
        for x in (x for x in found & columns.keys() if (index, named[x]) not in has):
            if columns[x] is None:
                warnings.warn(
                    f"A table's {x!r} was not a number in every row, so some trials "
                    "have no reading of it. Correct it, and attach it again.",
                    stacklevel=2,
                )
            else:
                sem = columns.get(f"{x}_sem")
                readings[named[x]] = Reading(
                    columns[x], math.nan if sem is None else sem**2
                )
        arms.append((index, experiment.trials[index].arms[0].name, readings))
    attach_readings(experiment, arms)
