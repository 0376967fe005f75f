"""A random Optuna study, and a random stream for a belief, for the soak."""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np
import optuna
import torch

from botorch_gittins import bandits
from botorch_gittins.optuna import (
    GittinsSampler,
    PandoraSampler,
    recommend,
    should_stop,
)


def random_study(seed: int, trials: int) -> int:
    """Conditional and changing spaces, with every way that a trial can end."""
    rng, scale = np.random.default_rng(seed), 10.0 ** (seed % 13 - 6)
    samplers = [
        GittinsSampler(budget=trials, seed=seed),
        GittinsSampler(discount=0.95),
        PandoraSampler(budget=trials),
        PandoraSampler(seconds=1e4, seed=seed),
        PandoraSampler(price=scale, cost_metric="duration"),
    ]
    sampler, (limited, failing) = samplers[rng.integers(5)], rng.random(2) < 0.4
    study = optuna.create_study(
        sampler=sampler, direction="minimize" if seed % 3 else "maximize"
    )
    kinds = rng.integers(7, size=rng.integers(1, 5))

    def objective(trial: optuna.Trial) -> float:
        total = 0.0
        for i, kind in enumerate(kinds):
            name, top = f"p{i}", 4 + 4 * (trial.number > 8)
            asks: list[Any] = [
                (trial.suggest_float, 0, top, {}),
                (trial.suggest_float, 1e-5, 1, {"log": True}),
                (trial.suggest_float, 0.25, 2, {"step": 0.25}),
                (trial.suggest_int, 1, 100 * top, {"log": True}),
                (trial.suggest_int, -top, top, {"step": 2}),
                (trial.suggest_float, 0, 1 + abs(total), {}),
            ]
            if kind == 6:
                value = trial.suggest_categorical(name, ["a", None, 3])
                total += zlib.crc32(f"{value}".encode()) % 3 / 2
                if value is None:
                    break
            else:
                ask, low, high, options = asks[kind]
                total += math.sin(value := ask(name, low, high, **options))
                assert low <= value <= high
            if failing and rng.random() < 0.08:
                raise RuntimeError
            if total < -0.5:
                break
        if limited:
            trial.set_constraint("c", total - 5)
        trial.report(scale * (total + 1), 0)
        if failing and rng.random() < 0.15:
            raise optuna.TrialPruned
        return scale * (total + 0.05 * rng.normal() * (seed % 2))

    for _ in range(trials):
        trial = study.ask()
        try:
            study.tell(trial, objective(trial))
        except optuna.TrialPruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        except RuntimeError as error:
            if error.args:
                raise
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
    assert recommend(study).state == optuna.trial.TrialState.COMPLETE
    assert not isinstance(sampler, PandoraSampler) or should_stop(study).reason
    return trials


def random_stream(seed: int, updates: int) -> int:
    """Drifting rewards in pulls and batches, with new arms, contexts and reloads."""
    rng, family = np.random.default_rng(seed), seed % 5
    kinds: Any = [
        bandits.BetaBelief,
        bandits.GaussianBelief,
        bandits.CountBelief,
        bandits.RevenueBelief,
        bandits.ContextualBelief,
    ]
    belief, logs = kinds[family](int(rng.integers(1, 5))), rng.normal(size=99)
    scale, speed = 10 ** rng.uniform(-6, 6), rng.choice([0, 0.1, 1])
    futures: Any = [{"discount": 0.999}, {"horizon": 1e7}]
    for _ in range(updates):
        logs += speed * rng.normal(size=99)
        where = {"context": [rng.normal(), str(rng.integers(3))]} if family == 4 else {}
        view = belief.at(**where) if where else belief
        size = int(rng.choice([1, 1, 500]))
        weights = bandits.batch_weights(view, size, **futures[rng.integers(2)]).numpy()
        assert abs(weights.sum() - 1) < 1e-9
        pulls = rng.multinomial(size, weights)
        wins = rng.binomial(pulls, 1 / (1 + np.exp(-logs[: len(pulls)])))
        extras = {name: [x] * len(pulls) for name, x in where.items()}
        unit, rate = (1 if family in (0, 2) else scale), wins / pulls.clip(1)
        noise = {"noise_variance": unit**2 * rate * (1 - rate)} if family == 3 else {}
        belief.update(belief.arms, unit * wins, pulls=pulls, **extras, **noise)
        if rng.random() < 0.1:
            belief.add_arm(len(belief.arms))
        if rng.random() < 0.2:
            before, belief = belief, bandits.from_dict(bandits.to_dict(belief))
            means = [(b.at(**where) if where else b).mean for b in (before, belief)]
            assert torch.allclose(means[0], means[1], 1e-6, 1e-6 * unit)
    return updates
