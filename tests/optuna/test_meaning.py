"""The samplers mean by a study what Optuna does."""

import math
from datetime import timedelta

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from botorch_gittins.optuna import (
    GittinsSampler,
    PandoraSampler,
    pandora_callback,
    recommend,
    should_stop,
)

both = pytest.mark.parametrize("kind", [GittinsSampler, PandoraSampler])
seeds = pytest.mark.parametrize("seed", range(2))


def run(objective, sampler, trials, **options):
    study = optuna.create_study(sampler=sampler, pruner=options.pop("pruner", None))
    study.optimize(objective, trials, **options)
    return study


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.3) ** 2


def aged(study, seconds):
    """Move the study's trials into the past, as if that time had gone by."""
    for trial in study.get_trials(deepcopy=False):
        trial.datetime_start -= timedelta(seconds=seconds)
        if trial.datetime_complete:
            trial.datetime_complete -= timedelta(seconds=seconds)
    return study


CONSTRAINTS = {
    "only when broken": lambda x, edge: x - edge if x > edge else None,
    "clipped": lambda x, edge: max(0, x - edge),
    "flag": lambda x, edge: float(x > edge),
    "count": lambda x, edge: math.ceil(10 * (x - edge)),
    "clipped on one side": lambda x, edge: x - edge if not 0.1 < x < edge else 0,
}


@both
@pytest.mark.parametrize("edge", [0.7, 0.25])
@pytest.mark.parametrize("constraint", CONSTRAINTS.values(), ids=CONSTRAINTS)
def test_a_constraint_that_is_missing_or_zero_is_met(kind, constraint, edge):
    def objective(trial):
        loss = bowl(trial)
        if (value := constraint(trial.params["x"], edge)) is not None:
            trial.set_constraint("c", value)
        return loss

    study = run(objective, kind(budget=25, seed=0), 25)
    best = recommend(study).params["x"]
    assert best <= edge
    assert best == pytest.approx(min(edge, 0.3), abs=0.02 if edge > 0.3 else 0.06)
    assert sum(trial.params["x"] > edge for trial in study.trials) < 12


@both
def test_a_constraint_on_one_branch(kind):
    def objective(trial):
        if trial.suggest_categorical("model", ["small", "big", "huge"]) == "small":
            return bowl(trial)
        trial.set_constraint("memory", trial.suggest_float("size", 0, 1) - 0.5)
        return bowl(trial) + 0.2

    best = recommend(run(objective, kind(budget=30, seed=0), 30)).params
    assert best == {"model": "small", "x": pytest.approx(0.3, abs=0.03)}


def test_trials_pruned_before_any_report_do_not_end_the_study():
    def objective(trial):
        loss = bowl(trial)
        trial.set_constraint("c", -1)
        trial.set_user_attr("dollars", 1)
        if trial.number < 7:
            raise optuna.TrialPruned
        return loss

    study = run(
        objective, PandoraSampler(cost_metric="dollars", cost_budget=25, seed=0), 25
    )
    assert recommend(study).state == TrialState.COMPLETE


@seeds
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_run_that_diverges_and_is_pruned_is_a_failure(seed, value):
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 1)) > 0.6:
            trial.report(value, 0)
            raise optuna.TrialPruned
        return -x

    study = run(objective, GittinsSampler(budget=20, seed=seed), 20)
    assert len(study.get_trials(states=[TrialState.PRUNED])) <= 6


@both
@seeds
def test_pruning_repeats_is_not_failure(kind, seed):
    def objective(trial):
        x = trial.suggest_int("x", 0, 20)
        if any(t.params == {"x": x} for t in trial.study.trials[:-1]):
            raise optuna.TrialPruned
        return (x - 7) ** 2

    assert recommend(run(objective, kind(budget=20, seed=seed), 20)).params == {"x": 7}


@seeds
def test_pruned_trials_never_change_the_recommendation(seed):
    rng = np.random.default_rng(seed)

    def objective(trial):
        loss = bowl(trial) + abs(trial.suggest_float("z", 0, 1) - 0.5)
        trial.report(loss + 5 * rng.random(), 0)
        if trial.number % 3:
            raise optuna.TrialPruned
        return loss

    study, alone = (
        run(objective, optuna.samplers.RandomSampler(seed), 60),
        optuna.create_study(),
    )
    alone.add_trials(study.get_trials(states=[TrialState.COMPLETE]))
    assert recommend(study).params == recommend(alone).params


@both
def test_a_range_may_depend_on_the_branch(kind):
    def objective(trial):
        if trial.suggest_categorical("model", ["forest", "boost"]) == "forest":
            return 0.5 + abs(trial.suggest_int("n", 100, 1000) - 700) / 1000
        return abs(trial.suggest_int("n", 10, 50) - 22) / 40

    study = run(objective, kind(budget=30, seed=0), 30)
    assert recommend(study).value == study.best_value <= 0.05


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_every_finished_trial_competes():
    def objective(trial):
        a = trial.suggest_float("a", 0.1, 10)
        return (
            abs(trial.suggest_float("b", 0, a) - 8)
            + trial.suggest_int("n", 0, 8, step=2) / 99
        )

    study = run(objective, optuna.samplers.RandomSampler(0), 30)
    study.sampler = PandoraSampler(budget=99, noise_variance=0)
    for fixed in [{"a": 0.5}] * 9 + [{"a": 12, "b": 8, "n": -1}]:
        study.enqueue_trial(fixed)
        study.optimize(objective, 1)
        assert recommend(study).number == study.best_trial.number


