"""Strategies for Ax. Importing this registers them, so do it before loading one."""

from botorch_gittins.ax.analysis import CumulativeRewardPlot, ExplorationBonusPlot
from botorch_gittins.ax.decisions import PandoraStoppingStrategy, recommend, should_stop
from botorch_gittins.ax.strategies import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
)

__all__ = [
    "CumulativeRewardPlot",
    "ExplorationBonusPlot",
    "PandoraStoppingStrategy",
    "bandit_strategy",
    "gittins_strategy",
    "pandora_strategy",
    "recommend",
    "should_stop",
]
