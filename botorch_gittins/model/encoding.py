"""How parameters become the GP's inputs: the unit cube, with categories one-hot."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch
from botorch.models.transforms.input import (
    ChainedInputTransform,
    InputTransform,
    Normalize,
    NumericToCategoricalEncoding,
)
from torch import Tensor
from torch.nn.functional import one_hot


def one_hot_encoder(dim: int, categories: dict[int, int]) -> InputTransform:
    """Replace each listed column of codes by that many one-hot columns."""
    return NumericToCategoricalEncoding(
        dim,
        categories,
        {i: partial(one_hot, num_classes=k) for i, k in categories.items()},
    )


@dataclass(frozen=True)
class Encoding:
    """A box, and the number of values of its ordered and its unordered columns."""

    bounds: Tensor
    levels: Mapping[int, int]
    categories: Mapping[int, int]

    @property
    def dim(self) -> int:
        return self.bounds.shape[-1]

    @property
    def _wide(self) -> dict[int, int]:
        """Two categories need no more than their own column."""
        return {i: count for i, count in sorted(self.categories.items()) if count > 2}

    def transform(self) -> InputTransform:
        bounds, wide = self.bounds.clone(), self._wide
        bounds[0, list(wide)], bounds[1, list(wide)] = 0, 1
        bounds[1] += bounds[0] == bounds[1]
        normalize = Normalize(self.dim, bounds=bounds)
        if not wide:
            return normalize
        return ChainedInputTransform(
            normalize=normalize, encode=one_hot_encoder(self.dim, wide)
        )

    def spacing(self) -> Tensor:
        """The distance between neighbouring values of each input; 0 if continuous."""
        gaps = {i: 1 / max(count - 1, 1) for i, count in self.levels.items()}
        gaps.update(dict.fromkeys(self.categories, 1.0))
        columns = [
            gaps.get(i, 0) for i in range(self.dim) for _ in range(self._wide.get(i, 1))
        ]
        return torch.tensor(columns).to(self.bounds)
