"""What the timings share: a clock, and data that nothing was tuned on."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

Case = tuple[str, dict[str, float]]


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def reward(X: Tensor) -> Tensor:
    """A smooth objective, used nowhere else, in which later columns matter less."""
    order = torch.arange(1, X.shape[-1] + 1)
    return (torch.sin(5 * X + order) / order).sum(-1) + X[..., 0] * X[..., -1]


def readings(
    count: int, dim: int, distinct: int | None = None
) -> tuple[Tensor, Tensor]:
    rng = np.random.default_rng(count)
    X = torch.from_numpy(rng.random((distinct or count, dim)))
    X = X[torch.arange(count) % len(X)]
    return X, reward(X) + 0.1 * torch.from_numpy(rng.normal(size=count))
