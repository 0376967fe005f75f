"""Rounding a long history onto a bounded number of points."""

from __future__ import annotations

import numpy as np

from botorch_gittins.model.observations import Observations
from botorch_gittins.utils.rows import group_rows

# Up to this many distinct points are modelled exactly. Of more, the best and the latest
# few stay as they are, and the rest are moved to the centres of cells.
MOST_EXACT, _KEPT, _CELLS = 1000, 32, 896


def cells(Z: np.ndarray, count: int) -> np.ndarray:
    """Each row's cell, of at most `count`. The widest cells are halved first.

    Width is weighed by only the root of a cell's rows, so that a crowd around the best
    point is finely cut and far regions still keep cells of their own.
    """
    cell, size, columns = np.zeros(len(Z), int), 1, np.ascontiguousarray(Z.T)
    squares, rows = columns**2, np.arange(len(Z))
    while size < count:
        members = np.bincount(cell, minlength=size).clip(1)
        mean, power = (
            np.array([np.bincount(cell, z, size) for z in x]) / members
            for x in (columns, squares)
        )
        spread = power - mean**2
        need = spread.max(0) * np.sqrt(members)
        split = np.argsort(-need, kind="stable")[: min(size * 2 // 3 + 1, count - size)]
        if not len(split := split[need[split] > 1e-12]):
            break
        child, axis = np.arange(size), spread.argmax(0)
        child[split] = size + np.arange(len(split))
        above = columns[axis[cell], rows] > mean[axis, np.arange(size)][cell]
        cell, size = np.where(above, child[cell], cell), size + len(split)
    return cell


def centres(data: Observations, cell: np.ndarray) -> np.ndarray:
    """Each cell's mean point, with the commonest value of each category."""
    members = np.bincount(cell).clip(1)
    U = np.stack([np.bincount(cell, u) / members for u in data.U.T], -1)
    for j, count in data.encoding.categories.items():
        votes = np.bincount(
            cell * count + data.U[:, j].astype(int), None, len(U) * count
        )
        U[:, j] = votes.reshape(-1, count).argmax(-1)
    return U


def rounded(data: Observations) -> Observations:
    """The readings, at few enough distinct points for an exact GP."""
    if len(data.y) <= MOST_EXACT:
        return data
    first, group = group_rows(data.U)
    if len(first) <= MOST_EXACT:
        return data
    cell = cells(data.encoding.positions(data.U[first]), _CELLS)[group]
    best = np.argsort(np.nan_to_num(-data.direction * data.y, nan=np.inf))[:_KEPT]
    kept = np.isin(group, np.r_[group[best], group[-_KEPT:]])
    return data._replace(U=np.where(kept[:, None], data.U, centres(data, cell)[cell]))
