"""Questions to ask of a study: which trial is best, and is it time to stop?"""

from __future__ import annotations

import copy
import logging

from optuna.logging import get_logger
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.rules import GittinsRule
from botorch_gittins.optuna import hooks
from botorch_gittins.optuna.samplers import IndexSampler, PandoraSampler
from botorch_gittins.optuna.space import StudySpace
from botorch_gittins.optuna.study import read_study
from botorch_gittins.utils.decision import StopDecision
from botorch_gittins.utils.errors import NotEnoughDataError

_logger = get_logger(f"optuna.{__name__}")


def recommend(study: Study) -> FrozenTrial:
    """The trial with the best posterior mean, rather than the luckiest value.

    Args:
        study: A study with a result, whatever sampler made its trials.

    Returns:
        A trial that meets the constraints, and a complete one if there is any such.

    Raises:
        ValueError: If no trial with a result meets the constraints.

    Example:
        >>> recommend(study).params
    """
    sampler, trials = hooks.unwrapped(study.sampler)[0], hooks.all_trials(study)
    rule = sampler.rule if isinstance(sampler, IndexSampler) else GittinsRule(budget=1)
    optimiser = read_study(study, trials, StudySpace(trials, whole=True), rule)
    try:
        best, _ = optimiser.recommend()
    except NotEnoughDataError as error:
        raise ValueError(str(error)) from None
    return copy.deepcopy(next(t for t in trials if t.number == best.number))


def _pandora(study: Study) -> tuple[Optimiser, dict[str, float]]:
    """The study's optimiser, and the values that its sampler fixes."""
    sampler, fixed = hooks.unwrapped(study.sampler)
    if not isinstance(sampler, PandoraSampler):
        raise ValueError(
            f"Stopping needs to know what a trial costs, and `study.sampler` is a "
            f"{type(sampler).__name__}. Use `PandoraSampler(price=...)`."
        )
    trials = hooks.all_trials(study)
    if sampler.rule.price is not None:
        # Parallel workers are never all idle, so the rule cannot wait for them.
        trials = [trial for trial in trials if trial.state.is_finished()]
    known = StudySpace(trials)
    return read_study(study, trials, known, sampler.rule), known.context(fixed)


def should_stop(study: Study) -> StopDecision:
    """Whether the budget is spent, or no trial is worth its price, and why.

    Args:
        study: A study with a `PandoraSampler`.

    Returns:
        A decision that is true when the study should stop.

    Example:
        >>> while not should_stop(study):
        ...     study.optimize(objective, n_trials=1)
    """
    optimiser, context = _pandora(study)
    return optimiser.should_stop(context)


def pandora_callback(study: Study, trial: FrozenTrial) -> None:
    """Stop `Study.optimize` when `should_stop` says so, and log the reason.

    Args:
        study: A study with a `PandoraSampler`.
        trial: The trial that has just ended.

    Example:
        >>> study.optimize(objective, callbacks=[pandora_callback])
    """
    optimiser, context = _pandora(study)
    if reason := optimiser.why_stop(context):
        failed = trial.state == TrialState.FAIL
        _logger.log(logging.WARNING if failed else logging.INFO, f"Stopping. {reason}")
        study.stop()
