"""Every private name of Ax and BoTorch that the strategies rely on.

Check this file, and nothing else, before widening the range of Ax.
"""

from __future__ import annotations

import copy
import traceback
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, cast

from ax.adapter.base import Adapter
from ax.api.client import Client
from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.generator_run import ArmWeight, GeneratorRun
from ax.core.observation import ObservationData, ObservationFeatures
from ax.core.outcome_constraint import OutcomeConstraint, ScalarizedOutcomeConstraint
from ax.core.search_space import SearchSpace
from ax.core.trial import Trial
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generators.base import Generator
from ax.generators.torch.botorch_modular.surrogate import Surrogate
from ax.orchestration.orchestrator import Orchestrator
from botorch.models.model import Model
from botorch.models.transforms.input import ChainedInputTransform, InputTransform
from torch import Tensor

# The entry that holds our notes, in the metadata of runs, trials and experiments.
MARK = "botorch_gittins"
_UNSAVED = ("backfill_value", "default_value")
_TIMES = ("_time_created", "_time_run_started", "_time_completed")


class ReadingAdapter(Adapter, ABC):
    """An adapter that reads the experiment itself, and uses none of Ax's transforms.

    Ax's analyses also want its own tables of the data. Those are slow to make, so they
    come from a plain adapter that is made when one is first asked for.
    """

    def __init__(
        self,
        *,
        experiment: Experiment,
        generator: Generator,
        search_space: SearchSpace | None = None,
        data: Data | None = None,
    ) -> None:
        self.generator = generator
        self._process_and_transform_data(experiment, data)

    @abstractmethod
    def read(self, experiment: Experiment, data: Data | None) -> None:
        """Take in the experiment as it now is."""

    def predictions(
        self, points: Sequence[ObservationFeatures], noisy: bool, held_out: bool
    ) -> list[ObservationData]:
        """Predict at `points`; if `held_out`, as though they had not been tried."""
        raise NotImplementedError(f"{type(self).__name__} makes no predictions.")

    @property
    def experiment(self) -> Experiment:
        return self._experiment

    def provenance(self) -> dict[str, Any]:
        """The arguments of a `GeneratorRun` that say what made it."""
        names = ("generator_key", "generator_kwargs", "adapter_kwargs")
        return {name: getattr(self, f"_{name}") for name in names}

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        if name.startswith("__") or "_data" not in own:
            raise AttributeError(name)
        if own["_plain"] is None:
            own["_plain"] = Adapter(
                experiment=self._experiment,
                generator=self.generator,
                data=self._data,
                fit_on_init=False,
            )
        return getattr(own["_plain"], name)

    def _process_and_transform_data(
        self, experiment: Experiment, data: Data | None = None
    ) -> Any:
        self._experiment, self._plain = experiment, None
        self.read(experiment, data)
        self._data = experiment.lookup_data() if data is None else data
        return None, None

    def _fit_if_implemented(self, *_: Any, **__: Any) -> None:
        """Models are fitted when they are needed."""

    def _predict(
        self,
        observation_features: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        return self.predictions(observation_features, use_posterior_predictive, False)

    def _cross_validate(
        self,
        search_space: SearchSpace,
        cv_training_data: Any,
        cv_test_points: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        return self.predictions(cv_test_points, use_posterior_predictive, True)


def generator_key(run: GeneratorRun) -> str | None:
    return run._generator_key


def client_parts(client: Client) -> tuple[Experiment, GenerationStrategy | None]:
    if keep_weights(client._experiment):
        save(client)
    return client._experiment, client._maybe_generation_strategy


def properties(experiment: Experiment) -> dict[str, Any]:
    """Plain data that Ax saves with the experiment."""
    return experiment._properties


def set_baseline(experiment: Experiment, arm: Arm) -> None:
    experiment._status_quo = arm
    experiment._register_arm(arm)


def restore_order(space: SearchSpace) -> None:
    """Put parameters in the order of their rows, which PostgreSQL does not keep."""
    if all(p.db_id is not None for p in space.parameters.values()):
        in_order = sorted(space.parameters.values(), key=lambda p: cast(int, p.db_id))
        space._parameters = {p.name: p for p in in_order}


def unsaved_values(space: SearchSpace) -> dict[str, dict[str, Any]]:
    """The backfill values, and those at which disabled parameters are held."""
    found = {
        name: {key: x for key in _UNSAVED if (x := getattr(p, key)) is not None}
        for name, p in space.parameters.items()
    }
    return {name: values for name, values in found.items() if values}


def restore_values(space: SearchSpace, saved: Mapping[str, dict[str, Any]]) -> None:
    for name, values in saved.items():
        for key in values.keys() & _UNSAVED:
            setattr(space[name], f"_{key}", values[key])


def instants(trial: BaseTrial) -> list[float | None]:
    """A trial's index, and then its times in seconds since the epoch."""
    times = (getattr(trial, name) for name in _TIMES)
    return [trial.index, *(time and time.timestamp() for time in times)]


def restore_instants(experiment: Experiment, index: int, *times: float | None) -> None:
    for name, time in zip(_TIMES, times, strict=True):
        setattr(experiment.trials[index], name, time and datetime.fromtimestamp(time))


def keep_weights(experiment: Experiment) -> bool:
    """Give weighted constraints the one class whose weights Ax's database stores.

    Returns:
        Whether any had another class.
    """
    config = experiment.optimization_config
    weighted = [
        constraint
        for constraint in (config.outcome_constraints if config else ())
        if type(constraint) is OutcomeConstraint and len(constraint.metric_names) > 1
    ]
    for constraint in weighted:
        constraint.__class__ = ScalarizedOutcomeConstraint
    return bool(weighted)


def replace_arm(trial: Trial, arm: Arm, strategy: GenerationStrategy | None) -> None:
    """Say that a trial really ran `arm`. Its data, and our notes, go with it."""
    experiment, run = trial.experiment, cast(GeneratorRun, trial.generator_run)
    (old,) = run.arms
    trial._check_existing_and_name_arm(arm)
    run._arm_weight_table = OrderedDict({arm.signature: ArmWeight(arm, 1.0)})
    run._model_predictions = None
    if notes := run._candidate_metadata_by_arm_signature:
        run._candidate_metadata_by_arm_signature = {arm.signature: notes[old.signature]}
    if strategy is not None and run.db_id is not None:
        # The strategy has a copy of the run, which would write the old arm back.
        runs = strategy._generator_runs
        runs[:] = [run if other.db_id == run.db_id else other for other in runs]
    if trial.index in experiment.data.trial_indices:
        rows = [
            copy.copy(r) if r.trial_index == trial.index else r
            for r in experiment.data._data_rows
        ]
        for row in (row for row in rows if row.trial_index == trial.index):
            row.arm_name = arm.name
        experiment.data = Data(data_rows=rows)
    earlier = (t.arms for i, t in experiment.trials.items() if i < trial.index)
    is_baseline = old == experiment.status_quo and not any(old in a for a in earlier)
    if is_baseline and run.generator_run_type == "MANUAL":
        set_baseline(experiment, arm)


def _call_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The variables of the call to `function` that we are inside, if any."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return next((f.f_locals for f in frames if f.f_code is function.__code__), {})


def trials_wanted() -> int:
    """How many trials the present call is for, which Ax does not tell a generator."""
    return _call_of(GenerationStrategy.gen).get("num_trials", 1)


def asker() -> Client | Orchestrator | None:
    """Who the present call is for, which Ax does not tell a generator either."""
    call = _call_of(Client.get_next_trials) or _call_of(Orchestrator._get_next_trials)
    return call.get("self")


def save(owner: Any, *trials: BaseTrial) -> None:
    """Write trials, or else everything, to a client's or an orchestrator's database."""
    experiment = (
        owner.experiment if isinstance(owner, Orchestrator) else owner._experiment
    )
    if keep_weights(experiment) or not trials:
        owner._save_experiment_to_db_if_possible(experiment)
    else:
        owner._save_or_update_trials_in_db_if_possible(experiment, trials)


def surrogate_of(model: Model, outcomes: list[str]) -> Surrogate:
    """A surrogate that holds a model fitted elsewhere."""
    surrogate = Surrogate()
    surrogate._model, surrogate._outcomes = model, outcomes
    return surrogate


def prepend_input_transform(model: Any, transform: InputTransform, X: Tensor) -> None:
    """Make a model that was fitted to `transform(X)` take points like `X`."""
    own = (
        {"own": model.eval().input_transform}
        if hasattr(model, "input_transform")
        else {}
    )
    model.eval().input_transform = ChainedInputTransform(first=transform, **own).eval()
    model._original_train_inputs, model._has_transformed_inputs = X, True
