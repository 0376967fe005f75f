"""From an experiment's trials to a belief about independent arms."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from botorch_gittins.bandits import BetaBelief, FamilyBelief, GaussianBelief
from botorch_gittins.bandits.abtest.options import BanditOptions
from botorch_gittins.bandits.beliefs.base import MIN_PERIOD
from botorch_gittins.bandits.beliefs.contextual import MOST_ARMS, ContextualBelief
from botorch_gittins.data.goal import Goal
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.utils.errors import (
    InputError,
    NotSupportedError,
)

_COUNTED = "binary", "counts"
# Trials, each with the position of its arm.
Played = Sequence[tuple[int, Trial]]


class ArmResult(NamedTuple):
    """One arm's mean reward in one trial, and the number of samples behind it."""

    arm: int
    trial: Trial
    reading: Reading
    samples: int


def _refuse(trial: Trial, problem: str) -> InputError:
    return InputError(
        f"Trial {trial.number} reports {problem} (arm {dict(trial.point)})."
    )


def _stated_samples(trial: Trial, reading: Reading, binary: bool) -> float:
    """The data's `n`, or what a rate's standard error implies; else NaN."""
    mean, variance, samples = reading
    if math.isinf(mean) or samples < 1 or math.isinf(samples):
        raise _refuse(
            trial,
            f"{mean} with n={samples}. Give a finite mean of 1 or more samples, or "
            "leave the arm out",
        )
    if math.isnan(samples) and binary and variance > 0 and 0 < abs(mean) < 1:
        return max(2, abs(mean) * (1 - abs(mean)) / variance)
    return samples


def read_results(played: Played, goal: Goal, binary: bool = False) -> list[ArmResult]:
    """Where the data do not give the samples, they are a finished trial's pulls."""
    rows = [
        (arm, t, r, _stated_samples(t, r, binary))
        for arm, t in played
        if (r := goal.reward(t))
    ]
    scale = median([n / t.pulls for _, t, _, n in rows if n > 0] or [1])
    results = []
    for arm, trial, reading, samples in rows:
        if math.isnan(samples) and binary and scale > 2:
            raise _refuse(
                trial,
                f"{abs(reading.mean)} for a number of samples that cannot be known, "
                "since "
                f"other results stand for about {scale:.0f} a pull. Give the counts, "
                "with `complete_split` or an `n` column",
            )
        if samples > 0 or trial.status != Status.RUNNING:
            results.append(
                ArmResult(
                    arm, trial, reading, round(samples if samples > 0 else trial.pulls)
                )
            )
    return results


def _tell(belief: FamilyBelief, results: list[ArmResult], totals: list[float]) -> None:
    """Each trial that is a batch is a period. A running one's results are not final."""
    groups: dict[int, list[int]] = {}
    for row, result in enumerate(results):
        groups.setdefault(result.trial.number, []).append(row)
    updates: dict[tuple[bool, bool], list[int]] = {}
    for rows in groups.values():
        is_batch = len(rows) > 1 or results[rows[0]].samples >= MIN_PERIOD
        is_final = all(results[row].trial.status != Status.RUNNING for row in rows)
        updates.setdefault((is_batch or not is_final, is_final), []).extend(rows)
    for (is_period, is_final), rows in updates.items():
        own = [results[row] for row in rows]
        belief.update(
            [r.arm for r in own],
            [totals[row] for row in rows],
            pulls=[r.samples for r in own],
            noise_variance=[r.reading.variance * r.samples for r in own],
            batch=[r.trial.number if is_period else None for r in own],
            final=is_final,
        )


def metric_belief(
    arms: int, results: list[ArmResult], maximize: bool = False
) -> FamilyBelief:
    """For a metric of no stated family. Whole totals with no spread are rates."""
    totals = [r.samples * r.reading.mean for r in results]
    are_events = all(
        0 <= total <= r.samples
        and _is_whole(total, r.samples)
        and math.isnan(r.reading.variance)
        for total, r in zip(totals, results, strict=True)
    )
    kind = BetaBelief if results and are_events else GaussianBelief
    belief = kind(arms, maximize=maximize)
    _tell(belief, results, list(map(round, totals)) if are_events else totals)
    return belief


def _is_whole(total: float, samples: float) -> bool:
    """Ax saves a mean to ten decimal places, and a table may be float32."""
    return abs(total - round(total)) <= 1e-10 * samples + 2e-7 * abs(total)


