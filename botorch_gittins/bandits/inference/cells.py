"""Sufficient statistics of rewards, one cell an arm."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


def ratio(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and 0 where `bottom` is."""
    return top / np.where(bottom > 0, bottom, np.inf)


class Cells(NamedTuple):
    """Arrays whose last dimension runs over arms."""

    pulls: np.ndarray
    reward: np.ndarray
    weight: np.ndarray
    """The pulls whose noise is the arm's own."""
    total: np.ndarray
    """Their reward."""
    precision: np.ndarray
    """The summed precision of the pulls whose noise was stated."""
    precise_total: np.ndarray
    """Their reward, each weighed by its precision."""
    scatter: np.ndarray
    """A sum of squares that measures the noise."""
    freedom: np.ndarray
    """Its degrees of freedom."""

    @classmethod
    def empty(cls, arms: int) -> Cells:
        return cls(*np.zeros((len(cls._fields), arms)))

    def plus(self, other: Cells) -> Cells:
        """Both together. How far their means are apart is further scatter."""
        both = Cells(*map(np.add, self, other))
        gap = ratio(self.total, self.weight) - ratio(other.total, other.weight)
        weight = ratio(self.weight * other.weight, both.weight)
        return both._replace(
            scatter=both.scatter + weight * gap**2, freedom=both.freedom + (weight > 0)
        )

    def grouped(self, group: np.ndarray, size: int) -> Cells:
        """The `size` cells made by adding each of these to that of its `group`."""
        sums = Cells(*(np.bincount(group, x, size).astype(float) for x in self))
        # Late rewards come with no pulls, and are no repeat.
        total = np.bincount(group, self.total * (self.weight > 0), size)
        gap = ratio(self.total, self.weight) - ratio(total, sums.weight)[group]
        rows = np.bincount(group, self.weight > 0, size)
        return sums._replace(
            scatter=sums.scatter + np.bincount(group, self.weight * gap**2, size),
            freedom=sums.freedom + (rows - 1).clip(0),
        )

    def only(self, rows: np.ndarray) -> Cells:
        return Cells(*(x[..., rows] for x in self))

    def evidence(self, dispersion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of ordinary pulls that each cell is worth, and their reward."""
        return (
            self.weight + dispersion * self.precision,
            self.total + dispersion * self.precise_total,
        )


def joined(parts: list[Cells]) -> Cells:
    return Cells(*np.concatenate(parts, -1))
