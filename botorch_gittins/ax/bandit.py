"""The adapter for A/B tests: independent arms, with no model of the parameters."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ax.adapter.base import BaseGenArgs, GenResults
from ax.core.observation import ObservationFeatures
from ax.core.optimization_config import OptimizationConfig
from ax.core.parameter import (
    ChoiceParameter,
    FixedParameter,
    RangeParameter,
)
from ax.core.search_space import SearchSpace
from ax.core.types import TParameterization
from ax.exceptions.core import DataRequiredError, UnsupportedError
from ax.generators.base import Generator
from ax.generators.types import TConfig

from botorch_gittins.ax.base import StrategyAdapter, check_fixed
from botorch_gittins.ax.beliefs import binary_belief, gaussian_belief
from botorch_gittins.ax.ledger import (
    MARK,
    Pending,
    objective_config,
    read_ledger,
    reported_sign,
)
from botorch_gittins.ax.options import BanditOptions
from botorch_gittins.ax.results import Result, read_results
from botorch_gittins.bandits import Belief, Gittins, batch_weights

MAX_ARMS = 100_000
# Without a prior, this many arms are tried to find the outcomes' scale.
_OPENING_ARMS = 5


class BanditGenerator(Generator):
    """Holds the options of a `bandit_strategy`."""

    can_predict = can_model_in_sample = False

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options


def _list_arms(space: SearchSpace, fixed: TParameterization) -> list[TParameterization]:
    values: dict[str, Sequence[Any]] = {}
    for name, parameter in space.parameters.items():
        if name in fixed:
            values[name] = [fixed[name]]
        elif isinstance(parameter, ChoiceParameter):
            values[name] = parameter.values
        elif isinstance(parameter, FixedParameter):
            values[name] = [parameter.value]
        elif isinstance(parameter, RangeParameter) and parameter.python_type is int:
            values[name] = range(int(parameter.lower), int(parameter.upper) + 1)
        else:
            raise UnsupportedError(
                "`bandit_strategy` needs a finite set of arms, and cannot list "
                f"{parameter}. Make it a choice parameter, or use `gittins_strategy`."
            )
    if (count := math.prod(map(len, values.values()))) > MAX_ARMS:
        raise UnsupportedError(
            f"The search space has {count:,} arms, and `bandit_strategy` takes at most "
            f"{MAX_ARMS:,}. Use `gittins_strategy`, which learns across arms."
        )
    arms = [
        dict(zip(values, row, strict=True))
        for row in itertools.product(*values.values())
    ]
    arms = [
        arm for arm in arms if all(c.check(arm) for c in space.parameter_constraints)
    ]
    if space.is_hierarchical:
        arms = [space._cast_parameterization(arm) for arm in arms]
    if not arms:
        raise UnsupportedError("No arm meets the parameter constraints. Loosen them.")
    return list({_key(arm): arm for arm in arms}.values())


def _key(parameters: TParameterization) -> frozenset:
    return frozenset(parameters.items())


class BanditAdapter(StrategyAdapter):
    """Rebuilds a belief from the experiment, and plays the Gittins policy on it."""

    options_class = BanditOptions

    def _evidence(
        self, fixed: TParameterization
    ) -> tuple[list[TParameterization], dict[frozenset, int], Belief, list[Result]]:
        """The arms, their positions, the belief, and the results behind it."""
        space, config = (
            self._experiment.search_space,
            objective_config(self._experiment),
        )
        if config.outcome_constraints:
            raise UnsupportedError(
                "`bandit_strategy` does not support outcome constraints; got "
                f"{config.outcome_constraints}. Use `gittins_strategy`, which does."
            )
        check_fixed(space, fixed)
        arms = _list_arms(space, fixed)
        positions = {_key(arm): i for i, arm in enumerate(arms)}
        results = [
            r
            for r in read_results(self._experiment)
            if _key(r.arm.parameters) in positions
        ]
        rows = [positions[_key(result.arm.parameters)] for result in results]
        build = binary_belief if self.options.outcome == "binary" else gaussian_belief
        return (
            arms,
            positions,
            build(len(arms), rows, results, self.options, config),
            results,
        )

    def _get_transformed_gen_args(
        self,
        search_space: SearchSpace,
        optimization_config: OptimizationConfig | None = None,
        pending_observations: Pending | None = None,
        fixed_features: ObservationFeatures | None = None,
    ) -> BaseGenArgs:
        """Ax's arguments as they are: arms are matched by value, not encoded."""
        if optimization_config is not None or search_space is not self._search_space:
            raise UnsupportedError(
                "`gen` takes no `search_space` or `optimization_config` with this "
                "strategy. Set them on the experiment."
            )
        fixed = search_space.get_disabled_parameter_fixed_features(fixed_features)
        config = objective_config(self._experiment)
        return BaseGenArgs(
            search_space,
            config,
            pending_observations or {},
            fixed or ObservationFeatures({}),
        )

    def _gen(
        self,
        n: int,
        search_space: SearchSpace,
        optimization_config: OptimizationConfig | None,
        pending_observations: Pending,
        fixed_features: ObservationFeatures | None,
        model_gen_options: TConfig | None,
    ) -> GenResults:
        arms, positions, belief, results = self._evidence(
            fixed_features.parameters if fixed_features else {}
        )
        ledger = read_ledger(self._experiment, pending_observations)
        self.options.check_room(ledger)
        horizon, seed = self.options.horizon(ledger), self.seed(ledger)
        # A pull that reports the mean of many samples weighs as that many.
        samples = max(
            1, round(belief.pulls.sum().item() / max(1, sum(r.pulls for r in results)))
        )
        for point, count in ledger.pending:
            if (position := positions.get(_key(point.parameters))) is not None:
                belief.add_pending(position, samples * count)
        rng = np.random.default_rng([seed, ledger.issued])
        opening = min(len(arms), _OPENING_ARMS) if self.options.needs_scale else 0
        if (belief.pulls > 0).sum() < opening:
            counts, notes = self._opening(belief, rng), []
        else:
            if horizon is None:
                policy = Gittins(
                    discount=min(self.options.discount ** (1 / samples), 1 - 1e-9)
                )
            else:
                policy = Gittins(
                    horizon=belief.clock.item() + min(samples * horizon, 1e9)
                )
            counts = self._allocate(belief, policy, samples, rng)
            notes = self._explain(belief, policy, counts, horizon)
        chosen = counts.nonzero()[0].tolist()
        return GenResults(
            observation_features=[ObservationFeatures(dict(arms[i])) for i in chosen],
            weights=counts[chosen].astype(float).tolist(),
            gen_metadata={MARK: {"seed": seed, "pulls": notes}},
        )

    def _opening(self, belief: Belief, rng: np.random.Generator) -> np.ndarray:
        """Equal shares, with any remainder going to the least pulled arms."""
        load = (belief.pulls + belief.pending).numpy()
        share, extra = divmod(self._batch_size, len(load))
        return share + (np.argsort(np.argsort(load + rng.random(len(load)))) < extra)

    def _allocate(
        self, belief: Belief, policy: Gittins, samples: int, rng: np.random.Generator
    ) -> np.ndarray:
        if self._batch_size == 1:
            return np.bincount(
                [policy.choose(belief, seed=rng)], minlength=len(belief.arms)
            )
        shares = batch_weights(
            belief,
            samples * self._batch_size,
            discount=policy.discount,
            horizon=policy.horizon,
        )
        # Systematic rounding keeps both the total and each arm's expected share.
        edges = shares.cumsum(0).numpy() / shares.cumsum(0)[-1].item()
        return np.diff(np.floor(edges * self._batch_size + rng.random()), prepend=0)

    def _explain(
        self, belief: Belief, policy: Gittins, counts: np.ndarray, horizon: int | None
    ) -> list[dict[str, Any]]:
        """The mean and bonus of each chosen arm, in the user's units."""
        sign = reported_sign(objective_config(self._experiment))
        belief = belief.anticipate(belief.pending)
        means = belief.mean.numpy()[counts > 0]
        bonuses = policy.scores(belief).numpy()[counts > 0] - means
        # A binary outcome that is minimised is modelled as its complement.
        offset = 1.0 if self.options.outcome == "binary" and sign < 0 else 0.0
        return [
            {"horizon": horizon, "mean": offset + sign * mean, "bonus": sign * bonus}
            for mean, bonus in zip(means.tolist(), bonuses.tolist(), strict=True)
        ]

    def recommendation(
        self, fixed: TParameterization | None = None
    ) -> TParameterization:
        arms, _, belief, results = self._evidence(fixed or {})
        if not results:
            raise DataRequiredError(
                "Complete a trial that reports the objective first."
            )
        return arms[int(belief.mean.masked_fill(belief.pulls == 0, -math.inf).argmax())]
