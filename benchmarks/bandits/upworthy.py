"""Replay of headline tests: `python -m benchmarks.bandits.upworthy TESTS.csv`.

The data are the exploratory set of the Upworthy Research Archive (Matias, Munger,
Aubin Le Quere and Ebersole, 2021; CC BY 4.0), as a CSV with one row for each arm and
the columns `test_id`, `test_week`, `impressions`, `clicks` and `suspect`.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import optimize, stats
from torch import Tensor

from benchmarks.bandits import batched
from benchmarks.tables import Row, write_results
from botorch_gittins.bandits import BetaBelief

COLUMNS = ["test_id", "test_week", "impressions", "clicks", "suspect"]


def read_halves(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The arms of the earlier and of the later tests, with their test's pooled rate."""
    arms = pd.read_csv(path, usecols=COLUMNS).query("suspect == 0 and impressions > 0")
    tests = arms.groupby("test_id")
    arms = arms.assign(
        size=tests.clicks.transform("size"),
        pooled=tests.clicks.transform("sum") / tests.impressions.transform("sum"),
    ).query("size > 1 and pooled > 0")
    arms = arms.sort_values(["test_week", "test_id"], kind="stable")
    names = arms.test_id.unique()
    early = arms.test_id.isin(names[: len(names) // 2])
    return arms[early], arms[~early]


def fit_prior(arms: pd.DataFrame) -> tuple[float, float]:
    """The Beta prior under which the arms' clicks are most likely."""
    fit = optimize.minimize(
        lambda x: (
            -stats.betabinom.logpmf(arms.clicks, arms.impressions, *np.exp(x)).mean()
        ),
        np.log([1, 100]),
        method="Nelder-Mead",
    )
    alpha, beta = np.exp(fit.x)
    return float(alpha), float(beta)


def shrunk_rates(arms: pd.DataFrame) -> pd.Series:
    """Each arm's posterior mean under a Beta prior centred on its test's pooled rate.

    The prior's strength is matched to how far the arms scatter beyond binomial noise.
    """
    n, p = arms.impressions, arms.pooled
    scatter = ((arms.clicks - n * p) ** 2 / (n * p * (1 - p))).sum()
    free = 1 - n / n.groupby(arms.test_id).transform("sum")
    strength = ((n - 1) * free).sum() / (scatter - free.sum()) - 1
    return (arms.clicks + strength * p) / (n + strength)


def clicks_lost(
    rule: batched.Rule, prior: dict[str, Any], arms: pd.DataFrame, batch: int
) -> Tensor:
    """The expected clicks that each test loses against always showing its best arm."""
    losses = []
    for size, group in arms.assign(rate=shrunk_rates(arms)).groupby("size"):
        rates, impressions = (
            torch.tensor(group[name].to_numpy(float)).view(-1, size)
            for name in ("rate", "impressions")
        )
        belief = BetaBelief(size, **prior)
        horizon = impressions.sum(-1, keepdim=True)
        losses.append(batched.replay(rule, belief, rates, horizon, batch, seed=size))
    return torch.cat(losses)


def compare(path: Path) -> list[Row]:
    early, late = read_halves(path)
    prior = fit_prior(early)
    fixed = {"alpha": prior[0], "beta": prior[1], "learn": False}

    def tuned(stated: dict[str, Any]) -> batched.Rule:
        rules = [partial(batched.thompson, scale=s) for s in (0.1, 0.17, 0.25, 0.4)]
        return min(
            rules, key=lambda r: float(clicks_lost(r, stated, early, 1000).mean())
        )

    rival = "Thompson, tuned, fitted prior"
    rules: dict[str, tuple[batched.Rule, dict[str, Any]]] = {
        "Gittins, defaults": (batched.gittins, {}),
        "Gittins, fitted prior": (batched.gittins, fixed),
        rival: (tuned(fixed), fixed),
        "Thompson, tuned, our default belief": (tuned({}), {}),
        "Thompson, fitted prior": (batched.thompson, fixed),
        "Even split": (batched.even, fixed),
    }
    rows = []
    for batch in (100, 1000):
        losses = {name: clicks_lost(*r, late, batch) for name, r in rules.items()}
        facts = {"batch": batch, "tests": late.test_id.nunique(), "prior": prior}
        rows += [facts | row for row in batched.against(losses, rival)]
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the CSV of tests")
    torch.set_num_threads(1)
    write_results("bandits_upworthy", compare(parser.parse_args().path))
