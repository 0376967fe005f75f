"""How to share a batch of pulls among the arms when rewards come only afterwards."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, to_tensor
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.inference.sequential import compare
from botorch_gittins.bandits.policies.base import pulls_left
from botorch_gittins.bandits.policies.traffic import Floor, floors, with_floors
from botorch_gittins.utils.arguments import Numbers, check_future, check_range

# Points on each arm's curve of index against pulls.
_NODES = 32
# Correlated arms are served in turn, in at most this many helpings.
_HELPINGS = 200
# Learning a contrast takes up to this many times the pulls that learning an arm does.
_DILUTION = 2
# A floor is there to keep an arm measured, and the index alone stops well short of a
# verdict. So until the arm is beaten it has this many floors, up to half an even share.
_UNBEATEN = 2.5


def batch_weights(
    belief: Belief,
    pulls: Numbers,
    *,
    discount: float | None = None,
    horizon: float | Tensor | None = None,
    among: Iterable[Arm] | None = None,
    floor: Floor = 0.0,
) -> Tensor:
    """Each arm's share of the next `pulls` pulls, by playing the index through them.

    Every pull goes to the arm with the highest index and is assumed to return what
    the belief expects, which lowers that index. With a horizon, only the pulls after
    the batch can use what it teaches, so the last batch exploits. The rule is
    deterministic, allows for pending pulls, and takes no longer for a larger batch.

    Args:
        belief: The belief before the batch; not changed.
        pulls: The size of the batch. For a batched belief it may be `batch x 1`.
        discount: The weight of each **pull** against the one before, in [0, 1).
        horizon: The pulls to be made in all, counted from the prior as for `Gittins`.
            Give this or `discount`.
        among: The arms to serve, if not all.
        floor: The least share of every arm served, or of some, as in `{"old": 0.05}`.
            From the third period on, an arm that the leader is not yet shown to beat
            gets 2.5 times its floor, up to half an even share.

    Returns:
        Weights that sum to 1, `batch x K`. Arms that are out of the running get 0. A
        pull that is assigned at random by them has its arm's weight as its probability.

    Example:
        >>> batch_weights(BetaBelief(2), 1000, horizon=10_000)
        tensor([0.5000, 0.5000], dtype=torch.float64)
    """
    check_future(discount, horizon)
    size = to_tensor("pulls", pulls)
    check_range("pulls", size, 1, 2**53, remedy="It is the size of the batch.")
    if size.numel() > 1 and size.shape != belief.clock.shape:
        raise ValueError(
            f"`pulls` must be one number, the size of the whole batch, or have shape "
            f"{tuple(belief.clock.shape)}; got shape {tuple(size.shape)}."
        )
    belief = belief.serving(among).as_rewards()
    least, size = floors(belief, floor), size.expand_as(belief.clock)
    if horizon is not None:
        horizon = (pulls_left(horizon, belief) - size + 1).clamp_min(1)
    if not (isinstance(belief, FamilyBelief) and belief.fit.has_periods):
        return with_floors(_play(belief, size, discount, horizon), least)

    # Periods teach only contrasts. So the leader earns no bonus, and the others need
    # it beside them: it gets as much as any, and learning costs twice the pulls.
    means = belief.mean.masked_fill(~belief.servable(), -math.inf)
    leader = means.argmax(-1, keepdim=True)
    leads = torch.zeros_like(means, dtype=torch.bool).scatter(-1, leader, True)
    is_last = horizon is not None and bool((horizon <= size).all())
    if least.any() and leader.numel() == 1 and not is_last:
        least = _until_beaten(belief, int(leader), least)
    horizon = None if horizon is None else 1 + (horizon - 1) / _DILUTION
    discount = None if discount is None else discount**_DILUTION
    shares = _play(belief.sure_of(leads), size, discount, horizon)
    shares = torch.where(leads, shares.amax(-1, keepdim=True), shares)
    return with_floors(shares / shares.sum(-1, keepdim=True), least)


def _until_beaten(belief: FamilyBelief, leader: int, least: Tensor) -> Tensor:
    """The floors, with those of the arms that the verdict still needs raised."""
    fit, arms = belief.fit.finished, np.arange(len(least))
    is_open = arms != leader
    if len(fit.table[1]):
        is_open &= ~compare(fit, leader, arms).beats(0.05)
    raised = (_UNBEATEN * least).clamp_max(0.5 / belief.servable().sum().item())
    raised = least.maximum(raised * torch.from_numpy(is_open))
    return raised if raised.sum() <= 1 else least


def _play(
    belief: Belief, size: Tensor, discount: float | None, horizon: float | Tensor | None
) -> Tensor:
    served = belief.servable()

    def index(start: Belief, extra: Tensor) -> Tensor:
        ahead = start.anticipate(start.pending + extra)
        return ahead.whittle_index(discount=discount, horizon=horizon)

    if not belief.independent:
        helpings = min(math.ceil(size.max()), _HELPINGS)
        given = torch.zeros_like(belief.pending)
        for _ in range(helpings):
            scores = index(belief, given).masked_fill(~served, -math.inf)
            top = (scores == scores.amax(-1, keepdim=True)).double()
            given += top / top.sum(-1, keepdim=True) * size / helpings
        return given / size

    # Independent arms end at a common index, so their curves can be cut at one level.
    steps = torch.linspace(0, 1, _NODES, dtype=size.dtype).view(-1, *[1] * size.dim())
    made = size**steps - 1
    curves = index(belief.replicate(_NODES), made)[..., served]
    first = torch.zeros_like(made[:1])
    shares = torch.zeros_like(belief.pending)
    pulls, curves = torch.cat([first, made + 1]), torch.cat([curves[:1], curves])
    shares[..., served] = _fill(pulls, curves, size)
    return shares


def _fill(pulls: Tensor, curves: Tensor, size: Tensor) -> Tensor:
    """Shares at which falling, piecewise linear curves (`nodes x batch x K`) meet."""
    # A slope a little above rounding error makes equal flat curves share equally.
    scale = curves.abs().amax((0, -1), keepdim=True).clamp_min(1e-200)
    tilt = 1e-14 * torch.arange(len(curves)).double().view(-1, *[1] * size.dim())
    curves = (curves / scale).cummin(0).values - tilt
    width, drop = pulls.diff(dim=0), -curves.diff(dim=0)
    levels = curves.movedim(0, -2).flatten(-2).sort(descending=True).values

    def given(rank: Tensor) -> Tensor:
        above = (curves[:-1] - levels.gather(-1, rank)).div_(drop).clamp_(0, 1)
        return above.mul_(width).sum(0)

    low = torch.zeros_like(size, dtype=torch.long)
    high = low + levels.shape[-1] - 1
    for _ in range(math.ceil(math.log2(levels.shape[-1]))):
        middle = (low + high) // 2
        short = given(middle).sum(-1, keepdim=True) < size
        low, high = middle.where(short, low), high.where(short, middle)
    fewer, more = given(low), given(high)
    spare = size - fewer.sum(-1, keepdim=True)
    shares = fewer.lerp(more, spare / (more - fewer).sum(-1, keepdim=True))
    shares[shares < 1e-12 * size] = 0
    return shares / shares.sum(-1, keepdim=True)
