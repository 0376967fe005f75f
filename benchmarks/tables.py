"""The committed results, and the tables that the docs make of them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
Row = dict[str, Any]


def write_results(name: str, rows: Sequence[Row]) -> None:
    """Store rows as JSON lines: the column names, then values to five digits."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, *([row.get(column) for column in columns] for row in rows)]
    short = json.loads(
        json.dumps(lines), parse_float=lambda x: float(f"{float(x):.5g}")
    )
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in short)
    (RESULTS / f"{name}.jsonl").write_text(text)
    print(f"Wrote {name}.jsonl; `python -m benchmarks.report` puts it in the docs.")


def read_results(name: str) -> list[Row]:
    columns, *lines = map(
        json.loads, (RESULTS / f"{name}.jsonl").read_text().splitlines()
    )
    return [
        {column: x for column, x in zip(columns, line, strict=True) if x is not None}
        for line in lines
    ]


def markdown(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def with_tables(page: str, table: Callable[[str], str]) -> str:
    """`page` with each `<!-- table: name -->` block holding the table of that name."""
    return re.sub(
        r"<!-- table: (.+?) -->.*?<!-- end -->",
        lambda found: (
            f"<!-- table: {found[1]} -->\n\n{table(found[1])}\n\n<!-- end -->"
        ),
        page,
        flags=re.DOTALL,
    )
