"""A study as an `Optimiser`."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from botorch_gittins.data.curves import gains_after
from botorch_gittins.data.goal import Goal, Limit
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.rules import Rule
from botorch_gittins.optuna.space import Distributions, read_space

OBJECTIVE = "the objective"
# A trial has lost its worker once it has run this many times longer than any that
# ended, and for these seconds.
_LOST, _GRACE = 20, 60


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
    return zlib.crc32(f"{trials[0].datetime_start}".encode()) if trials else 0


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
    # Optuna allows an infinitely good value, which counts as the best finite one.
    top = max(
        (sign * t.values[0] for t in whole if math.isfinite(t.values[0])), default=0.0
    )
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


def read_study(
    study: Study,
    trials: Sequence[FrozenTrial],
    distributions: Distributions,
    rule: Rule,
) -> Optimiser:
    """The optimiser of some of the study's trials."""
    sign, now, seed = (
        sign_of(study),
        time.time(),
        seed_of(study.get_trials(False), rule),
    )
    trials = [t for t in trials if t.state.is_finished() or t.params]
    space, points = read_space(distributions, trials)
    times, cost = list(map(times_of, trials)), getattr(rule, "cost_metric", None)
    longest = max(
        (ended - began for began, ended in times if ended > began), default=math.inf
    )
    history, limits = [], set[str]()
    for trial, point, value, (began, ended) in zip(
        trials, points, _values(trials, sign), times, strict=True
    ):
        readings = {
            f"constraint {k!r}": Reading(x) for k, x in trial.constraints.items()
        }
        limits.update(readings)
        if value is not None:
            readings[OBJECTIVE] = Reading(value)
        if cost and isinstance(paid := trial.user_attrs.get(cost), Real):
            readings[cost] = Reading(float(paid))
        status = {
            TrialState.COMPLETE: Status.COMPLETED,
            # One that was pruned before it reported is a failure that was paid for.
            TrialState.PRUNED: Status.COMPLETED if value is None else Status.STOPPED,
            TrialState.FAIL: Status.FAILED if trial.params else Status.STALE,
        }.get(trial.state, Status.RUNNING)
        if status == Status.RUNNING and now - began > max(_GRACE, _LOST * longest):
            status = Status.STALE
        # A trial that took no time at all was added, not run.
        suggested = began != ended
        history.append(
            Trial(point, status, readings, 1, trial.number, suggested, (), began, ended)
        )
    enqueued = [i for i, t in enumerate(trials) if "fixed_params" in t.system_attrs]
    goal = Goal(
        {OBJECTIVE: sign},
        [Limit({name: 1.0}, 0.0) for name in sorted(limits)],
        enqueued,
    )
    return Optimiser(space, history, goal, replace(rule, seed=seed), now=now)
