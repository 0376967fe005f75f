r"""The scale on which the GP works.

Readings are first mapped to `u` in [0, 1], from the worst to the best. Then

    z = -log(1 - (1 - exp(-bend)) u) / bend

also runs from 0 to 1. A positive `bend` spreads out the good readings and gathers the
bad ones, with an edge at `1 / expm1(bend)` beyond the best. A negative one does the
reverse, and 0 leaves them as they are. Finally `z` is standardised.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

# Nearer to 0 than this, the formulas of a warped belief would lose their precision.
_LEAST_BEND = 1e-3


class Bent(NamedTuple):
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


def bent(u: np.ndarray, bend: float, reference: Reference) -> Bent:
    """Warp `u`, and standardise it."""
    bend = bend if abs(bend) > _LEAST_BEND else 0.0
    reach = -math.expm1(-bend)

    def warp(u: np.ndarray) -> np.ndarray:
        return np.log1p(-reach * u) / -bend if bend else u

    z = warp(reference.u)
    centre = float(reference.weights @ z)
    sd = (
        math.hypot(math.sqrt(reference.weights @ (z - centre) ** 2), reference.least_sd)
        or 1.0
    )
    z = ((z if u is reference.u else warp(u)) - centre) / sd
    if not bend:
        return Bent(z, np.full(len(u), 1 / sd), centre, sd, 0.0)
    left = math.exp(-bend * centre)
    slope = reach / (bend * sd) / (1 - reach * u)
    return Bent(z, slope, (1 - left) / reach, bend * sd * left / reach, -reach / left)
