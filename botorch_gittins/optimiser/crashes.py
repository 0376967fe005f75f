"""Keeping a cautious run back from the settings at which it has crashed.

A crash gives no reading, so no GP can see the next one coming. What is known is that an
edge lies between the good trials and the crash. Take it to be a plane, with a normal
`w` and an offset that is uniform between `max(w . good)` and `w . crash`. Averaging
over a sample of normals gives the chance that another point is beyond it too.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

# The chance of a crash that a trial may take while crashes are rare, and after that.
_BOLD, _WARY = 0.2, 0.002
# They are no longer rare from the second on, if they are over this share of the trials.
_RARE = 0.03
# A crash is put down to chance once good trials have come this much nearer to it.
_OUTLIVED = 0.1
# A lone crash that has held a run up for this many trials is given another chance.
_STALLED = 15


@cache
def _normals(dim: int) -> np.ndarray:
    """Unit vectors. Most are sparse, since an edge often has one or two causes."""
    rng = np.random.default_rng(0)
    counts = rng.geometric(0.5, (512, 1))
    is_used = rng.random((512, dim)).argsort(-1) < counts
    W = rng.standard_normal((512, dim)) * is_used
    return W / np.linalg.norm(W, axis=-1, keepdims=True)


class Crashes:
    """The edges that some crashes mark.

    Args:
        Z: The features of the latest trials, in order.
        crashed: Which of them crashed; some, but not all.
    """

    def __init__(self, Z: np.ndarray, crashed: np.ndarray) -> None:
        good, crashes = Z[~crashed], Z[crashed]
        distances = cdist(crashes, good)
        nearest = distances.min(-1)
        ways = (crashes - good[distances.argmin(-1)]) / nearest.clip(1e-300)[:, None]
        self._W = np.vstack([_normals(Z.shape[-1]), ways])
        self._reach = (good @ self._W.T).max(0)
        gaps = (crashes @ self._W.T - self._reach).clip(0)

        # No plane parts a crash from good trials that surround it.
        is_random = gaps.max(-1) < 1e-9
        is_earlier = np.flatnonzero(~crashed) < np.flatnonzero(crashed)[:, None]
        at_the_time = np.where(is_earlier, distances, np.inf).min(-1)
        is_outlived = nearest < _OUTLIVED * np.nan_to_num(at_the_time, posinf=0)
        is_edge = ~is_random & ~is_outlived
        if is_random.any():
            # Where trials are known to fail at random, it takes two to show an edge.
            is_edge &= np.sort(cdist(crashes, crashes), -1)[:, :2][:, -1] < nearest
        is_rare = is_edge.sum() < max(2, _RARE * len(Z))
        if is_rare and not crashed[-_STALLED:].any():
            # A coarse grid has no point part of the way to a crash.
            is_lone = (cdist(crashes, crashes) <= nearest[:, None]).sum(-1) == 1
            is_edge &= ~(is_lone & (nearest == at_the_time))
        self._gaps = _merged(gaps[is_edge])
        self._most = _BOLD if is_rare or is_random.any() else _WARY

    def allow(self, Z: np.ndarray) -> np.ndarray:
        """Which points are unlikely enough to be beyond each edge."""
        beyond = (Z @ self._W.T - self._reach).clip(0)
        allowed = np.ones(len(Z), bool)
        for gaps in self._gaps:
            allowed &= np.minimum(beyond, gaps).sum(-1) <= self._most * gaps.sum()
        return allowed


def _merged(crashes: np.ndarray) -> list[np.ndarray]:
    """Each edge's gaps. Crashes that one plane explains share an edge."""
    edges: list[np.ndarray] = []
    for gaps in crashes:
        for i, edge in enumerate(edges):
            if (shared := np.minimum(edge, gaps)).sum() > 0.1 * min(
                edge.sum(), gaps.sum()
            ):
                edges[i] = shared
                break
        else:
            edges.append(gaps)
    return edges


def beyond_hull(Z: np.ndarray, good: np.ndarray) -> np.ndarray:
    """About how far points lie outside the convex hull of `good`; negative inside."""
    W = _normals(Z.shape[-1])[:128]
    return (Z @ W.T - (good @ W.T).max(0)).max(-1)
