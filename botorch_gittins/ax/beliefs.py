"""From an experiment's results to a belief about independent arms."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from ax.exceptions.core import UnsupportedError, UserInputError

from botorch_gittins.ax.goal import reported_sign
from botorch_gittins.ax.options import BanditOptions
from botorch_gittins.bandits import BetaBelief, GaussianBelief
from botorch_gittins.optimiser.goal import Goal


class Result(NamedTuple):
    """One arm's reading in one trial. `reward` is signed so that larger is better."""

    trial_index: int
    pulls: int
    reward: float
    variance: float
    samples: float


def _samples(result: Result) -> float:
    return result.pulls if math.isnan(result.samples) else result.samples


def _wins_and_samples(result: Result, sign: float) -> tuple[int, int]:
    """The counts behind a rate: from the data's `n`, else its sem, else the pulls."""
    rate, samples = sign * result.reward, _samples(result)
    if math.isnan(result.samples) and 0 < rate < 1 and result.variance > 0:
        samples = max(2, rate * (1 - rate) / result.variance)
    if not (rate in (0, 1) or (0 < rate < 1 and samples > 1)):
        raise UserInputError(
            f"Trial {result.trial_index} reports {rate} for {samples:g} binary "
            "pull(s). "
            'Report 0 or 1, or a rate with its sem; or use `outcome="gaussian"`.'
        )
    return round((rate if sign > 0 else 1 - rate) * round(samples)), round(samples)


def binary_belief(
    arms: int,
    rows: list[int],
    results: list[Result],
    options: BanditOptions,
    goal: Goal,
) -> BetaBelief:
    """Beta posteriors over the rate of the good outcome: 1, or 0 when minimising."""
    if [abs(weight) for weight in goal.objective.values()] != [1]:
        raise UnsupportedError(
            f"The objective {goal.objective} is not one binary metric. "
            'Use `outcome="gaussian"`.'
        )
    sign = reported_sign(goal)
    alpha, beta = (options.prior or [1, 1])[:: int(sign)]
    belief = BetaBelief(arms, alpha=alpha, beta=beta)
    if results:
        wins, samples = zip(*(_wins_and_samples(r, sign) for r in results), strict=True)
        belief.update(rows, wins, pulls=samples)
    return belief


def gaussian_belief(
    arms: int,
    rows: list[int],
    results: list[Result],
    options: BanditOptions,
    goal: Goal,
) -> GaussianBelief:
    """Normal posteriors. A prior or noise that is not given is estimated."""
    mean, variance = options.prior or (0.0, 1.0)
    mean, noise = mean * reported_sign(goal), options.noise_variance
    if not results:
        noise = variance if noise is None else noise
        return GaussianBelief(arms, mean=mean, variance=variance, noise_variance=noise)
    rewards, reported, samples = np.array(
        [(r.reward, r.variance, _samples(r)) for r in results]
    ).T
    tried, group = np.unique(rows, return_inverse=True)
    averages = np.bincount(group, samples * rewards) / np.bincount(group, samples)
    spread = variance if options.prior else averages.var(ddof=min(1, len(tried) - 1))
    stated = reported * samples
    if noise is None and not np.isnan(stated).all():
        noise = np.nanmean(stated)
    elif noise is None:
        # One imagined repeat as wide as the arms' spread stops an early lock-in.
        scatter = samples @ (rewards - averages[group]) ** 2
        noise = (scatter + spread * samples.mean()) / (len(rows) - len(tried) + 1)
    if options.prior is None:
        # This errs wide, so that arms which look alike so far are still explored.
        mean, variance = averages.mean(), spread + noise / samples.mean()
    belief = GaussianBelief(arms, mean=mean, variance=variance, noise_variance=noise)
    each = np.where(np.isnan(stated), noise, stated)
    belief.update(rows, samples * rewards, pulls=samples, noise_variance=each)
    return belief
