"""Three-week A/B tests in a changing world: `python -m benchmarks.bandits.abtests`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins import bandits

DAYS, VISITORS, DELAY = 21, 5000, 5
_DIP = np.where(np.arange(DAYS) % 7 < 2, 0.6, 1.0)
LEVELS = {
    "steady": np.ones(DAYS),
    "weekend": _DIP,
    "trending": np.linspace(0.7, 1.3, DAYS),
    "delayed": np.ones(DAYS),
}
# Each outcome's typical rate of sales, and the spread of its logarithm between arms.
# The figures for revenue, and its sales' sizes, follow Hillstrom's 2008 e-mail test.
RATES = {"conversions": (0.02, 0.1), "revenue": (0.009, 0.3)}
_SALE, _SALE_SPREAD = 120, 0.75
_TOP = max(levels.max() for levels in LEVELS.values())
SCALES = (0.35, 0.5, 0.7)


class Site:
    """One test. `tally` holds its pulls, totals and squares, by day and arm."""

    def __init__(self, outcome: str, traffic: str, seed: int) -> None:
        self.rng, self.outcome, self.traffic = (
            np.random.default_rng(seed),
            outcome,
            traffic,
        )
        if outcome == "three rates":
            self.rates = np.array([0.02, 0.021, 0.024])
        else:
            rate, spread = RATES[outcome]
            self.rates = rate * np.exp(spread * self.rng.normal(size=3 + seed % 8))
        self.means = self.rates * (_SALE if outcome == "revenue" else 1)
        kind = bandits.RevenueBelief if outcome == "revenue" else bandits.BetaBelief
        self.belief: bandits.FamilyBelief = kind(len(self.rates))
        self.tally = np.zeros((3, DAYS, len(self.rates)))
        self._sales: list[tuple[np.ndarray, ...]] = []
        self.day, self.loss = 0, 0.0
        # Each arm's possible sales are drawn in advance, so that rules share their
        # luck.
        shape = len(self.rates), round(3 * DAYS * VISITORS * self.rates.max())
        self._buyers = self.rng.geometric(_TOP * self.rates[:, None], shape).cumsum(-1)
        self._luck, self._lags = (
            self.rng.random(shape),
            self.rng.integers(DELAY, size=shape),
        )
        self._sizes = _SALE * self.rng.lognormal(
            -(_SALE_SPREAD**2) / 2, _SALE_SPREAD, shape
        )

    def serve(self, weights: np.ndarray) -> None:
        """Run a day, and tell the belief of all that has come in."""
        rng, day, arms = self.rng, self.day, len(weights)
        level, lag = (
            LEVELS[self.traffic][day],
            DELAY if self.traffic == "delayed" else 1,
        )
        self.tally[0, day] = pulls = rng.multinomial(VISITORS, weights / weights.sum())
        self.loss += level * pulls @ (self.means.max() - self.means)
        served = self.tally[0].sum(0)[:, None]
        sold = (served - pulls[:, None] < self._buyers) & (self._buyers <= served)
        sold &= self._luck < level / _TOP
        size = self._sizes[sold] if self.outcome == "revenue" else np.ones(sold.sum())
        self._sales.append((sold.nonzero()[0], size, day + self._lags[sold] % lag))
        open_days = range(max(0, day + 1 - lag), day + 1)
        for t in open_days:
            arm, size, arrival = self._sales[t]
            for power in (1, 2):
                self.tally[power, t] = np.bincount(
                    arm, size**power * (arrival <= day), arms
                )
        for final, days in (
            (True, open_days[: day + 1 >= lag]),
            (False, open_days[day + 1 >= lag :]),
        ):
            if days:
                n, total, squares = self.tally[:, days].reshape(3, -1)
                variance = (squares - total**2 / n.clip(1)).clip(0) / (n - 1).clip(1)
                self.belief.revise(
                    [*range(arms)] * len(days),
                    total,
                    pulls=n,
                    batch=np.repeat(days, arms),
                    noise_variance=variance if self.outcome == "revenue" else None,
                    final=final,
                )
        self.day += 1

    def by_period(self) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's mean of its daily means, and that one's standard error."""
        n, total, squares = self.tally[:, : self.day]
        noise = squares.sum() / n.sum() - (total.sum() / n.sum()) ** 2
        return (total / n.clip(1)).mean(0), np.sqrt(
            (noise / n.clip(1)).sum(0)
        ) / self.day


