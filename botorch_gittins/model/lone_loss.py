"""A single catastrophic result, kept at its own point.

One loss a thousand times the spread of everything else would make a stationary GP read
all other differences as noise. Clipping it would hide a real cost, and wall off what
lies behind it. Instead the prior mean has a dent at that one point, so the model
predicts the loss in full there and is otherwise fitted to the other points.
"""

from __future__ import annotations

import torch
from torch import Tensor

from botorch_gittins.utils.rows import unique_rows

# A loss is lone if it is this many ranges of the other readings below them all ...
_RANGES = 5
# ... and those readings come from at least this many points.
_WITNESSES = 4


def lone_loss(X: Tensor, y: Tensor) -> Tensor:
    """Which readings are at the point of a lone loss, if more `y` is better."""
    distinct, group = unique_rows(X)
    if len(distinct) <= _WITNESSES:
        return torch.zeros_like(y, dtype=torch.bool)
    means = y.new_zeros(len(distinct)).index_add(0, group, y) / group.bincount()
    worst = group == means.argmin()
    low, high = y[~worst].aminmax()
    return worst & (high > low) & (_RANGES * (high - low) < low - means.min())
