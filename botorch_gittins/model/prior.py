"""The prior of the strategies' GP, tuned on the development half of the benchmarks."""

from __future__ import annotations

import math

import torch

from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.hyperparameters import Prior


def default_prior(encoding: Encoding, direction: float) -> Prior:
    """`direction` is 1 if larger outcomes are better, -1 if smaller are, else 0."""
    spacing = torch.from_numpy(encoding.spacing[encoding.source])
    fine = (spacing < 0.1).to(spacing)
    return Prior(
        # Neighbouring levels stay correlated however few there are.
        lengths=(0.16 + 1.2 * spacing) * math.sqrt(encoding.dim),
        # A few trials say little about which parameters matter, and a run that wrongly
        # rules one out never tests it again. They say more about overall smoothness.
        length_spread=0.3,
        common_spread=0.6,
        scale=0.8,
        scale_spread=1.0,
        noise=0.04,
        noise_spread=1.7,
        dome=fine / fine.sum().clamp_min(1).sqrt(),
        # Trials crowd where results are good, and users centre the box on what they
        # believe in: untried places, and the corners most, are presumed to be worse.
        trend=(-0.5 * direction, 0.3 * direction),
        trend_spread=(0.7, 0.25),
    )
