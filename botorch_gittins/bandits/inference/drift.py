r"""Learning how fast the arms' means wander, and forgetting at that rate.

At each pull of any arm, every mean takes a step whose variance is a *rate* times that
of one pull's noise. A Kalman filter runs for each of several rates, and its errors of
prediction are the evidence for it. Results worth `W` pulls are worth

    W / (1 + rate * elapsed * W)

after `elapsed` more pulls. A period's level is free, so only its contrasts are
evidence.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.noise import NoiseLaw

RATES = np.r_[0, np.geomspace(1e-11, 1, 15)]
# Arms are steady unless some rate makes the data this many nats likelier.
_EVIDENCE = 3.0
# The rate is learnt from this many periods at most, and as many of the arms.
_MOST = 400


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
        return self._replace(
            weight=self.weight * _kept(self.weight, RATES[:, None] * elapsed)
        )

    def after(
        self, pulls: np.ndarray, reward: np.ndarray, law: NoiseLaw, level: bool = False
    ) -> Filters:
        """With `batch x K` results taken in, which may share an unknown `level`."""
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
        if level:
            way = law(law.inside(mean, overall))
            known = (precision * way**2).sum(-1)
            shift = way * ratio((precision * way * error).sum(-1), known)[..., None]
            mean, error = mean + shift, error - shift
            count, logs = count - (known > 0), logs + np.log(known + (known == 0))
        found = np.stack([count, (precision * error**2).sum(-1), logs], -1)
        return Filters(weight + pulls, mean + gain * error, errors + found)

    def evidence(self, least_noise: float) -> np.ndarray:
        """Each rate's log likelihood over that of none, at its likeliest noise."""
        count, squares, logs = np.moveaxis(self.errors, -1, 0)
        noise = ratio(squares, count).clip(max(least_noise, 1e-300))
        fit = -(count * np.log(noise) + squares / noise + logs) / 2
        return fit - fit[..., :1]


def _kept(weight: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    return 1 / (1 + variance * weight)


def period_evidence(
    pulls: np.ndarray, reward: np.ndarray, law: NoiseLaw, least_noise: float
) -> np.ndarray:
    """Each rate's evidence from `periods x K` final results.

    An arm that is served alone cannot be told from its period. So once it has moved
    and stayed moved, that counts as drift until it has been compared again.
    """
    arms = np.argsort(-pulls.sum(0), kind="stable")[:_MOST]
    pulls, reward = pulls[-_MOST:, arms], reward[-_MOST:, arms]
    shared, filters = (pulls > 0).sum(-1) > 1, Filters.start(len(arms))
    for results in zip(pulls, reward, strict=True):
        filters = filters.after(*results, law, level=True)
    evidence = filters.evidence(least_noise)
    if shared[-1]:
        return evidence
    alone, before, arm = Filters.start(1), 0 * RATES, pulls[-1].argmax(keepdims=True)
    for n, total, compared in zip(pulls[:, arm], reward[:, arm], shared, strict=True):
        alone = alone.after(n, total, law)
        before = alone.evidence(least_noise) if compared else before
    return np.maximum(evidence, alone.evidence(least_noise) - before.clip(0))


def likeliest(evidence: np.ndarray) -> np.ndarray:
    """The position of the rate to believe, `batch x 1`."""
    return (evidence - _EVIDENCE * (RATES > 0)).argmax(-1, keepdims=True)


def period_shares(pulls: np.ndarray, rate: float) -> np.ndarray:
    """How much of each of `periods x K` results is still worth keeping, by period.

    A contrast lasts as long as the arm of it that has been replaced least.
    """
    weight, kept = np.zeros(pulls.shape[-1]), np.ones((len(pulls) + 1, pulls.shape[-1]))
    for t, served in enumerate(pulls):
        kept[t] = _kept(weight, rate * served.sum())
        weight = weight * kept[t] + served
    kept[-1] = _kept(weight, rate * pulls[-1].sum())
    return (kept[:0:-1].cumprod(0)[::-1] * (pulls > 0)).max(-1).clip(1e-9)
