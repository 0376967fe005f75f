"""Questions to ask of an experiment: which point is best, and is it time to stop?"""

from __future__ import annotations

from ax.api.client import Client
from ax.api.types import TParameterization
from ax.core.experiment import Experiment
from ax.exceptions.core import UserInputError
from ax.global_stopping.strategies.base import BaseGlobalStoppingStrategy

from botorch_gittins.acquisition.stopping import StopDecision
from botorch_gittins.ax.options import PandoraOptions
from botorch_gittins.ax.pandora import PandoraAdapter
from botorch_gittins.ax.registration import IndexGenerators


def _adapter(client: Client) -> object:
    """The adapter of this package's strategy, fitted to the latest data, or None."""
    strategy = client._maybe_generation_strategy
    if strategy is None:
        return None
    specs = strategy.current_node.generator_specs
    if not isinstance(specs[0].generator_enum, IndexGenerators):
        return None
    return strategy.fit(client._experiment)


def recommend(
    client: Client, *, fixed_parameters: TParameterization | None = None
) -> TParameterization:
    """The tried arm with the best posterior mean, rather than the luckiest reading.

    Arms that probably break an outcome constraint lose to those that probably do not.
    It works whatever strategy made the trials.

    Args:
        client: A client with at least one result.
        fixed_parameters: A context. The arms are then compared with these values set.
    """
    adapter = _adapter(client) or IndexGenerators.GITTINS(
        client._experiment, options={"discount": 0.0, "seed": 0}
    )
    return adapter.recommendation(fixed_parameters)  # type: ignore[attr-defined]


def should_stop(
    client: Client, *, fixed_parameters: TParameterization | None = None
) -> StopDecision:
    """Whether a `pandora_strategy` should stop, with the margin and the reason.

    With a `price`, it stops when no index beats the incumbent. With a budget, it stops
    when that is spent.

    Args:
        client: A client that runs a `pandora_strategy`.
        fixed_parameters: The context of the next trial.
    """
    adapter = _adapter(client)
    if not isinstance(adapter, PandoraAdapter):
        raise UserInputError(
            "`should_stop` needs to know what a trial costs, and the strategy of "
            "`client` does not say. Set `pandora_strategy(price=...)` first."
        )
    return adapter.stop_decision(dict(fixed_parameters or {}))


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
        self.options = PandoraOptions(
            price=price, cost_metric=cost_metric, noise_variance=noise_variance, seed=0
        ).saved()

    def _should_stop_optimization(self, experiment: Experiment) -> tuple[bool, str]:
        adapter = IndexGenerators.PANDORA(experiment, options=self.options)
        decision = adapter.stop_decision()  # type: ignore[attr-defined]
        return decision.stop, decision.reason
