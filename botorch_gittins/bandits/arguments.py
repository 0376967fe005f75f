"""Conversion and checking of arm names, counts and seeds."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range, to_count

Arm: TypeAlias = str | int
Seed: TypeAlias = int | np.random.Generator | None


def to_tensor(name: str, value: Numbers) -> Tensor:
    """A finite float64 tensor on the CPU, without gradient."""
    tensor = as_tensors(**{name: value})[0][0].detach().cpu()
    check_range(name, tensor)
    return tensor


def broadcast(name: str, value: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A copy of `value` with one entry for each arm."""
    try:
        return value.expand(shape).clone(memory_format=torch.contiguous_format)
    except RuntimeError as error:
        raise ValueError(
            f"`{name}` must be one number, or one for each arm with shape "
            f"{tuple(shape)}; got shape {tuple(value.shape)}."
        ) from error


def check_whole(name: str, value: Tensor, remedy: str) -> None:
    """Raise a `ValueError` unless `value` holds counts, up to rounding error."""
    check_range(name, value, 0, 2**53, remedy=remedy)
    wrong = value[~torch.isclose(value, value.round(), rtol=1e-7, atol=1e-6)]
    if len(wrong):
        raise ValueError(f"`{name}` must be whole; got {wrong[0].item()}. {remedy}")


def to_list(arms: Any) -> list[Any]:
    """One name, or any collection of names, as a list of plain Python values."""
    arms = arms.tolist() if hasattr(arms, "tolist") else arms
    if isinstance(arms, str) or not isinstance(arms, Iterable):
        return [arms]
    return [arm.item() if hasattr(arm, "item") else arm for arm in arms]


def check_order(name: str, column: Any, arms: Any) -> None:
    """Refuse a Series indexed by `arms` in another order, as `groupby` gives."""
    if not isinstance(column, pd.Series) or isinstance(column.index, pd.RangeIndex):
        return
    if isinstance(arms, pd.Series) and arms.index.equals(column.index):
        return
    labels, names = column.index.tolist(), to_list(arms)
    if labels != names and set(labels) == set(names):
        raise ValueError(
            f"`{name}` is indexed by the arms in the order {reprlib.repr(labels)}, and "
            f"`arm` is {reprlib.repr(names)}. Pass `{name}.index` as `arm`."
        )


def arm_names(arms: int | Iterable[Arm]) -> tuple[Arm, ...]:
    """The names of a belief's arms; a number `K` stands for 0 to `K - 1`."""
    if isinstance(arms, int | float | np.number):
        return tuple(range(to_count("arms", arms)))
    names = to_list(arms)
    # A set has no order for per-arm priors to follow.
    if (
        isinstance(arms, str | set | frozenset)
        or not names
        or not all(isinstance(name, str | int) for name in names)
    ):
        raise ValueError(
            "`arms` must be the number of arms, or a list of strings or integers that "
            f"name them; got {reprlib.repr(arms)}."
        )
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(f"`arms` has {name!r} {times} times. Name each arm once.")
    return tuple(names)


def generator(seed: Seed, *stream: int) -> np.random.Generator:
    """A generator for `seed`; an integer gives a separate one for each `stream`."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng([to_count("seed", seed, 0), *stream])
