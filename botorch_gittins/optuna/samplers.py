"""The samplers. They hold only their options, and read all else from the study."""

from __future__ import annotations

import copy
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import GittinsRule, Rule
from botorch_gittins.optuna.space import (
    Distributions,
    distributions_of,
    read_space,
    to_number,
    to_value,
)
from botorch_gittins.optuna.study import read_study, seed_of, sign_of, times_of
from botorch_gittins.space.sampling import design
from botorch_gittins.utils.errors import ExhaustedError

# A trial that has asked for nothing after these seconds is not being sampled just now.
_SAMPLING = 10


class IndexSampler(BaseSampler):
    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        sign_of(study)
        return distributions_of(study.get_trials(deepcopy=False))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        others = [
            t for t in study.get_trials(deepcopy=False) if t.number != trial.number
        ]
        optimiser = read_study(study, others, search_space, self.rule)
        space, context = optimiser.history.space, {}
        for name, value in (
            trial.system_attrs.get("fixed_params", {}) | trial.params
        ).items():
            if name in search_space:
                x = np.array([to_number(search_space[name], value)], float)
                if space.parameters[name].snap(x) == x:
                    context[name] = x.item()
        # Workers that are choosing at the same moment all work out the same batch, and
        # each takes its own place in it.
        ahead = sum(
            other.number < trial.number and other.state == TrialState.RUNNING
            for other in others
            if not other.params and time.time() - times_of(other)[0] < _SAMPLING
        )
        # A parameter is only fixed on a branch that is known to be taken.
        active = (
            space.decode(np.nan_to_num(space.encode([context])[0], nan=-1))
            if context
            else {}
        )
        context = {name: x for name, x in context.items() if name in active}
        try:
            point = optimiser.suggest(1 + ahead, context)[-1].point
        except ExhaustedError:
            # A sampler cannot decline, so it repeats the best of what is known.
            point = (
                optimiser.using(GittinsRule(discount=0.0)).suggest(1, context)[0].point
            )
        return {name: to_value(search_space[name], x) for name, x in point.items()}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """For a parameter that is new, or whose range or branch was not foreseen."""
        sign_of(study)
        trials, own = study.get_trials(deepcopy=False), {param_name: param_distribution}
        if any(
            param_name in t.params for t in trials if t.state == TrialState.COMPLETE
        ):
            known = distributions_of(trials) | own
            with suppress(KeyError):
                return self.sample_relative(study, trial, known)[param_name]
        seed = seed_of(trials, self.rule) ^ zlib.crc32(param_name.encode())
        # Trials that start together know nothing of one another's parameters.
        position = sum(
            t.number < trial.number
            and (param_name in t.params or not t.state.is_finished())
            for t in trials
        )
        space, _ = read_space(own, [])
        return to_value(param_distribution, design(space, seed, position)[0, 0])


class GittinsSampler(IndexSampler):
    """A sampler for the most total reward, or the least total loss.

    Args:
        budget: The number of trials in the whole study, whoever ran them. Failed ones
            are refunded. Past it, the sampler exploits.
        discount: The weight of each trial relative to the one before, for a study with
            no fixed end. The model then learns any drift. Give this or `budget`.
        noise_variance: The noise variance of the next trial; learnt unless given.
        initial_trials: The size of the initial design.
        seed: Makes a study with one worker repeatable.
    """

    def __init__(
        self,
        *,
        budget: int | None = None,
        discount: float | None = None,
        noise_variance: float | None = None,
        initial_trials: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            GittinsRule(
                budget=budget,
                discount=discount,
                noise_variance=noise_variance,
                initial_trials=initial_trials,
                seed=seed,
            )
        )


class PandoraSampler(IndexSampler):
    """A sampler for the best point for the money.

    Give one of `budget`, `seconds`, `price` and `cost_budget`. The arguments not listed
    here are those of `GittinsSampler`.

    Args:
        budget: The number of trials, all of equal cost.
        seconds: A deadline on the wall clock, from the start of the first trial. It
            stops `Study.optimize` once no further trial is likely to end in time.
        price: What a trial costs in the objective's units or, with `cost_metric`, what
            one unit of that does. `pandora_callback` stops by it.
        cost_metric: `"duration"` for each trial's seconds, or the name of a user
            attribute in which the objective records its cost.
        cost_budget: The total of `cost_metric` that may be spent.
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
            ended if t.number == trial.number else t for t in study.get_trials(False)
        ]
        step = read_study(study, trials, distributions_of(trials), self.rule).step()
        if self.rule.budget_at(step).why_spent():
            # Outside `Study.optimize` there is no loop to stop, and Optuna says so.
            with suppress(RuntimeError):
                study.stop()
