"""False winners and power, read after every period: `-m benchmarks.bandits.verdicts`.

The rival is a rewrite of the mixture sequential probability ratio test of Johari,
Koomen, Pekelis and Walsh (2017), at the same level and on the same even split.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.bandits.shop import KINDS, draw, levels, mean_of, tell
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, markdown, write_results
from botorch_gittins import bandits

# The standard deviation of the relative lifts that an untuned rival looks for.
_USUAL_LIFT = 0.1


class Test(NamedTuple):
    family: str = "conversions"
    rate: float = 0.05
    visitors: int = 10_000
    periods: int = 28
    arms: int = 2
    traffic: str = "steady"
    lift: float = 0.0


NULLS = {
    "Conversions, 28 days": Test(),
    "100 hours of 100 visitors at 2%": Test(rate=0.02, visitors=100, periods=100),
    "Ten arms, weekends": Test(arms=10, traffic="weekend"),
    "Repeat users, no spread": Test("repeat users"),
    "Repeat users, spread given": Test("repeat users, spread given"),
    "Counts of mean 5 and variance 55": Test("clumped counts", 0.5, 1000),
    "Skewed totals, no spread": Test("skewed totals, no spread", visitors=1000),
    "Heavy-tailed revenue": Test("heavy-tailed revenue", 0.01),
}
LIFTS = {
    "5%, lifted by 5%": Test(lift=0.05),
    "2%, lifted by 15%": Test(rate=0.02, visitors=5000, periods=21, lift=0.15),
    "20%, lifted by 10%": Test(rate=0.2, visitors=1000, periods=21, lift=0.1),
    "5%, lifted by 15%": Test(lift=0.15),
    "Revenue, lifted by 30%": Test("revenue", 0.01, 5000, 21, lift=0.3),
}
TESTS = NULLS | LIFTS
_SPLITS = "even", "floor", "later"


def _rival_wins(n: np.ndarray, totals: np.ndarray, noise: float, sd: float) -> bool:
    """Whether the second arm wins, if lifts are thought to have the relative `sd`."""
    lead, variance = np.diff(totals / n).item(), noise * (1 / n).sum()
    prior = (sd * totals.sum() / n.sum()) ** 2
    log_ratio = lead**2 / variance * prior / (variance + prior)
    return lead > 0 and log_ratio - np.log1p(prior / variance) > 2 * np.log(20)


def verdict_run(name: str, split: str, seed: int) -> Row:
    """The first stop is the verdict. Traffic goes on, so that losses compare."""
    test, rng = TESTS[name], np.random.default_rng(seed)
    means = np.full(test.arms, mean_of(test.family, test.rate))
    means[-1] *= 1 + test.lift
    belief, sums = KINDS[test.family](test.arms), np.zeros((3, test.arms))
    weights, rivals = np.full(test.arms, 1 / test.arms), np.zeros(2, bool)
    decision = bandits.should_stop(belief)
    for t, level in enumerate(levels(test.traffic, test.periods)):
        if t and split != "even":
            horizon = test.visitors * test.periods * (10 if split == "later" else 1)
            floor = 0.1 * (split != "adaptive")
            weights = bandits.batch_weights(
                belief, test.visitors, horizon=horizon, floor=floor
            ).numpy()
        n = rng.multinomial(test.visitors, weights / weights.sum())[None]
        results = draw(test.family, n, level * means, rng)
        tell(belief, np.array([t]), n, results)
        squares = results.totals
        if results.variance is not None:
            squares = (n - 1) * results.variance + results.totals**2 / n.clip(1)
        sums += np.concatenate([n, results.totals, squares])
        decision = decision or bandits.should_stop(belief)
        if test.lift:
            pulls, total, square = sums.sum(-1)
            noise = square / pulls - (total / pulls) ** 2
            sds = test.lift, _USUAL_LIFT
            rivals |= [_rival_wins(sums[0], sums[1], noise, sd) for sd in sds]
    return {
        "declared": decision.winner is not None,
        "right": decision.winner == test.arms - 1,
        "loss": sums[0] @ (means.max() - means),
        "tuned rival": bool(rivals[0]),
        "rival": bool(rivals[1]),
    }


def _share(x: pd.Series) -> str:
    return f"{x.mean():.1%} ± {x.astype(float).sem():.1%}"


def _false_winners(name: str, runs: pd.DataFrame) -> Row:
    by_split = runs.groupby("split", sort=False).declared
    return {"No difference": name} | {
        f"{split.capitalize()} split": _share(x) for split, x in by_split
    }


def _power(name: str, runs: pd.DataFrame) -> Row:
    even, floor, later = (runs[runs.split == split] for split in _SPLITS)

    def against_even(runs: pd.DataFrame) -> str:
        return f"{_share(runs.right)}; {runs.loss.mean() / even.loss.mean():.2f}"

    return {
        "Test": name,
        "Even split": _share(even.right),
        "Rival": _share(even.rival),
        "Rival, told the lift": _share(even["tuned rival"]),
        "Floor of 10%; its loss": against_even(floor),
        "And ten times the horizon": against_even(later),
    }


def main() -> None:
    parser = command_line(__doc__, seeds=150)
    parser.add_argument("--tuning", action="store_true", help="use other seeds")
    arguments = parser.parse_args()
    seeds = np.arange(arguments.seeds) + 10**6 * arguments.tuning
    cases = [*product(NULLS, ["even", "adaptive"]), *product(LIFTS, _SPLITS)]
    jobs = [
        {"name": name, "split": split, "seed": seed}
        for seed, (name, split) in product(seeds.tolist(), cases)
    ]
    where = arguments.logs / "verdicts.jsonl", arguments.workers, arguments.scheduler
    runs = pd.DataFrame(run_jobs(verdict_run, jobs, *where))
    for table, names, row in (
        ("errors", NULLS, _false_winners),
        ("power", LIFTS, _power),
    ):
        rows = [row(name, runs[runs.name == name]) for name in names]
        print(markdown(list(rows[0]), [x.values() for x in rows]))
        if not arguments.tuning:
            write_results(f"bandits_{table}", rows)


if __name__ == "__main__":
    main()
