r"""The stopping problem of one Beta arm, on its lattice of wins and losses.

Against a sure reward `level`, let `V(d, k)` be the most that the arm can still gain
after `d` more pulls of which `k` were wins. With `p = (alpha + k) / (alpha + beta + d)`
and `w(d)` the weight of that pull,

    V(d, k) = max(0, w(d) (p - level) + p V(d + 1, k + 1) + (1 - p) V(d + 1, k)).

The index is the level at which the second term is 0 at the root. That term is convex
in the level, and its slope is minus the weighted number of pulls, so Newton's method
converges from any start (it is Dinkelbach's method for the best reward per pull).

Only a band of states around `p = level` is stored. Outside it the decision is settled
for good, and `V` is `max(0, p - level)` times the remaining weight.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The band is placed afresh every so many pulls; in between, a step is pure slicing.
_BLOCK = 16
# Lattice cells that one step works on: enough to hide the overhead, and in cache.
_CELLS = 20_000
# Newton needs about log2(horizon) steps from the worst start; the rest is rounding.
_MOST_STEPS = 40


class Arms(NamedTuple):
    """Vectors of equal length. `discount` may be 1 and `horizon` infinite, not both."""

    alpha: Tensor
    beta: Tensor
    discount: Tensor
    horizon: Tensor

    def select(self, rows: Tensor) -> Arms:
        return Arms(*(column[rows] for column in self))

    def depth(self, tolerance: float) -> Tensor:
        """Pulls to look ahead. What is learnt later is worth under `tolerance`."""
        # So late a lesson is small as well as discounted, hence the square root.
        faded = -math.log(2 * math.sqrt(tolerance)) / self.discount.log().abs()
        return torch.minimum(faded + 4, self.horizon).ceil()

    def pulls_left(self, done: float) -> Tensor:
        """Total weight of the pulls after the first `done`, the next counting 1."""
        left = (self.horizon - done).clamp(0, 1e300)
        whole = left.floor()
        last = self.discount**whole
        series = torch.where(self.discount < 1, (1 - last) / (1 - self.discount), whole)
        return series + last * (left - whole)

    def band(
        self, level: Tensor, done: float, tolerance: float
    ) -> tuple[Tensor, Tensor]:
        """The fewest and most wins, in `done` pulls, that leave the decision open."""
        count = self.alpha + self.beta + done
        # A discount is a random horizon, with a longer tail than a fixed one.
        ratio = self.pulls_left(done) * (1 + (self.discount < 1)) / count.clamp_min(1)
        learnt = ratio / (1 + ratio)
        variance = level * (1 - level) * count * learnt

        def reach(z: Tensor | float) -> Tensor:
            return z * variance.sqrt() + z * z * learnt / 3 + 1.5

        centre = level * count - self.alpha
        below = reach((2 * (2 + ratio).log()).sqrt())
        above = reach(math.sqrt(-2 * math.log(tolerance)) - 1.4)
        return (
            (centre - below).clamp(0, done).floor(),
            (centre + above).clamp(0, done).ceil(),
        )

    def width(self, level: Tensor, tolerance: float) -> Tensor:
        """Roughly how many states a step of the recursion holds for each arm."""
        depth = self.depth(tolerance)
        count = self.alpha + self.beta + depth / 2
        variance = level * (1 - level) / (1 / count + 1 / self.pulls_left(0))
        return torch.minimum(6 * variance.sqrt(), depth) + _BLOCK


def newton_step(arms: Arms, level: Tensor, depth: int, tolerance: float) -> Tensor:
    """Reward per pull, less `level`, of the best rule that learns for `depth` pulls."""
    count = arms.alpha + arms.beta
    one = torch.ones_like(level)

    def settled(wins: Tensor, done: int) -> Tensor:
        gain = (arms.alpha + wins) / (count + done) - level
        weight = (gain > 0) * arms.discount**done * arms.pulls_left(done)
        return torch.stack([gain * weight, weight])

    # `state` is `2 x band x arms`: V, and the weighted number of pulls that earn it.
    state, first = None, torch.zeros_like(level)
    for start in reversed(range(0, depth, _BLOCK)):
        end = min(start + _BLOCK, depth)
        low, high = arms.band(level, start, tolerance)
        width = int((high - low).max()) + 1
        low = low.clamp_max(start + 1 - width)
        wins = low + torch.arange(width + end - start, device=low.device)[:, None]
        later = settled(wins, end)
        if state is not None:
            place = (wins - first).long()
            stored = place.clamp(0, state.shape[1] - 1)
            known = state.gather(1, stored.expand(2, -1, -1))
            later = torch.where(stored == place, known, later)
        state, first, alpha = later, low, arms.alpha + wins

        done = torch.arange(start, end, dtype=low.dtype, device=low.device)[:, None]
        weight = arms.discount**done * (arms.horizon - done).clamp(0, 1)
        shift = weight[:, None, None] * torch.stack([-level, one])[:, None]
        steps = zip(range(start, end), count + done, weight, shift, strict=True)
        for pulls, total, w, offset in reversed(list(steps)):
            p = alpha[: state.shape[1] - 1] / total
            state = torch.lerp(state[:, :-1], state[:, 1:], p).add_(offset)
            value = state[0].addcmul_(p, w)
            if pulls:  # The first pull is not optional.
                state[1].mul_(value.relu_().sign())
    assert state is not None
    return state[0, 0] / state[1, 0]


def refine(arms: Arms, level: Tensor, tolerance: float) -> Tensor:
    """The index of each arm, by Newton's method from the guess `level`."""
    level = level.clone()
    depth, width = arms.depth(tolerance), arms.width(level, tolerance)
    mean = 1 / (1 + arms.beta / arms.alpha)
    # Arms of like depth and width share a pass, so that little of it is wasted.
    tier = depth.log2().ceil()
    for rows in (torch.where(tier == t)[0] for t in tier.unique()):
        rows = rows[width[rows].argsort()]
        for _ in range(_MOST_STEPS):
            batch = (width[rows].cumsum(0) / _CELLS).long()
            sizes = batch.unique_consecutive(return_counts=True)[1].tolist()
            step = torch.cat(
                [
                    newton_step(
                        arms.select(r), level[r], int(depth[r].max()), tolerance
                    )
                    for r in rows.split(sizes)
                ]
            )
            level[rows] = (level[rows] + step).clamp(0, 1)
            # A step this small leaves a far smaller error. Scaling by the bonus
            # keeps the indices of rare events accurate too.
            bonus = (level - mean).minimum(1 - level)[rows].abs()
            rows = rows[step.abs() > 40 * tolerance * bonus + 1e-14 * level[rows]]
            if not len(rows):
                break
    return level
