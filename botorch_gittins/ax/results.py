"""The objective's readings, one for each arm of each trial."""

from __future__ import annotations

import math
from typing import NamedTuple

from ax.core.arm import Arm
from ax.core.experiment import Experiment

from botorch_gittins.ax.ledger import is_refunded, objective_config, pulls


class Result(NamedTuple):
    """One arm's reading in one trial. `reward` is signed so that larger is better."""

    trial_index: int
    arm: Arm
    pulls: int
    reward: float
    variance: float
    """The square of the standard error; NaN if none was reported."""
    samples: float
    """The data's `n`; NaN if there is none."""


def read_results(experiment: Experiment) -> list[Result]:
    """The readings of the trials that were not refunded, in the order of the trials."""
    weights = objective_config(experiment).objective.metric_weights
    data = experiment.lookup_data().df.dropna(subset="mean")
    samples = data["n"].astype(float) if "n" in data else [math.nan] * len(data)
    keys = zip(data.trial_index, data.arm_name, data.metric_signature, strict=True)
    rows = dict(
        zip(keys, zip(data["mean"], data["sem"], samples, strict=True), strict=True)
    )
    results = []
    for index, trial in sorted(experiment.trials.items()):
        for arm, count in pulls(trial):
            terms = [
                (w, *row) for m, w in weights if (row := rows.get((index, arm.name, m)))
            ]
            if len(terms) == len(weights) and not is_refunded(trial, arm):
                reward = sum(w * mean for w, mean, _, _ in terms)
                variance = sum((w * sem) ** 2 for w, _, sem, _ in terms)
                results.append(Result(index, arm, count, reward, variance, terms[0][3]))
    return results
