"""An experiment's trials as a history, and the notes that we leave on them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.core.trial_status import TrialStatus

from botorch_gittins.ax.hooks import MARK, generator_key
from botorch_gittins.ax.readings import read_data
from botorch_gittins.data.trial import Status, Trial

GENERATOR_KEYS = ("Gittins", "Pandora", "GittinsBandit")
_STATUSES = {
    TrialStatus.COMPLETED: Status.COMPLETED,
    TrialStatus.EARLY_STOPPED: Status.STOPPED,
    TrialStatus.FAILED: Status.FAILED,
    TrialStatus.STALE: Status.STALE,
    TrialStatus.ABANDONED: Status.ABANDONED,
}


def _note(run: GeneratorRun) -> dict[str, Any] | None:
    """The seed and context of a run of ours, else None.

    They are kept with an arm, since Ax drops `gen_metadata` when it loads an
    experiment in reduced state. Experiments saved by 0.1 have only the latter.
    """
    for holder in (
        *(run.candidate_metadata_by_arm_signature or {}).values(),
        run.gen_metadata,
    ):
        if holder and MARK in holder:
            return holder[MARK]
    return {} if generator_key(run) in GENERATOR_KEYS else None


def saved_seed(experiment: Experiment) -> int | None:
    """The seed of our latest suggestion."""
    for _, trial in sorted(experiment.trials.items(), reverse=True):
        for run in trial.generator_runs:
            if "seed" in (note := _note(run) or {}):
                return note["seed"]
    return None


def _arms(trial: BaseTrial) -> Iterator[tuple[Arm, int, dict[str, Any] | None]]:
    """A trial's arms, their pulls and our notes on them.

    The weights of our batches count pulls. Other weights have no known unit, so those
    arms count once.
    """
    arms: dict[str, Any] = {}
    for run in trial.generator_runs:
        note = _note(run)
        for arm, weight in zip(run.arms, run.weights, strict=True):
            _, pulls, earlier = arms.get(arm.name, (arm, 0, None))
            pulls += 1 if note is None else round(weight)
            arms[arm.name] = arm, pulls, note if earlier is None else earlier
    return iter(arms.values())


def read_trials(
    experiment: Experiment, data: Data | None = None, cost: str | None = None
) -> list[Trial]:
    """A `Trial` for each arm of each trial, in order; `cost` names a cost metric."""
    trials = sorted(experiment.trials.items())
    statuses = {i: _STATUSES.get(trial.status, Status.RUNNING) for i, trial in trials}
    readings = read_data(
        experiment.lookup_data() if data is None else data,
        {i for i, status in statuses.items() if status == Status.COMPLETED},
        {i for i, status in statuses.items() if status == Status.RUNNING},
        cost,
    )
    backfill, history = experiment.search_space.backfill_values(), []
    for index, trial in trials:
        began = (trial.time_run_started or trial.time_created).timestamp()
        ended = trial.time_completed.timestamp() if trial.time_completed else math.nan
        table = trial.run_metadata.get(MARK, {})
        dropped = {arm.name for arm in trial.abandoned_arms}
        for arm, pulls, note in _arms(trial):
            point = arm.parameters
            point.update((k, v) for k, v in backfill.items() if point.get(k) is None)
            status = Status.ABANDONED if arm.name in dropped else statuses[index]
            history.append(
                Trial(
                    point,
                    status,
                    readings.get((index, arm.name), {}),
                    pulls,
                    number=index,
                    suggested=note is not None,
                    context=tuple((note or {}).get("context", ())),
                    began=began,
                    ended=ended,
                    free=table.get("free", False),
                    others=table.get("columns", {}),
                )
            )
    return history
