"""Tells Ax how many trials a finite space has left, before it asks for too many."""

from __future__ import annotations

from typing import Any

from ax.core.experiment import Experiment
from ax.generation_strategy.transition_criterion import TrialCountPausingCriterion
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec

from botorch_gittins.ax.adapter import PandoraAdapter
from botorch_gittins.ax.generator import IndexGenerator
from botorch_gittins.ax.hooks import trials_wanted


class UntriedArms(TrialCountPausingCriterion):
    """Limits a call to the arms that a Pandora strategy could still learn from.

    Ax would otherwise lose all the trials of a call when one of them cannot be made.
    """

    def __init__(
        self, options: dict[str, Any], surrogate_spec: SurrogateSpec | None = None
    ) -> None:
        super().__init__(threshold=0)
        self.options, self.surrogate_spec = options, surrogate_spec

    def num_till_threshold(self, experiment: Experiment, trials_from_node: Any) -> int:
        """The number of arms left, or -1 for no limit."""
        generator = IndexGenerator(self.options, self.surrogate_spec)
        adapter = PandoraAdapter(experiment=experiment, generator=generator)
        left = adapter.optimiser.arms_left(trials_wanted())
        # With none left, asking is allowed, so that the strategy can say why not.
        return left or -1

    def is_met(self, experiment: Experiment, curr_node: Any) -> bool:
        return False

    def block_continued_generation_error(self, *_: Any, **__: Any) -> None:
        """It never blocks."""
