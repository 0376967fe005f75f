"""From a visitor's context to the features that a linear model sees."""

from __future__ import annotations

import math
import reprlib
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from botorch_gittins.bandits.arguments import to_list
from botorch_gittins.utils.rows import group_rows, thinned

Context: TypeAlias = dict[str, float | str]
# The commonest labels get a feature each, and as many contexts a bump each.
MOST_LABELS = _MOST_BUMPS = 192
# The bumps' squared width, over the contexts' mean squared distance from their centre.
_WIDTH = 0.7


def read_context(context: Any) -> Context:
    """A label, a list of values or a mapping of them, as a mapping."""
    named = isinstance(context, Mapping) or hasattr(context, "to_dict")
    names = dict(context) if named else dict(enumerate(to_list(context)))
    values = dict(zip(map(str, names), to_list(names.values()), strict=True))
    for name, value in values.items():
        if not (
            isinstance(value, str) or (isinstance(value, Real) and math.isfinite(value))
        ):
            raise ValueError(
                f"`context` has {name}={reprlib.repr(value)}. Give a finite number, or "
                "a string such as 'unknown'."
            )
    return values


def labels(context: Context) -> list[tuple[str, str]]:
    return [(name, x) for name, x in context.items() if isinstance(x, str)]


class Features:
    """A constant, the context itself, and Gaussian bumps around some contexts seen.

    Attributes:
        labels: The position of each label that has a feature.
        block: Which of those three each feature is. Each has a squared norm near 1.
    """

    def __init__(self, seen: Sequence[Context]) -> None:
        counts = Counter(label for context in seen for label in labels(context))
        self.labels = {x: i for i, (x, _) in enumerate(counts.most_common(MOST_LABELS))}
        self._names = [name for name, x in seen[0].items() if not isinstance(x, str)]
        X = self._raw(seen)
        self._centre, width = X.mean(0), np.ptp(X, axis=0)
        self._scale = 1 / np.where(width > 0, width, np.inf)
        self._scale /= math.sqrt((X * self._scale).var(0).sum()) or 1
        X = (X[np.sort(group_rows(X)[0])] - self._centre) * self._scale
        self._sites = X[thinned(len(X), _MOST_BUMPS)]
        # Whitened, the bumps give the kernel of a GP (Nystrom's method).
        values, vectors = np.linalg.eigh(self._bumps(self._sites))
        kept = values > 1e-5 * values[-1]
        self._root = vectors[:, kept] / np.sqrt(values[kept])
        self.block = np.arange(3).repeat([1, X.shape[-1], kept.sum()])

    def _raw(self, contexts: Sequence[Context]) -> np.ndarray:
        marks = np.zeros((len(contexts), len(self.labels) + 1))
        for row, context in zip(marks, contexts, strict=True):
            row[[self.labels.get(label, -1) for label in labels(context)]] = 1
        numbers = [[context[name] for name in self._names] for context in contexts]
        return np.c_[np.array(numbers, float), marks]

    def _bumps(self, X: np.ndarray) -> np.ndarray:
        return np.exp(cdist(X, self._sites, "sqeuclidean") / (-2 * _WIDTH))

    def __call__(self, contexts: Sequence[Context]) -> np.ndarray:
        X = (self._raw(contexts) - self._centre) * self._scale
        return np.c_[np.ones(len(X)), X, self._bumps(X) @ self._root]
