"""A study as an `Optimiser`."""

from __future__ import annotations

import math
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from botorch_gittins.data.curves import gains_after
from botorch_gittins.data.goal import Goal, Limit
from botorch_gittins.data.history import DURATION
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optuna import hooks
from botorch_gittins.optuna.space import StudySpace

OBJECTIVE = "the objective"
# A trial has lost its worker once this many that began after it are complete, and it
# has run for these seconds, and this many times longer than any that is complete.
_OVERTAKEN, _GRACE, _LOST = 5, 900, 20
_STATUSES = {
    TrialState.COMPLETE: Status.COMPLETED,
    TrialState.PRUNED: Status.STOPPED,
    TrialState.FAIL: Status.FAILED,
}


def sign_of(study: Study) -> float:
    """1 to maximise and -1 to minimise."""
    if len(study.directions) > 1:
        raise ValueError(
            f"An index ranks one reward, and the study has {len(study.directions)} "
            "`directions`. Return a weighted sum of the objectives, or keep one and "
            "limit the others with `trial.set_constraint`."
        )
    return 1.0 if study.direction == StudyDirection.MAXIMIZE else -1.0


def seed_of(trials: Sequence[FrozenTrial], rule: Rule) -> int:
    """The rule's seed, or else one that every worker of the study agrees on."""
    if rule.seed is not None:
        return int(rule.seed)
    first = min(trials, key=lambda trial: trial.number, default=None)
    return zlib.crc32(f"{first and first.datetime_start}".encode())


def times_of(trial: FrozenTrial) -> tuple[float, float]:
    began, ended = trial.datetime_start, trial.datetime_complete
    return (
        began.timestamp() if began else math.nan,
        ended.timestamp() if ended else math.nan,
    )


def _values(trials: Sequence[FrozenTrial], sign: float) -> list[float | None]:
    """A pruned trial's is its last report, plus what whole trials gained from there."""
    whole = [
        t for t in trials if t.state == TrialState.COMPLETE and t.value is not None
    ]
    curves = [
        {**t.intermediate_values, math.inf: t.values[0]}
        for t in whole
        if t.intermediate_values
    ]
    # Optuna allows an infinitely good value, which counts as the best feasible one.
    finite = [t for t in whole if math.isfinite(t.values[0])]
    feasible = [t for t in finite if all(x <= 0 for x in t.constraints.values())]
    top = max((sign * t.values[0] for t in feasible or finite), default=0.0)
    pruned = [t for t in trials if t.state == TrialState.PRUNED]
    gains = gains_after(
        {t.last_step for t in pruned if t.last_step is not None}, curves
    )
    values: list[float | None] = []
    for trial in trials:
        if trial.state == TrialState.PRUNED and (step := trial.last_step) is not None:
            values.append(trial.intermediate_values[step] + gains.get(step, 0))
        else:
            values.append(trial.value if trial.state == TrialState.COMPLETE else None)
    return [sign * top if x == sign * math.inf else x for x in values]


def _statuses(
    trials: Sequence[FrozenTrial], times: np.ndarray, now: float
) -> list[Status]:
    statuses = [_STATUSES.get(trial.state, Status.RUNNING) for trial in trials]
    began, ended = times[np.equal(statuses, Status.COMPLETED)].T
    patience = max(_GRACE, _LOST * np.nanmax(ended - began, initial=0))
    for i, trial in enumerate(trials):
        if statuses[i] == Status.RUNNING and now - times[i, 0] > patience:
            if (began[ended > began] > times[i, 0]).sum() >= _OVERTAKEN:
                statuses[i] = Status.STALE
        elif statuses[i] == Status.FAILED and not trial.params:
            statuses[i] = Status.STALE
    return statuses


def _limits(trials: Sequence[FrozenTrial], rule: Rule) -> dict[str, str]:
    """Each constraint's metric. `safety` says that there is one, before any is set."""
    names = sorted({name for trial in trials for name in trial.constraints})
    names = names or ([] if rule.safety is None else [""])
    return {name: f"constraint {name!r}" for name in names}


def _constraints(
    trials: Sequence[FrozenTrial], limits: dict[str, str]
) -> list[dict[str, Reading]]:
    """As in Optuna, a complete trial meets a constraint that it did not set."""
    readings = []
    for trial in trials:
        unset = dict.fromkeys(limits if trial.state == TrialState.COMPLETE else (), 0.0)
        values = unset | trial.constraints
        readings.append(
            {
                limits[n]: Reading(0.0 if x == -math.inf else x)
                for n, x in values.items()
            }
        )
    return readings


