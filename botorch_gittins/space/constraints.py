"""Linear constraints on parameters, and moving points onto them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

# Rounding excuses at most this share of a sum.
_MOST_ROUNDING = 0.01


def _half_digit(X: np.ndarray) -> np.ndarray:
    """Half the last decimal place that each row is written to, `n x 1`."""
    half = np.zeros((len(X), 1))
    for digits in range(6, -1, -1):
        half[(abs(X.round(digits) - X) < 1e-10).all(-1)] = 0.5 * 10.0**-digits
    return half


@dataclass(frozen=True)
class Polytope:
    """The points of a box with `A x <= b`, or `A x = b` in the rows marked `equal`."""

    A: np.ndarray
    b: np.ndarray
    equal: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def _tolerance(self) -> np.ndarray:
        """Relative for small numbers; never as much as the 1e-8 that Ax allows."""
        size = abs(self.A) @ np.maximum(abs(self.low), abs(self.high))
        return 9e-9 * np.minimum(size, 1)

    def contains(self, X: np.ndarray, rounded: np.ndarray | None = None) -> np.ndarray:
        """Which rows are inside. The columns `rounded` may be off by their last digit.

        That lets in a mixture written as 33.3, 33.3 and 33.3, for a sum of 100.
        """
        excess, tolerance = X @ self.A.T - self.b, self._tolerance
        excess = np.where(self.equal, abs(excess), excess)
        inside = excess <= tolerance
        if rounded is not None:
            rounding = _half_digit(X[:, rounded]) * abs(self.A[:, rounded]).sum(-1)
            most = _MOST_ROUNDING * np.maximum(abs(X) @ abs(self.A).T, abs(self.b))
            inside |= (excess < rounding - tolerance) & (excess <= most + tolerance)
        return inside.all(-1)

    def depth(self) -> np.ndarray:
        """The most slack that each inequality can have in the box."""
        least = np.minimum(self.A * self.low, self.A * self.high).sum(-1)
        return np.where(self.equal, 0, (self.b - least).clip(0))

    def project(
        self, X: np.ndarray, movable: np.ndarray, slack: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Move `movable` columns a short way, so that each row has at least `slack`.

        Each step is the least one, in units of the box, that meets the constraints
        broken so far. A column that it pushes out of the box stays on the box's face.
        Two opposite inequalities therefore act as an equality. Points that cannot be
        mended are returned broken.
        """
        X, width, b = X.copy(), self.high - self.low, self.b - slack
        norms = np.linalg.norm(self.A * width, axis=-1).clip(1e-300)
        directions = self.A * width / norms[:, None]
        free = np.tile(movable, (len(X), 1))
        held = np.tile(self.equal, (len(X), 1))
        for _ in range(sum(self.A.shape) + 1):
            excess = X @ self.A.T - b
            broken = np.where(self.equal, abs(excess), excess) > self._tolerance / 100
            rows = (broken & (free @ (self.A != 0).T)).any(-1).nonzero()[0]
            if not len(rows):
                break
            held |= broken
            M = directions * held[rows, :, None] * free[rows, None, :]
            gram = M @ M.transpose(0, 2, 1) + 1e-12 * np.eye(len(self.b))
            pull = np.linalg.solve(gram, (excess * held / norms)[rows, :, None])
            moved = X[rows] - width * (pull * M).sum(1)
            X[rows] = moved.clip(self.low, self.high)
            free[rows] &= X[rows] == moved
        return X
