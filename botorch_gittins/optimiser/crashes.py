"""Keeping a cautious run back from the settings at which it has crashed.

A crash gives no reading, so no model can see the next one coming. What is known is that
an edge lies somewhere between a good trial and a crash. A trial that goes a share of
the way from one to the other crashes with about that chance.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

# The share of the way to a crash that a trial may go, while crashes are rare.
_APPROACH = 0.25
# They are no longer rare from the second on, if they are over this share of the trials.
_RARE = 0.03
# A crash is put down to chance once good trials have come this much nearer to it.
_OUTLIVED = 0.1


def _is_surrounded(point: np.ndarray, good: np.ndarray) -> bool:
    """Whether `point` is in the convex hull of `good`."""
    columns = np.vstack([(good - point).T, np.ones(len(good))])
    return nnls(columns, np.r_[0 * point, 1], maxiter=100 * len(good))[1] < 1e-7


class Crashes:
    """The crashes that mark an edge.

    Args:
        Z: The features of the latest trials, in order.
        good: Which of them went well; at least one.
        crashed: Which of them crashed.
    """

    def __init__(self, Z: np.ndarray, good: np.ndarray, crashed: np.ndarray) -> None:
        self._good, rows = Z[good], crashed.nonzero()[0]
        gaps = cdist(Z[rows], self._good)
        now = gaps.min(-1)
        then = np.where(good.nonzero()[0] < rows[:, None], gaps, np.inf).min(-1)
        by_chance = np.array([_is_surrounded(z, self._good) for z in Z[rows]])
        is_edge = ~by_chance & (now > _OUTLIVED * np.where(np.isinf(then), now, then))
        if by_chance.any():
            # Where trials are known to fail at random, it takes two to show an edge.
            others = cdist(Z[rows], Z[rows]) + np.diag(np.full(len(rows), np.inf))
            is_edge &= others.min(-1) < now
        self._edges = Z[rows[is_edge]]
        is_rare = len(self._edges) < max(2, _RARE * len(Z)) or by_chance.any()
        self._approach = _APPROACH if is_rare else 0.0

    def allow(self, Z: np.ndarray) -> np.ndarray:
        """Which points go little or no way from their nearest good trial to a crash."""
        start = self._good[cdist(Z, self._good).argmin(-1)]
        allowed = np.ones(len(Z), bool)
        for edge in self._edges:
            way = edge - start
            gone = ((Z - start) * way).sum(-1)
            allowed &= gone <= self._approach * (way**2).sum(-1) + 1e-15
        return allowed
