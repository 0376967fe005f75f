"""What Ax has no place for, kept in the experiment's properties.

The saved form is `{"candidates": {parameter: values}, "descriptors": {parameter:
[[option, {descriptor: number}]]}, "related": {name: [[point, {metric: [mean,
sem]}]]}}`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ax.core.experiment import Experiment

from botorch_gittins.ax.hooks import properties
from botorch_gittins.ax.trials import MARK
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.space.parameters import Choice
from botorch_gittins.space.space import Space


def library(experiment: Experiment) -> dict[str, Any]:
    return {k: v for k, v in properties(experiment).get(MARK, {}).items() if v}


def update_library(experiment: Experiment, **entries: Any) -> None:
    properties(experiment)[MARK] = library(experiment) | entries


def read_library(
    experiment: Experiment, space: Space, trials: Sequence[Trial]
) -> tuple[Space, list[list[Trial]]]:
    """`space` with all that is known of its options, and the related trials."""
    stored, backfill = library(experiment), experiment.search_space.backfill_values()
    related = [
        [
            Trial(backfill | point, Status.COMPLETED, _readings(results))
            for point, results in rows
        ]
        for rows in stored.get("related", {}).values()
    ]
    parameters = dict(space.parameters)
    for name, p in parameters.items():
        if isinstance(p, Choice):
            if rows := stored.get("descriptors", {}).get(name):
                described = {option: [x[k] for k in sorted(x)] for option, x in rows}
                p = replace(p, ordered=False, descriptors=described)
            seen = [t.point.get(name) for each in (trials, *related) for t in each]
            parameters[name] = p.knowing(seen)
    candidates = stored.get("candidates", {})
    return replace(space, parameters=parameters, candidates=candidates), related


def _readings(results: dict[str, list[Any]]) -> dict[str, Reading]:
    return {
        metric: Reading(mean, math.nan if sem is None else sem**2)
        for metric, (mean, sem) in results.items()
    }
