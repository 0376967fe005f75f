"""From a ledger to a posterior: drift, the noise, the periods, and then the prior."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import Cells, ratio
from botorch_gittins.bandits.inference.dispersion import (
    MEASURED,
    Dispersion,
    Overdispersion,
    by_arm,
    unit_variance,
)
from botorch_gittins.bandits.inference.glm import GLM
from botorch_gittins.bandits.inference.ledger import Ledger, Rows
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.periods import Estimates, estimate
from botorch_gittins.bandits.inference.priors import Evidence, Pooled, pool

# A learnt prior replaces a stated one, or a default, that it beats by this many nats.
STATED, DEFAULT = 7.0, 2.0


class Assumptions(NamedTuple):
    """What a family, and its user, hold before any results."""

    law: NoiseLaw
    prior: np.ndarray
    """Each arm's total, count and dispersion, `3 x K`."""
    trust: float
    """The nats by which a learnt prior must beat that."""
    learn: bool
    overdispersion: Overdispersion | None
    """How the noise may exceed the prior's; None if that is only a guess."""
    estimate_dispersion: Callable[[Cells, np.ndarray], np.ndarray] | None
    """The noise for choosing arms by, given the prior's; None if that is kept."""
    sign: int


class Conjugate(NamedTuple):
    """Each arm is worth `weight` pulls that earned `total`; `batch x K`."""

    total: np.ndarray
    weight: np.ndarray
    shared_variance: np.ndarray
    """That of an error in the learnt level, which the arms have in common."""
    pooled: Pooled | None = None
    """The mixture over priors, if the prior has been learnt."""


