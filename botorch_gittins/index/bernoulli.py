"""The exact Gittins index of a Bernoulli arm."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from botorch_gittins.index.bernoulli_lattice import Arms, refine
from botorch_gittins.index.bernoulli_table import beta_arguments, look_up
from botorch_gittins.utils.arguments import Numbers

TOLERANCE = 1e-6
MAX_DEPTH = 100_000
MAX_CELLS = 2e10


def solve_bernoulli(
    alpha: Numbers,
    beta: Numbers,
    *,
    discount: Numbers | None = None,
    horizon: Numbers | None = None,
) -> Tensor:
    r"""The Gittins index of a Beta(alpha, beta) arm, by dynamic programming.

    The result is within about 1e-6 of the true index and carries no gradient.
    Arguments broadcast. The time grows as the horizon, or `1 / (1 - discount)`, to the
    power 1.5; `bernoulli_index` is the quick alternative.

    Args:
        alpha: Wins plus the prior's count (1 for a uniform prior); any positive real.
        beta: Losses plus the prior's count.
        discount: The weight of each pull against the one before, in [0, 1).
        horizon: The pulls left, this one included; a fractional part is the weight of
            one last pull. Give this, `discount` or both.

    Returns:
        The sure reward per pull that is worth as much as the arm.

    Raises:
        ValueError: Past horizon 100,000 or about discount 0.9999, or if the states
            together would take more than a few minutes.

    Example:
        >>> solve_bernoulli(1, 1, discount=0.9)
        tensor(0.7029, dtype=torch.float64)
    """
    given, dtype = beta_arguments(alpha, beta, discount, horizon, allow_both=True)
    columns = torch.broadcast_tensors(
        given["alpha"],
        given["beta"],
        given.get("discount", given["alpha"].new_ones(())),
        given.get("horizon", given["alpha"].new_full((), math.inf)),
    )
    arms = Arms(*(column.flatten() for column in columns))
    _check_size(arms)
    # The table only saves Newton steps: the answer does not depend on the start.
    guesses = [
        look_up(arms.alpha, arms.beta, kind, getattr(arms, kind))
        for kind in ("discount", "horizon")
        if kind in given
    ]
    index = refine(arms, torch.stack(guesses).amin(0), TOLERANCE)
    return index.view(columns[0].shape).to(dtype)


def _check_size(arms: Arms) -> None:
    depth = arms.depth(TOLERANCE)
    if (depth > MAX_DEPTH).any():
        worst = arms.select(depth.argmax())
        future = [f"`horizon` {worst.horizon:.10g}"] * bool(worst.horizon.isfinite())
        future += [f"`discount` {worst.discount:.15g}"] * bool(worst.discount < 1)
        raise ValueError(
            f"{' with '.join(future)} needs a look-ahead of {depth.max():,.0f} pulls, "
            f"and the exact solver's limit is {MAX_DEPTH:,}. Use `bernoulli_index`."
        )
    mean = arms.alpha / (arms.alpha + arms.beta)
    cells = (depth * arms.width(mean, TOLERANCE)).sum()
    if cells > MAX_CELLS:
        raise ValueError(
            f"These {len(depth):,} values of `alpha` and `beta` need {cells:.1e} "
            f"lattice cells, and the exact solver's limit is {MAX_CELLS:.0e} a call. "
            "Pass fewer states, or use `bernoulli_index`."
        )
