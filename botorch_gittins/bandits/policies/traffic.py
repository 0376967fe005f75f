"""Floors on the arms' shares, a visitor's arm, and whether a split was followed."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from typing import TypeAlias
from uuid import UUID

import numpy as np
import torch
from scipy.special import bdtr, bdtrc
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.utils.arguments import check_range

Floor: TypeAlias = float | Mapping[Arm, float]
# The chance that a sound batch is warned of.
_FALSE_ALARM = 1e-4


def floors(belief: Belief, floor: Floor) -> Tensor:
    """Each arm's least share. An arm that is not being served has none."""
    least = torch.zeros(len(belief.arms), dtype=torch.float64)
    named = floor.items() if isinstance(floor, Mapping) else [(None, floor)]
    for arm, share in named:
        check_range("floor", share, 0, 1, remedy="It is a share of the traffic.")
        least[slice(None) if arm is None else belief.positions("floor", arm)] = float(
            share
        )
    least *= belief.servable()
    if least.sum() > 1 + 1e-9:
        raise ValueError(
            f"`floor` {floor} adds up to {least.sum():.3g}. Keep it within 1."
        )
    return least


def with_floors(shares: Tensor, least: Tensor) -> Tensor:
    """Raise shares to their floors, out of what the others have above theirs."""
    if not least.any():
        return shares
    above = (shares - least).clamp_min(0)
    return least + above / above.sum(-1, keepdim=True).clamp_min(1e-300) * (
        1 - least.sum()
    ).clamp_min(0)


def arm_of(key: str | int, seed: object, chances: np.ndarray) -> int:
    """A visitor's arm, by rendezvous hashing: a race in which their luck is fixed."""
    if not isinstance(key, str | int | np.integer | UUID):
        raise TypeError(f"`key` must be a string or an integer; got {key!r}.")
    digest = hashlib.blake2b(f"{seed} {key}".encode(), digest_size=16).digest()
    # A bit generator's own stream is the same in every version of NumPy.
    bits = np.random.PCG64(int.from_bytes(digest)).random_raw(len(chances))
    return int((chances / -np.log((bits // 2**12 + 0.5) / 2**52)).argmax())


def check_traffic(
    arms: Sequence[object], received: np.ndarray, asked: np.ndarray
) -> None:
    """Warn if random assignment by the weights `asked` would not give such pulls."""
    total, counts, share = (
        round(received.sum()),
        received.round().astype(int),
        asked / asked.sum(),
    )
    chance = np.minimum(bdtr(counts, total, share), bdtrc(counts - 1, total, share))
    if 2 * len(arms) * chance[worst := chance.argmin()] < _FALSE_ALARM:
        warnings.warn(
            f"Arm {arms[worst]!r} was to get {share[worst]:.1%} of the batch, and got "
            f"{counts[worst] / total:.1%} of {total:,} pulls. Check the assignment and "
            "the logging: if pulls were lost selectively, the comparison is biased.",
            stacklevel=3,
        )
