"""A single catastrophic result, kept at its own point.

One loss a thousand times the spread of everything else would make a stationary GP read
all other differences as noise. Clipping it would hide a real cost. Instead the prior
mean takes the excess at that one point, so the model predicts the loss in full there
and is fitted as if the point were merely the worst.
"""

from __future__ import annotations

import torch
from torch import Tensor

from botorch_gittins.index.rows import unique_rows

# A loss is lone if it is this many ranges of the other readings below them all ...
_RANGES = 5
# ... and those readings come from at least this many points.
_WITNESSES = 4


def soften_lone_loss(X: Tensor, y: Tensor) -> Tensor:
    """`y`, of which more is better, with a lone loss moved to just below the rest."""
    distinct, group = unique_rows(X)
    if len(distinct) <= _WITNESSES:
        return y
    means = y.new_zeros(len(distinct)).index_add(0, group, y) / group.bincount()
    lone = group == means.argmin()
    low, high = y[~lone].aminmax()
    if 0 < _RANGES * (high - low) < low - means.min():
        return torch.where(lone, low - (high - low) / 2, y)
    return y
