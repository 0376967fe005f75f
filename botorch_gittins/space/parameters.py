"""The two kinds of parameter.

A value has a *number*, in which linear constraints are written: the value itself if it
is numeric and ordered, else its position. Models see that number scaled to [0, 1], its
*unit* coordinate. An unordered choice keeps its position there too.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit

_SCALES: dict[str, tuple[Any, Any]] = {
    "linear": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "logit": (logit, expit),
}


@dataclass(frozen=True)
class Range:
    """An interval. With a `step`, only the values that are whole steps above `low`."""

    low: float
    high: float
    scale: Literal["linear", "log", "logit"] = "linear"
    step: float = 0
    whole: bool = False
    """Whether its values are integers. The step is then 1, unless it is given."""
    ordered = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "step", self.step or int(self.whole))

    @property
    def type(self) -> Any:
        return int if self.whole else float

    @cached_property
    def _digits(self) -> int:
        """The decimal places that its values need, so that 3 steps of 0.1 are 0.3."""
        written = (Decimal(f"{x:.15g}").as_tuple() for x in (self.low, self.step))
        return max(0, *(-int(number.exponent) for number in written))

    @cached_property
    def count(self) -> float:
        """The number of values."""
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    @property
    def numbers(self) -> np.ndarray:
        return self.snap(self.low + self.step * np.arange(self.count))

    @cached_property
    def _ends(self) -> tuple[float, float]:
        forward = _SCALES[self.scale][0]
        return forward(self.low), forward(self.high) - forward(self.low) or 1.0

    def number(self, value: Any) -> float:
        return float(value) if isinstance(value, Real) else math.nan

    def numbers_of(self, values: Sequence[Any]) -> Sequence[float]:
        plain = set(map(type, values)) <= {float, int}
        return values if plain else list(map(self.number, values))

    def value(self, number: float) -> float:
        return round(number) if self.whole else float(number)

    def to_unit(self, x: np.ndarray) -> np.ndarray:
        return (_SCALES[self.scale][0](x) - self._ends[0]) / self._ends[1]

    def from_unit(self, u: np.ndarray) -> np.ndarray:
        x = _SCALES[self.scale][1](self._ends[0] + u * self._ends[1])
        return np.where(u <= 0, self.low, np.where(u >= 1, self.high, x))

    def quantile(self, u: np.ndarray) -> np.ndarray:
        """Numbers spread evenly, given `u` spread evenly over [0, 1)."""
        if self.step and self.scale == "linear":
            return self.low + self.step * np.floor(u * self.count)
        return self.from_unit(u)

    def snap(self, x: np.ndarray) -> np.ndarray:
        """The nearest numbers that the parameter can take."""
        if self.step:
            steps = ((x - self.low) / self.step).round()
            x = (self.low + self.step * steps).round(self._digits)
        return np.minimum(np.maximum(x, self.low), self.high)

    def between(self, low: float, high: float, outward: bool = False) -> Range:
        """The values from `low` to `high` and, if `outward`, the next on each side."""
        ends = np.array([low, high], float)
        if self.step:
            up = np.array([-1, 1] if outward else [1, -1])
            steps = up * np.ceil(up * (ends - self.low) / self.step - 1e-9)
            ends = self.low + self.step * steps
        low, high = self.snap(ends).tolist()
        return replace(self, low=low, high=high)


@dataclass(frozen=True)
class Choice:
    """A list of values. If ordered, numbers lie on a `Range`, and others evenly.

    Models know every one of `values`, and a search only those that are not `retired`.
    Unordered values may have `descriptors`, numbers that say which of them are alike.
    """

    values: tuple[Any, ...]
    ordered: bool = False
    log: bool = False
    retired: frozenset[Any] = frozenset()
    descriptors: Mapping[Any, Sequence[float]] = field(default_factory=dict)

    @property
    def type(self) -> Any:
        return type(self.values[0])

    @property
    def options(self) -> list[Any]:
        """The values that are not retired."""
        return [value for value in self.values if value not in self.retired]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether its values are numbers whose sizes matter."""
        return self.ordered and all(
            isinstance(value, Real) and not isinstance(value, bool)
            for value in self.values
        )

    @cached_property
    def _numbers(self) -> dict[Any, float]:
        return {
            v: float(v if self.is_numeric else i) for i, v in enumerate(self.values)
        }

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.sort([x for v, x in self._numbers.items() if v not in self.retired])

    @cached_property
    def _span(self) -> Range:
        low, high = min(self._numbers.values()), max(self._numbers.values())
        return Range(low, high if self.ordered else 1, "log" if self.log else "linear")

    @property
    def low(self) -> float:
        return self.numbers[0]

    @property
    def high(self) -> float:
        return self.numbers[-1]

    @property
    def count(self) -> float:
        return len(self.numbers)

    def number(self, value: Any) -> float:
        """NaN for a value that is not listed and has no place among those that are."""
        other = self._span.number(value) if self.is_numeric else math.nan
        return self._numbers.get(value, other)

    def numbers_of(self, values: Sequence[Any]) -> Sequence[float]:
        numbers = {value: self.number(value) for value in set(values)}
        return list(map(numbers.__getitem__, values))

    def value(self, number: float) -> Any:
        return min(self._numbers, key=lambda value: abs(self._numbers[value] - number))

    def to_unit(self, x: np.ndarray) -> np.ndarray:
        return self._span.to_unit(x)

    def from_unit(self, u: np.ndarray) -> np.ndarray:
        return self._span.from_unit(u) if self.ordered else u

    def quantile(self, u: np.ndarray) -> np.ndarray:
        return self.numbers[(u * len(self.numbers)).astype(int)]

    def snap(self, x: np.ndarray) -> np.ndarray:
        middles = (self.numbers[1:] + self.numbers[:-1]) / 2
        return self.numbers[middles.searchsorted(x)]

    def between(self, low: float, high: float, outward: bool = False) -> Choice:
        slack = 1e-9 * (self.high - self.low)
        if outward:
            low = self.numbers[self.numbers <= low + slack].max(initial=self.low)
            high = self.numbers[self.numbers >= high - slack].min(initial=self.high)
        outside = {
            v for v, x in self._numbers.items() if not low - slack <= x <= high + slack
        }
        return replace(self, retired=self.retired | outside)

    def knowing(self, values: Sequence[Any]) -> Choice:
        """With those of `values` that are not listed, as retired ones."""
        former = [
            v for v in dict.fromkeys(values) if v is not None and v not in self._numbers
        ]
        # Ax calls any two options ordered.
        if self.is_numeric or (self.ordered and len(self.values) > 2) or not former:
            return self
        values, retired = (*self.values, *former), self.retired.union(former)
        return replace(self, values=values, ordered=False, retired=retired)


Parameter = Range | Choice


def tidy_grid(values: list[float]) -> list[float]:
    """Evenly spaced values as the short decimals that they are meant to be."""
    size, gaps = max(map(abs, values)), np.diff(values)
    tidy = [round(x, 9 - math.floor(math.log10(size))) + 0.0 for x in values]
    is_grid = np.allclose(gaps, gaps[0], 1e-6, 0)
    return tidy if is_grid and np.allclose(tidy, values, 0, 1e-12 * size) else values
