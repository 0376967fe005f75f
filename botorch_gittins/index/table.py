r"""The Gaussian index by table look-up.

Let `future` be the weight of the pulls after this one: `horizon - 1`, or
`discount / (1 - discount)`. Let `share = variance / (variance + noise_variance)` and
`total = 1 + future`. The bonus is

    sqrt(variance) * b * sqrt((1 + total) share / (1 + total share)) * factor,

where `b` is the exact noise-free bonus. The other terms carry the limits of no noise,
no variance and no future exactly, and leave a smooth `factor` near 1. It is a bicubic
spline in `log(total)` and `log(1 + total share) / log(1 + total)`. The second runs from
0 to 1, so the table has no edge in `n`.
"""

from __future__ import annotations

import io
import math
import os
import zipfile
import zlib
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.index.gaussian import MAX_HORIZON, solve_gaussian
from botorch_gittins.index.improvement import noise_free_bonus
from botorch_gittins.utils.arguments import (
    Numbers,
    as_tensors,
    check_future,
    check_range,
    check_variance,
    chunks,
    one_future_error,
    to_count,
)
from botorch_gittins.utils.files import replace_file

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "data" / "gaussian.npz"
_KINDS = ("horizon", "discount")


def _spline_pieces(nodes: Tensor) -> Tensor:
    """The `pieces x 4 x nodes` map from values to a not-a-knot spline's coefficients.

    Each piece is a cubic in its own coordinate, which runs from 0 to 1.
    """
    h = nodes.diff()[:, None]
    eye = torch.eye(len(nodes), dtype=nodes.dtype)
    rise = eye.diff(dim=0)
    third = rise / h
    system = torch.cat(
        [
            h[:-1] * eye[:-2] + 2 * (h[:-1] + h[1:]) * eye[1:-1] + h[1:] * eye[2:],
            third.diff(dim=0)[[0, -1]],
        ]
    )
    target = torch.cat([6 * third.diff(dim=0), torch.zeros_like(eye[:2])])
    curvature = torch.linalg.solve(system, target)
    left, right = curvature[:-1] * h**2 / 6, curvature[1:] * h**2 / 6
    return torch.stack([eye[:-1], rise - 2 * left - right, 3 * left, right - left], 1)


def _cubic(coefficients: Tensor, x: Tensor) -> Tensor:
    a, b, c, d = coefficients.unbind(-1)
    return a.addcmul(x, b.addcmul(x, c.addcmul(x, d)))


def _totals(max_horizon: float) -> Tensor:
    """Whole numbers whose ratio widens as the factor flattens."""
    totals = [1]
    while totals[-1] < max_horizon:
        ratio = 1.2 if totals[-1] < 100 else 1.45 if totals[-1] < 2e5 else 2.5
        totals.append(max(totals[-1] + 1, round(totals[-1] * ratio)))
    # End exactly at the limit, and keep the last piece from being a sliver.
    totals = [total for total in totals if total * 1.1 < max_horizon]
    return torch.tensor([*totals, math.ceil(max_horizon)], dtype=torch.float64)


def _solve_factors(kind: str, totals: Tensor, columns: int, knots: int) -> Tensor:
    total = totals[:, None]
    position = torch.linspace(0, 1, columns, dtype=torch.float64).clamp_min(1e-9)
    share = torch.expm1(position * total.log1p()) / total
    n = (1 / share[1:, :-1] - 1).abs()
    future = total[1:] - 1
    weighing = total[1:] if kind == "horizon" else future / total[1:]
    bonus = solve_gaussian(n, **{kind: weighing}, knots=knots)  # type: ignore[arg-type]
    relative = torch.ones_like(share)
    relative[0] = share[0].sqrt()
    relative[1:, :-1] = bonus * n.sqrt() / noise_free_bonus(future)
    return relative / ((1 + total) * share / (1 + total * share)).sqrt()


class _Slice(NamedTuple):
    """`b * sqrt(1 + total) * factor` as a spline in the share."""

    total: Tensor
    pieces: int
    piece: Callable[[Tensor], Tensor]
    """Maps the numbers of pieces to their four coefficients."""


