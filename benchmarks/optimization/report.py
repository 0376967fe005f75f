"""The tables and the plot of the regret and cost suites."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.optimization.costs import PRICES
from benchmarks.optimization.plots import plot_curves
from benchmarks.optimization.statistics import by_seed, paired, ratio, worst
from benchmarks.optimization.suite import REPORTING
from benchmarks.tables import markdown, read_results

# Mean simple regret counts as at least this many standard deviations.
FLOOR = 1e-3
PEERS = {
    "Ax's stock `Client`": "Stock Client",
    "A BoTorch loop with UCB": "BoTorch UCB loop",
    "Optuna's `GPSampler`": "Optuna GPSampler",
    "Optuna's `TPESampler`": "Optuna TPESampler",
}


def _runs() -> pd.DataFrame:
    names = ("regret_reporting", "peers_reporting")
    return pd.DataFrame([row for name in names for row in read_results(name)])


def regret_tables() -> dict[str, str]:
    runs = _runs()

    def of(method: str, value: str = "cumulative") -> pd.DataFrame:
        return by_seed(runs[runs.method == method], value)

    def against(rivals: dict[str, str]) -> str:
        header = [
            "Ours over",
            "Cumulative regret",
            "On the worst problem",
            "Simple regret",
        ]
        rows = [
            [
                title,
                ratio(of("Gittins"), of(method)),
                worst(of("Gittins"), of(method)),
                ratio(of("Gittins", "simple"), of(method, "simple"), FLOOR),
            ]
            for title, method in rivals.items()
        ]
        return markdown(header, rows)

    betas = [method for method in runs.method.unique() if method.startswith("UCB")]
    tuned = min(betas, key=lambda method: np.log(of(method).mean()).mean())
    on_our_model = {"UCB on our model, best single beta": tuned}
    # A lesser peak is at least 0.2 lower than the best.
    shortfalls = (of("Gittins", "simple") * of("Gittins", "sd"))[["peaks1", "peaks2"]]
    coverage = of("Gittins", "coverage").mean()
    honesty = [
        [
            "90% intervals that cover the true value at the next new point",
            f"{coverage.mean():.0%}",
        ],
        [
            "The same on the worst problem",
            f"{coverage.min():.0%} ({coverage.idxmin()})",
        ],
        *(
            [f"Runs of {name} that end on a lesser peak", f"{share:.0%}"]
            for name, share in (shortfalls > 0.15).mean().items()
        ),
    ]
    problems = [
        [
            f"{name} ({problem.budget})",
            f"{of('Gittins')[name].mean():.3g} ± {of('Gittins')[name].sem():.2g}",
            *(paired(of("Gittins")[name], of(m)[name]) for m in PEERS.values()),
        ]
        for name, problem in REPORTING.items()
    ]
    best_point = [
        [
            title,
            ratio(of("Pandora", "simple"), of(method, "simple"), FLOOR),
            worst(of("Pandora", "simple"), of(method, "simple"), FLOOR),
        ]
        for title, method in {**PEERS, "Log EI on our model": "LogEI"}.items()
    ]
    peers = [
        [
            title,
            group.version.iloc[0],
            group.seed.nunique(),
            f"{group.seconds.mean():.2g}",
        ]
        for title, method in {
            "`gittins_strategy`'s optimiser": "Gittins",
            **PEERS,
        }.items()
        for group in [runs[runs.method == method].fillna({"version": ""})]
    ]
    return {
        "headline": against({**PEERS, **on_our_model}),
        "sampler": markdown(
            ["`GittinsSampler` over", "Cumulative regret", "On the worst problem"],
            [
                [
                    title,
                    ratio(of("GittinsSampler"), rival),
                    worst(of("GittinsSampler"), rival),
                ]
                for title in list(PEERS)[2:]
                for rival in [of(PEERS[title])]
            ],
        ),
        "rules": against(
            {f"UCB, beta {m[4:]}": m for m in betas} | {"Log EI": "LogEI"}
        ),
        "honesty": markdown(["Measure", "Share"], honesty),
        "problems": markdown(["Problem (budget)", "Our regret", *PEERS], problems),
        "best-point": markdown(
            ["Ours over", "Simple regret", "On the worst problem"], best_point
        ),
        "peers": markdown(["Method", "Version", "Seeds", "CPU seconds a run"], peers),
    }


def plot_regret(path: Path) -> None:
    """Every method on the seeds that all but the stock `Client` have run."""
    runs = _runs()
    runs = runs[runs.method.isin(["Gittins", *list(PEERS.values())[1:]])]
    runs = runs[runs.seed <= runs.groupby("method").seed.max().min()]
    panels = {
        name: (p.budget, runs[runs.problem == name]) for name, p in REPORTING.items()
    }
    plot_curves(panels, "standard deviations", path)


def cost_tables() -> dict[str, str]:
    runs = pd.DataFrame(read_results("cost_reporting"))
    runs["total"] = runs.simple + runs.price * runs.spent

    def of(method: str, price: float, value: str = "total") -> pd.DataFrame:
        return by_seed(runs[(runs.method == method) & (runs.price == price)], value)

    def row(method: str, price: float) -> list[str]:
        pair = of("Pandora", price), of(method, price)
        return [ratio(*pair, FLOOR), worst(*pair, FLOOR)]

    prices = [
        [
            price,
            f"{of('Pandora', price, 'spent').mean().mean():.0f}",
            *row("LogEI per cost", price),
        ]
        for price in PRICES
    ]
    return {
        "budgets": markdown(
            ["Ours over", "Simple regret", "On the worst problem"],
            [[method, *row(method, 0)] for method in ("LogEI", "LogEI per cost")],
        ),
        "prices": markdown(
            [
                "Price",
                "Mean spend",
                "Over the best fixed number",
                "On the worst problem",
            ],
            prices,
        ),
    }
