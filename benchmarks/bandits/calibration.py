"""Do the report's intervals cover? `python -m benchmarks.bandits.calibration`.

Each seed draws one test from the whole grid of sizes, families and traffic.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bandits.shop import DELAY, KINDS, Results, draw, levels, mean_of, tell
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, markdown, write_results
from botorch_gittins import bandits

# The best arm's lift. It is either alone in having one, or the others lie evenly below.
LIFTS = {"none": 0.0, "small": 0.03, "large": 0.3}
# An adaptive split is planned at most this many times.
_PLANS = 12
_BANDS = {
    "arms": [1, 2, 5, 20],
    "visitors": [19, 300, 5000, 100_000],
    "periods": [2, 10, 100, 1000],
    "rate": [0.0009, 0.01, 0.1, 0.5],
}
COVERED = ["means", "lifts", "best lift", "relative lifts", "gain"]


def design(seed: int) -> Row:
    rng = np.random.default_rng([seed, 0])

    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    return {
        "arms": int(log_uniform(2, 21)),
        "visitors": round(log_uniform(20, 100_000)),
        "periods": round(log_uniform(3, 1000)),
        "rate": log_uniform(0.001, 0.5),
        "family": str(rng.choice(list(KINDS))),
        "difference": str(rng.choice(list(LIFTS))),
        "shape": str(rng.choice(["one arm", "a ladder"])),
        "traffic": str(rng.choice(["steady", "weekend", "delayed"])),
        "split": str(rng.choice(["even", "adaptive"])),
    }


def _true_means(test: Row, rng: np.random.Generator) -> np.ndarray:
    steps = np.linspace(0, 1, test["arms"])
    steps = steps if test["shape"] == "a ladder" else steps == 1
    lifts = LIFTS[test["difference"]] * rng.permutation(steps)
    return mean_of(test["family"], test["rate"]) * (1 + lifts)


def _part(results: Results, rows: Any) -> Results:
    totals, variance = results
    return Results(totals[rows], None if variance is None else variance[rows])


def _play(test: Row, means: np.ndarray, rng: Any) -> tuple[Any, np.ndarray, Results]:
    """The belief at the end, and the pulls and final results of each period."""
    family, periods, visitors = test["family"], test["periods"], test["visitors"]
    belief, level = KINDS[family](len(means)), levels(test["traffic"], periods)
    n, totals, spread = np.zeros((3, periods, len(means)))
    n, weights = n.astype(int), np.full(len(means), 1 / len(means))
    ends = (
        np.geomspace(1, periods, _PLANS).round()
        if test["split"] == "adaptive"
        else [periods]
    )
    start = told = 0
    for end in np.unique(ends).astype(int):
        now = np.arange(start, end)
        n[now] = rng.multinomial(visitors, weights / weights.sum(), len(now))
        new = draw(family, n[now], level[now, None] * means, rng)
        totals[now], spread[now] = (
            new.totals,
            0 if new.variance is None else new.variance,
        )
        results = Results(totals, None if new.variance is None else spread)
        ripe = max(0, end - (DELAY - 1) * (test["traffic"] == "delayed"))
        final, early = np.arange(told, ripe), np.arange(ripe, end)
        tell(belief, final, n[final], _part(results, final))
        arrived = ((end - early) / DELAY)[:, None] * means
        tell(belief, early, n[early], draw(family, n[early], arrived, rng), False)
        start, told = end, ripe
        if end < periods:
            horizon = periods * visitors
            weights = bandits.batch_weights(belief, visitors, horizon=horizon).numpy()
    return belief, n, results


def _rebatched(test: Row, n: np.ndarray, results: Results) -> pd.DataFrame:
    """The report on the same results, in a tenth as many periods, or three."""
    starts = np.linspace(0, len(n), max(3, len(n) // 10), False).astype(int)
    pulls, totals = (np.add.reduceat(x, starts) for x in (n, results.totals))
    spread = None
    if results.variance is not None:
        squares = (n - 1).clip(0) * results.variance + results.totals**2 / n.clip(1)
        scatter = np.add.reduceat(squares, starts) - totals**2 / pulls.clip(1)
        spread = scatter.clip(0) / (pulls - 1).clip(1)
    belief = KINDS[test["family"]](test["arms"])
    tell(belief, np.arange(len(starts)), pulls, Results(totals, spread))
    return bandits.report(belief)


def calibration_run(seed: int) -> Row:
    test, rng = design(seed), np.random.default_rng([seed, 1])
    means = _true_means(test, rng)
    belief, n, results = _play(test, means, rng)
    table, level = bandits.report(belief), levels(test["traffic"], test["periods"])
    truth, pulled = means * level.mean(), n.any(0)
    gain = (level @ n) @ (means - means[pulled].mean())

    def covers(name: str, value: Any) -> np.ndarray:
        low, high = (table[f"{name}_{end}".lstrip("_")] for end in ("low", "high"))
        return ((low <= value) & (value <= high)).to_numpy()

    lifts = covers("lift", truth - truth[0])
    slack = 1e-9 * n.sum() * means.max()
    row = test | {
        "means": covers("", truth).mean(),
        "lifts": lifts[1:].mean(),
        "best lift": float(lifts[1 + means[1:].argmax()]),
        "relative lifts": covers("relative_lift", means / means[0] - 1)[1:].mean(),
        "gain": float(
            table.gain_low.sum() - slack <= gain <= table.gain_high.sum() + slack
        ),
        "drift": float(belief.drift.any()),
    }
    if test["traffic"] == "steady" and test["periods"] > 5:
        coarse = _rebatched(test, n, results)
        width = coarse.high - coarse.low
        row["moved"] = (abs(table.estimate - coarse.estimate) / (width / 3.92)).mean()
        row["widened"] = ((table.high - table.low) / width).mean() - 1
    return row


def slices(runs: pd.DataFrame) -> pd.DataFrame:
    """The coverage in each slice of each of the grid's axes."""
    axes = {name: pd.cut(runs[name], edges) for name, edges in _BANDS.items()}
    names = ["family", "difference", "shape", "traffic", "split"]
    axes |= {name: runs[name] for name in names}
    parts = {
        name: runs.groupby(axis, observed=True)[[*COVERED, "drift"]].mean()
        for name, axis in axes.items()
    }
    return pd.concat({name: part.rename(index=str) for name, part in parts.items()})


