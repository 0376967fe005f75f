"""What is to be maximised, and what must hold."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from botorch_gittins.data.trial import Reading, Trial


class Limit(NamedTuple):
    """A weighted sum of metrics is at most `bound`."""

    weights: Mapping[str, float]
    bound: float
    relative: bool = False
    """If so, the limit is the baseline's sum plus `bound` times that sum's size."""


class Goal(NamedTuple):
    """The reward is the sum of the metrics in `objective`, each times its weight."""

    objective: Mapping[str, float]
    limits: Sequence[Limit] = ()
    baseline: Sequence[int] = ()
    """The positions in the history of the baseline's trials."""

    @property
    def metrics(self) -> list[str]:
        sums = [self.objective, *(limit.weights for limit in self.limits)]
        return list(dict.fromkeys(metric for weights in sums for metric in weights))

    @property
    def reported_sign(self) -> float:
        """-1 for an objective like `"-loss"`, which is reported as the loss; else 1."""
        return -1.0 if list(self.objective.values()) == [-1] else 1.0

    def reward(self, trial: Trial) -> Reading | None:
        """What a trial has earned a pull, unless it is refunded or has not said."""
        none = Reading(math.nan)
        terms = [(w, trial.readings.get(m, none)) for m, w in self.objective.items()]
        mean = sum(weight * reading.mean for weight, reading in terms)
        if math.isnan(mean) or trial.status.is_refunded:
            return None
        variance = sum(weight**2 * reading.variance for weight, reading in terms)
        return Reading(mean, variance, terms[0][1].samples)
