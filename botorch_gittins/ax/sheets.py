"""A spreadsheet's cells as the values of parameters and metrics."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import pandas as pd
from ax.core import parameter as ax
from ax.exceptions.core import UserInputError

_BLANKS = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "none", "null"}
_TRUTHS = {
    "true": True,
    "yes": True,
    "1": True,
    "false": False,
    "no": False,
    "0": False,
}


def plain(cell: Any) -> str:
    """A cell's text, without what does not show: case, stray spaces and marks."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        cell = f"{float(cell):.15g}"
    text = "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell)
    text = unicodedata.normalize("NFKC", re.sub("[\ufeff\u200b]", "", text))
    return " ".join(text.replace("\u2212", "-").casefold().split())


def is_blank(cell: Any) -> bool:
    return plain(cell) in _BLANKS


class Sheet:
    """The rows of a table, whose columns are found whatever their case and spaces."""

    def __init__(self, argument: str, table: Any, names: Iterable[str]) -> None:
        try:
            frame = pd.DataFrame(table)
        except (TypeError, ValueError):
            raise UserInputError(
                f"`{argument}` must be a DataFrame; got {table!r}. Read a file with "
                "`pandas.read_csv` or `pandas.read_excel`."
            ) from None
        self._argument, self.labels = argument, frame.index.tolist()
        self.headers = [*frame.columns, *frame.index.names]
        self.columns: dict[str, list[Any]] = {}
        for name in names:
            found = [i for i, x in enumerate(self.headers) if x == name][
                : len(frame.columns)
            ]
            found = found or [
                i for i, x in enumerate(self.headers) if plain(x) == plain(name)
            ]
            level = found[0] - frame.shape[1] if found else -1
            if sum(i < frame.shape[1] for i in found) > 1:
                raise UserInputError(
                    f"`{argument}` has {name!r} twice. Drop one column."
                )
            if found:
                cells = (
                    frame.iloc[:, found[0]]
                    if level < 0
                    else frame.index.get_level_values(level)
                )
                self.columns[name] = cells.tolist()

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self.columns]:
            shown = [header for header in self.headers if header is not None]
            raise UserInputError(
                f"`{self._argument}` has the columns {shown}. Add {missing}."
            )

    def rows(self) -> Iterator[int]:
        """The positions of the rows that have anything in our columns."""
        cells = zip(*self.columns.values(), strict=True)
        return (i for i, row in enumerate(cells) if not all(map(is_blank, row)))

    def refuse(self, row: int, name: str, remedy: str) -> UserInputError:
        return UserInputError(
            f"Row {self.labels[row]!r} of `{self._argument}` has "
            f"{name}={self.columns[name][row]!r}. {remedy}"
        )

    def number(self, row: int, name: str) -> float | None:
        """None for a blank. A comma is decimal, unless it could mark thousands."""
        if name not in self.columns or is_blank(cell := self.columns[name][row]):
            return None
        text = plain(cell)
        if re.fullmatch(r"[+-]?\d*,\d+", text) and not re.fullmatch(
            r"[+-]?[1-9]\d{0,2},\d{3}", text
        ):
            text = text.replace(",", ".")
        with suppress(ValueError):
            if math.isfinite(value := float(cell if isinstance(cell, Real) else text)):
                return value
        raise self.refuse(row, name, "Give a plain, finite number, or leave it blank.")

    def value(self, row: int, p: ax.Parameter, former: Iterable[Any] = ()) -> Any:
        """The parameter's value, which may be a `former` option; None for a blank."""
        cell, kind = self.columns[p.name][row], p.python_type
        options: Any = (
            [p.value] if isinstance(p, ax.FixedParameter) else getattr(p, "values", [])
        )
        options = list(dict.fromkeys([*options, *former]))
        if kind is str:
            # pandas reads an option such as "None" as a missing value.
            same = [
                x for x in options if isinstance(cell, str) and x == cell.strip()
            ] or [
                x
                for x in options
                if plain(x) == plain(cell) or (is_blank(x) and is_blank(cell))
            ]
            value = same[0] if len(same) == 1 else None
        elif kind is bool:
            value = _TRUTHS.get(plain(cell))
        elif (value := self.number(row, p.name)) is not None:
            value = next(
                (x for x in options if math.isclose(x, value, rel_tol=1e-6)), value
            )
            if kind is int and value != round(value):
                raise self.refuse(row, p.name, "Give a whole number.")
            listed = value in options or isinstance(p, ax.RangeParameter)
            value = kind(value) if listed or getattr(p, "is_ordered", False) else None
        if value is None and not is_blank(cell):
            raise self.refuse(
                row, p.name, f"Use one of {options}, or add it with `set_choices`."
            )
        return value
