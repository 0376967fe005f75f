"""The entries that let Ax build, save and load the strategies.

The names here are written into saved experiments, and must not change.
"""

from __future__ import annotations

from typing import Any

from ax.adapter.registry import (
    GENERATOR_KEY_TO_GENERATOR_SETUP,
    GeneratorRegistryBase,
    GeneratorSetup,
)
from ax.adapter.transforms.base import Transform
from ax.core.experiment import Experiment
from ax.storage.botorch_modular_registry import register_acquisition_function
from ax.storage.json_store.encoders import pausing_criterion_to_dict
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY
from ax.storage.transform_registry import DEPRECATED_TRANSFORMS
from botorch.acquisition.input_constructors import acqf_input_constructor
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from torch import Tensor

from botorch_gittins.acquisition.gittins import GittinsAcquisition
from botorch_gittins.ax.adapter import GittinsAdapter, PandoraAdapter
from botorch_gittins.ax.arms_left import UntriedArms
from botorch_gittins.ax.bandit import BanditAdapter, BanditGenerator
from botorch_gittins.ax.generator import IndexGenerator
from botorch_gittins.ax.storage import ExperimentReader, write_experiment


class IndexGenerators(GeneratorRegistryBase):
    """The generators of this package, for `GeneratorSpec`."""

    GITTINS = "Gittins"
    PANDORA = "Pandora"
    BANDIT = "GittinsBandit"


GENERATOR_KEY_TO_GENERATOR_SETUP.update(
    Gittins=GeneratorSetup(GittinsAdapter, IndexGenerator, []),
    Pandora=GeneratorSetup(PandoraAdapter, IndexGenerator, []),
    GittinsBandit=GeneratorSetup(BanditAdapter, BanditGenerator, []),
)
CORE_DECODER_REGISTRY["IndexGenerators"] = IndexGenerators
CORE_DECODER_REGISTRY["UntriedArms"] = UntriedArms
CORE_ENCODER_REGISTRY[UntriedArms] = pausing_criterion_to_dict
# The generator runs that release 0.1 saved list these transforms, which nothing uses.
DEPRECATED_TRANSFORMS.update(
    dict.fromkeys(
        ["NumberCategories", "RelaxWideIntegers", "StandardizeOutcomes"], Transform
    )
)
CORE_ENCODER_REGISTRY[Experiment] = write_experiment
CORE_DECODER_REGISTRY["Experiment"] = ExperimentReader
register_acquisition_function(GittinsAcquisition)


# Ax silently drops what is not named here, so the refused arguments are named too.
@acqf_input_constructor(GittinsAcquisition)
def construct_inputs_gittins(
    model: Model,
    posterior_transform: PosteriorTransform | None = None,
    X_pending: Tensor | None = None,
    constraints_tuple: tuple[Tensor, Tensor] | None = None,
    discount: float | None = None,
    horizon: float | None = None,
    noise_variance: float | None = None,
    safety: float | None = None,
    ref_point: Tensor | None = None,
    objective: object = None,
) -> dict[str, Any]:
    """The arguments of a bare `GittinsAcquisition` in a user's own `GeneratorSpec`."""
    if ref_point is not None or objective is not None:
        raise UnsupportedError(
            "An index ranks one linear reward, and this objective is not one. "
            "Scalarise "
            'it, for example with `configure_optimization(objective="a + 0.5 * b")`.'
        )
    if noise_variance:
        raise UnsupportedError(
            f"`noise_variance={noise_variance}` cannot be converted to the units of "
            "Ax's transformed outcomes here. Pass it to `gittins_strategy`, or report "
            "a sem."
        )
    return {
        "model": model,
        "posterior_transform": posterior_transform,
        "X_pending": X_pending,
        "outcome_constraints": constraints_tuple,
        "discount": discount,
        "horizon": horizon,
        "noise_variance": noise_variance,
        "safety": safety,
    }
