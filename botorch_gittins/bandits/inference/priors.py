r"""Learning the arms' common level, and the spread between them.

For the evidence, each arm's average is taken to be normal about a common level, with
its own sampling variance plus a spread `tau^2`. The level has a flat prior and `tau` a
wide one, on a grid. Each `tau` gives a conjugate posterior, and these are mixed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from botorch_gittins.bandits.inference.cells import ratio
from botorch_gittins.bandits.inference.noise import NoiseLaw

_NODES = np.linspace(0, 1, 14)
# The median of `tau`, as a share of the level, or of the noise if the level is
# arbitrary.
_TYPICAL = 0.2


class Learnt(NamedTuple):
    """Each arm's posterior, `batch x K`."""

    mean: np.ndarray
    variance: np.ndarray
    shared: np.ndarray
    """The further variance that comes from the level, which the arms have in common."""
    evidence: np.ndarray
    """How much likelier the data are than under the stated prior, in nats."""


def learn_prior(
    weight: np.ndarray,
    total: np.ndarray,
    dispersion: np.ndarray,
    law: NoiseLaw,
    stated: tuple[np.ndarray, np.ndarray],
) -> Learnt:
    """From each arm's evidence, and the means and variances of the stated prior."""

    def summed(x: np.ndarray) -> np.ndarray:
        return x.sum(-1, keepdims=True)

    y, seen, level = (
        ratio(total, weight),
        weight > 0,
        law.level(weight, total, dispersion),
    )
    error = dispersion * law(level) / np.where(seen, weight, 1)
    nodes = _NODES.reshape(-1, *[1] * y.ndim)
    if law.constant:
        unit, width = np.sqrt(dispersion.mean(-1, keepdims=True) * law(level)), 2.5
        top = np.maximum(
            30, 3 * np.abs((y - level) * seen).max(-1, keepdims=True) / unit
        )
        size = top * 1e-4**nodes
        guess = summed(stated[0] * seen) / summed(seen).clip(1)
        room = 6 * (
            np.sqrt(stated[1].max(-1, keepdims=True)) + abs(level - guess) + unit
        )
    else:
        unit, width = level * (1 - level / law.support[1]), 1.2
        size, room = 6 * 1e-3**nodes, 10 * unit
    tau = unit * size
    belief = -2.5 * np.log1p((np.log(size / _TYPICAL) / width) ** 2 / 4)
    belief -= np.logaddexp.reduce(belief, 0)

    precision = seen / (tau**2 + error)
    known = summed(precision).clip(1e-300)
    centre = summed(precision * y) / known
    misfit = summed(precision * (y - centre) ** 2 + seen * np.log(tau**2 + error))
    fit = belief - (misfit + np.log(known / (2 * np.pi))) / 2 - np.log(room)
    overall = np.logaddexp.reduce(fit, 0)
    chance = np.exp(fit - overall)
    spread = stated[1] + error
    rival = -summed(seen * ((y - stated[0]) ** 2 / spread + np.log(spread))) / 2

    centre = law.inside(centre, level)
    bend = dispersion * law.square
    # A prior needs some strength for its variance to exist.
    count = np.maximum(
        dispersion * law(centre) / tau**2 + bend, 3 * bend.clip(0) - bend.clip(None, 0)
    )
    means = (count * centre + total) / (count + weight)
    mean = (chance * means).sum(0)
    variances = dispersion * law(means) / (count + weight - bend) + (means - mean) ** 2
    shared = (chance * (count / (count + weight)) ** 2 / known).sum(0)
    evidence = np.where(seen.any(-1, keepdims=True), overall - rival, -np.inf)
    # One arm alone says nothing of the spread, and so must say more of the level.
    evidence -= 2 * (summed(seen) == 1)
    return Learnt(mean, (chance * variances).sum(0), shared, evidence)
