"""A spreadsheet's cells as numbers and options. A doubtful cell raises `CellError`."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# What people write where there is no value, or none yet.
_BLANKS = {"", "-", "--", "\u2013", "\u2014", "?", "nan", "none", "null"}
_BLANKS |= {"na", "n/a", "#n/a", "n.a.", "nd", "n.d.", "pending", "tbd"}
_TRUTHS = dict.fromkeys(["true", "yes", "1"], True)
_TRUTHS |= dict.fromkeys(["false", "no", "0"], False)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
# A mark that may be decimal, or may set off thousands.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Two marks, of which the first can only set off thousands.
_TWO_MARKS = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*(?!\1)[.,]\d+")


class CellError(ValueError):
    """The message is the remedy."""


def _shown(cell: Any) -> str:
    """A cell's text, without stray spaces and invisible marks."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return f"{float(cell):.15g}"
    text = "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell)
    return " ".join(re.sub("[\ufeff\u200b]", "", text).replace("\u2212", "-").split())


def plain(cell: Any) -> str:
    """What a name is matched by, whatever its case and form."""
    return unicodedata.normalize("NFKC", _shown(cell)).casefold()


def is_blank(cell: Any) -> bool:
    return math.isnan(cell) if isinstance(cell, float) else plain(cell) in _BLANKS


class Column:
    """Cells that are read together, since one may show how the others are meant."""

    def __init__(self, cells: pd.Series | pd.Index) -> None:
        # The columns beside it, which show the decimal mark if it does not.
        self.neighbours: Sequence[Column] = ()
        # The shortest decimal of a float32 is what was meant: 0.1, not 0.100000001.
        self.cells: list[Any] = [
            float(str(x)) if isinstance(x, np.float32 | np.float16) else x
            for x in (cells.array if cells.dtype.kind == "f" else cells.tolist())
        ]

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell uses in a way that can only be decimal."""
        texts = (_digits(cell) for cell in self.cells if isinstance(cell, str))
        clear = [x for x in texts if _NUMBER.fullmatch(x) and not _GROUPED.fullmatch(x)]
        return {mark for mark in ".," if any(mark in text for text in clear)}

    @cached_property
    def _has_fractions(self) -> bool:
        """Whether the cells with no percent sign look like shares of 1."""
        values = []
        for cell in self.cells:
            with suppress(ValueError):
                values += (
                    [] if is_blank(cell) else [float(_shown(cell).replace(",", "."))]
                )
        return 0 < max(map(abs, values), default=0) <= 1

    def is_percent(self, row: int) -> bool:
        return isinstance(cell := self.cells[row], str) and _shown(cell).endswith("%")

    def number(self, row: int) -> float | None:
        """None for a blank. `85%` is 85."""
        cell = self.cells[row]
        if is_blank(cell):
            return None
        is_number = isinstance(cell, Real | Decimal | np.bool_)
        if math.isfinite(value := float(cell) if is_number else self._parse(row)):
            return value
        raise CellError("Give a plain, finite number, or leave it blank.")

    def _parse(self, row: int) -> float:
        if not _NUMBER.fullmatch(text := _digits(self.cells[row])):
            return math.nan
        if self.is_percent(row) and self._has_fractions:
            raise CellError(
                "Others in its column are at most 1. Write them all one way."
            )
        if _GROUPED.fullmatch(text):
            marks = self._decimal_marks or {
                mark for column in self.neighbours for mark in column._decimal_marks
            }
            if marks != {","} if "," in text else "," in marks:
                raise CellError(
                    "Its mark could be decimal, or set off thousands. Write the whole "
                    "column with decimal points and no other marks."
                )
        return float(text.replace(",", "."))

    def truth(self, row: int) -> bool | None:
        if is_blank(cell := self.cells[row]):
            return None
        if plain(cell) not in _TRUTHS:
            raise CellError("Use true or false.")
        return _TRUTHS[plain(cell)]

    def option(self, row: int, options: Sequence[str]) -> str | None:
        """The option that the cell names; None if it is blank or names none."""
        cell, names = self.cells[row], _names(tuple(options))
        if isinstance(cell, str):
            same = names.shown.get(_shown(cell), [])
            # A word for "no value" names an option only if it is spelt just so.
            if not same and (not is_blank(cell) or plain(cell) == "none"):
                same = names.plain.get(plain(cell), [])
        elif is_blank(cell):
            return None
        else:
            as_number = names.numbers.get(cell, []) if isinstance(cell, Real) else []
            same = sorted({*names.plain.get(plain(cell), []), *as_number})
        if len(same) > 1:
            raise CellError(
                f"That could be any of {same}. Spell it exactly, and read the file "
                "with `dtype=str`."
            )
        return same[0] if same else None


class _Names(NamedTuple):
    """Options by their text, by their `plain` text, and as pandas would read them."""

    shown: dict[str, list[str]]
    plain: dict[str, list[str]]
    numbers: dict[Any, list[str]]


@lru_cache(16)
def _names(options: tuple[str, ...]) -> _Names:
    names = _Names({}, {}, {})
    for option in options:
        names.shown.setdefault(_shown(option), []).append(option)
        names.plain.setdefault(plain(option), []).append(option)
        if _NUMBER.fullmatch(text := _shown(option).casefold()):
            names.numbers.setdefault(float(text.replace(",", ".")), []).append(option)
    return names


def _digits(cell: Any) -> str:
    text = _shown(cell).casefold().removesuffix("%").rstrip()
    grouped = _TWO_MARKS.fullmatch(text)
    return text.replace(grouped[1], "") if grouped else text