@both
@seeds
def test_a_value_that_was_hard_coded_is_not_the_middle(kind, seed):
    study = run(lambda trial: bowl(trial) + 0.04, kind(budget=40, seed=seed), 15)
    study.optimize(lambda t: bowl(t) + ((t.suggest_int("e", 2, 30) - 8) / 10) ** 2, 25)
    assert recommend(study).params["e"] == pytest.approx(8, abs=1)


@pytest.mark.parametrize("copied", [False, True])
def test_the_clock_starts_with_our_first_trial(copied):
    earlier = aged(run(bowl, PandoraSampler(budget=5) if copied else None, 5), 86_400)
    study = optuna.create_study() if copied else earlier
    study.add_trials(earlier.trials * copied)
    study.sampler = PandoraSampler(seconds=3600)
    study.optimize(bowl, 4)
    assert len(study.trials) == 9
    assert should_stop(aged(study, 4000))


@pytest.mark.parametrize("state", [TrialState.FAIL, TrialState.COMPLETE])
def test_a_slow_trial_is_still_running_after_a_quick_one(state):
    study = optuna.create_study(sampler=PandoraSampler(budget=9))
    loss = bowl(first := study.ask())
    study.tell(first, loss if state == TrialState.COMPLETE else None, state)
    for _ in range(3):
        bowl(study.ask())
    left = float(should_stop(aged(study, 7200)).reason.split()[0])
    assert left == 6 - (state == TrialState.COMPLETE)


