"""Running the machines from a seed."""

from __future__ import annotations

import logging

import hypothesis
import optuna
from ax.utils.common.logger import set_ax_logger_levels
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test

from benchmarks.properties.campaign import Campaign
from benchmarks.properties.front_ends import FrontEnds
from benchmarks.properties.splits import Splits

MACHINES = [Campaign, Splits, FrontEnds]


def run_machine(
    machine: type[RuleBasedStateMachine], seed: int, runs: int, steps: int
) -> None:
    """Raises on a fault, with the calls that led to it."""
    set_ax_logger_levels(logging.ERROR)
    optuna.logging.set_verbosity(logging.ERROR)
    settings = hypothesis.settings(
        max_examples=runs,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(hypothesis.seed(seed)(machine), settings=settings)