def objective_belief(
    arms: int, results: list[ArmResult], options: BanditOptions, goal: Goal
) -> FamilyBelief:
    """A belief in the metric's own units, whichever its direction."""
    sign, outcome = goal.reported_sign, options.outcome
    if outcome != "gaussian" and list(goal.objective.values()) not in ([1], [-1]):
        raise NotSupportedError(
            f"The objective {goal.objective} is not one {outcome} metric. Use "
            '`outcome="gaussian"`.'
        )
    names = ("alpha", "beta") if outcome == "binary" else ("mean", "variance")
    arguments: dict[str, Any] = dict(zip(names, options.prior or (), strict=False))
    if outcome == "gaussian":
        arguments["noise_variance"] = options.noise_variance
    kind = FamilyBelief.kinds["beta" if outcome == "binary" else outcome]
    belief = kind(arms, **arguments, **({} if sign > 0 else {"maximize": False}))
    totals = [_total(result, sign, outcome, belief) for result in results]
    _tell(belief, results, totals)
    return belief


def _total(result: ArmResult, sign: float, outcome: str, belief: FamilyBelief) -> float:
    _, trial, reading, samples = result
    mean, (low, high) = sign * reading.mean, belief.law.support
    is_average = reading.variance > 0 or (outcome == "binary" and 0 < mean < 1)
    hides_count = samples == 1 and is_average and outcome != "gaussian"
    if hides_count or not low <= mean <= high:
        raise _refuse(
            trial,
            f"{mean} for {samples} {outcome} pull(s). Report one pull's reward, or a "
            'mean with its count; or use `outcome="gaussian"`',
        )
    if outcome == "revenue" and samples > 1 and mean and math.isnan(reading.variance):
        raise _refuse(trial, "revenue with no standard error. Give one")
    return round(samples * mean) if outcome in _COUNTED else samples * mean


def pooled_belief(
    own: FamilyBelief,
    context: list[Any],
    contexts: Sequence[tuple[list[Any], Played]],
    options: BanditOptions,
    goal: Goal,
) -> FamilyBelief:
    """`own`, the belief in `context`, with what all the contexts' trials show."""
    binary, size, rows = options.outcome == "binary", len(own.arms), list[Any]()
    for values, played in contexts:
        results = read_results(played, goal, binary)
        if any(result.samples > 1 for result in results):
            # The family takes the periods out, and knows the noise.
            belief = objective_belief(size, results, options, goal)
            weight, total = belief.fit.summary.evidence(belief.dispersion.numpy())
            pulls, noise = np.ceil(weight), belief.noise_variance.numpy()
            rows += [
                (k, total[k] * share, values, pulls[k], noise[k] * share)
                for k in weight.nonzero()[0]
                for share in [pulls[k] / weight[k]]
            ]
        else:
            stated = options.noise_variance or math.nan
            rows += [
                (r.arm, goal.reported_sign * r.reading.mean, values, 1, stated)
                for r in results
            ]
    if size > MOST_ARMS or all(row[2] == context for row in rows):
        return own
    arms, totals, where, counts, noises = zip(*rows, strict=True)
    wider = ContextualBelief(size)
    wider.law = own.law
    wider.update(arms, totals, context=where, pulls=counts, noise_variance=noises)
    here = wider.at(context)
    return own.assuming(here.mean, here.variance, here.noise_variance)


def check_results(trials: Sequence[Trial], options: BanditOptions, goal: Goal) -> None:
    """Raise if no belief could be made of the readings of `trials`."""
    played = [(0, trial._replace(status=Status.COMPLETED)) for trial in trials]
    results = read_results(played, goal, options.outcome == "binary")
    objective_belief(1, results, options, goal)
    for _, trial, reading, samples in results:
        total = abs(reading.mean) * samples
        if options.outcome in _COUNTED and not _is_whole(total, samples):
            raise _refuse(
                trial,
                f"a total of {total:g} in {samples} pulls. Give the number of events, "
                'not their rate; or for amounts use `outcome="revenue"`',
            )


def warn_of_unknown_spreads(
    trials: Sequence[Trial],
    options: BanditOptions,
    goal: Goal,
    names: Mapping[str, str],
) -> None:
    """Warn of totals whose noise nothing states. `names` are the metrics', by key."""
    played = [(0, trial._replace(status=Status.COMPLETED)) for trial in trials]
    is_stated = options.outcome != "gaussian" or options.noise_variance is not None
    for key in goal.metrics:
        results = read_results(played, Goal({key: 1.0}))
        if not any(r.samples > 1 and math.isnan(r.reading.variance) for r in results):
            continue
        are_events = isinstance(metric_belief(1, results), BetaBelief)
        if not (is_stated if key in goal.objective else are_events):
            remedy = ', or for conversions pass `outcome="binary"`' * are_events
            warnings.warn(
                f"`results` does not say how much {names[key]!r} varies, and it takes "
                f"several batches to learn. Add a column '{names[key]}_sd' with one "
                f"pull's standard deviation{remedy}.",
                stacklevel=4,
            )
