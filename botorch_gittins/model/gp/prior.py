"""The default model's prior, tuned on the development half by `benchmarks.tune`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.gp.kernel import Trend

# A context is not searched, so its middle is no better. Time is always extrapolated,
# and with a short length scale a run forgets the drift and falls back to old settings.
_CONTEXT_LENGTH = 0.15
# The spread of the slope along a descriptor of a category.
_DESCRIPTOR_TILT = 0.5
# An initial design spans at least this much of the space.
_USUAL_EXTENT = 0.2
# A column is surveyed once its points span this much, and its slope at most this many
# standard deviations of the readings until then.
_SURVEYED, _STEEPEST = 0.35, 40


def _discrete(encoding: Encoding) -> float:
    return (encoding.spacing[: encoding.parameters] >= 0.1).mean()


@dataclass(frozen=True)
class Prior:
    """Outcomes are warped and standardised, and signed so that larger is better.

    A positive quantity has a mode, and the spread of its logarithm. A name that ends in
    `_by_dim` is a slope in `log(dimensions / 4)`, `_by_count` in `log(clusters / 15)`,
    and `_by_discrete` in the share of columns that have few values.
    """

    # Neighbouring levels stay correlated however few there are.
    length: float = 0.1
    length_by_dim: float = -0.064
    length_by_spacing: float = 0.8
    length_by_category: float = 0.82
    # A few trials say little about which parameters matter, and a run that wrongly
    # rules one out never tests it again. They say more about overall smoothness.
    length_spread: float = 0.32
    common_spread: float = 0.53
    scale: float = 1.4
    scale_by_dim: float = -0.23
    scale_by_discrete: float = -0.16
    scale_spread: float = 0.96
    # A few readings understate the outcomes' spread, so variances are widened by this
    # over the number of separate clusters read.
    inflation: float = 3.3
    inflation_by_dim: float = -0.38
    # Distances over the root of the dimensions: within which points are one cluster,
    # and within which clusters count less in the outcomes' spread.
    cluster: float = 0.02
    crowding: float = 0.038
    # Noise that is constant in the user's units, and noise that is so after the warp.
    noise: float = 0.011
    warped_noise: float = 0.0058
    noise_spread: float = 1.8
    # What a point of a discrete space shares with none of its neighbours.
    roughness: float = 0.0091
    roughness_spread: float = 1.2
    # Trials crowd where results are good, so untried regions are presumed to be worse,
    # and the corners most.
    level: float = -0.24
    level_by_dim: float = -0.5
    level_by_count: float = -0.047
    level_by_discrete: float = 0.21
    level_spread: float = 0.7
    quadratic: float = 0.39
    coarse_quadratic: float = 0.54
    quadratic_spread: float = 0.17
    tilt_spread: float = 0.31
    effect_spread: float = 0.086
    # Bad results tend to be further from the middle than good ones.
    warping: float = 0.19
    warping_spread: float = 0.99

    # The least spread of each column's tilt, which follows from the data.
    steepness: tuple[float, ...] = ()

    def undirected(self, extents: np.ndarray) -> Prior:
        """For a constraint or a cost, which is smoother and slopes more than a reward.

        With a reward's short length scales, a run creeps away from its safe points.
        It often depends on only some parameters, so its length scales are left freer.
        Along a column whose points have a small extent, the slope may be far steeper
        than their readings' spread suggests.
        """
        # A straight line through the readings has a slope of about 3.5 / extent.
        lack = _SURVEYED / extents.clip(1e-9)
        steepness = (12 * (lack - 1)).clip(1, _STEEPEST)
        return replace(
            self,
            length=0.35,
            length_spread=0.9,
            common_spread=0.8,
            tilt_spread=1.0,
            steepness=tuple(steepness),
        )

    def zoomed(self, extent: float) -> Prior:
        """For points that span only `extent` of the space, as after a safe start.

        Their readings understate the outcome's spread, and they are not all one
        cluster.
        """
        if not 0 < (share := extent / _USUAL_EXTENT) < 1:
            return self
        share = max(share, 0.05)
        return replace(
            self,
            cluster=self.cluster * share,
            crowding=self.crowding * share,
            scale=self.scale / share**2,
            scale_spread=self.scale_spread - math.log(share),
            tilt_spread=self.tilt_spread / share,
        )

    def lengths(self, encoding: Encoding) -> np.ndarray:
        """The mode of each column's length scale."""
        base = self.length * (encoding.parameters / 4) ** self.length_by_dim
        gaps = self.length_by_spacing * encoding.spacing
        gaps[list(encoding.context)] += _CONTEXT_LENGTH
        gaps[list(encoding.categories)] = self.length_by_category
        own = (base + gaps[: encoding.parameters]) * math.sqrt(encoding.parameters)
        return np.r_[own, [covariate.length for covariate in encoding.covariates]]

    def variance(self, encoding: Encoding) -> float:
        """The mode of the kernel's scale."""
        discrete = math.exp(self.scale_by_discrete * _discrete(encoding))
        return self.scale * (encoding.parameters / 4) ** self.scale_by_dim * discrete

    def widening(self, encoding: Encoding, clusters: float) -> float:
        return (
            1
            + self.inflation
            * (encoding.parameters / 4) ** self.inflation_by_dim
            / clusters
        )

    def trend(self, encoding: Encoding, clusters: float, directed: bool) -> Trend:
        """The prior of the trend, given how many clusters have been tried."""
        level = self.level + self.level_by_dim * math.log(encoding.parameters / 4)
        level += self.level_by_count * math.log(
            clusters / 15
        ) + self.level_by_discrete * _discrete(encoding)
        source = encoding.source[encoding.source < encoding.parameters]
        ordered = ~np.isin(source, list(encoding.categories))
        slopes = np.where(ordered, self.tilt_spread, self.effect_spread)
        if self.steepness:
            slopes = np.maximum(slopes, np.array(self.steepness)[source] * ordered)
        slopes[encoding.described[: len(source)]] = _DESCRIPTOR_TILT
        gaps = encoding.spacing[source]
        quadratic = np.where(gaps < 0.1, 1, self.coarse_quadratic * (gaps < 1))
        quadratic[np.isin(source, encoding.context)] = 0
        quadratic /= math.sqrt(max(1, (gaps < 1).sum()))
        _, tilts, spreads = np.reshape(encoding.covariates, (-1, 3)).T
        return Trend(
            np.r_[directed * level, directed * self.quadratic, 0 * slopes, tilts],
            np.r_[self.level_spread, self.quadratic_spread, slopes, spreads],
            np.r_[quadratic, 0 * tilts],
        )