@dataclass(frozen=True)
class Posterior:
    """All that follows from a ledger. Each part is worked out when first needed."""

    ledger: Ledger
    assumed: Assumptions

    @cached_property
    def _unbatched(self) -> tuple[Cells, np.ndarray]:
        """Those results as they bear on the present, and the rate of their drift."""
        ledger, assumed = self.ledger, self.assumed
        if not (assumed.learn and ledger.filters):
            return ledger.unbatched, np.zeros(1)
        is_free = assumed.overdispersion is None
        least = 0 if is_free else assumed.prior[2].min()
        return ledger.filters.present(ledger.unbatched, assumed.law, least)

    @cached_property
    def _within(self) -> Cells:
        """Each arm's results, with the scatter that is within periods."""
        return replace(self.ledger, unbatched=self._unbatched[0]).overall

    @cached_property
    def table(self) -> tuple[Rows, np.ndarray]:
        """The cells that have results, and whether each of their periods is final.

        Unbatched pulls are one period: the last if their drift is tracked, else first.
        """
        ledger, (unbatched, drift) = self.ledger, self._unbatched
        period = np.full(ledger.size, len(ledger.periods) if drift.any() else -1)
        rows = ledger.rows.followed_by(Rows(period, np.arange(ledger.size), unbatched))
        rows = rows.only(rows.cells.weight + rows.cells.precision > 0)
        rows = rows.only(np.lexsort([rows.arm, rows.period]))
        kept, period = np.unique(rows.period, return_inverse=True)
        return rows._replace(period=period), np.r_[ledger.is_final, True][kept]

    @cached_property
    def _noise(self) -> Dispersion:
        """The dispersion, before the periods have been compared."""
        law, stated, cells = self.assumed.law, self.assumed.prior[2], self._within
        doubt = self.assumed.overdispersion
        if self.assumed.estimate_dispersion is None:
            return Dispersion.stated(stated)
        unit = unit_variance(cells, law, stated)
        freedom = cells.freedom @ (unit > 0)
        if freedom >= MEASURED and cells.scatter.any():
            least = 0 if doubt is None else stated
            measured = np.maximum(by_arm(cells, law, stated), least)
            return Dispersion.measured(measured, freedom)
        if doubt is None:
            rows = self.table[0]
            overall = rows.cells.grouped(rows.arm, self.ledger.size)
            guess = self.assumed.estimate_dispersion(overall, stated)
            scale = by_arm(overall, law, guess)
            noise = Dispersion.unknown(np.full_like(scale, scale.mean()))
        else:
            noise = Dispersion.stated(stated, doubt)
        squares = ratio(cells.scatter, unit * noise.estimate) @ (cells.freedom > 0)
        return noise.given(squares, freedom * (squares > 0))

    @cached_property
    def estimates(self) -> Estimates:
        """What the results alone say. It is for an unbatched belief."""
        rows, is_final = self.table
        if len(is_final) > 1:
            law, sign = self.assumed.law, self.assumed.sign
            return estimate(GLM(rows, is_final, law, self._noise), sign)
        cells = self._within
        weight, total = cells.evidence(self._noise.estimate)
        mean = ratio(total, weight)
        past = ratio(cells.reward, cells.pulls) if self._unbatched[1].any() else mean
        return Estimates(mean, weight, self._noise, cells.pulls, past)

    @cached_property
    def finished(self) -> Posterior:
        """Without the periods whose results are still arriving."""
        if self.ledger.is_final.all():
            return self
        return replace(self, ledger=self.ledger.finished())

    @cached_property
    def has_periods(self) -> bool:
        """Whether there are periods to compare."""
        has_any = self.assumed.learn and bool(self.ledger.periods)
        return has_any and len(self.table[1]) > 1

    @cached_property
    def drift(self) -> np.ndarray:
        """The variance that a mean gains at each pull, over that of one pull."""
        of_periods = self.estimates.drift if self.has_periods else 0
        return np.maximum(self._unbatched[1], of_periods)

    @cached_property
    def summary(self) -> Cells:
        """Each arm's results, as if every period had been the average one."""
        cells = self._within
        if not self.has_periods:
            return cells
        found, (law, prior, *_) = self.estimates, self.assumed
        squares, freedom = found.residuals
        share = ratio(found.weight > 0, (found.weight > 0).sum())
        noise = self._noise.estimate * unit_variance(cells, law, prior[2])
        cells = cells._replace(
            scatter=cells.scatter + share * squares * noise,
            freedom=cells.freedom + share * freedom,
        )
        if not len(found.joint):
            return cells
        weight, own = found.weight.copy(), found.covariance.diagonal()
        weight[found.joint] *= own / _independent_errors(found.covariance)
        zero = 0 * weight
        return cells._replace(
            weight=weight, total=weight * found.mean, precision=zero, precise_total=zero
        )

    @cached_property
    def dispersion(self) -> np.ndarray:
        """The noise by which to choose arms."""
        stated, estimator = self.assumed.prior[2], self.assumed.estimate_dispersion
        if not (self.assumed.learn and estimator):
            return stated
        means = self._within[:6]
        return estimator(Cells(*means, *self.summary[6:]), stated)

    @cached_property
    def conjugate(self) -> Conjugate:
        law, (total, count, stated), trust, learn, *_ = self.assumed
        dispersion, bend = self.dispersion, stated * law.square
        mean, variance = total / count, stated * law(total / count) / (count - bend)
        # The stated variance holds whatever the noise turns out to be.
        scale = dispersion / stated
        total, count = total * scale, count * scale
        weight, earned = self.summary.evidence(dispersion)
        own = Conjugate(total + earned, count + weight, 0 * (total + earned))
        if not (learn and weight.any()):
            return own

        evidence = Evidence(*np.broadcast_arrays(weight, earned, dispersion))
        wandered = self.drift * self.summary.pulls.sum(-1, keepdims=True)
        pooled = pool(evidence, law, (mean, variance), wandered)
        lead = pooled.log_likelihood - evidence.log_likelihood(law, mean, count)
        # One arm alone says nothing of the spread, and so must say more of the level.
        arms = (weight > 0).sum(-1, keepdims=True)
        is_learnt = (lead - 2 * (arms == 1) > trust) | (self.drift > 0)
        is_learnt |= self.has_periods and trust < STATED
        if not (is_learnt := is_learnt & (arms > 0)).any():
            return own
        learnt = self.matched(pooled.for_choosing())
        total, count, shared = np.where(is_learnt, learnt[:3], own[:3])
        return Conjugate(total, count, shared, pooled)

    def matched(self, pooled: Pooled) -> Conjugate:
        """The conjugate posterior that has the moments of `pooled`."""
        law, (weight, earned, dispersion) = self.assumed.law, pooled.evidence
        mean, variance, shared = pooled.moments(law)
        if self.has_periods and len(self.estimates.joint) and not self.drift.any():
            # Shrinking the contrasts must not move the level, which all pulls show.
            pulls = self.estimates.exposure
            level = law.level(pulls, pulls * ratio(earned, weight), dispersion)
            shift = ratio(pulls @ (level - mean), pulls @ law(mean))
            mean = law.inside(mean + shift * law(mean), mean)
        # An arm that has no results does not share the others' error in the level.
        variance = variance + shared * (weight == 0) * bool(law.constant)
        count = (dispersion * (law(mean) / variance + law.square)).clip(1e-150)
        return Conjugate(mean * count, count, shared)


def _independent_errors(covariance: np.ndarray) -> np.ndarray:
    """Variances whose pairwise sums are nearest, relatively, to those of the contrasts.

    So what an arm earns while it is served alone does not make it surer than the rest.
    """
    own = covariance.diagonal()
    contrasts = own + own[:, None] - 2 * covariance
    np.fill_diagonal(contrasts, np.inf)
    weights = contrasts**-2
    # Two arms leave it open whose the error is; a slight pull towards `own` settles it.
    pull = 1e-3 * weights.sum(-1) + (len(own) == 1)
    system = weights + np.diag(weights.sum(-1) + pull)
    found = np.linalg.solve(system, (1 / contrasts).sum(-1) + pull * own)
    return np.maximum(found, np.minimum(own, contrasts.min(-1)) / 4)
