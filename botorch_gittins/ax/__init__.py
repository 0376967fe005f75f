"""Strategies for Ax. Importing this registers them, so do it before loading one."""

from botorch_gittins.ax.analysis import (
    ABTestReport,
    CumulativeRewardPlot,
    ExplorationBonusPlot,
)
from botorch_gittins.ax.decisions import PandoraStoppingStrategy, recommend, should_stop
from botorch_gittins.ax.splits import complete_split, get_split, report, set_choices
from botorch_gittins.ax.strategies import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
)

__all__ = [
    "ABTestReport",
    "CumulativeRewardPlot",
    "ExplorationBonusPlot",
    "PandoraStoppingStrategy",
    "bandit_strategy",
    "complete_split",
    "get_split",
    "gittins_strategy",
    "pandora_strategy",
    "recommend",
    "report",
    "set_choices",
    "should_stop",
]
