"""Conversion and checking of the numbers that users pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

Numbers: TypeAlias = Tensor | np.ndarray | float | Sequence[Any]


def as_tensors(**named: Numbers) -> tuple[list[Tensor], torch.dtype]:
    """Convert arguments to float64 tensors on one device, without broadcasting.

    Returns:
        The tensors in the order given, and the dtype that the result should have:
        that of the floating-point tensors and arrays, or float64 if there are none.
    """
    devices = [v.device for v in named.values() if isinstance(v, Tensor)]
    device = next((d for d in devices if d.type != "cpu"), None)
    tensors, dtypes = [], []
    for name, value in named.items():
        try:
            # NumPy reads plain floats as float64; torch would round them to float32.
            tensor = (
                value
                if isinstance(value, Tensor)
                else torch.from_numpy(np.array(value, order="C"))
            )
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(
                f"`{name}` must be a number, a list of numbers, an array or a "
                f"tensor; got {value!r}."
            ) from error
        if isinstance(value, Tensor | np.ndarray) and tensor.is_floating_point():
            dtypes.append(tensor.dtype)
        tensors.append(tensor.to(device=device, dtype=torch.float64))
    try:
        np.broadcast_shapes(*(tensor.shape for tensor in tensors))
    except ValueError as error:
        shapes = ", ".join(
            f"`{name}` {tuple(tensor.shape)}"
            for name, tensor in zip(named, tensors, strict=True)
        )
        raise ValueError(f"Pass shapes that broadcast; got {shapes}.") from error
    return tensors, reduce(torch.promote_types, dtypes or [torch.float64])


def chunks(*tensors: Tensor, size: int = 32_768) -> Iterator[tuple[Tensor, ...]]:
    """Flat, aligned pieces of equal-shaped tensors, small enough to stay in cache."""
    return zip(*(x.reshape(-1).split(size) for x in tensors), strict=True)


def check_range(
    name: str,
    value: Tensor | float,
    low: float = -np.inf,
    high: float = np.inf,
    *,
    open_low: bool = False,
    open_high: bool = False,
    remedy: str = "",
) -> None:
    """Raise a `ValueError` unless every entry of `value` is finite and in range."""
    if isinstance(value, Tensor):
        if value.numel() == 0:
            return
        extremes = [bound.item() for bound in torch.aminmax(value.detach())]
    elif isinstance(value, int | float | np.number) and not isinstance(value, bool):
        extremes = [value]
    else:
        raise TypeError(f"`{name}` must be a number; got {value!r}. {remedy}".strip())
    open_low, open_high = open_low or low == -np.inf, open_high or high == np.inf
    for x in extremes:
        if not (
            (x > low if open_low else x >= low)
            and (x < high if open_high else x <= high)
        ):
            interval = f"{'[('[open_low]}{low:g}, {high:g}{'])'[open_high]}"
            raise ValueError(
                f"`{name}` must be in {interval}; got {x!r}. {remedy}".strip()
            )


def to_count(name: str, value: float, low: int = 1, high: float = np.inf) -> int:
    """A whole number in range."""
    check_range(name, value, low, high)
    if value != int(value):
        raise ValueError(
            f"`{name}` must be whole; got {value!r}. Round it to a whole number."
        )
    return int(value)


def one_future_error(
    discount: object, horizon: object, name: str = "horizon"
) -> ValueError:
    """The error for both or neither of a discount and a horizon."""
    return ValueError(
        f"Give one of `discount` and `{name}`; got discount={discount}, "
        f"{name}={horizon}. Use `{name}` when the number of trials is known, "
        "`discount` when there is no fixed end."
    )


def check_future(
    discount: Tensor | float | None,
    horizon: Tensor | float | None,
    *,
    allow_both: bool = False,
    horizon_name: str = "horizon",
) -> None:
    """Check that the future is weighed by a valid discount or a valid horizon."""
    if (discount is None) == (horizon is None) and not (
        allow_both and horizon is not None
    ):
        raise one_future_error(discount, horizon, horizon_name)
    if discount is not None:
        check_range(
            "discount",
            discount,
            0,
            1,
            open_high=True,
            remedy=f"For no discounting, give `{horizon_name}` instead.",
        )
    if horizon is not None:
        check_range(
            horizon_name, horizon, 1, remedy="Count the next trial as one of them."
        )


def check_variance(variance: Tensor) -> None:
    """Check a posterior variance, allowing a rounding error below zero."""
    check_range("variance", variance, -1e-9, remedy="A variance cannot be negative.")
