"""What Ax's own JSON loses or cannot read back, put right as it is written and read.

| Ax 1.3 alone | Here |
| --- | --- |
| Keeps only the first metric of a weighted constraint | The expression is written |
| Drops `backfill_value`, and that a parameter is disabled | Both are kept |
| Writes times with no zone | Our experiments keep each trial's instants |
| Cannot read a split in an experiment that has a baseline | Ours are read as they ran |
"""

from __future__ import annotations

import warnings
from typing import Any

from ax.core.experiment import Experiment
from ax.storage.json_store.decoder import experiment_from_json, object_from_json
from ax.storage.json_store.encoders import experiment_to_dict
from ax.utils.common.serialization import SerializationMixin

from botorch_gittins.ax import hooks
from botorch_gittins.ax.trials import GENERATOR_KEYS

# The entry of the saved properties that holds what Ax has no field for.
_EXTRAS = "botorch_gittins_json"
# Where older files keep the backfill values.
_BACKFILL = "botorch_gittins_backfill"


def write_experiment(experiment: Experiment) -> dict[str, Any]:
    hooks.restore_order(experiment.search_space)
    saved = experiment_to_dict(experiment)
    # PostgreSQL returns trials in any order, and Ax's reader needs them in theirs.
    saved["trials"] = dict(sorted(experiment.trials.items()))
    if (config := experiment.optimization_config) is not None:
        written = saved["optimization_config"]["outcome_constraints"]
        for i, constraint in enumerate(config.outcome_constraints):
            if len(constraint.metric_names) > 1:
                written[i] = {
                    "__type": "OutcomeConstraint",
                    "expression": constraint.expression,
                    "metric_name_to_signature": constraint.metric_name_to_signature,
                }
    runs = (run for t in experiment.trials.values() for run in t.generator_runs)
    is_ours = any(hooks.generator_key(run) in GENERATOR_KEYS for run in runs)
    extras = {
        "parameters": hooks.unsaved_values(experiment.search_space),
        "times": is_ours and [hooks.instants(t) for t in experiment.trials.values()],
    }
    if any(extras.values()):
        saved["properties"] = {**saved["properties"], _EXTRAS: extras}
    return saved


class ExperimentReader(SerializationMixin):
    """Stands for `Experiment` in the registry of decoders.

    Only a `SerializationMixin` is handed the raw JSON along with the user's registries.
    """

    def __new__(cls, experiment: Experiment) -> Experiment:  # type: ignore[misc]
        return experiment

    @classmethod
    def deserialize_init_args(  # type: ignore[override]
        cls, args: dict[str, Any], **registries: Any
    ) -> dict[str, Any]:
        return {"experiment": _read_experiment(args, registries)}


def _read_experiment(saved: dict[str, Any], registries: dict[str, Any]) -> Experiment:
    for parameter in saved["search_space"]["parameters"]:
        _mend_choices(parameter)
    # Ax's reader would give the baseline a weight of 1 in every batch, or else raise.
    baseline = saved.pop("status_quo") if _has_our_batches(saved) else None
    experiment = experiment_from_json(saved, **registries)
    if baseline is not None:
        hooks.set_baseline(experiment, object_from_json(baseline, **registries))
    properties = hooks.properties(experiment)
    extras = properties.pop(_EXTRAS, {})
    backfill = {
        name: {"backfill_value": x} for name, x in properties.pop(_BACKFILL, {}).items()
    }
    hooks.restore_values(experiment.search_space, extras.get("parameters", backfill))
    for instants in extras.get("times") or ():
        hooks.restore_instants(experiment, *instants)
    hooks.keep_weights(experiment)
    return experiment


def _has_our_batches(saved: dict[str, Any]) -> bool:
    return any(
        run.get("generator_key") in GENERATOR_KEYS
        for trial in saved["trials"].values()
        for run in trial.get("generator_runs", ())
    )


def _mend_choices(saved: dict[str, Any]) -> None:
    """Undo edits to options that older files may hold, and Ax cannot load."""
    if saved["__type"] != "ChoiceParameter":
        return
    values = saved["values"]
    if saved.get("log_scale") and min(values) <= 0:
        saved["log_scale"] = False
    retired = [x for x in saved.get("dependents") or () if x not in values]
    if retired and isinstance(values[0], str):
        values += retired
        warnings.warn(
            f"The options {retired} of {saved['name']!r} were retired, but others "
            "depend on them, so they are back. Rule them out with `set_candidates`.",
            stacklevel=2,
        )
