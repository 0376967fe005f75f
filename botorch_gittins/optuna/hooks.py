"""Every private name of Optuna that the samplers rely on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from optuna.samplers import BaseSampler, PartialFixedSampler
from optuna.study import Study
from optuna.trial import FrozenTrial

# A system attribute of a study, and of each trial that ran in it under our sampler. It
# holds the study's first name. So a trial that is added to another study does not count
# as that one's own, and one that is copied along with its study does.
_MARK = "botorch_gittins:study"


def all_trials(study: Study) -> list[FrozenTrial]:
    """Under `HyperbandPruner`, `get_trials` would give a sampler only one bracket's."""
    return study._get_trials(deepcopy=False)


def _study_mark(study: Study) -> str | None:
    return study._storage.get_study_system_attrs(study._study_id).get(_MARK)


def mark(study: Study, trial: FrozenTrial) -> None:
    if (name := _study_mark(study)) is None:
        name = study.study_name
        study._storage.set_study_system_attr(study._study_id, _MARK, name)
    study._storage.set_trial_system_attr(trial._trial_id, _MARK, name)


def are_marked(study: Study, trials: Sequence[FrozenTrial]) -> list[bool]:
    name = _study_mark(study) or study.study_name
    return [trial.system_attrs.get(_MARK) == name for trial in trials]


def enqueued(trial: FrozenTrial) -> dict[str, Any] | None:
    """The values that the trial was enqueued with; None if it was not."""
    return trial.system_attrs.get("fixed_params")


def unwrapped(sampler: Any) -> tuple[BaseSampler, dict[str, Any]]:
    """The sampler inside any `PartialFixedSampler`, and the values that those fix."""
    fixed: dict[str, Any] = {}
    while isinstance(sampler, PartialFixedSampler):
        sampler, fixed = sampler._base_sampler, sampler._fixed_params | fixed
    return sampler, fixed
