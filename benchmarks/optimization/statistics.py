"""Paired comparisons. Results are frames with a row a seed and a column a problem."""

from __future__ import annotations

import numpy as np
import pandas as pd


def by_seed(runs: pd.DataFrame, value: str) -> pd.DataFrame:
    """One method's `value`, with the problems in the order in which they were run."""
    return runs.pivot(index="seed", columns="problem", values=value)[
        runs.problem.unique()
    ]


def _shared(ours: pd.DataFrame, rival: pd.DataFrame) -> np.ndarray:
    """`2 x seeds x problems`, over those that both have run."""
    return np.stack(ours.align(rival, join="inner"))


def ratio(ours: pd.DataFrame, rival: pd.DataFrame, floor: float = 0.0) -> str:
    """The geometric mean over problems of the ratio of means, and its standard error.

    The error resamples each problem's seeds, the same ones for both methods.
    """
    both = _shared(ours, rival)
    _, seeds, problems = both.shape
    draws = np.random.default_rng(0).integers(seeds, size=(2000, seeds, problems))

    def geometric(values: np.ndarray) -> np.ndarray:
        first, second = np.log(values.mean(-2).clip(floor))
        return np.exp((first - second).mean(-1))

    error = geometric(both[:, draws, np.arange(problems)]).std()
    return f"{geometric(both):.2f} ± {error:.2f}"


def paired(ours: pd.Series, rival: pd.Series) -> str:
    """One problem's ratio of means, with its paired standard error."""
    ours, rival = ours.align(rival, join="inner")
    value = ours.mean() / rival.mean()
    return f"{value:.2f} ± {(ours - value * rival).sem() / rival.mean():.2f}"


def worst(ours: pd.DataFrame, rival: pd.DataFrame, floor: float = 0.0) -> str:
    """The problem with the highest ratio of means."""
    ours, rival = ours.align(rival, join="inner")
    name = (ours.mean().clip(floor) / rival.mean().clip(floor)).idxmax()
    return f"{paired(ours[name].clip(floor), rival[name].clip(floor))} ({name})"
