"""Questions to ask of a study: which trial is best, and is it time to stop?"""

from __future__ import annotations

import copy

from optuna.study import Study
from optuna.trial import FrozenTrial

from botorch_gittins.optimiser.rules import GittinsRule
from botorch_gittins.optuna.samplers import IndexSampler, PandoraSampler
from botorch_gittins.optuna.space import distributions_of
from botorch_gittins.optuna.study import read_study
from botorch_gittins.utils.decision import StopDecision
from botorch_gittins.utils.errors import NotEnoughDataError


def recommend(study: Study) -> FrozenTrial:
    """The trial with the best posterior mean, rather than the luckiest value.

    It probably meets the constraints; if there is no such trial, a `ValueError` says
    so. It works whatever sampler made the trials.
    """
    sampler, trials = study.sampler, study.get_trials(deepcopy=False)
    rule = sampler.rule if isinstance(sampler, IndexSampler) else GittinsRule(budget=1)
    try:
        best, _ = read_study(study, trials, distributions_of(trials), rule).recommend()
    except NotEnoughDataError as error:
        raise ValueError(str(error)) from None
    return copy.deepcopy(next(t for t in trials if t.number == best.number))


def should_stop(study: Study) -> StopDecision:
    """Whether a `PandoraSampler`'s budget is spent, or no trial is worth its price."""
    if not isinstance(sampler := study.sampler, PandoraSampler):
        raise ValueError(
            f"Stopping needs to know what a trial costs, and `study.sampler` is a "
            f"{type(sampler).__name__}. Use `PandoraSampler(price=...)`."
        )
    trials = study.get_trials(deepcopy=False)
    if sampler.rule.price is not None:
        # Parallel workers are never all idle, so the rule cannot wait for them.
        trials = [trial for trial in trials if trial.state.is_finished()]
    return read_study(
        study, trials, distributions_of(trials), sampler.rule
    ).should_stop()


def pandora_callback(study: Study, trial: FrozenTrial) -> None:
    """In the `callbacks` of `Study.optimize`, stops it when `should_stop` says so."""
    if should_stop(study):
        study.stop()
