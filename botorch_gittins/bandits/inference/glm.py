r"""The model of results in periods, without drift, fitted by Fisher scoring.

link(mean of arm a in period t) = effect[a] + level[t]
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.dispersion import Dispersion
from botorch_gittins.bandits.inference.kalman import Working
from botorch_gittins.bandits.inference.ledger import Rows
from botorch_gittins.bandits.inference.noise import NoiseLaw

# No term on the scale of a logarithm has a greater variance.
_WIDEST = 9.0
# Arms beyond this many of the most pulled are measured against the levels alone.
MOST_JOINT = 200
_STEPS = 25


class Terms(NamedTuple):
    effect: np.ndarray
    level: np.ndarray


class GLM:
    """Of `rows`, whose periods count from 0 and all have results.

    Attributes:
        joint: The most pulled arms, in order, which are solved for together.
        average: Each arm's average, whatever its periods.
        pooled: The terms if all periods are alike.
        information: The total precision of the working responses there.
        widest: A variance so great that a term which has it is free.
    """

    def __init__(
        self, rows: Rows, is_final: np.ndarray, law: NoiseLaw, dispersion: Dispersion
    ) -> None:
        self.rows, self.is_final = rows, is_final
        self.law, self.dispersion = law, dispersion
        self.phi = dispersion.estimate[rows.arm]
        self.weight, total = rows.cells.evidence(self.phi)
        self.y = ratio(total, self.weight)
        self.pulls = self.by_period(rows.cells.pulls)

        weight, total = self.by_arm(self.weight), self.by_arm(total)
        order = np.argsort(-weight, kind="stable")
        self.joint = order[: min(MOST_JOINT, (weight > 0).sum())]
        self.column = np.minimum(order.argsort(), len(self.joint))[rows.arm]
        level = law.level(weight, total, dispersion.estimate)
        self.centre = law.link(level)
        # An arm with no events would have an effect of minus infinity.
        self.pull_to_centre = 0 if law.constant else 1 / _WIDEST
        self.average = np.where(weight > 0, ratio(total, weight), level)
        start = self.average if law.constant else self._regularised(weight, level)
        self.pooled = Terms(law.link(start), np.zeros(len(is_final)))

        z, W = self.linearised(self.pooled)
        scatter = 10 * (W @ z**2) / W.sum() + 1e4 * len(is_final) / W.sum()
        self.widest = scatter if law.constant else _WIDEST
        self.information = W.sum()
        self.slack = ~is_final * self.widest

    def _regularised(self, weight: np.ndarray, level: np.ndarray) -> np.ndarray:
        """The arms' averages, after a quarter of an event at the common level."""
        noise = self.dispersion.estimate * self.law(level)
        prior = noise / self.law.gradient(level) ** 2 / 4
        return (weight * self.average + prior * level) / (weight + prior)

    def by_arm(self, x: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows.arm, x, len(self.dispersion.estimate))

    def by_period(self, x: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows.period, x, len(self.is_final))

    def _dense(self, x: np.ndarray) -> np.ndarray:
        """The joint arms' entries, `periods x arms`."""
        table = np.zeros((len(self.is_final), len(self.joint) + 1))
        table[self.rows.period, self.column] = x
        return table[:, :-1]

    def means(self, fit: Terms) -> np.ndarray:
        eta = fit.effect[self.rows.arm] + fit.level[self.rows.period]
        return self.law.inverse_link(eta)

    def linearised(self, fit: Terms) -> tuple[np.ndarray, np.ndarray]:
        """Each row's working response, less its arm's effect, and its precision."""
        mean = self.means(fit)
        slope = self.law.gradient(mean)
        z = fit.level[self.rows.period] + (self.y - mean) / slope
        return z, self.weight * slope / self.phi * (slope / self.law(mean))

    def working(self, fit: Terms, robust: bool = False) -> Working:
        """If `robust`, cells that scatter widely, or are unfinished, count for less."""
        z, W = self.linearised(fit)
        if robust:
            cells = self.rows.cells
            usual = 4 * self.phi * self.law(self.means(fit))
            W = W / np.maximum(1, ratio(cells.scatter, cells.freedom) / usual)
            # One arm of an unfinished period may only be converting sooner.
            W = W / (1 + W * self.slack[self.rows.period])
        duration = self.pulls / self.pulls.sum()
        return Working(self._dense(z), self._dense(W), duration, self.slack)

    def scored(self, jitter: float) -> Terms:
        """Fisher scoring, with the levels eliminated from each step."""
        fit, variance = self.pooled, jitter + self.slack
        longest = np.inf if self.law.constant else 1.5
        for _ in range(_STEPS):
            z, W = self.linearised(fit)
            known = self.by_period(W)
            left = variance / (1 + variance * known)
            level = left * self.by_period(W * z)
            score = self.by_arm(W * (z - level[self.rows.period]))
            score -= self.pull_to_centre * (fit.effect - self.centre)
            precision = self.by_arm(W) + self.pull_to_centre
            step, table = ratio(score, precision), self._dense(W)
            step[self.joint] = np.linalg.solve(
                np.diag(precision[self.joint]) - (table.T * left) @ table,
                score[self.joint],
            )
            step = step.clip(-longest, longest)
            level -= left * self.by_period(W * step[self.rows.arm])
            change = (level - fit.level).clip(-longest, longest)
            fit = Terms(fit.effect + step, fit.level + change)
            if max((step**2 * precision).max(), (change**2 * known).max()) < 1e-3:
                break
        return fit
