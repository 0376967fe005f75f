"""What an experiment has spent and what it is waiting for, from its trials alone."""

from __future__ import annotations

from dataclasses import dataclass, field

from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.experiment import Experiment
from ax.core.observation import ObservationFeatures
from ax.core.optimization_config import OptimizationConfig
from ax.exceptions.core import UnsupportedError

# The entry of `gen_metadata` that marks a generator run as this package's.
MARK = "botorch_gittins"
Pending = dict[str, list[ObservationFeatures]]


@dataclass
class Ledger:
    """The account of an experiment, in pulls: one arm of a trial is one pull.

    Failed and abandoned trials are refunded.
    """

    spent: int = 0
    """Pulls that are finished, running or waiting to run."""
    issued: int = 0
    """Pulls ever created, the refunded ones included."""
    pending: list[tuple[ObservationFeatures, int]] = field(default_factory=list)
    """The arms that have no result yet, and their pulls."""
    abandoned: list[ObservationFeatures] = field(default_factory=list)
    seed: int | None = None
    """The seed of this package's latest suggestion, or None before the first."""
    suggested: int = 0
    """Pulls suggested earlier in this call, which are not on the experiment yet."""


def pulls(trial: BaseTrial) -> list[tuple[Arm, int]]:
    """The arms of a trial and their pulls.

    The weights of this package's batches count pulls. Other weights have no known unit,
    so those arms count once.
    """
    counts: dict[str, tuple[Arm, int]] = {}
    for run in trial.generator_runs:
        ours = MARK in (run.gen_metadata or {})
        for arm, weight in zip(run.arms, run.weights, strict=True):
            before = counts.get(arm.name, (arm, 0))[1]
            counts[arm.name] = arm, before + (round(weight) if ours else 1)
    return list(counts.values())


def is_refunded(trial: BaseTrial, arm: Arm) -> bool:
    """Whether the trial failed, went stale or was abandoned, or this arm of it was."""
    status = trial.status
    return (
        status.is_failed
        or status.is_stale
        or status.is_abandoned
        or any(arm.name == dropped.name for dropped in trial.abandoned_arms)
    )


def objective_config(experiment: Experiment) -> OptimizationConfig:
    """The experiment's optimisation config, which must have one objective."""
    config = experiment.optimization_config
    if config is None:
        raise UnsupportedError("Call `configure_optimization` first.")
    if config.is_moo_problem:
        example = " + ".join(
            f"{w / 2:g} * {m}" for m, w in config.objective.metric_weights
        )
        raise UnsupportedError(
            "An index ranks one reward, and the objective "
            f"{config.objective.expression!r} has several. Scalarise it, for example "
            "with `configure_optimization("
            f'objective="{example.replace("+ -", "- ")}")`.'
        )
    return config


def reported_sign(config: OptimizationConfig) -> float:
    """-1 for an objective like `"-loss"`, which is reported as the loss; else 1."""
    objective = config.objective
    return -1.0 if objective.is_single_objective and objective.minimize else 1.0


def read_ledger(experiment: Experiment, pending: Pending | None = None) -> Ledger:
    """Count an experiment's pulls.

    Args:
        experiment: The experiment.
        pending: Ax's pending observations. Those without a trial were suggested earlier
            in the same call, and are not on the experiment yet.
    """
    data = experiment.lookup_data().df
    wanted = data.metric_name.isin(objective_config(experiment).objective.metric_names)
    reported = set(data.trial_index[wanted & data["mean"].notna()])
    ledger = Ledger()
    for index, trial in sorted(experiment.trials.items()):
        for run in trial.generator_runs:
            ledger.seed = (
                (run.gen_metadata or {}).get(MARK, {}).get("seed", ledger.seed)
            )
        waiting = not trial.status.is_terminal and index not in reported
        for arm, count in pulls(trial):
            ledger.issued += count
            if not is_refunded(trial, arm):
                ledger.spent += count
                if waiting:
                    ledger.pending.append((_features(trial, arm), count))
            elif not (trial.status.is_failed or trial.status.is_stale):
                ledger.abandoned.append(_features(trial, arm))
    suggested = max(
        (
            [point for point in points if point.trial_index is None]
            for points in (pending or {}).values()
        ),
        key=len,
        default=[],
    )
    ledger.pending += [(point, 1) for point in suggested]
    ledger.suggested = len(suggested)
    ledger.spent += len(suggested)
    ledger.issued += len(suggested)
    return ledger


def _features(trial: BaseTrial, arm: Arm) -> ObservationFeatures:
    return ObservationFeatures.from_arm(arm, trial_index=trial.index)
