"""Grouping and thinning of rows."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

_MOST_SORTED = 5000


def row_keys(rows: np.ndarray) -> np.ndarray:
    """Each row as one byte string, which sorts many times faster than a row does."""
    # Adding zero turns -0.0 into 0.0, which has other bytes.
    array = np.ascontiguousarray(rows + 0.0)
    return array.view(f"V{array.itemsize * array.shape[1]}").ravel()


def group_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first stands, and each row's position among those."""
    if len(rows) <= _MOST_SORTED:
        keys = row_keys(rows)
    else:
        # Sums of scrambled bits sort faster still, and collide once in 2^64 pairs.
        bits = np.ascontiguousarray(rows + 0.0, float).view(np.uint64)
        odd = (
            np.random.default_rng(0).integers(
                2**63, size=rows.shape[1], dtype=np.uint64
            )
            * 2
            + 1
        )
        bits = (bits ^ (bits >> 31)) * odd
        keys = (bits ^ (bits >> 29)) @ odd
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def unique_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of a matrix, and the position of each row among them."""
    first, group = map(torch.from_numpy, group_rows(rows.detach().cpu().numpy()))
    return rows[first], group.to(rows.device)


def thinned(count: int, most: int) -> np.ndarray:
    """The positions of at most `most` of `count` rows, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
