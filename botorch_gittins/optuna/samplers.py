"""The samplers. They hold only their options, and read all else from the study."""

from __future__ import annotations

import copy
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import GittinsRule, Rule
from botorch_gittins.optuna import hooks
from botorch_gittins.optuna.space import StudySpace, to_number, to_parameter
from botorch_gittins.optuna.study import read_study, seed_of, sign_of, times_of
from botorch_gittins.space.sampling import design
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import ExhaustedError

# A trial that has asked for nothing after these seconds is not being sampled just now.
_SAMPLING = 10


class IndexSampler(BaseSampler):
    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        hooks.mark(study, trial)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        sign_of(study)
        trials, latest = hooks.all_trials(study), dict[str, BaseDistribution]()
        if self.rule.max_loss and all(hooks.enqueued(t) is None for t in trials):
            raise ValueError(
                f"`max_loss={self.rule.max_loss}` is measured from a baseline. Give "
                "today's parameters to `study.enqueue_trial` first."
            )
        for other in trials:
            latest |= other.distributions
        return {name: d for name, d in sorted(latest.items()) if not d.single()}

    def sample_relative(
        self,
        study: Study,
        trial: FrozenTrial,
        search_space: dict[str, BaseDistribution],
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        known = StudySpace(hooks.all_trials(study))
        values = known.values(self._suggest(study, trial, known))
        return {name: x for name, x in values.items() if name in search_space}

    def _suggest(
        self, study: Study, trial: FrozenTrial, known: StudySpace
    ) -> dict[str, Any]:
        others = [t for t in hooks.all_trials(study) if t.number != trial.number]
        rule = self.rule
        if rule.max_loss and all(hooks.enqueued(t) is None for t in others):
            # This trial is the baseline, with some parameters left to be chosen.
            rule = replace(rule, max_loss=None)
        optimiser = read_study(study, others, known, rule)
        fixed = hooks.unwrapped(study.sampler)[1] | (hooks.enqueued(trial) or {})
        context = known.context(fixed | trial.params)
        # Workers that are choosing at the same moment all work out the same batch, and
        # each takes its own place in it.
        ahead = sum(
            other.number < trial.number and other.state == TrialState.RUNNING
            for other in others
            if not other.params and time.time() - times_of(other)[0] < _SAMPLING
        )
        try:
            return optimiser.suggest(1 + ahead, context)[-1].point
        except ExhaustedError:
            # A sampler cannot decline, so it repeats the best of what is known.
            with suppress(ExhaustedError):
                return optimiser.repeating().suggest(1, context)[0].point
        raise ExhaustedError(
            "No point is predicted to meet the constraints, given the parameters that "
            "are fixed or new. Give `study.enqueue_trial` one that is known to."
        )

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """For a parameter that is new, or whose range or branch was not foreseen."""
        sign_of(study)
        others = [t for t in hooks.all_trials(study) if t.number != trial.number]
        first = self._first_value(others, trial, param_name, param_distribution)
        if not any(
            param_name in t.params and t.state == TrialState.COMPLETE for t in others
        ):
            return first
        asking = copy.copy(trial)
        asking.distributions = trial.distributions | {param_name: param_distribution}
        asking.params = trial.params | {param_name: first}
        known = StudySpace([*others, asking])
        key = known.insist(asking, param_name)
        number = self._suggest(study, trial, known)[key]
        return param_distribution.to_external_repr(float(number))

    def _first_value(
        self,
        others: Sequence[FrozenTrial],
        trial: FrozenTrial,
        name: str,
        distribution: BaseDistribution,
    ) -> Any:
        """Trials that start together know nothing of one another's parameters."""
        position = sum(
            t.number < trial.number and (name in t.params or not t.state.is_finished())
            for t in others
        )
        parameter = to_parameter(distribution)
        has_baseline = any(hooks.enqueued(t) is not None for t in others)
        has_limits = self.rule.safety or any(t.constraints for t in others)
        starts_safe = self.rule.max_loss or (has_limits and has_baseline)
        if starts_safe or name in (self.rule.max_step or ()):
            # They must not spread out, so all take the baseline's value or the middle.
            position, given = 0, (hooks.enqueued(t) or {} for t in others)
            for values in (x for x in given if name in x):
                x = np.array([to_number(distribution, values[name])], float)
                return distribution.to_external_repr(float(parameter.snap(x)[0]))
        seed = seed_of([*others, trial], self.rule) ^ zlib.crc32(name.encode())
        number = design(Space({name: parameter}), seed, position)[0, 0]
        return distribution.to_external_repr(float(number))


class GittinsSampler(IndexSampler):
    """A sampler for the most total reward, or the least total loss.

    Args:
        budget: The number of trials in the whole study, whoever ran them. Failed ones
            are refunded. Past it, the sampler exploits.
        discount: The weight of each trial relative to the one before, for a study with
            no fixed end. The model then learns any drift. Give this or `budget`.
        noise_variance: The noise variance of the next trial; learnt unless given.
        initial_trials: The size of the initial design.
        max_step: How far each parameter named may be from the last trial that went
            well, in its own units.
        max_loss: How much worse than the first enqueued trial another may be expected
            to be, in the objective's units. The study then starts safely from there.
        safety: The chance with which each constraint, and `max_loss`, must be predicted
            to hold. By default it is 0.977, and 0.989 after a safe start. If it is
            given, an enqueued trial is a safe start before any constraint is set.
        seed: Makes a study with one worker repeatable.

    Example:
        >>> study = optuna.create_study(sampler=GittinsSampler(budget=30))
    """

    def __init__(
        self,
        *,
        budget: int | None = None,
        discount: float | None = None,
        noise_variance: float | None = None,
        initial_trials: int | None = None,
        max_step: Mapping[str, float] | None = None,
        max_loss: float | None = None,
        safety: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            GittinsRule(
                budget=budget,
                discount=discount,
                noise_variance=noise_variance,
                initial_trials=initial_trials,
                max_step=max_step,
                max_loss=max_loss,
                safety=safety,
                seed=seed,
            )
        )


class PandoraSampler(IndexSampler):
    """A sampler for the best point for the money.

    Give one of `budget`, `seconds`, `price` and `cost_budget`. The arguments not listed
    here are those of `GittinsSampler`.

    Args:
        budget: The number of trials, all of equal cost.
        seconds: A deadline on the wall clock, from this sampler's first trial. It
            stops `Study.optimize` once no further trial is likely to end in time.
        price: What a trial costs in the objective's units or, with `cost_metric`, what
            one unit of that does. `pandora_callback` stops by it.
        cost_metric: `"duration"` for each trial's seconds, or the name of a user
            attribute in which the objective records its cost.
        cost_budget: The total of `cost_metric` that may be spent.

    Example:
        >>> study = optuna.create_study(sampler=PandoraSampler(seconds=3600))
    """

    rule: PandoraRule

    def __init__(
        self,
        *,
        budget: int | None = None,
        seconds: float | None = None,
        price: float | None = None,
        cost_metric: str | None = None,
        cost_budget: float | None = None,
        noise_variance: float | None = None,
        initial_trials: int | None = None,
        max_step: Mapping[str, float] | None = None,
        max_loss: float | None = None,
        safety: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            PandoraRule(
                budget=budget,
                seconds=seconds,
                price=price,
                cost_metric=cost_metric,
                cost_budget=cost_budget,
                noise_variance=noise_variance,
                initial_trials=initial_trials,
                max_step=max_step,
                max_loss=max_loss,
                safety=safety,
                seed=seed,
            )
        )

    def after_trial(
        self,
        study: Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        if self.rule.seconds is None:
            return
        ended = copy.copy(trial)
        ended.state, ended.values, ended.datetime_complete = (
            state,
            values,
            datetime.now(),
        )
        trials = [
            ended if t.number == trial.number else t for t in hooks.all_trials(study)
        ]
        if read_study(study, trials, StudySpace(trials), self.rule).why_stop():
            # Outside `Study.optimize` there is no loop to stop, and Optuna says so.
            with suppress(RuntimeError):
                study.stop()