def _points(
    trials: Sequence[FrozenTrial], known: StudySpace, rule: Rule
) -> Iterator[dict[str, float]]:
    """A parameter with a `max_step` keeps its value while trials do not ask for it."""
    stepped = [k for k, c in known.columns.items() if c.name in (rule.max_step or ())]
    in_use: dict[str, float] = {}
    for trial in trials:
        point = known.point(trial, in_use)
        yield point
        if not stepped:
            continue
        stated = known.given(trial) | known.context(hooks.enqueued(trial) or {})
        has_value = trial.value is not None
        went_well = has_value and all(x <= 0 for x in trial.constraints.values())
        for key in stated.keys() & stepped:
            if went_well or key not in in_use:
                in_use[key] = point[key]


def _baseline(trials: Sequence[FrozenTrial], history: Sequence[Trial]) -> list[int]:
    """The positions of the enqueued trials, and of any repeats of the first."""
    rows = [i for i, trial in enumerate(trials) if hooks.enqueued(trial) is not None]
    repeats = [
        i for i, t in enumerate(history) if rows and t.point == history[rows[0]].point
    ]
    return list(dict.fromkeys(rows + repeats))


def _cost(trial: FrozenTrial, rule: Rule, seconds: float) -> dict[str, Reading]:
    metric = (
        DURATION
        if getattr(rule, "seconds", None)
        else getattr(rule, "cost_metric", None)
    )
    paid = trial.user_attrs.get(metric or "")
    if metric and isinstance(paid, Real):
        return {metric: Reading(float(paid))}
    # A trial that `create_trial` made has no time of its own.
    return {DURATION: Reading(seconds)} if metric == DURATION and seconds > 0 else {}


def _check_names(
    rule: Rule, known: StudySpace, trials: Sequence[FrozenTrial], has_limits: bool
) -> None:
    """A misspelt name must not leave a parameter with no step, or no baseline."""
    done = [t for t in trials if t.state == TrialState.COMPLETE]
    baseline = next((t for t in done if hooks.enqueued(t)), None)
    queued = (baseline and hooks.enqueued(baseline)) or {}
    named = {*known.names, *queued}
    if done and (unknown := sorted((rule.max_step or {}).keys() - named)):
        message = (
            f"`max_step` names {unknown}, and trials have asked for {known.names}."
        )
        if all(p.count == math.inf for p in known.space.columns):
            raise ValueError(
                f"{message} Correct the name or, if it is conditional, enqueue a value."
            )
        warnings.warn(f"{message} Unless it is conditional, correct it.", stacklevel=2)
    if baseline and (has_limits or rule.max_step or rule.max_loss):
        unused = sorted(queued.keys() - set(known.names))
        if unused and (chosen := sorted(baseline.params.keys() - queued.keys())):
            warnings.warn(
                f"The baseline was enqueued with {unused}, which no trial has asked "
                f"for, and without {chosen}. If that is a misspelling, start again.",
                stacklevel=2,
            )


def _max_step(rule: Rule, known: StudySpace) -> dict[str, float] | None:
    """The rule's steps by key, for the parameters that have been asked for."""
    steps = rule.max_step or {}
    return {
        k: steps[c.name] for k, c in known.columns.items() if c.name in steps
    } or None


def read_study(
    study: Study, trials: Sequence[FrozenTrial], known: StudySpace, rule: Rule
) -> Optimiser:
    """The optimiser of some of the study's trials."""
    sign, now = sign_of(study), time.time()
    first = next((t for t in trials if hooks.enqueued(t) is not None), None)
    trials = [t for t in trials if t.state.is_finished() or t.params or t is first]
    times = np.reshape([times_of(trial) for trial in trials], (-1, 2))
    statuses = _statuses(trials, times, now)
    limits = _limits(trials, rule)
    _check_names(rule, known, trials, bool(limits))
    constraints = _constraints(trials, limits)
    points = list(_points(trials, known, rule))
    history, marked = [], hooks.are_marked(study, trials)
    for i, (trial, value) in enumerate(zip(trials, _values(trials, sign), strict=True)):
        began, ended = times[i].tolist()
        readings = constraints[i] | _cost(trial, rule, ended - began)
        if value is not None:
            readings[OBJECTIVE] = Reading(value)
        history.append(
            Trial(
                points[i],
                statuses[i],
                readings,
                number=trial.number,
                suggested=marked[i],
                began=began,
                ended=ended,
            )
        )
    baseline = _baseline(trials, history)
    goal = Goal(
        {OBJECTIVE: sign}, [Limit({x: 1.0}, 0.0) for x in limits.values()], baseline
    )
    rule = replace(
        rule,
        seed=seed_of(hooks.all_trials(study), rule),
        max_step=_max_step(rule, known),
    )
    return Optimiser(known.space, history, goal, rule, now=now)
