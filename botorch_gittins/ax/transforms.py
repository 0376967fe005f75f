"""The Ax transforms of the GP strategies. Outcomes are only shifted and scaled.

Ax's defaults, `Winsorize` and `BilogY`, would hide losses that total reward counts.
"""

from __future__ import annotations

from typing import Any

import torch
from ax.adapter.data_utils import ExperimentData
from ax.adapter.transforms.base import Transform
from ax.adapter.transforms.choice_encode import ChoiceToNumericChoice
from ax.adapter.transforms.derelativize import Derelativize
from ax.adapter.transforms.int_to_float import IntToFloat
from ax.adapter.transforms.log import Log
from ax.adapter.transforms.logit import Logit
from ax.adapter.transforms.map_key_to_float import MapKeyToFloat
from ax.adapter.transforms.remove_fixed import RemoveFixed
from ax.adapter.transforms.standardize_y import StandardizeY
from ax.core.parameter import ChoiceParameter, Parameter
from ax.exceptions.core import UserInputError

from botorch_gittins.model.fitting import standardiser


class NumberCategories(ChoiceToNumericChoice):
    """Code every unordered choice as 0, 1, ..., even if its values are numbers."""

    def _should_encode(self, p: Parameter) -> bool:
        unordered = isinstance(p, ChoiceParameter) and not p.is_ordered
        return unordered or super()._should_encode(p)


class RelaxWideIntegers(IntToFloat):
    """Treat integer ranges too long to list as continuous."""

    def _get_transform_parameters(self) -> set[str]:
        return {
            name
            for name in super()._get_transform_parameters()
            if self.search_space.parameters[name].cardinality() > 2048
        }


class StandardizeOutcomes(StandardizeY):
    """`StandardizeY` with no absolute tolerance, so that it works at any scale."""

    def __init__(self, experiment_data: ExperimentData, **arguments: Any) -> None:
        Transform.__init__(self, experiment_data=experiment_data, **arguments)
        self.Ymean, self.Ystd = {}, {}
        for metric, column in experiment_data.observation_data["mean"].items():
            if len(infinite := column[column.abs() == torch.inf]):
                raise UserInputError(
                    f"Trial {infinite.index[0][0]} reports "
                    f"{metric}={infinite.iloc[0]}. Attach a finite value to it, or "
                    "mark it as failed."
                )
            y = torch.tensor(column.dropna().tolist() or [0.0], dtype=torch.float64)
            self.Ymean[metric], self.Ystd[metric] = map(float, standardiser(y))


TRANSFORMS: list[type[Transform]] = [
    MapKeyToFloat,
    RemoveFixed,
    NumberCategories,
    RelaxWideIntegers,
    Log,
    Logit,
    Derelativize,
    StandardizeOutcomes,
]
NEED_RESULTS = (MapKeyToFloat, Derelativize, StandardizeOutcomes)
