"""Every private name of Optuna that the samplers rely on."""

from __future__ import annotations

from typing import Any

from optuna.samplers import BaseSampler, PartialFixedSampler
from optuna.study import Study
from optuna.trial import FrozenTrial

# The system attribute of a trial that ran under our sampler. It holds the study's name,
# so that a trial copied into another study does not count as that one's own.
_MARK = "botorch_gittins:study"


def all_trials(study: Study) -> list[FrozenTrial]:
    """Under `HyperbandPruner`, `get_trials` would give a sampler only one bracket's."""
    return study._get_trials(deepcopy=False)


def mark(study: Study, trial: FrozenTrial) -> None:
    study._storage.set_trial_system_attr(trial._trial_id, _MARK, study.study_name)


def is_marked(study: Study, trial: FrozenTrial) -> bool:
    return trial.system_attrs.get(_MARK) == study.study_name


def enqueued(trial: FrozenTrial) -> dict[str, Any] | None:
    """The values that the trial was enqueued with; None if it was not."""
    return trial.system_attrs.get("fixed_params")


def unwrapped(sampler: Any) -> tuple[BaseSampler, dict[str, Any]]:
    """The sampler inside any `PartialFixedSampler`, and the values that those fix."""
    fixed: dict[str, Any] = {}
    while isinstance(sampler, PartialFixedSampler):
        sampler, fixed = sampler._base_sampler, sampler._fixed_params | fixed
    return sampler, fixed
