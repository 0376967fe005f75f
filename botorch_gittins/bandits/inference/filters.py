r"""The drift of pulls that are in no period, tracked as they arrive.

At each pull of any arm, every mean takes a step whose variance is a *rate* times that
of one pull's noise. With no levels the arms are independent, so each has a scalar
Kalman filter for each of several rates, whose errors of prediction are the evidence for
it. Results worth `W` pulls are worth `W / (1 + rate * elapsed * W)` after `elapsed`
more pulls.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import Cells, ratio
from botorch_gittins.bandits.inference.noise import NoiseLaw

RATES = np.r_[0, np.geomspace(1e-11, 1, 15)]
# Arms are steady unless some rate makes the data this many nats likelier.
_EVIDENCE = 3.0
# A filter that remembered fewer events than this would follow single ones.
_FEWEST_EVENTS = 2.0


class Filters(NamedTuple):
    """Arrays are `batch x rates x K`; the first rate's filter forgets nothing."""

    weight: np.ndarray
    mean: np.ndarray
    errors: np.ndarray
    """In place of `K`: the errors' number, standardised squares and log variances."""

    @classmethod
    def start(cls, arms: int) -> Filters:
        return cls(*(np.zeros((len(RATES), size)) for size in (arms, arms, 3)))

    def aged(self, elapsed: np.ndarray | float) -> Filters:
        growth = RATES[:, None] * elapsed
        return self._replace(weight=self.weight / (1 + growth * self.weight))

    def after(self, pulls: np.ndarray, reward: np.ndarray, law: NoiseLaw) -> Filters:
        """With `batch x K` results taken in."""
        pulls, reward = pulls[..., None, :], reward[..., None, :]
        weight, mean, errors = self.aged(pulls.sum(-1, keepdims=True))
        every = self.weight[..., :1, :] + pulls
        earned = (self.weight * mean)[..., :1, :] + reward
        own, overall = ratio(earned, every), law.level(every, earned, [1.0])
        size = law.constant or law((own + overall) / 2).clip(1e-300)
        error, gain = ratio(reward, pulls) - mean, ratio(pulls, weight + pulls)
        precision = weight * gain / size
        count = (precision > 0).sum(-1)
        logs = -np.log(np.where(precision > 0, precision, 1)).sum(-1)
        found = np.stack([count, (precision * error**2).sum(-1), logs], -1)
        return Filters(weight + pulls, mean + gain * error, errors + found)

    def _likeliest(self, cells: Cells, law: NoiseLaw, least_noise: float) -> np.ndarray:
        """The position of the rate to believe, `batch x 1`."""
        count, squares, logs = np.moveaxis(self.errors, -1, 0)
        noise = ratio(squares, count).clip(max(least_noise, 1e-100))
        fit = -(count * np.log(noise) + squares / noise + logs) / 2
        if not law.constant:
            level = law.level(cells.pulls, cells.reward, [1.0])
            # A filter remembers about `1 / sqrt(rate)` pulls.
            events = law.gradient(level) ** 2 / (noise[..., :1] * law(level))
            fit[_FEWEST_EVENTS * np.sqrt(RATES) > events] = -np.inf
        return (fit - _EVIDENCE * (RATES > 0)).argmax(-1, keepdims=True)

    def present(
        self, cells: Cells, law: NoiseLaw, least_noise: float
    ) -> tuple[Cells, np.ndarray]:
        """The `cells` that were filtered as they bear on the present, and the rate."""
        if not (found := self._likeliest(cells, law, least_noise)).any():
            return cells, RATES[found]
        weight, mean, errors = (
            np.take_along_axis(x, found[..., None], -2)[..., 0, :] for x in self
        )
        # What the filter could not foresee is noise; the rest of the scatter is drift.
        share = ratio(cells.pulls, cells.pulls.sum(-1, keepdims=True))
        freedom, squares = errors[..., :1] * share, errors[..., 1:2] * share
        now = cells._replace(
            weight=weight,
            total=weight * mean,
            precision=0 * mean,
            precise_total=0 * mean,
            scatter=squares * law(mean),
            freedom=freedom,
        )
        pairs = zip(now, cells, strict=True)
        return Cells(*(np.where(found, *pair) for pair in pairs)), RATES[found]
