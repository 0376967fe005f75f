"""How unit coordinates become a GP's features: categories are one-hot, or described."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from botorch.models.transforms.input import InputTransform
from torch import Tensor

from botorch_gittins.space.parameters import Choice
from botorch_gittins.space.space import Space

# Descriptors are reduced to this many directions. They explain this share of how two
# categories differ, and the rest is each one's own.
_MOST_DESCRIPTORS, _DESCRIBED = 8, 0.85
# An ordered parameter with more values than this is modelled as continuous.
_MOST_LEVELS = 2048


class Covariate(NamedTuple):
    """The prior of a column that is no parameter: its length scale, and its slope."""

    length: float
    tilt: float
    tilt_spread: float


def _embedding(choice: Choice) -> np.ndarray:
    """A row for each value, as far apart on average as one-hot ones are."""
    known = np.array([value in choice.descriptors for value in choice.values])
    table = np.array(
        [choice.descriptors[v] for v in choice.values if v in choice.descriptors]
    )
    table = (table - table.mean(0)) / np.where(
        np.ptp(table, axis=0) > 0, table.std(0), np.inf
    )
    directions = np.linalg.svd(table, full_matrices=False)[2][:_MOST_DESCRIPTORS]
    scores = np.zeros((len(known), len(directions)))
    scores[known] = table @ directions.T
    scores *= np.sqrt(_DESCRIBED / (scores[known].var(0).sum() or 1))
    return np.c_[0.5 + scores, np.diag(np.where(known, 1 - _DESCRIBED, 1) ** 0.5)]


@dataclass(frozen=True, eq=False)
class Encoding:
    """Of `dim` columns, the number of values of the ordered and the unordered ones."""

    dim: int
    levels: Mapping[int, int]
    categories: Mapping[int, int]
    context: tuple[int, ...] = ()
    """The columns that the world sets."""
    embeddings: Mapping[int, np.ndarray] = field(default_factory=dict)
    """The features of each category, for the columns that have descriptors."""
    covariates: tuple[Covariate, ...] = ()
    """The last columns, if they are not parameters."""

    @classmethod
    def of(cls, space: Space, context: Container[str] = ()) -> Encoding:
        levels, categories, embeddings = {}, {}, {}
        for j, i in enumerate(space.inputs):
            if isinstance(p := space.columns[i], Choice) and not p.ordered:
                categories[j] = len(p.values)
                if p.descriptors.keys() & set(p.values):
                    embeddings[j] = _embedding(p)
            elif p.count <= _MOST_LEVELS:
                levels[j] = int(p.count)
        fixed = tuple(j for j, name in enumerate(space.input_names) if name in context)
        return cls(len(space.inputs), levels, categories, fixed, embeddings)

    @property
    def parameters(self) -> int:
        """The number of columns that are parameters."""
        return self.dim - len(self.covariates)

    @cached_property
    def _widths(self) -> np.ndarray:
        """Each column's number of features; two categories need only one."""
        widths = {i: count for i, count in self.categories.items() if count > 2}
        widths.update({i: table.shape[-1] for i, table in self.embeddings.items()})
        return np.array([widths.get(i, 1) for i in range(self.dim)])

    @cached_property
    def source(self) -> np.ndarray:
        """The column that each feature comes from."""
        return np.arange(self.dim).repeat(self._widths)

    @cached_property
    def described(self) -> np.ndarray:
        """Which features are descriptors."""
        codes = self._codes.numpy()
        count = np.array([self.categories.get(i, 0) for i in self.source])
        return np.isin(self.source, list(self.embeddings)) & (
            codes < self._widths[self.source] - count
        )

    @cached_property
    def _codes(self) -> Tensor:
        """The category that each feature marks; -1 if it is the column itself."""
        codes = [np.arange(width) if width > 1 else [-1] for width in self._widths]
        return torch.tensor(np.concatenate(codes))

    def __call__(self, U: Tensor) -> Tensor:
        """The features of `... x dim` unit coordinates."""
        if len(self.source) == self.dim:
            return U
        wide, codes = U[..., self.source], self._codes.to(U)
        # A tent is one-hot on whole numbers, and lets gradients through.
        Z = torch.where(codes < 0, wide, (1 - (wide - codes).abs()).clamp_min(0))
        for i, table in self.embeddings.items():
            Z[..., self.source == i] = U.new_tensor(table)[U[..., i].long()]
        return Z

    def positions(self, U: np.ndarray) -> np.ndarray:
        """Coordinates to cut a history by, in which categories are cut apart first."""
        return U * [2 if i in self.categories else 1 for i in range(self.dim)]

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
