"""Paired comparisons. Results are frames with a row a seed and a column a problem."""

from __future__ import annotations

import numpy as np
import pandas as pd


def by_seed(runs: pd.DataFrame, value: str, problem: str = "setting") -> pd.DataFrame:
    """One method's `value`, with the problems in the order in which they were run."""
    return runs.pivot(index="seed", columns=problem, values=value)[
        runs[problem].unique()
    ]


def ratio(ours: pd.DataFrame, rival: pd.DataFrame, floor: float = 0.0) -> str:
    """The geometric mean over problems of the ratio of means, with a 95% interval.

    The interval resamples each problem's seeds, the same ones for both methods.
    """
    both = np.stack([ours.to_numpy(), rival.loc[ours.index, ours.columns].to_numpy()])
    seeds, problems = ours.shape
    draws = np.random.default_rng(0).integers(seeds, size=(4000, seeds, problems))

    def geometric(values: np.ndarray) -> np.ndarray:
        first, second = np.log(values.mean(-2).clip(floor))
        return np.exp((first - second).mean(-1))

    low, high = np.quantile(
        geometric(both[:, draws, np.arange(problems)]), [0.025, 0.975]
    )
    return f"{geometric(both):.2f} ({low:.2f} to {high:.2f})"


def paired(ours: pd.Series, rival: pd.Series) -> str:
    """One problem's ratio of means, with its paired standard error."""
    value = ours.mean() / rival.mean()
    return f"{value:.2f} ± {(ours - value * rival).sem() / rival.mean():.2f}"


def tuned(candidates: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """For each problem and seed, the candidate that is best on the other seeds."""
    first = next(iter(candidates.values()))
    values = np.stack(
        [frame.loc[first.index, first.columns] for frame in candidates.values()]
    )
    best = (values.sum(1, keepdims=True) - values).argmin(0)
    return pd.DataFrame(np.array(list(candidates))[best], first.index, first.columns)
