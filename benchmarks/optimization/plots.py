"""Plots of cumulative regret."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure


def plot_curves(
    panels: dict[str, tuple[int, pd.DataFrame]], unit: str, path: Path
) -> None:
    """Plot each panel's mean cumulative regret, with a band of one standard error.

    A panel is a budget and its runs: each a `method` and an evenly spaced `curve`.
    """
    columns = min(6, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure((max(6, 2.3 * columns), 1.2 + 2.2 * rows), layout="constrained")
    for i, (title, (budget, runs)) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, i + 1, title=title, xlabel="Trial")
        for method, group in runs.groupby("method", sort=False):
            totals = pd.DataFrame([0, *curve] for curve in group.curve)
            trials, mean, error = (
                np.linspace(0, budget, totals.shape[1]),
                totals.mean(),
                totals.sem(),
            )
            axes.plot(trials, mean, label=method)
            axes.fill_between(trials, mean - error, mean + error, alpha=0.15)
    figure.supylabel(f"Cumulative regret ({unit})", fontsize="medium")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=5
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