def summary(runs: pd.DataFrame) -> list[Row]:
    table, rows = slices(runs), []
    for name in COVERED:
        axis, band = table[name].idxmin()
        rows.append(
            {
                "Interval of": name,
                "Covers": f"{runs[name].mean():.1%} ± {runs[name].sem():.1%}",
                "In the worst slice": f"{table[name].min():.1%}",
                "Which is": f"{axis}: {band}",
            }
        )
    return rows


def steadiness(runs: pd.DataFrame) -> list[Row]:
    return [
        {
            "Split": split,
            "Tests": len(steady),
            "Drift found": f"{steady.drift.mean():.1%}",
            "Estimates move, mean": f"{steady.moved.mean():.3f}",
            "By over 0.1": f"{(steady.moved.dropna() > 0.1).mean():.0%}",
            "Intervals widen, median": f"{steady.widened.median():.1%}",
            "By over 15%": f"{(steady.widened.dropna() > 0.15).mean():.0%}",
        }
        for split, steady in runs[runs.traffic == "steady"].groupby("split")
    ]


def main() -> None:
    parser = command_line(__doc__, seeds=5000)
    parser.add_argument("--tuning", action="store_true", help="other seeds, and slices")
    arguments = parser.parse_args()
    first = 10**6 * arguments.tuning
    jobs = [{"seed": first + seed} for seed in range(arguments.seeds)]
    where = arguments.logs / "calibration.jsonl", arguments.workers, arguments.scheduler
    runs = pd.DataFrame(run_jobs(calibration_run, jobs, *where))
    for name, rows in (
        ("calibration", summary(runs)),
        ("steadiness", steadiness(runs)),
    ):
        print(markdown(list(rows[0]), [row.values() for row in rows]))
        if not arguments.tuning:
            write_results(f"bandits_{name}", rows)
    if arguments.tuning:
        print(slices(runs).round(3).to_string())


if __name__ == "__main__":
    main()
