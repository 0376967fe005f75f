"""Where the bandit benchmarks keep their results."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks" / "results"
Row = dict[str, Any]


def write_results(name: str, rows: list[Row]) -> None:
    """Store rows, one a line, with five significant digits, and show them."""
    short = json.loads(json.dumps(rows), parse_float=lambda x: float(f"{float(x):.5g}"))
    text = "".join(json.dumps(row) + "\n" for row in short)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"bandits_{name}.jsonl").write_text(text)
    print(text, end="")


def read_results(name: str) -> list[Row]:
    lines = (RESULTS / f"bandits_{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]
