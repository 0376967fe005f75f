r"""Rebuilds the shipped table: `python -m botorch_gittins.index.bernoulli_build`.

Nodes with up to `EXACT` pulls to come are solved on the lattice. The others are
extrapolated through the `worth` of the future that an index implies,

    worth * E[(theta - index)+] = index - mean,    theta ~ Beta(alpha, beta),

which is the number of later pulls that would justify the index if one pull revealed
`theta`. For long futures it grows almost in proportion to the ratio, whatever the
skew of the arm, and its growth hardly depends on counts that are large.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from scipy import special
from scipy.optimize import elementwise
from torch import Tensor

from botorch_gittins.index.bernoulli_lattice import Arms, refine
from botorch_gittins.index.bernoulli_table import (
    ALPHA,
    BETA,
    RATIO,
    TABLE_PATH,
    encode,
    odds_scale,
)

EXACT = {"horizon": 14_000, "discount": 1_500}
_TOLERANCE = 1e-4
# Counts may be lowered to this, and no further, without changing how the worth grows.
_LARGE_COUNT = 30


def solve_nodes(
    kind: str, alpha: Tensor, beta: Tensor, log_ratio: Tensor, guess: Tensor
) -> Tensor:
    """The table's entries at the given nodes, from a guess at them."""
    count = alpha + beta
    later = log_ratio.exp() * (count + 1)
    if kind == "horizon":
        arms = Arms(alpha, beta, torch.ones_like(later), 1 + later)
    else:
        arms = Arms(alpha, beta, later / (1 + later), torch.full_like(later, math.inf))
    scale = odds_scale(alpha, beta).log()
    start = (alpha + beta * (guess + scale).sigmoid()) / count
    index = refine(arms, start, _TOLERANCE)
    # An index within rounding of its mean, or of 1, says nothing about the odds.
    gaps = torch.stack([index - alpha / count, 1 - index])
    odds = (gaps[0] / gaps[1]).log() - scale
    return torch.where(gaps.amin(0) > 1e-15 * index, odds, guess)


def _log_worth(log_odds: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    bonus = b / (a + b) * special.expit(log_odds)
    index, gap = a / (a + b) + bonus, b / (a + b) * special.expit(-log_odds)
    # Each form of E[(theta - index)+] cancels at the other end of the interval.
    excess = np.where(
        index < 0.5,
        a / (a + b) * special.betaincc(a + 1, b, index)
        - index * special.betaincc(a, b, index),
        gap * special.betainc(b, a, gap) - b / (a + b) * special.betainc(b + 1, a, gap),
    )
    return np.log(bonus) - np.log(excess.clip(1e-300))


def solve_table(kind: str) -> Tensor:
    """The entries within reach of the lattice; the others are NaN."""
    alpha, beta = torch.meshgrid(ALPHA.nodes().exp(), BETA.nodes().exp(), indexing="ij")
    ratios = RATIO.nodes()
    table = alpha.new_full((*alpha.shape, len(ratios)), math.nan)
    for k, log_ratio in enumerate(ratios):
        near = log_ratio.exp() * (alpha + beta + 1) <= EXACT[kind]
        if k < 3:
            guess = log_ratio - odds_scale(alpha, beta).log() - (beta / alpha).log1p()
        else:
            # Continue the parabola through the last three nodes.
            powers = torch.linalg.vander(ratios[k - 3 : k] - log_ratio)
            guess = table[..., k - 3 : k] @ powers.inverse()[0]
        table[..., k][near] = solve_nodes(
            kind, alpha[near], beta[near], log_ratio, guess[near]
        )
    return table


def extrapolate(table: np.ndarray, guide: np.ndarray | None = None) -> np.ndarray:
    """Fill the entries that `solve_table` left out.

    Past the last solved state, the worth grows as it does in the full table `guide`.
    """
    table = table.copy()
    grid = torch.meshgrid(ALPHA.nodes().exp(), BETA.nodes().exp(), indexing="ij")
    alpha, beta = (counts.numpy() for counts in grid)
    scale = odds_scale(*grid).log().numpy()
    rows, columns = np.indices(alpha.shape)
    caps = [c for c in beta[0] if c >= _LARGE_COUNT]
    worth = np.full_like(table, np.nan)
    ratios = RATIO.nodes().numpy()
    # How fast the slope of the log worth falls to 1, as seen in the Gaussian index.
    fading = (8 / ratios.clip(8)) ** 1.3
    for k in range(len(ratios)):
        far = np.isnan(table[..., k])
        solved = worth[..., k]
        solved[~far] = _log_worth(
            (table[..., k] + scale)[~far], alpha[~far], beta[~far]
        )
        if not far.any():
            continue
        slope = (worth[..., k - 1] - worth[..., k - 3]) / (
            ratios[k - 1] - ratios[k - 3]
        )
        slope = 1 + (slope - 1) * (fading[k - 1] + fading[k]) / (2 * fading[k - 2])
        rise = slope * (ratios[k] - ratios[k - 1])
        if guide is not None:
            pair = np.moveaxis(guide[..., k - 1 : k + 1], -1, 0) + scale
            rise = np.diff(_log_worth(pair, alpha, beta), axis=0)[0]
        # Better, where there is one: the largest solved state with capped counts.
        for cap in caps:
            i = np.minimum(rows, np.searchsorted(alpha[:, 0], cap * 1.01) - 1)
            j = np.minimum(columns, np.searchsorted(beta[0], cap * 1.01) - 1)
            rise = np.where(far[i, j], rise, (solved - worth[..., k - 1])[i, j])
        worth[..., k] = worth[..., k - 1] + rise
        last = (table[..., k - 1] + scale)[far]
        root = elementwise.find_root(
            lambda y, a, b, target: _log_worth(y, a, b) - target,
            (last - 1, last + 2),
            args=(alpha[far], beta[far], worth[..., k][far]),
            tolerances={"xatol": 1e-6},
        )
        table[..., k][far] = root.x - scale[far]
    return table


if __name__ == "__main__":
    horizon = extrapolate(solve_table("horizon").numpy())
    # A discount's lattice is deeper, and so is solved for smaller ratios only.
    discount = extrapolate(solve_table("discount").numpy(), horizon)
    np.savez_compressed(TABLE_PATH, horizon=encode(horizon), discount=encode(discount))
