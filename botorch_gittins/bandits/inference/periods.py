r"""The model of results in periods: a generalised linear one, with wandering terms.

    link(mean of arm a in period t) = effect[a] + level[t] + drift[t, a]

A level is a jitter of its own plus a random walk that all arms share, the trend. The
family's own likelihood is maximised by Fisher scoring, and the three variances are
chosen by the marginal likelihood of the working responses (see `kalman`).
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.dispersion import Dispersion, rare_residuals
from botorch_gittins.bandits.inference.kalman import Variances, Working, kalman_filter
from botorch_gittins.bandits.inference.ledger import Rows
from botorch_gittins.bandits.inference.noise import NoiseLaw

# The variances that are tried, over that with which the data measure such a term.
_JITTERS, _WALKS = np.geomspace(0.1, 1e7, 9), np.geomspace(10, 1e8, 11)
# A jitter, a trend and a drift must each make the data this many nats likelier.
_COSTS = 2.5, 3.5, 3.0
# An arm that moves while served alone could show either of the last two. The reading
# that is worse for that arm is favoured by this much, so that others are tried again.
_CAUTION = 2.0
# No term on the scale of a logarithm has a greater variance.
_WIDEST = 9.0
# The levels are chosen on so many of the most pulled arms, and the drift. Those beyond
# the last number are measured against the levels, and do not drift.
_FOR_LEVELS, _FOR_DRIFT, MOST_JOINT = 3, 10, 200
_STEPS = 25


class Estimates(NamedTuple):
    """What the results alone say of the arms, before any prior or pooling."""

    mean: np.ndarray
    """Each arm's present mean, in an average period."""
    weight: np.ndarray
    """The pulls that would measure it as well; 0 for an arm with no results."""
    dispersion: Dispersion
    exposure: np.ndarray
    """Its pulls, each counted by how much an effect was worth in its period."""
    past_mean: np.ndarray
    """Its mean over the whole test, which differs only under drift."""
    drift: float = 0.0
    """The variance that a mean gains at each pull, over that of one pull."""
    joint: np.ndarray = np.zeros(0, int)
    """The arms whose errors are correlated; none if the periods are alike."""
    covariance: np.ndarray = np.zeros((0, 0))
    """That of their errors, on the link's scale."""
    residuals: tuple[float, float] = (0.0, 0.0)
    """The squares that are left, over the dispersion, and their degrees of freedom."""


class _Steady(NamedTuple):
    """The model without drift, at some effects and levels."""

    effect: np.ndarray
    level: np.ndarray


