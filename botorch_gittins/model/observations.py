"""One metric's readings, and their summary point by point."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from botorch_gittins.model.encoding import Covariate, Encoding
from botorch_gittins.utils.rows import group_rows


class Observations(NamedTuple):
    """One metric's readings, in the user's units."""

    U: np.ndarray
    """The `n x d` unit coordinates of their points."""
    y: np.ndarray
    """NaN where the trial failed."""
    variance: np.ndarray
    """Their noise variances, NaN where they are to be inferred."""
    pulls: np.ndarray
    """How many pulls each is the mean of."""
    encoding: Encoding
    direction: float = 0.0
    """1 if larger readings are better, -1 if smaller ones are, else 0."""

    def only(self, rows: np.ndarray | slice) -> Observations:
        U, y, variance, pulls = (x[rows] for x in self[:4])
        return Observations(U, y, variance, pulls, self.encoding, self.direction)

    def extended(self, columns: np.ndarray, covariate: Covariate) -> Observations:
        """With further columns, which have that prior."""
        more, old = columns.shape[-1], self.encoding
        covariates = old.covariates + (covariate,) * more
        encoding = replace(old, dim=old.dim + more, covariates=covariates)
        return self._replace(U=np.c_[self.U, columns], encoding=encoding)


class Averages(NamedTuple):
    """Repeats averaged in the user's units, before any warp could shrink a loss.

    A point has two rows if only some of its readings state their noise.
    """

    Z: np.ndarray
    """The features."""
    y: np.ndarray
    stated: np.ndarray
    """The variance of `y` if its readings state their noise, else 0."""
    share: np.ndarray
    """The variance of `y` over that of one pull if they do not, else 0."""
    scatter: np.ndarray
    """The weighted sum of squares about `y` of readings that state no noise."""
    readings: np.ndarray
    """Their number."""
    pulls: np.ndarray
    misfit: np.ndarray
    """Minus twice the log density of the scatter of readings that state their noise."""

    def only(self, rows: np.ndarray) -> Averages:
        return Averages(*(x[rows] for x in self))

    def scaled(self, low: float, width: float) -> Averages:
        """The summary of `(readings - low) / width`."""
        repeats = np.where(self.share, 0, self.readings - 1)
        return self._replace(
            y=(self.y - low) / width,
            stated=self.stated / width**2,
            scatter=self.scatter / width**2,
            misfit=self.misfit - 2 * repeats * np.log(width),
        )


def pool(data: Observations) -> tuple[Averages, np.ndarray]:
    """The summary, and the row of it that each reading went into."""
    inferred = np.isnan(data.variance)
    first, group = group_rows(np.c_[data.U, inferred])

    def total(x: np.ndarray) -> np.ndarray:
        return np.bincount(group, x)

    count, free = np.bincount(group), inferred[first]
    variance = np.nan_to_num(data.variance)
    # Repeats that differ by more than their standard errors allow have more noise than
    # they state. That keeps a standard error of 0 from outvoting all the others.
    plain = data.y - data.y[first][group]
    plain -= (total(plain) / count)[group]
    excess = total(plain**2) / np.maximum(count - 1, 1) - total(variance) / count
    least = 1e-22 * (np.ptp(data.y) or 1) ** 2
    variance = variance + excess.clip(least)[group]
    weight = np.where(inferred, data.pulls, 1 / variance)
    precision = total(weight)
    shift = total(weight * (data.y - data.y[first][group])) / precision
    y = data.y[first] + shift
    scatter = total(weight * (data.y - y[group]) ** 2)
    misfit = scatter + np.log(precision) - total(np.log(weight))
    return Averages(
        data.encoding.features(data.U[first]),
        y,
        np.where(free, 0, (1 / precision - least).clip(0)),
        np.where(free, 1 / precision, 0),
        np.where(free, scatter, 0),
        count,
        total(data.pulls),
        np.where(free, 0, misfit),
    ), group
