"""What the adapters of all three strategies share."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

from ax.adapter.base import Adapter
from ax.core.generator_run import GeneratorRun
from ax.core.observation import ObservationFeatures
from ax.core.optimization_config import OptimizationConfig
from ax.core.search_space import SearchSpace
from ax.core.types import TParameterization
from ax.exceptions.core import UnsupportedError, UserInputError
from ax.generators.types import TConfig

from botorch_gittins.ax.ledger import Ledger, Pending
from botorch_gittins.ax.options import Options


def refuse(name: str, options: Mapping[str, Any] | None) -> None:
    """Raise if there are options that this package would have to ignore."""
    if options:
        raise UnsupportedError(
            f"This strategy takes no `{name}`; got {options}. Drop them."
        )


def check_fixed(search_space: SearchSpace, fixed: TParameterization) -> None:
    """Raise on a fixed parameter that Ax would ignore or clamp."""
    for name, value in fixed.items():
        parameter = search_space.parameters.get(name)
        if parameter is None or not parameter.validate(value):
            raise UserInputError(
                f"`fixed_parameters` has {name}={value!r}, which is outside the search "
                f"space. Use one of {list(search_space.parameters.values())}."
            )


class StrategyAdapter(Adapter):
    """Reads its options from the generator, and allows repeats within a batch."""

    options_class: ClassVar[type[Options]]
    _seed: int | None = None
    _batch_size = 1

    @cached_property
    def options(self) -> Any:
        return self.options_class(**self.generator.options)  # type: ignore[attr-defined]

    def seed(self, ledger: Ledger) -> int:
        """The seed, kept for the suggestions that precede its being saved."""
        if self._seed is None:
            self._seed = self.options.seed_for(ledger)
        return self._seed

    def gen(
        self,
        n: int,
        search_space: SearchSpace | None = None,
        optimization_config: OptimizationConfig | None = None,
        pending_observations: Pending | None = None,
        fixed_features: ObservationFeatures | None = None,
        model_gen_options: TConfig | None = None,
    ) -> GeneratorRun:
        """Suggest `n` pulls. An arm's weight is the number of them that it gets."""
        self._validate_gen_inputs(n)
        refuse("model_gen_options", model_gen_options)
        # Ax warns when it gets fewer distinct arms than it asked for, so it asks for 1.
        self._batch_size = n
        return super().gen(
            1, search_space, optimization_config, pending_observations, fixed_features
        )

    def recommendation(
        self, fixed: TParameterization | None = None
    ) -> TParameterization:
        """The tried arm with the best posterior mean."""
        raise NotImplementedError
