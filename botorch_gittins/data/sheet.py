"""A user's table, as the values of parameters and metrics."""

from __future__ import annotations

import math
import re
import reprlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from botorch_gittins.data.cells import CellError, Column, is_blank, plain
from botorch_gittins.space.parameters import Choice, Parameter
from botorch_gittins.utils.errors import InputError


def brief(values: Sequence[Any], most: int = 8) -> str:
    """A list for a message, cut short if it is long."""
    shown = ", ".join(map(reprlib.repr, values[:most]))
    return f"[{shown}{f' and {len(values) - most:,} more' * (len(values) > most)}]"


class Sheet:
    """The columns of `names` are found among a table's columns and index levels.

    Attributes:
        labels: Each row's label.
        columns: The columns that were found, by name.
        others: The rest, by header.
    """

    def __init__(self, argument: str, table: Any, names: Iterable[str]) -> None:
        try:
            frame = pd.DataFrame(table)
        except (TypeError, ValueError):
            raise InputError(
                f"`{argument}` must be a DataFrame; got {reprlib.repr(table)}. Read a "
                "file with `pandas.read_csv` or `pandas.read_excel`."
            ) from None
        self.argument, self.labels = argument, frame.index.tolist()
        found = list(frame.items())
        for level, name in enumerate(frame.index.names):
            if name is not None and name not in frame.columns:
                found.append((name, frame.index.get_level_values(level)))
        self._headers = [header for header, _ in found]
        positions = self._positions(list(dict.fromkeys(names)))
        self.columns = {name: Column(found[i][1]) for name, i in positions.items()}
        for column in self.columns.values():
            column.neighbours = list(self.columns.values())
        self.others = {
            header: Column(cells)
            for i, (header, cells) in enumerate(found)
            if i not in positions.values()
        }

    def _positions(self, names: list[str]) -> dict[str, int]:
        """A header may differ from its name in spaces and, if unambiguous, in case."""
        headers = [" ".join(str(x).lstrip("\ufeff").split()) for x in self._headers]
        plain_names, positions = list(map(plain, names)), {}
        for name in names:
            same = [i for i, x in enumerate(headers) if x == name]
            if not same and plain_names.count(plain(name)) == 1:
                same = [i for i, x in enumerate(headers) if plain(x) == plain(name)]
            # pandas heads the second of two columns `y` as `y.1`.
            copies = {f"{headers[i]}.1" for i in same} - set(names)
            same += [i for i, x in enumerate(headers) if x in copies]
            if len(same) > 1:
                raise InputError(
                    f"`{self.argument}` has {name!r} twice, as "
                    f"{[self._headers[i] for i in same]}. Drop one column, or give "
                    "each replicate a row of its own."
                )
            if same:
                positions[name] = same[0]
        return positions

    def missing(self, names: Iterable[str]) -> list[str]:
        """Those with no column. It refuses one that is headed like `cost ($)`."""
        missing = [name for name in names if name not in self.columns]
        for name in missing:
            for header in self.others:
                bare = re.sub(r"\s*[(\[/,%].*", "", plain(header))
                if bare.replace(" ", "_") == plain(name).replace(" ", "_"):
                    raise InputError(
                        f"`{self.argument}` has the column {header!r}, and none named "
                        f"{name!r}. Pass `{self.argument}.rename(columns="
                        f"{{{header!r}: {name!r}}})`."
                    )
        return missing

    def require(self, names: Iterable[str]) -> None:
        if missing := self.missing(names):
            raise InputError(
                f"`{self.argument}` has the columns {brief(self._headers, 20)}. Add "
                f"{missing}, or rename a column to that. If a file has lines above its "
                "header, read it with `skiprows`."
            )

    def expect(self, constrained: Iterable[str]) -> None:
        """Warn of the metrics of constraints that have no column."""
        if missing := self.missing(constrained):
            warnings.warn(
                f"`{self.argument}` has no column for {missing}, so its rows say "
                "nothing about that constraint.",
                stacklevel=6,
            )

    def rows(self) -> Iterator[int]:
        """The positions of the rows that have anything in our columns."""
        cells = zip(*(column.cells for column in self.columns.values()), strict=True)
        return (i for i, row in enumerate(cells) if not all(map(is_blank, row)))

    def refuse(self, row: int, name: str, remedy: str) -> InputError:
        cell = self.columns[name].cells[row]
        cell = cell.item() if hasattr(cell, "item") else cell
        return InputError(
            f"Row {self.labels[row]!r} of `{self.argument}` has "
            f"{name}={reprlib.repr(cell)}. {remedy}"
        )

    @contextmanager
    def _reading(self, row: int, name: str) -> Iterator[Column]:
        try:
            yield self.columns[name]
        except CellError as error:
            raise self.refuse(row, name, str(error)) from None

    def number(self, row: int, name: str, low: float = -math.inf) -> float | None:
        """None for a blank, or if there is no such column."""
        if name not in self.columns:
            return None
        with self._reading(row, name) as column:
            if (value := column.number(row)) is not None and value < low:
                raise CellError(f"Give a number of at least {low:g}.")
            return value

    def other_numbers(self, row: int) -> dict[str, float | None]:
        """The other columns by their `plain` headers; None for what is no number."""
        numbers: dict[str, float | None] = {}
        for header, column in self.others.items():
            try:
                if (value := column.number(row)) is not None:
                    numbers[plain(header)] = value
            except CellError:
                numbers[plain(header)] = None
        # Ax's JSON would take this key for the name of a class.
        numbers.pop("__type", None)
        return numbers

    def value(self, row: int, name: str, parameter: Parameter) -> Any:
        """The parameter's value; None for a blank. A number may be out of range."""
        if name not in self.columns:
            return None
        with self._reading(row, name) as column:
            if parameter.type is bool:
                return column.truth(row)
            if isinstance(parameter, Choice) and parameter.type is str:
                value: Any = column.option(row, parameter.values)
            else:
                value = _numeric_value(column, row, parameter)
            if value is None and not is_blank(column.cells[row]):
                assert isinstance(parameter, Choice)
                raise CellError(
                    f"Use one of {brief(parameter.options, 20)}, or add it with "
                    "`set_choices`."
                )
            return value

    def when_blank(self, row: int, name: str, parameter: Parameter) -> str | None:
        """pandas reads the option "None" as a blank, and a blank means the same."""
        cell = self.columns[name].cells[row] if name in self.columns else ""
        has_none = isinstance(parameter, Choice) and "None" in parameter.values
        return "None" if has_none and not isinstance(cell, str) else None


def _numeric_value(column: Column, row: int, parameter: Parameter) -> float | None:
    if (value := column.number(row)) is None:
        return None
    if column.is_percent(row) and 0 < parameter.high <= 1:
        raise CellError("The parameter is at most 1. Write it with no percent sign.")
    if parameter.type is int and value != round(value):
        raise CellError("Give a whole number.")
    if not isinstance(parameter, Choice):
        return parameter.type(value)
    nearest = min(parameter.values, key=lambda x: abs(x - value))
    if math.isclose(nearest, value, rel_tol=1e-6):
        return nearest
    return parameter.type(value) if parameter.ordered else None
