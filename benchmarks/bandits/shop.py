"""Simulated traffic for A/B tests, whose true means are known."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from botorch_gittins import bandits

_SALE = 120
# The variance of one pull, over that of a binomial or a Poisson one.
_REPEATS, _CLUMPS = 3, 11
# Beyond this many draws a call, skewed rewards are summed as a gamma of their moments.
_DRAWN = 10**6
DELAY = 3


class LifetimeBelief(bandits.FamilyBelief):
    """A family of a user's own."""

    kind, law = "exponential", bandits.NoiseLaw(square=1)


KINDS: dict[str, type[bandits.FamilyBelief]] = {
    "conversions": bandits.BetaBelief,
    "repeat users": bandits.BetaBelief,
    "repeat users, spread given": bandits.BetaBelief,
    "counts": bandits.CountBelief,
    "clumped counts": bandits.CountBelief,
    "revenue": bandits.RevenueBelief,
    "heavy-tailed revenue": bandits.RevenueBelief,
    "Gaussian": bandits.GaussianBelief,
    "skewed totals, no spread": bandits.GaussianBelief,
    "own family": LifetimeBelief,
}


class Results(NamedTuple):
    """`periods x arms`."""

    totals: np.ndarray
    variance: np.ndarray | None


def mean_of(family: str, rate: float) -> float:
    """A typical arm's mean, in a test whose rate of events is `rate`."""
    if "revenue" in family:
        return _SALE * rate
    if family == "clumped counts":
        return 10 * rate
    is_rate = KINDS[family] in (bandits.BetaBelief, bandits.CountBelief)
    return rate if is_rate else 200.0


def draw(family: str, n: np.ndarray, mean: np.ndarray, rng: Any) -> Results:
    """The results of `n` pulls at each `mean`."""
    if family == "conversions":
        return Results(rng.binomial(n, mean), None)
    if "repeat" in family:
        # A user makes several pulls, all with one result.
        users, rest = np.divmod(n, _REPEATS)
        wins = _REPEATS * rng.binomial(users, mean) + rest * rng.binomial(1, mean)
        rate = wins / n.clip(1)
        spread = _REPEATS * rate * (1 - rate) * n / (n - _REPEATS).clip(1)
        return Results(wins, spread if "given" in family else None)
    if family == "counts":
        return Results(rng.poisson(n * mean), None)
    if family == "clumped counts":
        excess = _CLUMPS - 1
        return Results(
            rng.poisson(excess * rng.standard_gamma(n * mean / excess)), None
        )
    if family == "own family":
        return Results(mean * rng.standard_gamma(n), None)
    if family == "Gaussian":
        spread = 100**2 * rng.chisquare((n - 1).clip(1)) / (n - 1).clip(1)
        spread = np.where(n > 1, spread, 0)
        return Results(n * mean + 100 * np.sqrt(n) * rng.normal(size=n.shape), spread)
    if "skewed" in family:
        return Results(mean * _lognormal_sums(n, 1.0, rng)[0], None)
    sales = rng.binomial(n, mean / _SALE)
    totals, squares = _lognormal_sums(sales, 1.5 if "heavy" in family else 0.75, rng)
    spread = (squares - totals**2 / n.clip(1)).clip(0) / (n - 1).clip(1)
    return Results(_SALE * totals, _SALE**2 * spread)


def _lognormal_sums(n: np.ndarray, sd: float, rng: Any) -> tuple[np.ndarray, ...]:
    """The sums of `n` draws of mean 1, and of their squares."""
    drawn = n.ravel().clip(0, _DRAWN // max(1, n.size))
    x = rng.lognormal(-(sd**2) / 2, sd, drawn.sum())
    cell, rest = np.arange(n.size).repeat(drawn), n.ravel() - drawn
    totals, squares = (np.bincount(cell, y, n.size).astype(float) for y in (x, x**2))
    variance = np.expm1(sd**2)
    totals += variance * rng.standard_gamma(rest / variance)
    squares += rest * (1 + variance)
    return totals.reshape(n.shape), squares.reshape(n.shape)


def levels(traffic: str, periods: int) -> np.ndarray:
    """Each period's factor on the means."""
    dip = np.where(np.arange(periods) % 7 < 2, 0.6, 1.0)
    return dip if traffic == "weekend" else np.ones(periods)


def tell(
    belief: bandits.FamilyBelief,
    periods: np.ndarray,
    n: np.ndarray,
    results: Results,
    final: bool = True,
) -> None:
    """Report `periods x arms` results, in place of any earlier ones."""
    if len(periods):
        spread = None if results.variance is None else results.variance.ravel()
        belief.revise(
            list(belief.arms) * len(periods),
            results.totals.ravel(),
            pulls=n.ravel(),
            batch=periods.repeat(len(belief.arms)),
            noise_variance=spread,
            final=final,
        )