def test_hyperband_shares_one_study_and_one_budget():
    def objective(trial):
        loss = bowl(trial)
        for step in range(1, 28):
            trial.report(loss + 1 / step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss + 1 / 27

    pruner = optuna.pruners.HyperbandPruner(max_resource=27)
    sampler = PandoraSampler(budget=20, seed=0)
    study = run(objective, sampler, 99, pruner=pruner, callbacks=[pandora_callback])
    assert len(study.trials) == 20
    assert len({trial.params["x"] for trial in study.trials[:12]}) == 12


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_partly_fixed_sampler_suits_what_is_fixed():
    def objective(trial):
        return (trial.suggest_float("x", 0, 1) - trial.suggest_float("y", 0, 1)) ** 2

    study = run(objective, sampler := PandoraSampler(budget=25, seed=0), 10)
    study.sampler = optuna.samplers.PartialFixedSampler({"y": 0.9}, sampler)
    study.optimize(objective, callbacks=[pandora_callback])
    assert len(study.trials) == 25
    assert min(abs(trial.params["x"] - 0.9) for trial in study.trials[10:]) < 0.01


@pytest.mark.parametrize("options", [{"budget": 10}, {"price": 0.1}])
def test_an_objective_that_always_fails_ends_the_study(options):
    sampler = PandoraSampler(**options)
    study = run(lambda t: bowl(t) * math.nan, sampler, 99, callbacks=[pandora_callback])
    assert len(study.trials) == options.get("budget", 30)
    assert "all failed" in should_stop(study).reason


@both
def test_steps_are_limited_in_the_parameters_own_units(kind):
    def objective(trial):
        x, n = (
            trial.suggest_float("x", 0, 1, step=0.01),
            trial.suggest_int("n", 0, 400, step=8),
        )
        return math.nan if x > 0.5 else -x - n / 400

    sampler = kind(budget=25, max_step={"x": 0.05, "n": 16}, seed=0)
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial(good := {"x": 0.2, "n": 40})
    study.optimize(objective, 25)
    for trial in study.trials:
        assert abs(trial.params["x"] - good["x"]) <= 0.05 + 1e-9
        assert abs(trial.params["n"] - good["n"]) <= 16
        assert trial.params["x"] == round(trial.params["x"], 2)
        good = trial.params if trial.state == TrialState.COMPLETE else good
    assert study.best_value < -0.8
    with pytest.raises(ValueError, match=r"`max_step` names \['X'\]"):
        run(bowl, kind(budget=9, max_step={"X": 0.1}), 2)


def test_the_objective_is_guarded_from_an_enqueued_baseline():
    with pytest.raises(ValueError, match="enqueue_trial"):
        run(bowl, GittinsSampler(budget=9, max_loss=0.01), 1)
    study = optuna.create_study(
        sampler=GittinsSampler(budget=20, max_loss=0.02, seed=0)
    )
    study.enqueue_trial({"x": 0.15})
    study.optimize(bowl, 20)
    assert max(trial.value for trial in study.trials) < 0.0225 + 0.03
    assert study.best_value < 1e-3


@pytest.mark.parametrize("options", [{"max_loss": 0.1}, {"safety": 0.99}])
def test_workers_stay_by_an_enqueued_trial_that_has_yet_to_begin(options):
    study = optuna.create_study(sampler=GittinsSampler(budget=9, **options))
    study.enqueue_trial({"x": 0.1})
    trials = [study.ask() for _ in range(4)]
    for trial in reversed(trials):
        assert trial.suggest_float("x", 0, 1) == pytest.approx(0.1, abs=0.021)


def test_a_failed_baseline_is_run_again():
    def objective(trial):
        return bowl(trial) * (1 if trial.number else math.nan)

    study = optuna.create_study(sampler=GittinsSampler(budget=9, max_loss=0.05))
    study.enqueue_trial({"x": 0.1})
    study.optimize(objective, 6)
    assert study.trials[1].params == {"x": 0.1}
    assert max(trial.value for trial in study.trials[1:]) < 0.04 + 0.05


def test_an_objective_that_is_always_infinite_stops_at_a_price():
    sampler = PandoraSampler(price=0.01, seed=0)
    study = run(lambda t: bowl(t) + math.inf, sampler, 50, callbacks=[pandora_callback])
    assert len(study.trials) == 30


def test_a_copied_study_is_the_same_study():
    old, new = (optuna.storages.InMemoryStorage() for _ in range(2))
    sampler = GittinsSampler(budget=4, seed=0)
    study = optuna.create_study(storage=old, sampler=sampler, study_name="a")
    study.optimize(bowl, 4)
    optuna.copy_study(
        from_study_name="a", from_storage=old, to_storage=new, to_study_name="b"
    )
    copy = optuna.load_study(study_name="b", storage=new, sampler=sampler)
    assert bowl(copy.ask()) == bowl(study.ask())


def from_baseline(objective, trials, baseline, **options):
    study = optuna.create_study(sampler=GittinsSampler(budget=30, **options))
    study.enqueue_trial(baseline)
    study.optimize(objective, trials)
    return study


@seeds
def test_a_step_starts_from_the_last_value_that_was_asked_for(seed):
    def objective(trial):
        x = trial.suggest_float("x", 0, 100)
        return -x if trial.number % 3 == 2 else trial.suggest_float("z", 0, 100) - x

    options = {"max_step": {"x": 5, "z": 1}, "seed": seed}
    study = from_baseline(objective, 10, {"x": 10, "z": 10}, **options)
    z = [trial.params["z"] for trial in study.trials if "z" in trial.params]
    assert abs(np.diff(z)).max() <= 1 + 1e-9


@seeds
def test_small_steps_make_headway_in_a_wide_range_of_integers(seed):
    def objective(trial):
        return abs(trial.suggest_int("x", 0, 65536) - 5300)

    study = from_baseline(objective, 20, {"x": 5000}, max_step={"x": 16}, seed=seed)
    assert study.best_params["x"] > 5150


def test_a_baseline_may_leave_a_parameter_out():
    def objective(trial):
        return bowl(trial) + trial.suggest_float("z", 0, 1)

    study = from_baseline(objective, 5, {"x": 0.1}, max_loss=0.2, seed=0)
    assert max(t.value for t in study.trials) < study.trials[0].value + 0.2


@seeds
def test_a_parameter_that_is_added_starts_safely_from_its_enqueued_value(seed):
    def objective(trial):
        x = trial.suggest_float("x", 0, 100)
        z = trial.suggest_float("z", 0, 100) if trial.number >= 5 else 10
        trial.set_constraint("g", x + z - 40)
        return -x - z

    study = from_baseline(objective, 10, {"x": 10, "z": 10}, seed=seed)
    assert study.trials[5].params["z"] == 10


@seeds
@pytest.mark.parametrize("flag", [lambda x: max(0, x - 30), lambda x: np.sign(x - 30)])
def test_a_cautious_run_stays_short_of_a_flag_that_it_has_tripped(seed, flag):
    def objective(trial):
        x = trial.suggest_float("x", 0, 100)
        trial.set_constraint("c", flag(x))
        return -x

    study = from_baseline(objective, 30, {"x": 10}, seed=seed)
    broken = [t.params["x"] for t in study.trials if t.params["x"] > 30]
    assert broken == sorted(broken, reverse=True)
    assert len(broken) <= 3
    assert recommend(study).params["x"] > 25


def test_a_misspelt_baseline_is_warned_of():
    with pytest.warns(UserWarning, match=r"\['X'\].*without \['x'\]"):
        from_baseline(bowl, 2, {"X": 0.1}, max_loss=1)


def test_a_crash_that_was_enqueued_in_mid_study_is_not_run_again():
    def objective(trial):
        x = trial.suggest_float("x", 0, 100)
        return math.nan if x > 90 else x

    study = run(objective, GittinsSampler(budget=30, max_step={"x": 5}, seed=0), 4)
    study.enqueue_trial({"x": 95})
    study.optimize(objective, 3)
    assert [t.params["x"] > 90 for t in study.trials[4:]] == [True, False, False]
