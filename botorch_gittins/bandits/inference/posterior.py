"""From a ledger to a posterior: the drift, the noise, the periods, then the prior."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from botorch_gittins.bandits.beliefs.base import TINY
from botorch_gittins.bandits.inference.cells import Cells, ratio
from botorch_gittins.bandits.inference.drift import (
    RATES,
    likeliest,
    period_evidence,
    period_shares,
)
from botorch_gittins.bandits.inference.ledger import Ledger
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.periods import adjust
from botorch_gittins.bandits.inference.priors import learn_prior


def net_of_drift(
    ledger: Ledger, law: NoiseLaw, noise: float
) -> tuple[Ledger, np.ndarray]:
    """The results as they bear on the arms now, and the rate of drift, `batch x 1`.

    `noise` is the least that the dispersion can be, unless the periods measure it.
    """
    filters, periods = ledger.filters, list(ledger.periods.values())
    evidence = filters.evidence(noise) if filters else 0 * RATES
    if len(periods) > 1:
        period, arm, rows = ledger.rows
        dense = np.zeros((2, len(periods) + 1, len(ledger.unbatched.pulls)))
        dense[:, period, arm] = rows.pulls, rows.reward
        own = (period > 0) * rows.freedom * law(ratio(rows.reward, rows.pulls))
        noise = ratio((period > 0) @ rows.scatter, own.sum()).item() or noise
        if (final := dense[:, 1:][:, [p.is_final for p in periods]]).size:
            evidence = evidence + period_evidence(final[0], final[1], law, noise)
    if not (found := likeliest(evidence)).any():
        return ledger, RATES[found]
    unbatched, faded = ledger.unbatched, dict(ledger.periods)
    if filters:
        weight, mean, errors = (
            np.take_along_axis(x, found[..., None], -2)[..., 0, :] for x in filters
        )
        # What the filter could not foresee is noise; the rest of the scatter is drift.
        freedom = errors[..., :1] * ratio(
            unbatched.pulls, unbatched.pulls.sum(-1, keepdims=True)
        )
        scatter = freedom * law(mean) * ratio(errors[..., 1:2], errors[..., :1])
        now = [
            *unbatched[:2],
            weight,
            weight * mean,
            0 * mean,
            0 * mean,
            scatter,
            freedom,
        ]
        unbatched = Cells(
            *(np.where(found, *pair) for pair in zip(now, unbatched, strict=True))
        )
    if len(periods) > 1:
        shares = period_shares(dense[0, 1:], RATES[found].item())
        for label, share in zip(faded, shares, strict=True):
            faded[label] = faded[label]._replace(cells=faded[label].cells.faded(share))
    return Ledger(unbatched, faded), RATES[found]


def _unexplained(ledger: Ledger, law: NoiseLaw, dispersion: np.ndarray) -> Cells:
    """Each arm's results, with only the scatter that the periods do not explain."""
    cells, (_, arm, rows) = ledger.overall, ledger.rows
    free = adjust(ledger.table(dispersion), law, dispersion, free=True)
    # Gaussian noise has no scale of its own, so failing all else the periods bound it.
    if not free or (law.constant and free.freedom + rows.freedom.sum() < 3):
        return cells
    share = ratio(cells.weight > 0, (cells.weight > 0).sum()) * (free.freedom > 0)
    return cells._replace(
        scatter=np.bincount(arm, rows.scatter) + share * free.scatter,
        freedom=np.bincount(arm, rows.freedom) + share * free.freedom,
    )


def net_of_periods(
    ledger: Ledger,
    law: NoiseLaw,
    dispersion: np.ndarray,
    estimate: Callable[[Cells], np.ndarray] | None,
) -> tuple[Cells, np.ndarray, bool]:
    """Each arm's results and dispersion, and whether periods were taken out of them."""
    cells = ledger.overall
    dispersion = estimate(cells) if estimate else dispersion
    if len(ledger.periods) + ledger.unbatched.pulls.any() < 2:
        return cells, dispersion, False
    if estimate:
        # The first estimate counts the periods as noise, and so understates them.
        cells = _unexplained(
            ledger, law, dispersion if law.constant else dispersion / 1e4
        )
        dispersion = estimate(cells)
    if found := adjust(ledger.table(dispersion), law, dispersion):
        zero = 0 * found.weight
        cells = cells._replace(
            weight=found.weight, total=found.total, precision=zero, precise_total=zero
        )
    return cells, dispersion, bool(found)


def conjugate_posterior(
    cells: Cells,
    law: NoiseLaw,
    dispersion: np.ndarray,
    prior: np.ndarray,
    trust: float,
    has_periods: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each arm's total and count, and the variance that it shares with the others.

    `prior` holds a total, a count and a dispersion. A learnt one takes its place if it
    makes the data `trust` nats likelier.
    """
    total, count, stated = prior
    mean, bend = total / count, stated * law.square
    variance = stated * law(mean) / (count - bend)
    # The stated variance holds whatever the noise turns out to be.
    count = np.where(
        dispersion == stated, count, bend + (count - bend) * dispersion / stated
    )
    weight, earned = cells.evidence(dispersion)
    total = np.where(dispersion == stated, total, mean * count) + earned
    count = count + weight
    if trust == np.inf or not weight.any():
        return total, count, 0 * total

    learnt = learn_prior(weight, earned, dispersion + 0 * weight, law, (mean, variance))
    mean = learnt.mean
    if has_periods:
        # Shrinking the contrasts must not move the level, which all pulls show.
        level = law.level(cells.pulls, cells.pulls * ratio(earned, weight), dispersion)
        shift = ratio(cells.pulls @ (level - mean), cells.pulls @ law(mean))
        mean = law.inside(mean + shift * law(mean), mean)
    # An arm that has no results does not share the others' error in the level.
    spread = learnt.variance + learnt.shared * (weight == 0) * bool(law.constant)
    strength = (dispersion * (law(mean) / spread + law.square)).clip(TINY)
    better = learnt.evidence > trust
    return (
        np.where(better, mean * strength, total),
        np.where(better, strength, count),
        better * learnt.shared,
    )


def wandered(cells: Cells, dispersion: np.ndarray, drift: np.ndarray) -> np.ndarray:
    """Unbounded arms' totals and counts, under a prior that has widened with time."""
    weight, total = cells.evidence(dispersion)
    means, seen = ratio(total, weight), (weight > 0).sum(-1, keepdims=True)
    centre = ratio(means.sum(-1, keepdims=True), seen)
    spread = ratio(((weight > 0) * (means - centre) ** 2).sum(-1, keepdims=True), seen)
    count = ratio(1, spread / dispersion + drift * cells.pulls.sum(-1, keepdims=True))
    return np.array([total + count * centre, weight + count])
