r"""The scale on which the GP works.

Readings are first mapped to `u` in [0, 1], from the worst to the best. Then

    z = -log(1 - (1 - exp(-warping)) u) / warping

also runs from 0 to 1. A positive `warping` spreads out the good readings and gathers
the bad ones, with an edge at `1 / expm1(warping)` beyond the best. A negative one does
the reverse, and 0 leaves them as they are. Finally `z` is standardised.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

# Nearer to 0 than this, the formulas of a warped belief would lose their precision.
_LEAST_WARPING = 1e-3


class Standardised(NamedTuple):
    """Standardised readings, with `u = anchor + warp(unit * z, curvature)`."""

    z: np.ndarray
    slope: np.ndarray
    """Of `z` against `u`."""
    anchor: float
    unit: float
    curvature: float


class Reference(NamedTuple):
    """The readings that set the standardisation, and weights that sum to 1."""

    u: np.ndarray
    weights: np.ndarray
    least_sd: float


def standardise(u: np.ndarray, warping: float, reference: Reference) -> Standardised:
    """Warp `u`, and standardise it."""
    warping = warping if abs(warping) > _LEAST_WARPING else 0.0
    reach = -math.expm1(-warping)

    def warp(u: np.ndarray) -> np.ndarray:
        return np.log1p(-reach * u) / -warping if warping else u

    z = warp(reference.u)
    centre = float(reference.weights @ z)
    sd = (
        math.hypot(math.sqrt(reference.weights @ (z - centre) ** 2), reference.least_sd)
        or 1.0
    )
    z = ((z if u is reference.u else warp(u)) - centre) / sd
    if not warping:
        return Standardised(z, np.full(len(u), 1 / sd), centre, sd, 0.0)
    left = math.exp(-warping * centre)
    slope = reach / (warping * sd) / (1 - reach * u)
    return Standardised(
        z, slope, (1 - left) / reach, warping * sd * left / reach, -reach / left
    )
