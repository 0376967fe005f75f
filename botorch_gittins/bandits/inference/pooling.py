r"""Generalised linear models of several arms that share what they learn.

Arm `k` has weights `w + d_k`, with `w ~ N(0, diag(shared))` and `d_k ~ N(0,
diag(own))`. Given `w` the arms are independent, so `w` is solved for first. The prior
variance of each block of features, and the noise, are learnt by MacKay's (1992)
fixed-point steps.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.noise import NoiseLaw

# For standardised rewards: each block's own variance, each one's shared, and the noise.
START = np.array([0.15, 0.1, 0.6, 1.0, 0.3, 0.05, 1.0])
# Those count as much as this many well-measured weights.
_TRUST = 2.0


class Rows(NamedTuple):
    """Mean rewards `y` of `pulls` pulls. `noise` is NaN where it is to be learnt."""

    arm: np.ndarray
    features: np.ndarray
    y: np.ndarray
    pulls: np.ndarray
    noise: np.ndarray

    def precision(self, learnt: float) -> np.ndarray:
        return self.pulls / np.nan_to_num(self.noise, nan=learnt)


class Link(NamedTuple):
    """A mean is the inverse link of `link(level) + unit * eta`, for a linear `eta`."""

    law: NoiseLaw
    level: float
    unit: float

    def mean(self, eta: np.ndarray) -> np.ndarray:
        centre = self.law.link(np.array(self.level))
        return self.law.inverse_link(centre + self.unit * eta)

    def working(self, rows: Rows, eta: np.ndarray) -> Rows:
        """The rows, linearised at `eta` for a step of Fisher scoring."""
        return self._linearised(rows, self.mean(eta))

    def first_step(self, rows: Rows, eta: np.ndarray) -> Rows:
        """The same, but nearer to a row's own average if it has several events."""
        mean = self.mean(eta)
        prior = 2 * self.law(mean) / self.law.gradient(mean) ** 2
        return self._linearised(
            rows, mean + (rows.y - mean) * rows.pulls / (rows.pulls + prior)
        )

    def _linearised(self, rows: Rows, mean: np.ndarray) -> Rows:
        law, slope = self.law, self.unit * self.law.gradient(mean)
        eta = (law.link(mean) - law.link(np.array(self.level))) / self.unit
        # Where no noise is stated, the law's is learnt up to a factor.
        pulls = rows.pulls
        if not law.constant:
            pulls = pulls * np.where(np.isnan(rows.noise), slope**2 / law(mean), 1)
        y = eta + (rows.y - mean) / slope
        return rows._replace(y=y, pulls=pulls, noise=rows.noise / slope**2)

    def moments(
        self, eta: np.ndarray, variance: np.ndarray, noise: float
    ) -> list[np.ndarray]:
        """The mean, its variance and one pull's, by quadrature on two points."""
        if self.law.constant:
            return [
                self.mean(eta),
                self.unit**2 * variance,
                self.unit**2 * noise + 0 * eta,
            ]
        low, high = (self.mean(eta + x * np.sqrt(variance)) for x in (-1, 1))
        mean = (low + high) / 2
        return [mean, ((high - low) / 2).clip(1e-150) ** 2, noise * self.law(mean)]


class SharedLinearModel:
    """The posterior at given `variances`, which are ordered as `START` is.

    Attributes:
        weights: Each arm's mean weights, `K x D`.
        covariance: Their covariances if the shared weights are known, `K x D x D`.
        improved: The variances after one step.
    """

    def __init__(
        self, rows: Rows, arms: int, block: np.ndarray, variances: np.ndarray
    ) -> None:
        own, shared, self.noise = variances[block], variances[3 + block], variances[-1]
        root = np.sqrt(rows.precision(self.noise))
        scaled = np.c_[rows.features, rows.y] * root[:, None]
        grams = np.stack(
            [x.T @ x for x in (scaled[rows.arm == k] for k in range(arms))]
        )
        self.covariance = C = np.linalg.inv(grams[:, :-1, :-1] + np.diag(1 / own))
        alone = (C @ grams[:, :-1, -1:])[..., 0]
        # How much of a change in the shared weights each arm's data would undo.
        undone = np.eye(len(own)) - C / own
        doubt = np.linalg.inv(np.diag(1 / shared) + undone.sum(0) / own[:, None])
        common = doubt @ (alone.sum(0) / own)
        self.weights = alone + C @ (common / own)

        left = C.diagonal(0, 1, 2) + ((undone @ doubt) * undone).sum(-1)
        measured = np.r_[(1 - left / own).sum(0), 1 - doubt.diagonal() / shared]
        squares = np.r_[((self.weights - common) ** 2).sum(0), common**2]
        errors = rows.y - self.predict(rows)
        free, groups = np.isnan(rows.noise), np.r_[block, 3 + block]
        sums = np.r_[np.bincount(groups, squares, 6), (rows.pulls * errors**2) @ free]
        freedom = free.sum() * max(0, 1 - measured.sum() / len(free))
        counts = np.r_[np.bincount(groups, measured, 6), freedom]
        logs = counts * np.log((sums / counts.clip(1e-9)).clip(1e-9) / START)
        self.improved = START * np.exp(logs / (counts + _TRUST))

    def predict(self, rows: Rows) -> np.ndarray:
        return (rows.features * self.weights[rows.arm]).sum(-1)

    def absorb(self, rows: Rows) -> None:
        """Update the arms' weights, with the shared ones held."""
        for k, x, y, precision in zip(
            *rows[:3], rows.precision(self.noise), strict=True
        ):
            pull = self.covariance[k] @ x
            gain = pull / (1 / precision + x @ pull)
            self.weights[k] += gain * (y - x @ self.weights[k])
            self.covariance[k] -= np.outer(gain, pull)
