r"""The Bernoulli index by interpolation in a shipped table.

The table's axes are the logarithms of `alpha`, `beta` and

    ratio = (pulls after this one) / (alpha + beta + 1),

where a discount stands for `discount / (1 - discount)` further pulls. It holds the
logarithm of the odds `(index - mean) / (1 - index)`, divided by `odds_scale`. At a
fixed ratio this has a limit as either count tends to 0 or to infinity, so a bounded
table covers every state, and any interpolated value lies between the mean and 1.
"""

from __future__ import annotations

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from botorch_gittins.utils.arguments import (
    Numbers,
    as_tensors,
    check_future,
    check_range,
)

TABLE_PATH = Path(__file__).parent / "data" / "bernoulli.npz"
_QUANTUM = 2.0**-15
_PADDING = 4
_ORDER = 2


class Axis(NamedTuple):
    """Logarithms `centre + scale * sinh(step * i / scale)`, `i` from `low` to `high`.

    The nodes are closest at moderate counts, where the index has the sharpest kinks.
    """

    centre: float
    scale: float
    step: float
    low: int
    high: int

    def nodes(self) -> Tensor:
        i = torch.arange(self.low, self.high + 1, dtype=torch.float64)
        return self.centre + self.scale * torch.sinh(self.step * i / self.scale)

    @property
    def start(self) -> float:
        return self.centre + self.scale * math.sinh(self.step * self.low / self.scale)

    def position(self, value: Tensor) -> Tensor:
        x = ((value - self.centre) / self.scale).clamp_(-1e3, 1e3)
        # This is asinh, whose own kernel is not vectorised.
        i = (x + (x * x + 1).sqrt_()).log_().mul_(self.scale / self.step)
        return i.clamp_(self.low, self.high).sub_(self.low)


ALPHA = Axis(0.0, 4.0, 0.27, -27, 27)
BETA = Axis(1.5, 2.5, 0.24, -20, 22)
RATIO = Axis(4.0, 5.0, 0.36, -27, 28)


def beta_arguments(
    alpha: Numbers,
    beta: Numbers,
    discount: Numbers | None,
    horizon: Numbers | None,
    *,
    allow_both: bool = False,
) -> tuple[dict[str, Tensor], torch.dtype]:
    """Check a Bernoulli index's arguments; return those given, and the result dtype."""
    future = {"discount": discount, "horizon": horizon}
    given = {"alpha": alpha, "beta": beta}
    given |= {name: value for name, value in future.items() if value is not None}
    tensors, dtype = as_tensors(**given)
    found = {name: t.detach() for name, t in zip(given, tensors, strict=True)}
    check_future(found.get("discount"), found.get("horizon"), allow_both=allow_both)
    for name, outcomes in (("alpha", "wins"), ("beta", "losses")):
        remedy = f"Add the prior's count, 1 if it is uniform, to the {outcomes}."
        check_range(name, found[name], 0, 1e300, open_low=True, remedy=remedy)
    return found, dtype


def odds_scale(alpha: Tensor, beta: Tensor) -> Tensor:
    """About `sd / (1 - mean)` for large counts, and about the mean for small ones."""
    return alpha / (alpha + beta) * (1 / (1 + alpha) + 1 / (1 + beta)).sqrt()


def encode(table: np.ndarray) -> np.ndarray:
    """Round a table and difference it along the ratio, so that it compresses well."""
    return np.diff(np.round(table / _QUANTUM), prepend=0).astype(np.int32)


def shipped(kind: str) -> np.ndarray:
    """The table for a `"discount"` or a `"horizon"`: `alpha x beta x ratio`."""
    with np.load(TABLE_PATH) as tables:
        return tables[kind].cumsum(-1) * _QUANTUM


@cache
def _spline(kind: str) -> np.ndarray:
    # Odd reflection continues the slope at each edge.
    padded = np.pad(shipped(kind), _PADDING, mode="reflect", reflect_type="odd")
    return ndimage.spline_filter(padded, _ORDER)


def look_up(alpha: Tensor, beta: Tensor, kind: str, future: Tensor) -> Tensor:
    """The index from checked float64 tensors; `future` is a discount or a horizon."""
    later = future - 1 if kind == "horizon" else future / (1 - future)
    count = alpha + beta
    log_alpha, log_ratio = alpha.log(), (later / (count + 1)).log()
    # Below the table, the odds depend on alpha and the ratio through their product,
    # and are proportional to it once the ratio is below the table too.
    inside = log_ratio + (log_alpha - ALPHA.start).clamp_max(0)
    inside = inside.clamp_min(RATIO.start)
    position = torch.stack(
        torch.broadcast_tensors(
            ALPHA.position(log_alpha), BETA.position(beta.log()), RATIO.position(inside)
        )
    )
    stored = ndimage.map_coordinates(
        _spline(kind),
        position.add_(_PADDING).reshape(3, -1).cpu().numpy(),
        order=_ORDER,
        mode="mirror",
        prefilter=False,
    )
    log_odds = torch.from_numpy(stored).to(inside.device).view(inside.shape)
    log_odds += log_ratio - inside + odds_scale(alpha, beta).log()
    return (alpha + beta * log_odds.sigmoid_()) / count


def bernoulli_index(
    alpha: Numbers,
    beta: Numbers,
    *,
    discount: Numbers | None = None,
    horizon: Numbers | None = None,
) -> Tensor:
    r"""The Gittins index of a Beta(alpha, beta) arm, at a cost that never varies.

    For `alpha` from 0.01 up, the error is under 1% of the posterior's standard
    deviation up to horizon 10,000 and discount 0.999, and a few percent beyond. The
    bonus stops growing past `6e9 (alpha + beta + 1)` pulls.

    Arguments broadcast; the result carries no gradient.

    Args:
        alpha: Wins plus the prior's count (1 for a uniform prior); any positive real.
        beta: Losses plus the prior's count.
        discount: The weight of each pull against the one before, in [0, 1).
        horizon: The pulls left, this one included. Give this or `discount`.

    Returns:
        The sure reward per pull that is worth as much as the arm.

    Example:
        >>> bernoulli_index([2, 11], [3, 10], horizon=100).argmax()
        tensor(0)
    """
    given, dtype = beta_arguments(alpha, beta, discount, horizon)
    kind = "horizon" if discount is None else "discount"
    return look_up(given["alpha"], given["beta"], kind, given[kind]).to(dtype)
