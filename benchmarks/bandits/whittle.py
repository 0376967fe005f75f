"""The Whittle index by brute force, which shares no code with the solver."""

from __future__ import annotations

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.special import ndtr


def brute_force(variance: float, drift: float, discount: float) -> float:
    """The bonus for unit noise: value iteration over cells of means and variances."""
    total = 1 / (1 - discount)
    least = (drift + (drift**2 + 4 * drift) ** 0.5) / 2
    v = np.geomspace(least, 3 * variance + 6 * drift * total, 60)
    m = np.sinh(np.linspace(-3.5, 3.5, 601)) / np.sinh(3.5)
    m *= 6 * (variance + drift * total) ** 0.5
    # Each row gives the expectation of the broken line through the values at `m`.
    gap, sd = m[:, None] - m[1:-1], (v / (1 + v) ** 0.5)[:, None, None]
    hinge = (
        gap * ndtr(gap / sd) + sd * np.exp(-((gap / sd) ** 2) / 2) / (2 * np.pi) ** 0.5
    )
    hinge = (hinge - gap.clip(0)).astype(np.float32)
    blend = RegularGridInterpolator([np.log(v)], np.eye(len(v)), "cubic")
    pulled, rested = (
        blend(np.log(x.clip(v[0], v[-1]))[:, None])
        for x in (v / (1 + v) + drift, v + drift)
    )
    value = np.zeros((len(v), len(m)))
    for _ in range(int(6 * total)):
        after = pulled @ value
        bends = np.diff(np.diff(after) / np.diff(m)).astype(np.float32)
        pull = m + discount * (after + (hinge @ bends[..., None])[..., 0])
        rest = discount * rested @ value
        value = np.maximum(pull, rest)
    gain = blend([np.log(variance)])[0] @ (pull - rest)
    return -np.interp(0, np.maximum.accumulate(gain), m).item()
