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
    slack: float = 0.0
    """A further allowance of a relative limit, in the sum's own units."""

    def bound_at(self, level: float) -> float:
        """The most that the sum may be, if the baseline's is `level`."""
        return (
            level + abs(level) * self.bound + self.slack
            if self.relative
            else self.bound
        )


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

    def guarding(self, max_loss: float | None) -> Goal:
        """With a limit on how far the reward may fall below the baseline's."""
        if max_loss is None:
            return self
        loss = {metric: -weight for metric, weight in self.objective.items()}
        return self._replace(limits=[*self.limits, Limit(loss, 0.0, True, max_loss)])

    def reward(self, trial: Trial) -> Reading | None:
        """What a trial has earned a pull, unless it is refunded or has not said."""
        none = Reading(math.nan)
        terms = [(w, trial.readings.get(m, none)) for m, w in self.objective.items()]
        mean = sum(weight * reading.mean for weight, reading in terms)
        if math.isnan(mean) or trial.status.is_refunded:
            return None
        variance = sum(weight**2 * reading.variance for weight, reading in terms)
        return Reading(mean, variance, terms[0][1].samples)
