"""Write the docs' tables and plot from the results: `python -m benchmarks.report`."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from benchmarks.bandits.report import bandit_table
from benchmarks.optimization.report import cost_tables, plot_regret, regret_tables
from benchmarks.tables import ROOT, markdown, read_results, with_tables
from benchmarks.use_cases import use_case_tables


def _speed(group: str) -> str:
    """A row for each piece of work; a cell holds a figure for each thread count."""
    runs = pd.DataFrame(read_results(f"speed_{group}"))
    columns = [name for name in runs if name not in ("work", "threads")]

    def cell(work: pd.DataFrame, name: str) -> str:
        if work[name].isna().all():
            return ""
        unit = 1 if "GB" in work.work.iloc[0] else 1000
        text = " / ".join(f"{float(f'{unit * value:.3g}'):,g}" for value in work[name])
        if name in ("Ours", "Pandora", "Through Ax"):
            return text
        return f"{text} ({work[name].iloc[0] / work.Ours.iloc[0]:.1f}x)"

    rows = [
        [title, *(cell(work, name) for name in columns)]
        for title, work in runs.groupby("work", sort=False)
    ]
    return markdown(["Work", *columns], rows)


def pages() -> dict[Path, str]:
    """Every page of the docs, with its tables brought up to date."""
    groups = (
        "indices",
        "optimisers",
        "client",
        "study",
        "calls",
        "scale",
        "overhead",
        "process",
    )
    accuracy = pd.DataFrame(read_results("accuracy"))
    (soak,) = read_results("soak")
    tables = {
        **regret_tables(),
        **cost_tables(),
        **use_case_tables(),
        **{f"speed-{group}": _speed(group) for group in groups},
        "soak": markdown(list(soak), [soak.values()]),
        "gaussian-accuracy": markdown(
            list(accuracy), [[*row[:-1], f"{row[-1]:.1e}"] for row in accuracy.values]
        ),
    }
    paths = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]

    def table(marker: str) -> str:
        return tables[marker] if marker in tables else bandit_table(marker)

    return {path: with_tables(path.read_text("utf-8"), table) for path in paths}


def main() -> None:
    for path, text in pages().items():
        path.write_text(text, "utf-8")
    plot_regret(ROOT / "docs" / "figures" / "regret.png")


if __name__ == "__main__":
    main()
