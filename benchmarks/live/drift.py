"""An optimum that moves: `python -m benchmarks.live.drift`."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.live.service import Service
from benchmarks.optimization.rivals import UCB
from benchmarks.optimization.statistics import paired
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins.optimiser.rules import GittinsRule, Rule

TRIALS, NOISE, DISCOUNT = 150, 0.05, 0.99
CHANGES = ("slow drift", "jumps", "daily cycle", "none")
_WINDOWS, _BETAS = (12, 30, 75), (0.5, 2.0)


@dataclass(frozen=True, kw_only=True)
class Steady(GittinsRule):
    """Our rule, on a model that does not look for change."""

    @property
    def drifts(self) -> bool:
        return False


def path(change: str, rng: np.random.Generator) -> np.ndarray:
    """Where the optimum is at each trial. A day is 24 of them."""
    t, phase = np.arange(TRIALS)[:, None], rng.uniform(0, 2 * np.pi, 2)
    if change == "jumps":
        cuts = np.array([50, 100]) + rng.integers(-15, 15, 2)
        return rng.uniform(0.15, 0.85, (3, 2))[cuts.searchsorted(t[:, 0])]
    periods: dict[str, Any] = {
        "slow drift": rng.uniform(200, 400, 2),
        "daily cycle": 24,
        "none": np.inf,
    }
    return 0.5 + 0.3 * np.sin(phase + 2 * np.pi * t / periods[change])


def drift_run(
    change: str, window: int, beta: float, seed: int, shape: str = "hill"
) -> Row:
    """UCB if there is a `beta`. Otherwise ours, or with a window of -1 `Steady`."""
    rng = np.random.default_rng(seed)
    rule: Rule = (Steady if window < 0 else GittinsRule)(discount=DISCOUNT, seed=seed)
    service = Service(2, UCB(beta=beta, seed=seed) if beta else rule)
    turn = np.linalg.qr(rng.normal(size=(2, 2)))[0] * [4, 2.5]
    regret = 0.0
    for best in path(change, rng):
        x = service.ask(max(window, 0))
        far = np.linalg.norm((x - best) @ turn)
        loss = -np.expm1(-(far**2) / 2) if shape == "hill" else 0.3 * far**1.5
        service.tell(x, {"y": NOISE * rng.normal() - loss})
        regret += loss
    return {"regret": float(regret)}


def main() -> None:
    arguments, rows = command_line(__doc__, seeds=8).parse_args(), []
    plans = [
        *product(CHANGES, (0, -1), [0.0]),
        *product(CHANGES[:-1], _WINDOWS, _BETAS),
    ]
    jobs = [
        {"change": change, "window": window, "beta": beta, "seed": seed}
        for seed, (change, window, beta) in product(range(arguments.seeds), plans)
    ]
    where = arguments.logs / "drift.jsonl", arguments.workers, arguments.scheduler
    for change, runs in pd.DataFrame(run_jobs(drift_run, jobs, *where)).groupby(
        "change", sort=False
    ):
        table = runs.pivot(index="seed", columns=["window", "beta"], values="regret")
        ours, steady = table.pop((0, 0.0)), table.pop((-1, 0.0))
        rows.append(
            {
                "Change": change,
                "Our regret": f"{ours.mean():.1f}",
                "Over a steady model's": paired(ours, steady),
                "Over the best window's": paired(ours, table[table.mean().idxmin()])
                if table.size
                else "",
            }
        )
    write_results("live_drift", rows)


if __name__ == "__main__":
    main()
