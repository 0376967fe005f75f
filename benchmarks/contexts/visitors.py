"""Streams of visitors, each with features and a chance of reward for every arm."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn import datasets

# Problems in the second list were not used to choose our design.
DEVELOPMENT = ["wine", "cancer", "blobs", "unequal segments"]
REPORTING = ["digits", "segments"]


class Visitors(NamedTuple):
    """Results come back after every `batch` visitors."""

    features: np.ndarray
    """Scaled to [0, 1]; a segment is one-hot."""
    rates: np.ndarray
    luck: np.ndarray
    batch: int

    def batches(self) -> Iterator[slice]:
        return (slice(i, i + self.batch) for i in range(0, len(self.luck), self.batch))

    def rewards(self, rows: slice, arms: np.ndarray) -> np.ndarray:
        return 1.0 * (self.luck[rows] < self.rates[rows][range(len(arms)), arms])

    def regret(self, arms: list[int]) -> float:
        return (self.rates.max(-1) - self.rates[range(len(arms)), arms]).sum().item()


def visitors(problem: str, seed: int) -> Visitors:
    rng = np.random.default_rng(seed)
    if "segments" in problem:
        # Segments differ much in level, and little or much in which arm suits them.
        segments, arms, own = (12, 4, 0.08) if problem == "segments" else (6, 3, 0.3)
        logits = rng.normal(-2, 0.5, (segments, 1)) + rng.normal(0, 0.2, arms)
        rates = 1 / (1 + np.exp(-logits - rng.normal(0, own, (segments, arms))))
        who = rng.integers(segments, size=10_000)
        return Visitors(np.eye(segments)[who], rates[who], rng.random(len(who)), 100)
    if problem == "blobs":
        X, y = datasets.make_classification(
            1200, 20, n_informative=8, n_classes=6, class_sep=1.7, random_state=seed
        )
    else:
        name = {"cancer": "breast_cancer"}.get(problem, problem)
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    order = rng.permutation(len(y))
    X = (X - X.min(0)) / np.ptp(X, axis=0).clip(1e-12)
    return Visitors(X[order], np.eye(y.max() + 1)[y[order]], rng.random(len(y)), 10)
