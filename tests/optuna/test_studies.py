"""Studies as Optuna's users write them."""

import math
import subprocess
import sys
from datetime import timedelta

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from botorch_gittins.data.trial import Status
from botorch_gittins.optuna import (
    GittinsSampler,
    PandoraSampler,
    pandora_callback,
    recommend,
    should_stop,
)
from botorch_gittins.optuna.space import StudySpace
from botorch_gittins.optuna.study import read_study


def run(objective, sampler, trials, direction="minimize", **options):
    study = optuna.create_study(sampler=sampler, direction=direction)
    study.optimize(objective, trials, **options)
    return study


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.8) ** 2


def optimiser(study):
    return read_study(study, study.trials, StudySpace(study.trials), study.sampler.rule)


@pytest.mark.parametrize("kind", [GittinsSampler, PandoraSampler])
@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_every_kind_of_parameter_is_optimised(kind, direction, sign):
    def objective(trial):
        return sign * (
            abs(math.log10(trial.suggest_float("rate", 1e-6, 1, log=True)) + 4) / 3
            + abs(trial.suggest_float("drop", 0.1, 0.7, step=0.15) - 0.55) * 2
            + abs(trial.suggest_int("width", 8, 64, step=8) - 16) / 30
            + (trial.suggest_categorical("kind", [None, True, 2.5, "a"]) is not None)
            + trial.suggest_int("one", 3, 3)
        )

    best = recommend(run(objective, kind(budget=40, seed=0), 40, direction))
    assert best.params["kind"] is None
    assert abs(best.value) < 3.35


def test_a_conditional_space_is_learnt_as_a_hierarchy():
    def objective(trial):
        if trial.suggest_categorical("model", ["tree", "net"]) == "tree":
            return 0.3 + abs(trial.suggest_int("depth", 1, 9) - 4) / 9
        layers = trial.suggest_int("layers", 1, 3)
        sizes = [trial.suggest_float(f"size{i}", 0, 1) for i in range(layers)]
        return abs(layers - 2) / 5 + np.mean(np.abs(np.array(sizes) - 0.7))

    study = run(objective, PandoraSampler(budget=35, seed=0), 35)
    assert study.best_value < 0.06
    branches = {
        (b.parent, *b.children) for b in optimiser(study).history.space.branches
    }
    assert {("model", "depth"), ("model", "layers"), ("layers", "size1")} <= branches


def test_a_range_may_depend_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 0.1, 1)
        return (x - 0.6) ** 2 + (trial.suggest_float("y", 0, x) - 0.5) ** 2

    assert run(objective, GittinsSampler(budget=25, seed=0), 25).best_value < 0.01


def test_the_rest_of_an_enqueued_trial_suits_what_was_fixed():
    def objective(trial):
        x, y = (trial.suggest_float(name, 0, 1) for name in "xy")
        return 4 * (y - x) ** 2 + x

    study = run(objective, optuna.samplers.RandomSampler(0), 30)
    study.sampler = GittinsSampler(budget=31, seed=0)
    study.enqueue_trial({"x": 0.8})
    study.optimize(objective, 1)
    assert study.trials[-1].params == pytest.approx({"x": 0.8, "y": 0.8}, abs=0.1)


def test_failures_are_learnt_and_refunded():
    def objective(trial):
        return x if (x := trial.suggest_float("x", 0, 1)) < 0.8 else math.nan

    study = run(objective, GittinsSampler(budget=40, seed=0), 40, "maximize")
    failed = len(study.get_trials(states=[TrialState.FAIL]))
    assert 0 < failed <= 8
    assert recommend(study).value > 0.7
    assert optimiser(study).step().spent == 40 - failed


def test_a_pruned_trial_counts_by_where_its_curve_would_have_ended():
    def objective(trial):
        loss = bowl(trial)
        for step in range(3):
            trial.report(loss + 2 - step, step)
            if trial.number % 3 == 1:
                raise optuna.TrialPruned
        return loss

    study = run(objective, PandoraSampler(budget=12, seed=0), 12)
    pruned = optimiser(study).history.trials[1]
    assert pruned.readings["the objective"].mean == pytest.approx(
        (pruned.point["x"] - 0.8) ** 2
    )
    assert recommend(study).state == TrialState.COMPLETE
    assert study.best_value < 1e-3


def test_constraints_are_kept_and_infinities_borne():
    def objective(trial):
        trial.set_constraint("size", (x := trial.suggest_float("x", 0, 1)) - 0.7)
        return {3: math.inf, 4: -math.inf}.get(trial.number, x)

    study = run(objective, GittinsSampler(budget=25, seed=0), 25, "maximize")
    assert sum(trial.params["x"] > 0.7 for trial in study.trials) <= 2
    assert 0.6 < recommend(study).params["x"] <= 0.7


