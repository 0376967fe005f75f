"""The adapter for the most total reward."""

from __future__ import annotations

from botorch_gittins.acquisition.gittins import GittinsAcquisition
from botorch_gittins.ax.adapter import IndexAdapter
from botorch_gittins.ax.options import GittinsOptions
from botorch_gittins.ax.situation import Objective, Situation


class GittinsAdapter(IndexAdapter):
    """Maximises the Gittins index, with the budget counted down into its horizon."""

    options_class = GittinsOptions
    initial_trials = 3

    def acquisition(
        self, situation: Situation, objective: Objective
    ) -> GittinsAcquisition:
        unread = situation.unread
        return GittinsAcquisition(
            discount=self.options.discount,
            # The acquisition takes its pending points off the horizon again.
            horizon=situation.horizon and situation.horizon + len(unread),
            X_pending=unread,
            **objective.arguments(),
        )
