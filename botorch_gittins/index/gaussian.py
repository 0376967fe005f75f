"""The Gittins bonus of a Gaussian arm, from the dynamic program itself."""

from __future__ import annotations

import math
from collections import deque

import torch
from torch import Tensor

from botorch_gittins.index.interpolants import INTERPOLANTS, Interpolant
from botorch_gittins.index.recursion import backward_pass, learning_end
from botorch_gittins.utils.arguments import (
    Numbers,
    as_tensors,
    check_future,
    check_range,
)
from botorch_gittins.utils.rows import unique_rows

MAX_HORIZON = 2e9
MAX_CHAINS = 20_000
# Outside this range of n, the bonus equals its limiting power law to eight digits.
_N_RANGE = (1e-8, 1e18)
# States up to this many pulls apart share a backward pass.
_SPAN = 256
# Chains run this many at a time, which keeps a stage in the processor's cache.
_BATCH = 32


def _states(
    n: Numbers, discount: Numbers | None, horizon: Numbers | None
) -> tuple[tuple[Tensor, ...], torch.dtype]:
    """Check and broadcast the arguments; no discount is 1, no horizon infinite."""
    (state, gamma, pulls), dtype = as_tensors(
        n=n,
        discount=1.0 if discount is None else discount,
        horizon=math.inf if horizon is None else horizon,
    )
    check_future(
        None if discount is None else gamma,
        None if horizon is None else pulls,
        allow_both=True,
    )
    check_range("n", state, 0, open_low=True, remedy="It is noise_variance / variance.")
    if (pulls != pulls.round()).any():
        raise ValueError(
            f"`horizon` must be a whole number of pulls; got {horizon}. Round it, or "
            "use `gaussian_index`, which interpolates."
        )
    check_range(
        "min(horizon, 1 / (1 - discount))",
        torch.minimum(pulls, 1 / (1 - gamma)),
        high=MAX_HORIZON,
        remedy="Use a shorter horizon or a smaller discount.",
    )
    return torch.broadcast_tensors(
        state.detach(), gamma.detach(), pulls.detach()
    ), dtype


def _interpolant(name: str, knots: int, device: torch.device) -> Interpolant:
    if name not in INTERPOLANTS:
        raise ValueError(
            f"`interpolant` must be one of {list(INTERPOLANTS)}; got {name!r}."
        )
    check_range("knots", knots, 16, 256, remedy="The default suits most uses.")
    return INTERPOLANTS[name](int(knots), device)


@torch.no_grad()
def solve_gaussian(
    n: Numbers,
    *,
    discount: Numbers | None = None,
    horizon: Numbers | None = None,
    interpolant: str = "spline",
    knots: int = 64,
) -> Tensor:
    r"""The Gittins index of an arm with posterior `N(0, 1 / n)` and unit noise.

    States a whole number of pulls apart share one backward pass. The result carries no
    gradient; `gaussian_index` has one, and is far quicker.

    Args:
        n: `noise_variance / variance`, any positive real.
        discount: The weight of each pull relative to the one before, in [0, 1).
        horizon: The whole number of pulls left, this one included. Give `discount`,
            `horizon` or both.
        interpolant: `"spline"` or `"squared_exponential"`.
        knots: The resolution of the value function and of the blocks of far pulls.

    Returns:
        `bonus(n)`, broadcast over `n`, `discount` and `horizon`.

    Example:
        >>> solve_gaussian(1.0, discount=0.99)
    """
    (asked, gamma, pulls), dtype = _states(n, discount, horizon)
    model = _interpolant(interpolant, knots, asked.device)
    if asked.numel() == 0:
        return asked.to(dtype)
    # Rounding grows as the horizon over n; the power law takes over before it shows.
    rounding = (1e-19 * torch.minimum(pulls, 1 / (1 - gamma))).sqrt()
    state = asked.clamp(*_N_RANGE).maximum(rounding)
    # States with the same key lie on one chain, `offset` pulls after the key's n.
    offset = (state % _SPAN).floor()
    keys = torch.stack([state - offset, gamma, pulls + offset], -1).reshape(-1, 3)
    state, offset = state.reshape(-1), offset.reshape(-1)
    keys, chain = unique_rows(keys)
    if len(keys) > MAX_CHAINS:
        raise ValueError(
            f"`n`, `discount` and `horizon` need {len(keys):,} backward passes; the "
            f"limit is {MAX_CHAINS:,}. Use `gaussian_index` for this many states."
        )

    def extreme(of: Tensor, which: str) -> Tensor:
        return of.new_zeros(len(keys)).scatter_reduce(
            0, chain, of, which, include_self=False
        )

    first = extreme(offset, "amin")
    starts = torch.stack([extreme(state, "amin"), keys[:, 1], keys[:, 2] - first], -1)
    offset = (offset - first[chain]).long()
    spans = extreme(offset, "amax")
    bonus = state.new_zeros(len(keys), _SPAN)
    for rows in learning_end(starts[:, 1], starts[:, 2], 0).argsort().split(_BATCH):
        start, gammas, horizons = starts[rows].split(1, -1)
        span = int(spans[rows].max())
        last = deque(backward_pass(start, gammas, horizons, span, model), span + 1)
        for k, (boundary, _) in enumerate(reversed(last)):
            bonus[rows, k] = (boundary.abs() / (1 + start)).squeeze(-1)

    ratio = state.view(asked.shape) / asked
    tails = torch.where(ratio > 1, ratio.sqrt(), ratio)
    return (bonus[chain, offset].view(asked.shape) * tails * (gamma > 0)).to(dtype)


@torch.no_grad()
def arm_value(
    mean: Numbers,
    n: float,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    interpolant: str = "spline",
    knots: int = 64,
) -> Tensor:
    """The value of pulling a `N(mean, 1 / n)` arm once, then stopping optimally.

    It crosses zero at minus the bonus. The other arguments are `solve_gaussian`'s.
    """
    (means,), dtype = as_tensors(mean=mean)
    check_range("n", n, *_N_RANGE)
    start, gamma, pulls = (
        x.reshape(1, 1).to(means) for x in _states(n, discount, horizon)[0]
    )
    model = _interpolant(interpolant, knots, means.device)
    for _, stage in deque(backward_pass(start, gamma, pulls, 0, model), 1):
        value = stage.value(means.reshape(1, -1) * (1 + n)) / (1 + n)
        return value.view(means.shape).to(dtype)
    return means.to(dtype)