def test_several_objectives_are_refused_with_the_remedy():
    study = optuna.create_study(
        directions=["minimize"] * 2, sampler=GittinsSampler(budget=5)
    )
    with pytest.raises(ValueError, match=r"2 `directions`.*weighted sum"):
        study.optimize(lambda trial: (bowl(trial), 0), 1)


def test_the_recommendation_is_not_the_luckiest_trial():
    study = optuna.create_study(direction="maximize")
    with pytest.raises(ValueError, match="Complete a trial"):
        recommend(study)
    arms, rng = (
        {"arm": optuna.distributions.CategoricalDistribution(list("ab"))},
        np.random.default_rng(0),
    )
    for arm, value in [
        *(("a", y) for y in rng.normal(2, 1, 20)),
        ("b", 4.5),
        *(("b", y) for y in rng.normal(0, 1, 20)),
    ]:
        study.add_trial(
            optuna.create_trial(params={"arm": arm}, distributions=arms, value=value)
        )
    assert (study.best_params["arm"], recommend(study).params["arm"]) == ("b", "a")


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_callback_stops_sooner_at_a_higher_price(jobs):
    def objective(trial):
        return (
            math.sin(9 * trial.suggest_float("x", 0, 1))
            + bowl(trial)
            + abs(trial.suggest_float("y", 0, 1) - 0.3)
        )

    dear, cheap = (
        run(
            objective,
            PandoraSampler(price=price, seed=0),
            80,
            callbacks=[pandora_callback],
            n_jobs=jobs,
        )
        for price in (0.5, 0.003)
    )
    assert len(dear.trials) < len(cheap.trials) < 80
    assert cheap.best_value < -0.8
    with pytest.raises(ValueError, match="PandoraSampler"):
        should_stop(optuna.create_study())


def test_an_exhausted_space_repeats_its_best_and_says_to_stop():
    study = run(
        lambda t: t.suggest_int("x", 0, 2),
        PandoraSampler(budget=9, noise_variance=0),
        5,
    )
    assert [trial.value for trial in study.trials[3:]] == [0, 0]
    assert "Every arm" in should_stop(study).reason


def test_a_cost_may_be_a_user_attribute():
    def objective(trial):
        trial.set_user_attr("dollars", 30)
        return bowl(trial)

    sampler = PandoraSampler(cost_metric="dollars", cost_budget=100)
    assert len(run(objective, sampler, 20, callbacks=[pandora_callback]).trials) == 4


def test_a_passed_deadline_ends_the_study():
    assert len(run(bowl, PandoraSampler(seconds=1e-6), 20).trials) == 1


def test_trials_asked_for_together_differ_in_whatever_order_they_are_filled():
    study = run(bowl, PandoraSampler(budget=20, seed=0), 6)
    trials = [study.ask() for _ in range(3)]
    assert len({round(t.suggest_float("x", 0, 1), 6) for t in reversed(trials)}) == 3


WORKER = """
import os, signal, sys, optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from botorch_gittins.optuna import PandoraSampler
assert "ax" not in sys.modules
kind, path, last = sys.argv[1:]
storage = f"sqlite:///{path}"
if kind == "journal":
    storage = JournalStorage(JournalFileBackend(path))
calls = []
def objective(trial):
    calls.append(trial.suggest_float("x", 0, 1))
    if len(calls) == int(last):
        os.kill(os.getpid(), signal.SIGKILL)
    return (calls[-1] - 0.8) ** 2
sampler = PandoraSampler(budget=14)
study = optuna.load_study(study_name="s", storage=storage, sampler=sampler)
study.optimize(objective, 5)
"""


@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_workers_share_a_study_that_outlives_one_of_them(kind, tmp_path):
    path = str(tmp_path / "study")
    storage = (
        f"sqlite:///{path}"
        if kind == "sqlite"
        else optuna.storages.JournalStorage(JournalFileBackend(path))
    )
    study = optuna.create_study(
        study_name="s", storage=storage, sampler=PandoraSampler(budget=14)
    )
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, kind, path, last])
        for last in "40"
    ]
    assert [worker.wait() for worker in workers] == [-9, 0]
    assert len(study.get_trials(states=[TrialState.COMPLETE])) == 8
    study.optimize(bowl, 30, callbacks=[pandora_callback])
    assert len(study.trials) == 14
    assert study.best_value < 1e-3
    # In time, the killed worker's trial gives its budget back.
    trials = study.trials
    (lost,) = (trial for trial in trials if trial.state == TrialState.RUNNING)
    lost.datetime_start -= timedelta(hours=1)
    history = read_study(study, trials, StudySpace(trials), study.sampler.rule).history
    assert history.status[lost.number] == Status.STALE
