"""The strategies that users give to `Client.set_generation_strategy`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec

from botorch_gittins.ax.arms_left import UntriedArms
from botorch_gittins.ax.registration import IndexGenerators
from botorch_gittins.bandits.abtest.options import BanditOptions
from botorch_gittins.data.options import Options
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import GittinsRule


def _strategy(
    generator: IndexGenerators,
    options: Options,
    surrogate_spec: SurrogateSpec | None = None,
) -> GenerationStrategy:
    arguments: dict[str, Any] = {"options": options.saved()}
    if surrogate_spec is not None:
        if not isinstance(surrogate_spec, SurrogateSpec):
            raise TypeError(
                f"`surrogate_spec` must be Ax's SurrogateSpec; got {surrogate_spec!r}. "
                "Use "
                "`SurrogateSpec(model_configs=[ModelConfig(botorch_model_class=...)])`."
            )
        arguments["surrogate_spec"] = surrogate_spec
    node = GenerationNode(
        generator.value,
        [GeneratorSpec(generator, arguments)],
        pausing_criteria=[UntriedArms(options.saved(), surrogate_spec)]
        * isinstance(options, PandoraRule),
    )
    return GenerationStrategy(name=generator.value, nodes=[node])


def gittins_strategy(
    *,
    budget: int | None = None,
    discount: float | None = None,
    noise_variance: float | None = None,
    initial_trials: int | None = None,
    max_step: Mapping[str, float] | None = None,
    max_loss: float | None = None,
    safety: float | None = None,
    seed: int | None = None,
    surrogate_spec: SurrogateSpec | None = None,
) -> GenerationStrategy:
    """A strategy for the most total reward.

    Args:
        budget: The number of trials in the whole experiment, attached ones included.
            Failed and abandoned trials are refunded. Past it, the strategy exploits.
        discount: The weight of each trial relative to the one before, for an experiment
            with no fixed end. The model then learns any drift. Give this or `budget`.
        noise_variance: The noise variance of the next trial, in the objective's units.
            Read from the model unless given.
        initial_trials: The size of the initial design, attached trials included.
        max_step: How far each parameter named may be from the last trial that went
            well, in its own units.
        max_loss: How much worse than the baseline a trial may be expected to be, in
            the objective's units. The run then starts safely from the baseline.
        safety: The chance with which each constraint, and `max_loss`, must be predicted
            to hold. By default it is 0.977, and 0.989 after a safe start.
        seed: Makes the run repeatable. By default it is drawn from torch's generator at
            the first suggestion, and saved with the experiment.
        surrogate_spec: A model to use in place of `fit_gp`'s.

    Returns:
        A strategy for `Client.set_generation_strategy`.

    Example:
        >>> client.set_generation_strategy(gittins_strategy(budget=30))
    """
    options = GittinsRule(
        budget=budget,
        discount=discount,
        noise_variance=noise_variance,
        initial_trials=initial_trials,
        max_step=max_step,
        max_loss=max_loss,
        safety=safety,
        seed=seed,
    )
    return _strategy(IndexGenerators.GITTINS, options, surrogate_spec)


def pandora_strategy(
    *,
    budget: int | None = None,
    cost_metric: str | None = None,
    cost_budget: float | None = None,
    price: float | None = None,
    seconds: float | None = None,
    noise_variance: float | None = None,
    initial_trials: int | None = None,
    max_step: Mapping[str, float] | None = None,
    max_loss: float | None = None,
    safety: float | None = None,
    seed: int | None = None,
    surrogate_spec: SurrogateSpec | None = None,
) -> GenerationStrategy:
    """A strategy for the best point for the money.

    Give one of `budget`, `cost_budget`, `price` and `seconds`. The arguments not listed
    here are those of `gittins_strategy`.

    Args:
        budget: The number of trials, all of equal cost.
        cost_metric: The metric that reports what each trial cost, such as its run time.
        cost_budget: The total of `cost_metric` that may be spent.
        price: What a trial costs in the objective's units or, with `cost_metric`, what
            one unit of that metric does.
        seconds: A deadline on the wall clock, counted from the first suggestion.

    Returns:
        A strategy for `Client.set_generation_strategy`.

    Example:
        >>> client.set_generation_strategy(pandora_strategy(seconds=3600))
    """
    options = PandoraRule(
        budget=budget,
        cost_metric=cost_metric,
        cost_budget=cost_budget,
        price=price,
        seconds=seconds,
        noise_variance=noise_variance,
        initial_trials=initial_trials,
        max_step=max_step,
        max_loss=max_loss,
        safety=safety,
        seed=seed,
    )
    return _strategy(IndexGenerators.PANDORA, options, surrogate_spec)


def bandit_strategy(
    *,
    budget: int | None = None,
    discount: float | None = None,
    outcome: str = "gaussian",
    prior: Sequence[float] | None = None,
    noise_variance: float | None = None,
    floor: float | None = None,
    control_floor: float | None = None,
    seed: int | None = None,
) -> GenerationStrategy:
    """A strategy for the most total reward from independent arms, as in an A/B test.

    A single trial is one pull. `get_split` shares a batch of pulls among the arms,
    and each batch is a period with a level of its own.

    Args:
        budget: The number of pulls in the whole experiment.
        discount: The weight of each pull relative to the one before. Give this or
            `budget`.
        outcome: `"binary"`, `"gaussian"`, `"counts"`, `"revenue"`, or the `kind` of a
            family of your own.
        prior: Every arm's `(alpha, beta)` for binary outcomes, or its `(mean,
            variance)` for others. Learnt unless given.
        noise_variance: The variance of one Gaussian pull. Learnt unless given.
        floor: The least share of every arm that is served.
        control_floor: The least share of the baseline, or else of the first arm.
        seed: As for `gittins_strategy`.

    Returns:
        A strategy for `Client.set_generation_strategy`.

    Example:
        >>> strategy = bandit_strategy(budget=100_000, outcome="binary")
    """
    options = BanditOptions(
        budget=budget,
        discount=discount,
        outcome=outcome,
        prior=prior,
        floor=floor,
        control_floor=control_floor,
        noise_variance=noise_variance,
        seed=seed,
    )
    return _strategy(IndexGenerators.BANDIT, options)
