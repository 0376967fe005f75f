"""Grouping of equal rows."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor


def unique_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of a matrix, and the position of each row among them.

    Sorting rows as byte strings is many times quicker than `torch.unique(dim=0)`.
    """
    # Adding zero turns -0.0 into 0.0, which has other bytes.
    array = np.ascontiguousarray(rows.detach().cpu().numpy() + 0.0)
    strings = array.view(f"V{array.itemsize * array.shape[1]}").ravel()
    _, first, group = np.unique(strings, return_index=True, return_inverse=True)
    return rows[torch.from_numpy(first)], torch.from_numpy(group).to(rows.device)
