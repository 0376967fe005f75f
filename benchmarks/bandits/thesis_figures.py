"""The figures of chapters 3 to 5 of Persky (2021), from this package's solvers."""

from __future__ import annotations

import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.tables import ROOT
from botorch_gittins.bandits import Simulation
from botorch_gittins.index.gaussian import arm_value, solve_gaussian

FIGURES = ROOT / "docs" / "figures"
HORIZONS = (10, 20, 50, 100)


def _panels(*labels: tuple[str, str, str]) -> tuple[Figure, list[Axes]]:
    """A figure with a panel for each title, x label and y label, three to a row."""
    columns, rows = min(len(labels), 3), (len(labels) + 2) // 3
    figure = Figure(figsize=(4.2 * columns, 3.4 * rows), layout="constrained")
    return figure, [
        figure.add_subplot(rows, columns, i, title=title, xlabel=x, ylabel=y)
        for i, (title, x, y) in enumerate(labels, 1)
    ]


def _save(figure: Figure, chapter: int) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
    FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURES / f"thesis_chapter{chapter}.png", dpi=90)


def _chain(h: int) -> tuple[torch.Tensor, torch.Tensor]:
    """`n` up to `2 h` and its bonus, at the discount whose effective horizon is `h`."""
    n = torch.arange(1, 2 * h + 1).double()
    return n, solve_gaussian(n, discount=1 - 1 / h)


def chapter_3() -> None:
    total, zero = r"total reward $\Sigma$", r"zero $\beta$"
    figure, (first, lowest, stages, zeros, bonuses) = _panels(
        ("3.1 Value at n = 1, discount 0.95", total, r"$U(\Sigma, 1)$"),
        ("3.2 Lowest zero for n up to N = 2h", r"$\sqrt{N}$", zero),
        ("3.3 Values from n = 1 (dark) to 20", total, r"$U(\Sigma, n)$"),
        ("3.4 Zeros, discount 1 - 1/h", "n", zero),
        ("3.5 Exploration bonus", "n", "bonus"),
    )
    totals = torch.linspace(-4, 3, 141).double()
    values = [arm_value(totals / n, n, discount=0.95) for n in range(1, 21)]
    first.plot(totals, values[0])
    first.plot(-solve_gaussian(1, discount=0.95), 0, "o", label=zero)
    for i, value in enumerate(values):
        stages.plot(totals, value, color=colormaps["viridis"](i / 19), linewidth=1)
    stages.set_ylim(-2, 15)

    chains = {h: _chain(h) for h in (2, 5, *HORIZONS, 200)}
    roots = torch.tensor([2.0 * h for h in chains]).sqrt()
    minima = [-(n * bonus).max() for n, bonus in chains.values()]
    lowest.plot(roots, minima, "o-", label="exact")
    for slope in (-0.62, -1):
        lowest.plot(roots, slope * roots, ":", label=f"slope {slope}")
    for h in HORIZONS:
        n, bonus = chains[h]
        zeros.plot(n, -n * bonus, label=f"h = {h}")
        bonuses.plot(n, bonus, label=f"h = {h}")
    _save(figure, 3)


def chapter_4() -> None:
    figure, (axes,) = _panels(("4.1 Bonus at discount 0.98", "posterior sd", "bonus"))
    sd = torch.linspace(0.02, 1, 50).double()
    axes.plot(sd, solve_gaussian(sd**-2, discount=0.98))
    _save(figure, 4)


def chapter_5(
    independent: dict[str, Simulation], smooth: dict[str, Simulation]
) -> None:
    figure, (first, draws, second) = _panels(
        ("5.1 Fifty arms, length scale 0.1", "pulls", "discounted reward"),
        ("5.2 Problems at length scale 4", "arm", "mean reward"),
        ("5.3 Fifty arms, length scale 4", "pulls", "discounted reward"),
    )
    for axes, results in ((first, independent), (second, smooth)):
        for name, result in results.items():
            axes.plot(result.reward_curve, label=name)
    draws.plot(smooth["Gittins"].means[:5].T, ".-")
    _save(figure, 5)
