r"""The Whittle index of an arm whose mean is a Gaussian random walk.

The walk gains variance `q` at every step, whether the arm is pulled or not. With unit
noise and a sure reward of 0, an arm believed to be `N(m, v)` is worth the larger of

    pull = m + discount * E[V(m + s Z, v / (1 + v) + q)],   s^2 = v^2 / (1 + v)
    rest = discount * V(m, v + q)

and its bonus is minus the `m` at which they are equal. A resting arm grows more
uncertain, so the states form no chain: the recursion sweeps a grid of variances, with a
spline on each side of `m = 0`. The table holds the bonus as a share of Gittins'.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from scipy.interpolate import CubicSpline as Spline
from scipy.ndimage import map_coordinates, spline_filter
from torch import Tensor

from botorch_gittins.index.improvement import normal_pdf
from botorch_gittins.index.interpolants import CubicSpline
from botorch_gittins.index.table import SHIPPED, gaussian_index
from botorch_gittins.utils.arguments import (
    Numbers,
    as_tensors,
    check_future,
    check_range,
)

SHARES = SHIPPED.with_name("restless.npy")
# The table's axes: the logarithms of `q`, of the future over the memory, and of the
# variance over its least. A slower walk is the slowest of these, speeded up.
_DRIFTS = np.linspace(math.log(3e-4), math.log(3e2), 13)
_FUTURES = np.linspace(math.log(2**-8), math.log(2**6), 15)
_VARIANCES = np.linspace(0, 14, 57)
_KNOTS, _REACH = 40, 5.0


def _least_variance(q: Any) -> Any:
    """Where the variance of an arm that is always pulled settles."""
    return (q + (q * q + 4 * q) ** 0.5) / 2


def _memory(q: Any) -> Any:
    """About how many steps a pull stays informative for."""
    return 1 + q**-0.5


def _smoothing(points: Tensor, sd: Tensor, spline: CubicSpline) -> Tensor:
    """The map from values at `[sites, -sites]` to their expectations about `points`."""
    eye = torch.eye(len(spline.sites), dtype=torch.float64)
    expect = spline.fit(eye, 0 * eye[:, :1])
    right, left = (
        expect((sign * points).expand(len(eye), -1), sd.expand(len(eye), 1))
        for sign in (1, -1)
    )
    # Each side is continued flat beyond 0, so the value there is counted twice.
    right[0] -= 1
    return torch.cat([right, left]).T


def solve_restless(q: float, discount: float) -> tuple[Tensor, Tensor]:
    """A grid of variances, and the bonus at each, for unit noise."""
    spline, total = CubicSpline(_KNOTS, torch.device("cpu")), 1 / (1 - discount)
    least = _least_variance(q)
    v = least * torch.from_numpy(_VARIANCES).exp()[:, None]
    across = Spline(_VARIANCES, np.eye(len(v)))

    def width(v: Tensor) -> Tensor:
        return _REACH * (v + q * total).sqrt()

    # The unknown is `V - total * max(m, 0)`, which vanishes on both sides.
    m = width(v) * torch.cat([spline.sites, -spline.sites])
    actions = []
    for after, sd, pays in (
        (v / (1 + v) + q, v / (1 + v).sqrt(), 1),
        (v + q, 0 * v, 0),
    ):
        sd, reach = sd.maximum(1e-9 * width(v)), width(after)
        mix = across((after / least).log().clamp(0, _VARIANCES[-1])[:, 0])
        blocks = [
            _smoothing(*x, spline) for x in zip(m / reach, sd / reach, strict=True)
        ]
        positive = m * torch.special.ndtr(m / sd) + sd * normal_pdf(m / sd)
        now = pays * m + total * (discount * positive - m.clamp_min(0))
        later = discount * reach * torch.from_numpy(mix) / width(v).T
        actions.append((now, torch.stack(blocks), later))

    def worth(action: int, values: Tensor) -> Tensor:
        now, blocks, later = actions[action]
        return now + (blocks @ (later @ values)[..., None])[..., 0]

    values = torch.zeros_like(m)
    for _ in range(math.ceil(5 * total) + 5):
        pull = worth(0, values)
        values = pull.maximum(worth(1, values))
    # An arm that rests at the boundary is pulled next, which leaves no kink to cross.
    gains = (pull - worth(1, pull))[:, _KNOTS:].numpy()
    roots = [Spline(spline.sites, gain).roots(extrapolate=False)[0] for gain in gains]
    return v[:, 0], width(v)[:, 0] * torch.tensor(roots)


def build_shares() -> np.ndarray:
    """Solve the table."""
    shares = np.empty((len(_DRIFTS), len(_FUTURES), len(_VARIANCES)), np.float32)
    for i, j in np.ndindex(shares.shape[:2]):
        q = math.exp(_DRIFTS[i])
        discount = 1 / (1 + math.exp(-_FUTURES[j]) / _memory(q))
        v, bonus = solve_restless(q, discount)
        shares[i, j] = bonus / gaussian_index(0.0, v, 1.0, discount=discount)
    # The top of the grid, where variances cannot grow, comes out a little high.
    return shares.clip(max=1)


@cache
def _coefficients() -> np.ndarray:
    # Continuing the table in a straight line keeps the spline from flattening its
    # edges.
    shares = np.pad(np.load(SHARES), 4, "reflect", reflect_type="odd")
    return spline_filter(shares.astype(float))


def restless_bonus(
    bonus: Callable[..., Tensor],
    v: Tensor,
    q: Tensor,
    discount: Tensor | float | None,
    horizon: Tensor | float | None,
) -> Tensor:
    """Whittle's bonus, from a function that gives Gittins' for a discount or horizon.

    The variance `v` and the drift `q` are in units of the noise. A horizon counts as
    the discount with half as much future.
    """
    drifts, q = q > 0, q.clamp_min(1e-60)
    # The index no longer grows once the future is this long.
    most = math.exp(_FUTURES[-1]) * _memory(q)
    if horizon is None:
        assert discount is not None
        future = most.clamp_max(discount / (1 - discount))
        steady = bonus(discount=future / (1 + future))
    else:
        future = most.clamp_max((horizon - 1) / 2)
        steady = bonus(horizon=1 + 2 * future)
    logs = torch.broadcast_tensors(q, future / _memory(q), v / _least_variance(q))
    places = [
        4 + np.interp(x.detach().log().cpu().numpy().ravel(), axis, range(len(axis)))
        for x, axis in zip(logs, (_DRIFTS, _FUTURES, _VARIANCES), strict=True)
    ]
    shares = map_coordinates(_coefficients(), places, prefilter=False)
    return steady * v.new_tensor(shares).view(logs[0].shape).where(drifts, 1)


def whittle_index(
    mean: Numbers,
    variance: Numbers,
    noise_variance: Numbers,
    drift_variance: Numbers,
    *,
    discount: Numbers,
) -> Tensor:
    """The Whittle index of an arm whose mean wanders; `gaussian_index` if it does not.

    It is the sure reward at which pulling and resting for a step are worth the same.

    Args:
        mean: The belief's mean.
        variance: The belief's variance.
        noise_variance: The variance of one pull's noise; positive.
        drift_variance: The variance that the arm's mean gains in each step.
        discount: The weight of each step relative to the one before, in [0, 1).

    Returns:
        The index, broadcast over the arguments. It carries no gradient.

    Example:
        >>> whittle_index(0.0, 1.0, 1.0, 0.01, discount=0.99)
    """
    tensors, dtype = as_tensors(
        mean=mean,
        variance=variance,
        noise_variance=noise_variance,
        drift_variance=drift_variance,
        discount=discount,
    )
    m, v, noise, drift, gamma = (x.detach() for x in tensors)
    check_future(gamma, None)
    check_range("noise_variance", noise, 0, open_low=True)
    check_range("drift_variance", drift, 0, remedy="Give the square of a step's sd.")
    steady = partial(gaussian_index, 0.0, v, noise)
    return (m + restless_bonus(steady, v / noise, drift / noise, gamma, None)).to(dtype)
