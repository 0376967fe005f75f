"""Strategies for Ax. Importing this registers them, so do it before loading one."""

from botorch_gittins.ax.analysis import (
    ABTestReport,
    CumulativeRewardPlot,
    ExplorationBonusPlot,
)
from botorch_gittins.ax.decisions import PandoraStoppingStrategy, recommend, should_stop
from botorch_gittins.ax.edits import set_candidates, set_choices, set_range
from botorch_gittins.ax.plates import get_plate
from botorch_gittins.ax.splits import complete_split, get_split, report
from botorch_gittins.ax.strategies import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
)
from botorch_gittins.ax.tables import attach_table

__all__ = [
    "ABTestReport",
    "CumulativeRewardPlot",
    "ExplorationBonusPlot",
    "PandoraStoppingStrategy",
    "attach_table",
    "bandit_strategy",
    "complete_split",
    "get_plate",
    "get_split",
    "gittins_strategy",
    "pandora_strategy",
    "recommend",
    "report",
    "set_candidates",
    "set_choices",
    "set_range",
    "should_stop",
]
