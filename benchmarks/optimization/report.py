"""The docs' tables and plot of the regret and cost suites."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.optimization.costs import HALF
from benchmarks.optimization.plots import plot_curves
from benchmarks.optimization.statistics import by_seed, paired, ratio, tuned
from benchmarks.optimization.suite import SETTINGS
from benchmarks.tables import markdown, read_results

TUNED = "UCB, best beta"
# Mean simple regrets below this many standard deviations count as equal.
FLOOR = 1e-3


def _with_tuned_ucb(runs: pd.DataFrame) -> pd.DataFrame:
    """Add the runs of the UCB that is best on the other seeds, and drop the others."""
    is_ucb = runs.method.str.startswith("UCB")
    parts = [runs[~is_ucb]]
    greedy = runs[runs.method == "Greedy"].assign(method="UCB 0")
    for _, ucb in pd.concat([runs[is_ucb], greedy]).groupby("model"):
        names = tuned(
            {name: by_seed(one, "cumulative") for name, one in ucb.groupby("method")}
        )
        chosen = names.stack().rename("method").reset_index().merge(ucb)
        parts.append(chosen.assign(beta=chosen.method.str[4:], method=TUNED))
    return pd.concat(parts)


def regret_tables() -> dict[str, str]:
    every = pd.DataFrame(read_results("regret_reporting"))
    runs, client = (
        _with_tuned_ucb(every),
        pd.DataFrame(read_results("client_reporting")),
    )

    def of(method: str, model: str, value: str = "cumulative") -> pd.DataFrame:
        return by_seed(runs[(runs.method == method) & (runs.model == model)], value)

    def through_client(method: str, value: str = "cumulative") -> pd.DataFrame:
        return by_seed(client[client.method == method], value)

    ours, stock, ax = (
        of("Gittins", "ours"),
        through_client("stock"),
        through_client("Gittins"),
    )
    models = ("default", "ours")
    header = [
        "Regret of ours over that of",
        "As users run it",
        "Given our model and opening",
    ]
    rows = {"The stock `Client`": [ratio(ax, stock), ""]}
    for method in runs.method.unique()[::-1]:
        rows[method] = [ratio(ours, of(method, model)) for model in models]
    rows["Gittins"][1] = ""
    headline = ["The stock `Client`", "qLogNEI", "Thompson", "LogEI", TUNED]
    others = [name for name in rows if name not in headline]

    def tail(frame: pd.DataFrame) -> pd.Series:
        return frame.quantile(0.9)

    def geometric(first: pd.Series, second: pd.Series) -> str:
        return f"{np.exp(np.log(first / second).mean()):.2f}"

    spread = [
        [method]
        + [geometric(tail(ours), tail(of(method, model))) for model in models]
        + [
            ratio(of("Gittins", "ours", "simple"), of(method, m, "simple"), FLOOR)
            for m in models
        ]
        for method in (*headline[1:], "Greedy", "Online KG", "qLogNEI, then greedy")
    ]
    simple = (through_client(method, "simple") for method in ("Gittins", "stock"))
    spread.insert(
        0, [headline[0], "", "", ratio(next(simple), next(simple), FLOOR), ""]
    )
    problems = []
    for name in ours:
        setting, own = SETTINGS[name], ours[name]
        betas = [of(TUNED, model, "beta")[name].mode()[0] for model in models]
        problems.append(
            [
                f"{name} ({setting.budget}, {setting.noise:g})",
                f"{own.mean():.1f} ± {own.sem():.1f}",
                f"{own.quantile(0.9):.1f}",
                f"{of('Gittins', 'ours', 'simple')[name].mean():.2g}",
                paired(ax[name], stock[name]),
                paired(own, of("qLogNEI", "default")[name]),
                *(
                    f"{paired(own, of(TUNED, m)[name])} ({b})"
                    for m, b in zip(models, betas, strict=True)
                ),
            ]
        )
    return {
        "headline": markdown(header, [[name, *rows[name]] for name in headline]),
        "other-rivals": markdown(header, [[name, *rows[name]] for name in others]),
        "tails": markdown(
            [
                "Ours over",
                "90th percentile, as run",
                "given ours",
                "Simple regret, as run",
                "given ours",
            ],
            spread,
        ),
        "problems": markdown(
            [
                *(
                    "Problem (budget, noise)",
                    "Our regret",
                    "90th percentile",
                    "Simple regret",
                ),
                *(
                    "Over stock",
                    "Over qLogNEI",
                    "Over UCB (beta)",
                    "Over UCB given ours (beta)",
                ),
            ],
            problems,
        ),
    }


def plot_regret(path: Path) -> None:
    runs = pd.DataFrame(read_results("regret_reporting")).dropna(subset="curve")
    panels = {
        name: (SETTINGS[name].budget, one)
        for name, one in runs.groupby("setting", sort=False)
    }
    plot_curves(panels, "standard deviations of the objective", path)


def cost_tables() -> dict[str, str]:
    runs = pd.DataFrame(read_results("cost_reporting"))
    runs["problem"] = runs.setting + " " + runs.costs
    runs["total"] = runs.regret.clip(lower=0) + runs.price * runs.spent

    def of(among: pd.DataFrame, method: str, value: str = "regret") -> pd.DataFrame:
        return by_seed(among[among.method == method], value, "problem")

    equal, varying = (
        runs.query("costs == 'equal'"),
        runs.query("costs != 'equal' and price == 0"),
    )
    budgets = [
        [
            method,
            ratio(of(equal, "Pandora"), of(equal, method), FLOOR)
            if method in set(equal.method)
            else "",
            ratio(of(varying, "Pandora"), of(varying, method), FLOOR),
            ratio(of(varying, HALF), of(varying, method), FLOOR),
        ]
        for method in varying.method.unique()[1:-1]
    ]
    prices = [
        [
            f"{price:g}",
            f"{of(at, 'Pandora', 'spent').mean().mean():.0f}",
            *(
                ratio(of(at, "Pandora", "total"), of(at, m, "total"))
                for m in ("qLogNEI", "LogEI per cost")
            ),
        ]
        for price, at in runs.query("price > 0").groupby("price", sort=False)
    ]
    return {
        "budgets": markdown(
            [
                "Simple regret of ours over that of",
                "Equal costs",
                "Varying costs",
                "Ours on half the budget",
            ],
            budgets,
        ),
        "prices": markdown(
            [
                "Price",
                "Mean spend, in trials",
                "Over qLogNEI's best number",
                "Over LogEI per cost's",
            ],
            prices,
        ),
    }