class PeriodModel:
    """Fits `rows`, whose periods count from 0 and all have results.

    `sign` is 1 if greater means are better, and else -1.
    """

    def __init__(
        self,
        rows: Rows,
        is_final: np.ndarray,
        law: NoiseLaw,
        dispersion: Dispersion,
        sign: int,
    ) -> None:
        self.rows, self.is_final = rows, is_final
        self.law, self.dispersion, self.sign = law, dispersion, sign
        self.phi = dispersion.estimate[rows.arm]
        self.weight, total = rows.cells.evidence(self.phi)
        self.y = ratio(total, self.weight)
        self.pulls = self._by_period(rows.cells.pulls)

        weight, total = self._by_arm(self.weight), self._by_arm(total)
        order = np.argsort(-weight, kind="stable")
        self.joint = order[: min(MOST_JOINT, (weight > 0).sum())]
        self.column = np.minimum(order.argsort(), len(self.joint))[rows.arm]
        level = law.level(weight, total, dispersion.estimate)
        self.centre = law.link(level)
        # An arm with no events would have an effect of minus infinity.
        self.pull_to_centre = 0 if law.constant else 1 / _WIDEST
        self.average = np.where(weight > 0, ratio(total, weight), level)
        start = self.average if law.constant else self._regularised(weight, level)
        self.pooled = _Steady(law.link(start), np.zeros(len(is_final)))

        z, W = self._linearised(self.pooled)
        scatter = 10 * (W @ z**2) / W.sum() + 1e4 * len(is_final) / W.sum()
        self.widest = scatter if law.constant else _WIDEST
        self.information = W.sum()
        self.slack = ~is_final * self.widest

    def _regularised(self, weight: np.ndarray, level: np.ndarray) -> np.ndarray:
        """The arms' averages, after a quarter of an event at the common level."""
        noise = self.dispersion.estimate * self.law(level)
        prior = noise / self.law.gradient(level) ** 2 / 4
        return (weight * self.average + prior * level) / (weight + prior)

    def _by_arm(self, x: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows.arm, x, len(self.dispersion.estimate))

    def _by_period(self, x: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows.period, x, len(self.is_final))

    def _dense(self, x: np.ndarray) -> np.ndarray:
        """The joint arms' entries, `periods x arms`."""
        table = np.zeros((len(self.is_final), len(self.joint) + 1))
        table[self.rows.period, self.column] = x
        return table[:, :-1]

    def _means(self, fit: _Steady) -> np.ndarray:
        eta = fit.effect[self.rows.arm] + fit.level[self.rows.period]
        return self.law.inverse_link(eta)

    def _linearised(self, fit: _Steady) -> tuple[np.ndarray, np.ndarray]:
        """Each row's working response, less its arm's effect, and its precision."""
        mean = self._means(fit)
        slope = self.law.gradient(mean)
        z = fit.level[self.rows.period] + (self.y - mean) / slope
        return z, self.weight * slope / self.phi * (slope / self.law(mean))

    def _working(self, fit: _Steady, robust: bool = False) -> Working:
        """If `robust`, a cell whose own pulls scatter widely counts for less."""
        z, W = self._linearised(fit)
        if robust:
            cells = self.rows.cells
            usual = 4 * self.phi * self.law(self._means(fit))
            W = W / np.maximum(1, ratio(cells.scatter, cells.freedom) / usual)
        duration = self.pulls / self.pulls.sum()
        return Working(self._dense(z), self._dense(W), duration, self.slack)

    def _scored(self, jitter: float) -> _Steady:
        """Fisher scoring, with the levels eliminated from each step."""
        fit, variance = self.pooled, jitter + self.slack
        longest = np.inf if self.law.constant else 1.5
        for _ in range(_STEPS):
            z, W = self._linearised(fit)
            known = self._by_period(W)
            left = variance / (1 + variance * known)
            level = left * self._by_period(W * z)
            score = self._by_arm(W * (z - level[self.rows.period]))
            score -= self.pull_to_centre * (fit.effect - self.centre)
            precision = self._by_arm(W) + self.pull_to_centre
            step, table = ratio(score, precision), self._dense(W)
            step[self.joint] = np.linalg.solve(
                np.diag(precision[self.joint]) - (table.T * left) @ table,
                score[self.joint],
            )
            step = step.clip(-longest, longest)
            level -= left * self._by_period(W * step[self.rows.arm])
            change = (level - fit.level).clip(-longest, longest)
            fit = _Steady(fit.effect + step, fit.level + change)
            if max((step**2 * precision).max(), (change**2 * known).max()) < 1e-3:
                break
        return fit

    def _grid(self, sizes: np.ndarray, information: float) -> np.ndarray:
        variances = sizes / information
        return np.r_[0, variances[variances <= self.widest]]

    def _evidence(self, data: Working, models: Variances) -> np.ndarray:
        found = kalman_filter(data, models)
        freedom = (data.precision > 0).sum() - data.precision.shape[-1]
        evidence = self.dispersion.log_evidence(found.squares, freedom)
        evidence -= found.log_det / 2 + np.dot(_COSTS, np.array(models) > 0)
        if not (drifts := models.drift > 0).any():
            return evidence
        x = found.mean[np.where(drifts, evidence, -np.inf).argmax()]
        has_improved = self.sign * (x[data.precision[-1].argmax()] - x.mean()) > 0
        return evidence - _CAUTION * (drifts if has_improved else models.trend > 0)

    def _chosen(self) -> tuple[Variances, _Steady]:
        """The levels' variances, and then the drift with or in place of the trend."""
        walks = self._grid(_WALKS, self.information)
        jitters = self._grid(_JITTERS, self.information / len(self.is_final))
        models = Variances.of(product(jitters, walks, [0]))
        data = self._working(self.pooled, robust=True).largest(_FOR_LEVELS)
        evidence = self._evidence(data, models)
        best = models.at(evidence.argmax())
        fit = self._scored(best[0] + best[1])
        if len(self.joint) == 1:
            return Variances.of([best]), fit
        jitter, trend, _ = models.at(np.where(models.trend, evidence, -np.inf).argmax())
        levels = sorted({best[:2], (jitter, trend), (jitter, 0)})
        models = Variances.of((*level, drift) for level in levels for drift in walks)
        data = self._working(fit, robust=True).largest(_FOR_DRIFT)
        return Variances.of([models.at(self._evidence(data, models).argmax())]), fit

    def _residuals(self, fit: _Steady, squares: float) -> tuple[float, float]:
        """The filter's `squares` and their freedom, allowing for rare events."""
        data = self._working(fit)
        W, z = data.precision, data.response - fit.level[:, None]
        freedom = (W > 0).sum() - W.shape[-1]
        if self.law.constant:
            return squares, freedom
        return rare_residuals(z, W, squares, freedom)

    def estimates(self) -> Estimates:
        variances, fit = self._chosen()
        data = self._working(fit)
        found = kalman_filter(data, variances)
        residuals = self._residuals(fit, found.squares.item())
        dispersion = self.dispersion.given(*residuals)
        pulls = self._by_arm(self.rows.cells.pulls)
        if not np.any(variances) and self.is_final.all():
            mean, weight = self.average, self._by_arm(self.weight)
            return Estimates(mean, weight, dispersion, pulls, mean, residuals=residuals)

        # The average period is that of the finished ones, if there are any.
        share = self.pulls * (self.is_final | ~self.is_final.any())
        past, slope, by_period = self._averaged(fit, share / share.sum())
        covariance = np.linalg.inv(found.precision[0])
        covariance += np.outer(*[self._scaling_error(fit, data, share)] * 2)
        change, covariance = self._anchored(data, by_period, found.mean[0], covariance)
        mean = past.copy()
        mean[self.joint] += slope[self.joint] * change
        variance = ratio(1, self._by_arm(self._linearised(fit)[1]))
        variance[self.joint] = covariance.diagonal()
        noise = dispersion.estimate * self.law(past) / slope**2
        worth = self.rows.cells.pulls * self.law.gradient(self._means(fit))
        usual = self.rows.cells.pulls * slope[self.rows.arm]
        worth = np.where(self.is_final[self.rows.period], worth, usual)
        return Estimates(
            mean.clip(*self.law.support),
            ratio(noise, variance),
            dispersion,
            self._by_arm(worth) / slope,
            past if variances.drift else mean,
            (variances.drift / pulls.sum() / noise[self.joint].mean()).item(),
            self.joint,
            covariance,
            residuals,
        )

    def _averaged(self, fit: _Steady, share: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each arm's mean over periods, its slope, and each period's part in that."""
        mean, slope = np.zeros((2, len(fit.effect)))
        for arms in np.array_split(np.arange(len(mean)), 1 + len(mean) // MOST_JOINT):
            means = self.law.inverse_link(fit.effect[arms] + fit.level[:, None])
            mean[arms], slope[arms] = share @ means, share @ self.law.gradient(means)
        leader = self.law.inverse_link(fit.effect[self.joint[0]] + fit.level)
        by_period = share * self.law.gradient(leader)
        return mean, slope, by_period / by_period.sum()

    def _scaling_error(
        self, fit: _Steady, data: Working, share: np.ndarray
    ) -> np.ndarray:
        """How far off each contrast is, if the periods really scale the means.

        That matters for an arm that was compared only in unusual periods.
        """
        effects = fit.effect[self.joint]
        leader = self.law.inverse_link(effects[0] + fit.level)
        if leader.min() <= 0:
            return 0 * effects
        size, W = leader / self.law.gradient(leader), data.precision
        compared = W * (1 - W / W.sum(-1, keepdims=True).clip(1e-300))
        then = ratio(size @ compared, compared.sum(0))
        error = (ratio(np.average(size, weights=share), then) - 1).clip(-1, 1)
        return (effects - effects[0]) * error * (then > 0)

    @staticmethod
    def _anchored(
        data: Working, by_period: np.ndarray, x: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The filter gives the contrasts, and the periods' totals give the level."""
        known = data.precision.sum(-1)
        served = ratio(by_period, known) @ data.precision
        centred = np.eye(len(x)) - served / served.sum()
        covariance = centred @ covariance @ centred.T
        return centred @ x, covariance + ratio(by_period**2, known).sum()
