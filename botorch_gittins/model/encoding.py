"""How unit coordinates become a GP's features: categories are made one-hot."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from botorch.models.transforms.input import InputTransform
from torch import Tensor

from botorch_gittins.space.space import Space


@dataclass(frozen=True)
class Encoding:
    """Of `dim` columns, the number of values of the ordered and the unordered ones."""

    dim: int
    levels: Mapping[int, int]
    categories: Mapping[int, int]
    context: tuple[int, ...] = ()
    """The columns that the world sets."""

    @classmethod
    def of(cls, space: Space, context: Container[str] = ()) -> Encoding:
        counts: dict[bool, dict[int, int]] = {True: {}, False: {}}
        for j, i in enumerate(space.inputs):
            if (parameter := space.columns[i]).count < np.inf:
                counts[parameter.ordered][j] = int(parameter.count)
        fixed = tuple(j for j, name in enumerate(space.input_names) if name in context)
        return cls(len(space.inputs), counts[True], counts[False], fixed)

    @cached_property
    def _widths(self) -> np.ndarray:
        """Each column's number of features; two categories need only one."""
        counts = np.array([self.categories.get(i, 1) for i in range(self.dim)])
        return np.where(counts > 2, counts, 1)

    @cached_property
    def source(self) -> np.ndarray:
        """The column that each feature comes from."""
        return np.arange(self.dim).repeat(self._widths)

    @cached_property
    def _codes(self) -> Tensor:
        """The category that each feature marks; -1 if it is the column itself."""
        codes = [np.arange(width) if width > 1 else [-1] for width in self._widths]
        return torch.tensor(np.concatenate(codes))

    def __call__(self, U: Tensor) -> Tensor:
        """The features of `... x dim` unit coordinates."""
        if len(self.source) == self.dim:
            return U
        U, codes = U[..., self.source], self._codes.to(U)
        # A tent is one-hot on whole numbers, and lets gradients through.
        return torch.where(codes < 0, U, (1 - (U - codes).abs()).clamp_min(0))

    def features(self, U: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(U)).numpy()

    @cached_property
    def spacing(self) -> np.ndarray:
        """The distance between neighbouring values of each column; 0 if continuous."""
        gaps = {i: 1 / max(count - 1, 1) for i, count in self.levels.items()}
        gaps.update(dict.fromkeys(self.categories, 1.0))
        return np.array([gaps.get(i, 0.0) for i in range(self.dim)])


class EncodeInputs(InputTransform):
    """Scales a `2 x d` box to unit coordinates, and applies an `Encoding`."""

    transform_on_train = transform_on_eval = transform_on_fantasize = True
    low: Tensor
    width: Tensor

    def __init__(self, encoding: Encoding, bounds: Tensor) -> None:
        super().__init__()
        self.encoding = encoding
        low, width = bounds[0].clone(), bounds[1] - bounds[0]
        low[list(encoding.categories)], width[list(encoding.categories)] = 0, 1
        self.register_buffer("low", low)
        self.register_buffer("width", width + (width == 0))

    def unit(self, X: Tensor) -> Tensor:
        return (X - self.low) / self.width

    def transform(self, X: Tensor) -> Tensor:
        return self.encoding(self.unit(X))