def gittins(site: Site) -> np.ndarray:
    return bandits.batch_weights(site.belief, VISITORS, horizon=DAYS * VISITORS).numpy()


def thompson(site: Site, scale: float = 1.0) -> np.ndarray:
    """On our belief, with each draw's distance from the mean times `scale`."""
    draws = site.belief.replicate(500).sample(np.random.default_rng(site.day))
    best = site.belief.mean.lerp(draws, scale).argmax(-1)
    return best.bincount(minlength=len(site.rates)).double().numpy()


def top_two(site: Site) -> np.ndarray:
    """A rewrite of GrowthBook's default: shares of first and second places, over 1%."""
    mean, error = site.by_period()
    draws = np.random.default_rng(site.day).normal(mean, error, (500, len(mean)))
    shares = np.bincount(draws.argsort(-1)[:, -2:].ravel(), minlength=len(mean)) / 1000
    return 0.01 + (1 - 0.01 * len(mean)) * shares


RULES: dict[str, Callable[[Site], np.ndarray]] = {
    "Gittins": gittins,
    "Thompson": thompson,
    "Top-two": top_two,
    **{f"Thompson {scale}": partial(thompson, scale=scale) for scale in SCALES},
}


def play(outcome: str, traffic: str, rule: str, seed: int) -> Row:
    site = Site(outcome, traffic, seed)
    for day in range(DAYS):
        site.serve(RULES[rule](site) if day else np.ones(len(site.rates)))
    winner = (
        site.by_period()[0].argmax() if rule == "Top-two" else site.belief.recommend()
    )
    return {"loss": float(site.loss), "wrong": float(winner != site.means.argmax())}


def _summary(runs: pd.DataFrame, rivals: list[str]) -> Row:
    """Ratios of losses have paired errors. Each kind of test counts alike in them."""
    kinds = ["outcome", "traffic"]
    unit = runs.groupby(kinds).loss.transform("mean")
    loss = runs.assign(loss=runs.loss / unit).pivot(
        index=[*kinds, "seed"], columns="rule", values="loss"
    )
    row: Row = {"runs": len(loss)}
    for rival in rivals:
        ratio = loss.Gittins.mean() / loss[rival].mean()
        row[rival] = (
            ratio,
            (loss.Gittins - ratio * loss[rival]).sem() / loss[rival].mean(),
        )
    row["wrong"] = runs.groupby("rule").wrong.mean()[["Gittins", *rivals]].tolist()
    return row


def main() -> None:
    arguments = command_line(__doc__, seeds=160).parse_args()

    def run(
        kinds: list[tuple[str, str]], rules: list[str], seeds: range
    ) -> pd.DataFrame:
        jobs = [
            {
                "outcome": outcome,
                "traffic": traffic,
                "rule": rule,
                "seed": seed + 1000 * i,
            }
            for (i, (outcome, traffic)), seed, rule in product(
                enumerate(kinds), seeds, rules
            )
        ]
        log = arguments.logs / "abtests.jsonl"
        return pd.DataFrame(
            run_jobs(play, jobs, log, arguments.workers, arguments.scheduler)
        )

    kinds = list(product(RATES, LEVELS))
    tuning = run(
        kinds,
        [f"Thompson {s}" for s in SCALES],
        range(10**6, 10**6 + arguments.seeds // 5),
    )
    relative = tuning.loss / tuning.groupby(["outcome", "traffic"]).loss.transform(
        "mean"
    )
    rivals = ["Thompson", relative.groupby(tuning.rule).mean().idxmin(), "Top-two"]
    runs = run(kinds, ["Gittins", *rivals], range(arguments.seeds))
    groups = {
        f"{o.capitalize()}, {t}": group
        for (o, t), group in runs.groupby(["outcome", "traffic"], sort=False)
    }
    groups["All of those"] = runs
    groups["2.0, 2.1 and 2.4%, weekend"] = run(
        [("three rates", "weekend")], ["Gittins", *rivals], range(2 * arguments.seeds)
    )
    write_results(
        "bandits_abtests",
        [{"test": name, **_summary(group, rivals)} for name, group in groups.items()],
    )


if __name__ == "__main__":
    main()
