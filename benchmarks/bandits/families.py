"""Indices against dynamic programs: `python -m benchmarks.bandits.families`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import optimize, stats

from benchmarks.bandits.whittle import brute_force
from benchmarks.tables import Row, write_results
from botorch_gittins import bandits, whittle_index


def _break_even(value: Callable[[float], float], mean: float, sd: float) -> float:
    return optimize.brentq(value, mean - 0.01 * sd, mean + 30 * sd, xtol=1e-5 * sd)


def poisson_index(shape: float, pulls: float, horizon: int) -> float:
    """The index of Poisson counts whose rate is Gamma(shape, pulls)."""
    mean, sd = shape / pulls, shape**0.5 / pulls
    events = np.arange(int((mean + 7 * sd) * horizon) + 20)
    steps = np.arange(int(mean + 8 * sd + 8 * (mean + 8 * sd) ** 0.5) + 8)
    counts = pulls + np.arange(horizon)
    chances = [
        stats.nbinom.pmf(steps, shape + events[:, None], n / (n + 1)) for n in counts
    ]
    after = (events[:, None] + steps).clip(0, events[-1])

    def value(sure: float) -> float:
        worth = np.zeros(len(events))
        for n, chance in zip(counts[::-1], chances[::-1], strict=True):
            worth = (
                (shape + events) / n - sure + (chance * worth.clip(0)[after]).sum(-1)
            )
        return worth[0]

    return _break_even(value, mean, sd)


def student_index(pulls: int, freedom: int, horizon: int) -> float:
    """The index of an arm with mean 0 and unit sample variance, of so many degrees."""
    grid = np.linspace(-8, 8, 3201) / pulls**0.5
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    keep = abs(nodes) < 7
    nodes, weights, worth = nodes[keep], weights[keep] / weights.sum(), 0 * grid
    # The state is the mean less the sure reward, over the sample's standard deviation.
    for k in reversed(range(horizon)):
        n, nu = pulls + k, freedom + k
        t = stats.t.ppf(stats.norm.cdf(nodes), nu)
        growth = np.sqrt((nu + t**2) / (nu + 1))
        moved = (grid[:, None] + t / np.sqrt(n * (n + 1))) / growth
        beyond = (moved - grid[-1]).clip(0) * (horizon - k - 1)
        worth = (
            grid + (np.interp(moved, grid, worth).clip(0) + beyond) * growth @ weights
        )
    return -np.interp(0, worth, grid)


def count_error(shape: float, pulls: float, horizon: int, size: float = 1) -> float:
    """The error, in standard deviations, for counts or for sales of one `size`."""
    mean, variance = size * shape / pulls, size**2 * shape / pulls**2
    kind = bandits.CountBelief if size == 1 else bandits.RevenueBelief
    belief = kind(1, mean=mean, variance=variance)
    belief.prior *= size
    belief.adopt(belief.ledger)
    exact = size * poisson_index(shape, pulls, horizon)
    return (belief.gittins_index(horizon=horizon).item() - exact) / variance**0.5


def student_error(pulls: int, horizon: int) -> float:
    """The same for one Gaussian arm whose noise is learnt from its own pulls."""
    belief = bandits.GaussianBelief(1, mean=0, variance=1e12)
    belief.update(0, 0, pulls=pulls, noise_variance=1e4)
    exact = 100 * student_index(pulls, pulls - 1, horizon)
    return (
        belief.gittins_index(horizon=horizon) - exact
    ).item() / belief.variance.item() ** 0.5


def whittle_error(excess: float, drift: float, discount: float) -> float:
    """The same for a random walk whose variance is `excess` times its least."""
    variance = excess * (drift + (drift**2 + 4 * drift) ** 0.5) / 2
    index = whittle_index(0, variance, 1, drift, discount=discount).item()
    return (index - brute_force(variance, drift, discount)) / variance**0.5


def errors() -> list[Row]:
    horizons, rows = (4, 25, 150), []
    sizes: tuple[int, ...]
    for sizes in ((1, 3, 6), (12, 40, 400)):
        states = list(product(sizes, (0.05, 0.5, 3), horizons))
        for name, size in (("Counts", 1), ("Revenue, sales of one size", 120)):
            worst = max(abs(count_error(n * rate, n, h, size)) for n, rate, h in states)
            rows.append(
                {
                    "family": name,
                    "evidence": f"{sizes[0]} to {sizes[-1]} pulls",
                    "error": worst,
                }
            )
    for sizes in ((6, 8), (12, 25, 60), (100, 1000)):
        worst = max(
            abs(student_error(n, h)) for n, h in product(sizes, (*horizons, 1000))
        )
        rows.append(
            {
                "family": "Gaussian, unknown noise",
                "evidence": f"{sizes[0]} to {sizes[-1]:,} pulls",
                "error": worst,
            }
        )
    walks = product((1.5, 12), (0.003, 0.04, 2), (0.8, 0.97))
    worst = max(abs(whittle_error(*walk)) for walk in walks)
    evidence = "1.5 to 12 times the least variance"
    return [*rows, {"family": "Whittle", "evidence": evidence, "error": worst}]


if __name__ == "__main__":
    write_results("bandits_families", errors())
