"""Errors of the Bernoulli index: `python -m benchmarks.bandits.accuracy`."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from benchmarks.tables import ROOT, Row, write_results
from botorch_gittins import bandits
from botorch_gittins.index.bernoulli import TOLERANCE, solve_bernoulli
from botorch_gittins.index.bernoulli_lattice import Arms, newton_step
from botorch_gittins.index.bernoulli_table import bernoulli_index
from botorch_gittins.index.table import gaussian_index

# The ranges of alpha, beta and the horizon, drawn log-uniformly, and how many states.
RANGES = [
    ((0.01, 1e9), (1e-6, 1e9), (1, 1000), 1000),
    ((0.1, 100), (0.1, 100), (1, 1000), 3000),
    ((0.01, 1e4), (0.01, 1e6), (1000, 10_000), 200),
    ((1e-8, 0.01), (1e-6, 1e3), (1, 1000), 1000),
    ((1e-6, 0.01), (0.1, 100), (1000, 10_000), 600),
    ((1, 1000), (1, 1e5), (30_000, 100_000), 10),
]


def _future(kind: str, pulls: Tensor) -> dict[str, Tensor]:
    return {kind: pulls.round() if kind == "horizon" else 1 - 1 / pulls}


def _variance(alpha: Tensor, beta: Tensor) -> Tensor:
    return alpha * beta / (alpha + beta) ** 2 / (alpha + beta + 1)


def _error(alpha: Tensor, beta: Tensor, future: dict[str, Tensor], true: Tensor) -> Row:
    error = (bernoulli_index(alpha, beta, **future) - true).abs()
    relative = error / _variance(alpha, beta).sqrt()
    return {"states": error.numel(), "in_sd": float(relative.max())}


def against_solver(kind: str) -> Iterator[Row]:
    rng = np.random.default_rng(7)
    for *limits, states in RANGES:
        if kind == "discount" and limits[2][0] > 1:
            # A discount's lattice is several times deeper than its effective horizon.
            limits[2] = (limits[2][0] // 10, limits[2][1] // 10)
        alpha, beta, pulls = (
            torch.from_numpy(rng.uniform(np.log(low), np.log(high), states)).exp()
            for low, high in limits
        )
        future = _future(kind, pulls)
        exact = solve_bernoulli(alpha, beta, **future)
        yield {"limits": limits, "truth": "solver"} | _error(alpha, beta, future, exact)


def far_future(kind: str) -> Iterator[Row]:
    """Past the solver's reach, small and large counts each have a near-exact answer."""
    pulls = torch.tensor([1e6, 1e7, 1e8, 1e9]).double()
    states = torch.tensor(
        [[0.5, 0.5], [1, 1], [2, 3], [11, 10], [1, 20], [30, 4], [3, 200]]
    )
    alpha, beta = states.double().repeat_interleave(len(pulls), 0).T
    future = _future(kind, pulls.repeat(len(states)))
    one = torch.ones_like(alpha)
    arms = Arms(
        alpha, beta, future.get("discount", one), future.get("horizon", math.inf * one)
    )
    # Above any mean that 40,000 pulls can reach, Newton would restart from the bottom.
    level = bernoulli_index(alpha, beta, **future).minimum(1 - beta / 10_000)
    sd, rows = _variance(alpha, beta).sqrt(), torch.arange(len(level))
    while len(rows):
        step = newton_step(arms.select(rows), level[rows], 40_000, 100 * TOLERANCE)
        level[rows] += step
        rows = rows[step.abs() > 3e-3 * sd[rows]]
    row = {
        "limits": [(0.5, 30), (0.5, 200), (1e6, 1e9)],
        "truth": "40,000 pulls of learning",
    }
    yield row | _error(alpha, beta, future, level)

    count, future = torch.logspace(3, 9, 13).double()[:, None], _future(kind, pulls)
    normal = gaussian_index(0.5, _variance(count, count), 0.25, **future)  # type: ignore[arg-type]
    row = {"limits": [(1e3, 1e9), (1e3, 1e9), (1e6, 1e9)], "truth": "Gaussian limit"}
    yield row | _error(count, count, future, normal)


def exact_figures() -> Row:
    rows = np.genfromtxt(ROOT / "tests/data/bernoulli.csv", delimiter=",", names=True)
    worst = 0.0
    for kind in ("discount", "horizon"):
        some = rows[~np.isnan(rows[kind])]
        found = solve_bernoulli(some["alpha"], some["beta"], **{kind: some[kind]})
        worst = max(worst, np.abs(found.numpy() - some["index"]).max())
    two = bandits.BetaBelief(2)
    gittins = bandits.expected_reward(bandits.Gittins(horizon=60), two, 60)
    return {
        "solver_error": worst,
        "optimal": repr(bandits.BayesOptimal(horizon=60).value(two)),
        "gittins": f"{gittins:.4f}",
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    write_results("bandits_exact", [exact_figures()])
    write_results(
        "bandits_accuracy",
        [
            {"kind": kind} | row
            for kind in ("horizon", "discount")
            for row in (*against_solver(kind), *far_future(kind))
        ],
    )
