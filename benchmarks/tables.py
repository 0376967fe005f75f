"""The committed results, and the tables that the docs make of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
Row = dict[str, Any]


def write_results(name: str, rows: list[Row] | pd.DataFrame) -> None:
    RESULTS.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.5g")


def read_results(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv")


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def with_tables(page: str, tables: dict[str, str]) -> str:
    """`page` with each `<!-- table: name -->` block holding the table of that name."""
    return re.sub(
        r"<!-- table: (\S+) -->.*?<!-- end -->",
        lambda found: (
            f"<!-- table: {found[1]} -->\n\n{tables[found[1]]}\n\n<!-- end -->"
        ),
        page,
        flags=re.DOTALL,
    )
