r"""The backward pass of the Gaussian dynamic program.

With unit noise and a sure reward of 0, an arm with posterior `N(m, 1 / n)` is worth

    V_n(m) = max(0, m + discount * E[V_{n+1}(m + s Z)]),   s^2 = 1 / (n (n + 1)),

and its bonus is minus the boundary: the `m` at which the second term crosses 0. What
is interpolated is `V` less the value of pulling for ever, which decays to 0.

Far from the states asked for, pulls are taken in blocks that grow geometrically, so a
pass has a number of stages logarithmic in the horizon. Stopping only between blocks
overshoots the boundary. A Gaussian walk's overshoot has a quarter of the variance of
its step, which costs `|m| / 4` for each extra pull in the block; stopping refunds it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_gittins.index.interpolants import Expectation, Interpolant

# Learning is ignored after this many multiples of 1 / (1 - discount).
_TIME_CONSTANTS = 12
# The knots reach this many standard deviations of the mean's remaining movement.
_REACH = 5.0
# The mean overshoot of a Gaussian walk in steps, -zeta(1/2) / sqrt(2 pi).
_OVERSHOOT = 0.5826
# The refund's next-order term, fitted to passes that take every pull singly.
_SECOND_ORDER = 0.86


@dataclass(frozen=True)
class Stage:
    """The value of pulling in one stage of a batch of chains."""

    expectation: Expectation
    origin: Tensor
    width: Tensor
    sd: Tensor
    weight: Tensor

    def option(self, mean: Tensor) -> Tensor:
        """What the right to stop later is worth at `chains x points` means."""
        return self.expectation((mean - self.origin).div_(self.width), self.sd)

    def value(self, mean: Tensor) -> Tensor:
        """The value of pulling for ever, plus that right."""
        return self.option(mean).addcmul_(self.weight, mean)


def learning_end(discount: Tensor, horizon: Tensor, span: int) -> Tensor:
    """The last pull, counted from 0, after which a decision is still modelled."""
    return torch.minimum(horizon - 1, (span + _TIME_CONSTANTS / (1 - discount)).ceil())


def _pull_counts(end: float, span: int, decay: float, resolution: float) -> list[int]:
    """Pulls made before each stage: one by one through `span`, then in blocks.

    Blocks grow faster still as the discount, `1 - decay`, makes their errors fade.
    """
    counts = [0]
    while counts[-1] < end:
        past = max(0, counts[-1] - span)
        block = past / resolution * math.exp(past * decay / 4)
        counts.append(counts[-1] + max(1, round(block)))
    return counts


def _weight(discount: Tensor, pulls: Tensor) -> Tensor:
    """The sum of `discount ** k` over `k < pulls`."""
    geometric = -torch.expm1(torch.xlogy(pulls, discount)) / (1 - discount)
    return torch.where(discount == 1, pulls, geometric)


def _crossing(
    value: Callable[[Tensor], Tensor], level: Tensor, guess: Tensor, sd: Tensor
) -> Tensor:
    """Where a convex, rising function that bends on the scale `sd` meets `level`.

    Halley's method on three-point differences; a warm start needs one step.
    """
    gap = 0.01 * sd
    stencil = torch.cat([-gap, torch.zeros_like(gap), gap], -1)
    for _ in range(100):
        low, mid, high = value(guess + stencil).sub_(level).split(1, -1)
        slope = high - low
        newton = 2 * mid / slope
        bend = (newton * (high + low - 2 * mid) / slope).clamp_(-0.5, 0.5)
        step = newton / (1 - bend)
        guess = guess.addcmul(gap, step, value=-1)
        if step.abs_().max() < 1:
            return guess
    raise RuntimeError("The stopping boundary did not converge; raise `knots`.")


def backward_pass(
    n: Tensor, discount: Tensor, horizon: Tensor, span: int, interpolant: Interpolant
) -> Iterator[tuple[Tensor, Stage]]:
    """Run a batch of chains backwards; the last `span + 1` stages are single pulls.

    Args:
        n: `chains x 1` first states.
        discount: `chains x 1` discounts, 1 for none.
        horizon: `chains x 1` pulls left in the first states, infinite for no end.
        span: How many states after the first are wanted.
        interpolant: The model of the value function.

    Yields:
        Each stage with its boundary. Means and values are in units of `1 / (1 + n)`.
    """
    end = learning_end(discount, horizon, span)
    counts = _pull_counts(
        end.max().item(), span, 1 - discount.max().item(), 1.5 * len(interpolant.sites)
    )
    made = torch.minimum(n.new_tensor(counts)[:, None, None], end)
    # A chain shorter than the longest idles, on dummy pulls, until its last stage.
    idle = made.diff(dim=0) == 0
    block = made.diff(dim=0).clamp_min(1)
    later = discount**block * _weight(discount, horizon - made[1:])
    total = _weight(discount, block) + later

    def movement(pulls: Tensor) -> Tensor:
        """The standard deviation of the mean's change over the next `pulls`."""
        state = n + made[:-1]
        return (1 + n) * (pulls / state / (state + pulls)).sqrt()

    steps = movement(block)
    useful = torch.minimum(horizon - made[:-1] - 1, 3 / (1 - discount))
    single = block.rsqrt()
    lead = _SECOND_ORDER * (block - single) - _OVERSHOOT * (1 - single)
    stages = zip(
        *(steps, movement(useful.clamp_min(1)), idle, discount**block, later, total),
        *((block - 1) / 4, steps * lead / 4),
        strict=True,
    )

    boundary, width = torch.zeros_like(n), torch.ones_like(n)
    ratio = torch.full_like(n, -0.3)
    values = n.new_zeros(len(n), len(interpolant.sites))
    for sd, scale, wait, decay, after, weight, extra, rest in reversed(list(stages)):
        expectation = interpolant.fit(values * decay, -after * width)
        stage = Stage(expectation, boundary, width, sd / width, weight)
        guess = ratio * scale
        boundary = _crossing(stage.value, rest - extra * guess, guess, sd)
        ratio = boundary / scale
        boundary = boundary.masked_fill(wait, 0)
        width = _REACH * scale - boundary
        values = stage.option(boundary.addcmul(width, interpolant.sites))
        values.masked_fill_(wait, 0)
        yield boundary, stage
