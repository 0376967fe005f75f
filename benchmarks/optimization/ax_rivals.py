"""BoTorch's own acquisition functions inside `gittins_strategy`'s machinery.

They get the same model, transforms, initial design, search and freedom to repeat.
"""

from __future__ import annotations

import torch
from ax.adapter.registry import (
    GENERATOR_KEY_TO_GENERATOR_SETUP,
    GeneratorRegistryBase,
    GeneratorSetup,
)
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from botorch.acquisition import UpperConfidenceBound, qLogNoisyExpectedImprovement
from botorch.generation import MaxPosteriorSampling
from torch import Tensor

from botorch_gittins.ax.generator import IndexGenerator
from botorch_gittins.ax.gittins import GittinsAdapter
from botorch_gittins.ax.situation import Objective, Situation
from botorch_gittins.ax.transforms import TRANSFORMS


class RivalAdapter(GittinsAdapter):
    """Maximises the rival named by its generator key, over a table of arms."""

    def choose(self, situation: Situation, objective: Objective) -> tuple[Tensor, dict]:
        model, name = objective.model, self._generator_key
        if name == "Thompson":
            with torch.no_grad():
                return MaxPosteriorSampling(model)(situation.space.grid)[0], {}
        rival = (
            qLogNoisyExpectedImprovement(model, situation.tried)
            if name == "qLogNEI"
            else UpperConfidenceBound(model, beta=2.0)
        )
        ranking = self.acquisition(situation, objective)
        return situation.best(rival, ranking, situation.abandoned)[0], {}


RIVALS = ("qLogNEI", "UCB 2", "Thompson")
GENERATOR_KEY_TO_GENERATOR_SETUP["Rival"] = GeneratorSetup(
    RivalAdapter, IndexGenerator, TRANSFORMS
)


class Rivals(GeneratorRegistryBase):
    RIVAL = "Rival"


def rival_strategy(name: str, budget: int, seed: int) -> GenerationStrategy:
    options = {"options": {"budget": budget, "seed": seed}}
    spec = GeneratorSpec(Rivals.RIVAL, options, generator_key_override=name)
    return GenerationStrategy(name=name, nodes=[GenerationNode(name, [spec])])
