"""Ax's optimisation config as a `Goal`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ax.core.experiment import Experiment
from ax.core.optimization_config import OptimizationConfig
from ax.core.types import ComparisonOp
from ax.exceptions.core import UnsupportedError
from ax.utils.common.sympy import parse_objective_expression

from botorch_gittins.data.goal import Goal, Limit
from botorch_gittins.data.trial import Trial


@cache
def _is_linear(expression: str, *metrics: str) -> bool:
    """Ax itself reads `-(y - 5)**2` as `-y`."""
    if expression.removeprefix("-") in metrics:
        return True
    parsed: Any = parse_objective_expression(expression)
    return all(term.is_symbol for term in parsed.as_coefficients_dict())


def metric_keys(experiment: Experiment) -> dict[str, str]:
    """Each metric's signature, by its name."""
    return {name: metric.signature for name, metric in experiment.metrics.items()}


def read_goal(
    experiment: Experiment,
    trials: Sequence[Trial] = (),
    config: OptimizationConfig | None = None,
) -> Goal:
    """The goal of `config` or else of the experiment, with metrics by signature."""
    config = config or experiment.optimization_config
    if config is None:
        raise UnsupportedError("Call `configure_optimization` first.")
    weights = config.objective.metric_weights
    if config.is_moo_problem:
        example = " + ".join(f"{w / 2:g} * {m}" for m, w in weights).replace(
            "+ -", "- "
        )
        raise UnsupportedError(
            "An index ranks one reward, and the objective "
            f"{config.objective.expression!r} has several. Scalarise it, for example "
            f'with `configure_optimization(objective="{example}")`.'
        )
    if not _is_linear(config.objective.expression, *config.objective.metric_names):
        raise UnsupportedError(
            f"The objective {config.objective.expression!r} is not a weighted sum of "
            "metrics. Work it out for each trial, and report that as the objective."
        )
    limits = []
    for c in config.outcome_constraints:
        sign = 1 if c.op == ComparisonOp.LEQ else -1
        bound = sign * float(c.bound) / (100 if c.relative else 1)
        terms = {metric: sign * float(weight) for metric, weight in c.metric_weights}
        limits.append(Limit(terms, bound, c.relative))
    baseline = []
    if (arm := experiment.status_quo) is not None:
        point = {**experiment.search_space.backfill_values(), **arm.parameters}
        baseline = [i for i, trial in enumerate(trials) if trial.point == point]
    return Goal({metric: float(weight) for metric, weight in weights}, limits, baseline)