class IndexTable:
    """Gaussian Gittins indices for every `n`, up to some horizon and discount.

    The package ships one, which `gaussian_index` reads unless it is given another.
    Make one with `build` or `load`.
    """

    def __init__(self, arrays: dict[str, Tensor]) -> None:
        self._arrays = arrays
        self._pieces = {}
        for kind in _KINDS:
            nodes, factors = arrays[f"{kind}_totals"].log(), arrays[f"{kind}_factors"]
            across = _spline_pieces(torch.arange(factors.shape[1]).double())
            # Indexed by row, column, the power across and the power down.
            down = _spline_pieces(nodes) @ factors
            cells = torch.einsum("rdj,caj->rcad", down, across).contiguous()
            self._pieces[kind] = nodes, cells

    @property
    def max_horizon(self) -> float:
        """The longest horizon covered, and the largest `1 / (1 - discount)`."""
        return min(self._arrays[f"{kind}_totals"][-1].item() for kind in _KINDS)

    @classmethod
    def build(
        cls, max_horizon: float = 1e9, *, resolution: int = 48, knots: int = 64
    ) -> IndexTable:
        """Solve a new table. The defaults give the shipped one, in a few minutes.

        Args:
            max_horizon: The horizon, and the `1 / (1 - discount)`, to cover.
            resolution: The number of spline pieces from no variance to no noise.
            knots: The solver's resolution.
        """
        check_range("max_horizon", max_horizon, 1, MAX_HORIZON / 2)
        resolution = to_count("resolution", resolution, 4, 256)
        totals = _totals(max(max_horizon, 4))
        # Small discounts are not tied to whole totals, and need finer rows.
        fine = torch.logspace(0, 2, 12, 2, dtype=torch.float64)
        arrays = {}
        for kind, rows in zip(
            _KINDS, (totals, torch.cat([fine, totals[4:]])), strict=True
        ):
            arrays[f"{kind}_totals"] = rows
            arrays[f"{kind}_factors"] = _solve_factors(
                kind, rows, resolution + 1, knots
            )
        return cls(arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table to exactly `path`, as a NumPy `.npz` archive."""
        arrays = {name: array.numpy() for name, array in self._arrays.items()}
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, version=FORMAT_VERSION, **arrays)
        replace_file(path, archive.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> IndexTable:
        """Read a saved table. Nothing in the file is unpickled."""
        with Path(path).expanduser().open("rb") as file:
            try:
                return cls(_read(np.lib.npyio.NpzFile(file, allow_pickle=False)))
            except (
                *(ValueError, KeyError, TypeError, OSError, EOFError, RuntimeError),
                *(zipfile.BadZipFile, zlib.error),
            ) as error:
                raise ValueError(
                    f"{os.fspath(path)} is not a usable index table ({error}). Restore "
                    "it from a copy, or make it again with `IndexTable.build`."
                ) from error

    def check_covers(
        self,
        discount: Tensor | float | None = None,
        horizon: Tensor | float | None = None,
    ) -> None:
        """Raise unless one of `discount` and `horizon` is given, and is covered."""
        check_future(discount, horizon)
        remedy = "That is where the index table ends; use a smaller value."
        if horizon is not None:
            check_range("horizon", horizon, 1, self.max_horizon, remedy=remedy)
        elif discount is not None:
            high = 1 - 1 / self.max_horizon
            check_range("discount", discount, 0, high, remedy=remedy)

    def lookup(
        self,
        mean: Numbers,
        variance: Numbers,
        noise_variance: Numbers,
        *,
        discount: Numbers | None = None,
        horizon: Numbers | None = None,
    ) -> Tensor:
        """`gaussian_index` on this table."""
        kind, given = (
            ("discount", discount) if horizon is None else ("horizon", horizon)
        )
        if given is None or (discount is not None and horizon is not None):
            raise one_future_error(discount, horizon)
        (m, v, noise, weighing), dtype = as_tensors(
            mean=mean, variance=variance, noise_variance=noise_variance, **{kind: given}
        )
        check_range("mean", m)
        check_range("noise_variance", noise, 0, remedy="A variance cannot be negative.")
        check_variance(v)
        if weighing.ndim == 0 and not weighing.requires_grad:
            shared = _shared_slice(self, kind, weighing.item(), v.device)
            states = torch.broadcast_tensors(m, v, noise)
            parts = [a + _bonus(b, c, *shared) for a, b, c in chunks(*states)]
        else:
            self.check_covers(**{kind: weighing})
            states = torch.broadcast_tensors(m, v, noise, weighing)
            parts = [
                a + _bonus(b, c, *self._slice(kind, w))
                for a, b, c, w in chunks(*states)
            ]
        return torch.cat(parts).view(states[0].shape).to(dtype)

    def _slice(self, kind: str, weighing: Tensor) -> _Slice:
        """The table at one discount or horizon, or at one for each state."""
        nodes, cells = (x.to(weighing.device) for x in self._pieces[kind])
        future = weighing - 1 if kind == "horizon" else weighing / (1 - weighing)
        t = future.log1p()
        row = torch.bucketize(t.detach().contiguous(), nodes[1:-1], right=True)
        x = ((t - nodes[row]) / (nodes[row + 1] - nodes[row])).unsqueeze(-1)
        b = (noise_free_bonus(future) * (2 + future).sqrt()).unsqueeze(-1)
        count = cells.shape[1]

        def piece(i: Tensor) -> Tensor:
            return b * _cubic(cells.flatten(0, 1).index_select(0, row * count + i), x)

        return _Slice(1 + future, count, piece)


@lru_cache(maxsize=4096)
@torch.inference_mode(False)
def _shared_slice(
    table: IndexTable, kind: str, weighing: float, device: torch.device
) -> _Slice:
    """One slice for many states, with its pieces worked out in advance."""
    table.check_covers(**{kind: weighing})
    total, count, piece = table._slice(
        kind, torch.tensor(weighing, dtype=torch.float64, device=device)
    )
    pieces = piece(torch.arange(count, device=device))
    return _Slice(total, count, partial(pieces.index_select, 0))


def _bonus(
    variance: Tensor,
    noise: Tensor,
    total: Tensor,
    count: int,
    piece: Callable[[Tensor], Tensor],
) -> Tensor:
    variance = variance.clamp_min(0)
    # With nothing unknown, any noise gives 0; unit noise gives it a finite gradient.
    spread = variance + noise
    spread.masked_fill_(spread == 0, 1)
    reach = total * variance
    position = (reach / spread).log1p() * (count / total.log1p())
    i = position.detach().long().clamp_max_(count - 1)
    scale = variance / (spread + reach).sqrt_()
    return scale * _cubic(piece(i), position - i)


def _read(archive: np.lib.npyio.NpzFile) -> dict[str, Tensor]:
    version = archive["version"].item()
    if version != FORMAT_VERSION:
        raise ValueError(
            f"it has format {version} and this release reads {FORMAT_VERSION}; "
            "upgrade botorch_gittins"
        )
    arrays: dict[str, Tensor] = {}
    for kind in _KINDS:
        names = f"{kind}_totals", f"{kind}_factors"
        totals, factors = (torch.from_numpy(archive[n]).double() for n in names)
        if not (
            totals.ndim == 1
            and factors.ndim == 2
            and len(totals) == len(factors)
            and min(factors.shape) >= 4
            and totals[0] == 1
            and (totals.diff() > 0).all()
            and math.isfinite(totals[-1] + factors.sum())
            and (factors > 0).all()
        ):
            raise ValueError(f"its {kind} entries are malformed")
        arrays.update(zip(names, (totals, factors), strict=True))
    return arrays


@cache
@torch.inference_mode(False)
def shipped_table() -> IndexTable:
    """The table in the package, read on first use."""
    return IndexTable.load(SHIPPED)


def gaussian_index(
    mean: Numbers,
    variance: Numbers,
    noise_variance: Numbers,
    *,
    discount: Numbers | None = None,
    horizon: Numbers | None = None,
    table: IndexTable | None = None,
) -> Tensor:
    r"""The Gittins index of an arm whose mean is believed to be `N(mean, variance)`.

    It is the sure reward per pull that is worth as much as pulling the arm with the
    right to switch later.

    Args:
        mean: The belief's mean.
        variance: The belief's variance; 0 gives the mean.
        noise_variance: The variance of one pull's noise; may be 0.
        discount: The weight of each pull relative to the one before, in [0, 1).
        horizon: The pulls left, this one included; 1 gives the mean. Give this or
            `discount`.
        table: A table to read in place of the shipped one.

    Returns:
        The index, broadcast over the arguments and differentiable in them.

    Example:
        >>> gaussian_index(0.0, 1.0, 1.0, horizon=100)
    """
    return (table or shipped_table()).lookup(
        mean, variance, noise_variance, discount=discount, horizon=horizon
    )
