"""Questions to ask of an experiment: which point is best, and is it time to stop?"""

from __future__ import annotations

from typing import Any

from ax.api.client import Client
from ax.api.types import TParameterization
from ax.core.experiment import Experiment
from ax.exceptions.core import UserInputError
from ax.global_stopping.strategies.base import BaseGlobalStoppingStrategy

from botorch_gittins.ax.adapter import PandoraAdapter
from botorch_gittins.ax.bandit import BanditAdapter
from botorch_gittins.ax.errors import ax_errors
from botorch_gittins.ax.hooks import client_parts
from botorch_gittins.ax.registration import IndexGenerators
from botorch_gittins.ax.space import arm_parameters
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.utils.decision import StopDecision


def own_adapter(client: Client) -> Any:
    """The adapter of the client's strategy; None unless that is ours."""
    experiment, strategy = client_parts(client)
    if strategy is not None:
        spec = strategy.current_node.generator_specs[0]
        if isinstance(spec.generator_enum, IndexGenerators):
            return strategy.fit(experiment)
    return None


def recommend(
    client: Client, *, fixed_parameters: TParameterization | None = None
) -> TParameterization:
    """The tried arm with the best posterior mean, rather than the luckiest reading.

    It lies in the search space and probably meets the outcome constraints; if there is
    no such arm, a `DataRequiredError` says so. It works whatever strategy made the
    trials.

    Args:
        client: A client with at least one result.
        fixed_parameters: A context. The arms are then compared with these values set.

    Returns:
        The parameters of that arm.

    Example:
        >>> best = recommend(client)
    """
    experiment, _ = client_parts(client)
    adapter: Any = own_adapter(client) or IndexGenerators.GITTINS(
        experiment, options={"budget": 1}
    )
    with ax_errors():
        point = adapter.recommendation(fixed_parameters)
    return arm_parameters(experiment.search_space, point)


def should_stop(
    client: Client,
    *,
    fixed_parameters: TParameterization | None = None,
    error_rate: float | None = None,
) -> StopDecision:
    """Whether a `pandora_strategy` or `bandit_strategy` should stop, and why.

    With a `price`, it stops when no index beats the incumbent. With a budget, it stops
    when that is spent. An A/B test stops by `bandits.should_stop`, or with its budget.

    Args:
        client: A client that runs one of those strategies.
        fixed_parameters: The context of the next trial; by default that of the last.
        error_rate: For an A/B test, the greatest chance of ever naming a winner among
            equal arms; 0.05 by default.

    Returns:
        A decision that is true when it is time to stop, with its `reason`. That of an
        A/B test has the parameters of its `winner`, or None.

    Example:
        >>> while not should_stop(client):
        ...     run(client.get_next_trials(1))
    """
    adapter = own_adapter(client)
    if isinstance(adapter, BanditAdapter):
        with ax_errors():
            test = adapter.latest(fixed_parameters)
            decision = test.should_stop(0.05 if error_rate is None else error_rate)
        if decision.winner is None:
            return decision
        space = adapter.experiment.search_space
        return decision._replace(winner=arm_parameters(space, decision.winner))
    if error_rate is not None:
        raise UserInputError(
            f"`error_rate={error_rate}` is for a `bandit_strategy`. Leave it out."
        )
    if not isinstance(adapter, PandoraAdapter):
        raise UserInputError(
            "`should_stop` needs to know what a trial costs, and the strategy of "
            "`client` does not say. Set `pandora_strategy(price=...)` first."
        )
    with ax_errors():
        return adapter.optimiser.should_stop(fixed_parameters)


class PandoraStoppingStrategy(BaseGlobalStoppingStrategy):
    """`should_stop` for Ax's orchestrator, whatever strategy makes the trials.

    Args:
        price: What a trial, or a unit of `cost_metric`, costs in the objective's units.
        cost_metric: The metric that reports what each trial cost.
        noise_variance: The noise variance of the next trial; read from the model unless
            given.
    """

    def __init__(
        self,
        price: float,
        cost_metric: str | None = None,
        noise_variance: float | None = None,
    ) -> None:
        super().__init__(min_trials=1)
        self.options = PandoraRule(
            price=price, cost_metric=cost_metric, noise_variance=noise_variance, seed=0
        ).saved()

    def _should_stop_optimization(self, experiment: Experiment) -> tuple[bool, str]:
        adapter: Any = IndexGenerators.PANDORA(experiment, options=self.options)
        with ax_errors():
            decision = adapter.optimiser.should_stop()
        return decision.stop, decision.reason
