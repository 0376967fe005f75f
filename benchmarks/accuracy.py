"""Measure the Gaussian solver's and table's errors: `python -m benchmarks.accuracy`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.tables import ROOT, write_results
from botorch_gittins import gaussian_index, solve_gaussian


def _worst(found: torch.Tensor, truth: Any) -> float:
    return float(np.abs(found.numpy() / np.asarray(truth) - 1).max())


def errors() -> Iterator[tuple[str, str, float]]:
    reference = pd.read_csv(ROOT / "tests" / "data" / "gaussian.csv").query("bonus > 0")
    worst = []
    for kind in ("discount", "horizon"):
        rows = reference.dropna(subset=kind)
        n, future = rows.n.to_numpy(), {kind: rows[kind].to_numpy()}
        found = solve_gaussian(n, **future), gaussian_index(0, 1 / n, 1, **future)
        worst.append([_worst(bonus, rows.bonus) for bonus in found])
    for name, error in zip(("Solver", "Table"), np.max(worst, 0), strict=True):
        yield name, f"{len(reference)} values by quadrature, to horizon 1e5", error

    truth = solve_gaussian(range(1, 101), discount=0.99, knots=160)
    for name, interpolant in (
        ("Solver", "spline"),
        ("Squared-exponential GP", "squared_exponential"),
    ):
        bonus = solve_gaussian(range(1, 101), discount=0.99, interpolant=interpolant)
        yield name, "160 knots: discount 0.99, n = 1..100", _worst(bonus, truth)

    rng = np.random.default_rng(1)
    for low, high, count in ((0, 4, 200), (4, 5, 24), (5, 9, 24)):
        worst = []
        for kind in ("discount", "horizon"):
            total = 10 ** rng.uniform(low, high, count)
            n = total ** rng.uniform(0, 1, count) * 10 ** rng.uniform(-3, 3, count)
            future = {kind: np.ceil(total) if kind == "horizon" else 1 - 1 / total}
            bonus = gaussian_index(0, 1 / n, 1, **future)
            worst.append([_worst(bonus, solve_gaussian(n, **future, knots=96))])
        against = f"96 knots: {2 * count} random states, horizons 1e{low} to 1e{high}"
        yield "Table", against, np.max(worst)


def main() -> None:
    torch.set_num_threads(1)
    table = pd.DataFrame(
        errors(), columns=["Method", "Against", "Largest relative error"]
    )
    print(table.to_string())
    write_results("accuracy", table.to_dict("records"))


if __name__ == "__main__":
    main()
