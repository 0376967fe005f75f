import logging
import warnings

import numpy as np
import pytest
import torch
from ax.api.protocols.metric import IMetric
from ax.api.protocols.runner import IRunner, TrialStatus
from ax.exceptions.core import UnsupportedError, UserInputError

from botorch_gittins.ax import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
    recommend,
)


def hill(x):
    return -((x - 0.3) ** 2)


def test_counts_down_then_exploits_and_can_be_extended(lab):
    run = lab(gittins_strategy(budget=7, seed=0)).attach_grid(hill, 4)
    run.run(hill, 4)
    assert [run.note(i)["horizon"] for i in range(4, 8)] == [3, 2, 1, 1]
    assert run.note(4)["bonus"] > 0 == run.note(6)["bonus"] == run.note(7)["bonus"]
    run.client.set_generation_strategy(gittins_strategy(budget=20))
    assert run.note(run.ask()[0])["horizon"] == 12


def test_history_that_uses_up_the_budget_is_an_error(lab):
    run = lab(gittins_strategy(budget=4)).attach_grid(hill, 4)
    with pytest.raises(UserInputError, match="already used up `budget=4`"):
        run.ask()
    assert len(run.experiment.trials) == 4
    assert recommend(run.client)["x"] == pytest.approx(0.35)
    run.client.set_generation_strategy(gittins_strategy(budget=5))
    assert len(run.client.get_next_trials(3)) == 3


def test_running_trials_count_and_refunded_ones_do_not(lab):
    run = lab(gittins_strategy(budget=30, seed=0)).attach_grid(hill, 4)
    trials = run.client.get_next_trials(8)
    assert [run.note(i)["horizon"] for i in trials] == list(range(26, 18, -1))
    run.client.mark_trial_failed(4)
    run.client.mark_trial_abandoned(5)
    assert run.note(run.ask()[0])["horizon"] == 20


def test_an_abandoned_arm_is_avoided_and_a_failed_one_is_tried_again(lab):
    run = lab(gittins_strategy(budget=500, seed=0), {"x": (0, 4)})
    run.attach(lambda x: float(x), [{"x": x} for x in range(4)])
    index, point = run.ask()
    run.client.mark_trial_failed(index)
    index, again = run.ask()
    run.client.mark_trial_abandoned(index)
    assert point == again == {"x": 4} != run.ask()[1]


def test_pending_pulls_of_one_arm_keep_their_number(lab):
    bonuses = []
    for pending in (1, 4):
        run = lab(gittins_strategy(discount=0.9, seed=0), {"x": ["good", "bad"]})
        run.attach(
            lambda x: (9.0 * (x == "good"), 1.0), [{"x": "good"}, {"x": "bad"}] * 2
        )
        for _ in range(pending):
            run.client.attach_trial({"x": "good"})
        bonuses.append(run.note(run.ask()[0])["bonus"])
    assert 0 < bonuses[1] < 0.7 * bonuses[0]


@pytest.mark.parametrize("strategy", [gittins_strategy, pandora_strategy])
def test_the_order_of_completion_changes_nothing(lab, strategy):
    suggestions = []
    for order in (list, reversed):
        run = lab(strategy(budget=30, seed=3))
        for _ in range(2):
            for index, point in order(run.client.get_next_trials(4).items()):
                run.tell(index, np.sin(9 * point["x"]))
        torch.rand(len(suggestions))
        suggestions.append(run.ask())
    assert suggestions[0] == suggestions[1]


def test_a_batch_trial_spends_a_pull_for_each_unit_of_weight(lab):
    strategy = gittins_strategy(budget=40, seed=0)
    run = lab(strategy, {"x": ["good", "bad"]})
    run.attach(lambda x: (9.0 * (x == "good"), 1.0), [{"x": "good"}, {"x": "bad"}] * 2)
    ((generated,),) = strategy.gen(run.experiment, n=6)
    batch = run.experiment.new_batch_trial(generated).mark_running(
        no_runner_required=True
    )
    assert {arm.parameters["x"]: w for arm, w in batch.arm_weights.items()} == {
        "good": 6
    }
    assert run.note(run.ask()[0])["horizon"] == 30


class Runner(IRunner):
    def run_trial(self, trial_index, parameterization):
        return {"x": parameterization["x"]}

    def poll_trial(self, trial_index, trial_metadata):
        return TrialStatus.COMPLETED


class Hill(IMetric):
    def fetch(self, trial_index, trial_metadata):
        return 0, hill(trial_metadata["x"])


def test_run_trials(lab):
    run = lab(gittins_strategy(budget=12, seed=0))
    run.client.configure_runner(Runner())
    run.client.configure_metrics([Hill("y")])
    run.client.run_trials(12, parallelism=3, initial_seconds_between_polls=0)
    assert [run.note(i)["horizon"] for i in range(12)] == list(range(12, 0, -1))
    assert run.experiment.trials[11].arm.parameters["x"] == pytest.approx(0.3, abs=0.05)


def test_the_seed_or_the_clients_makes_a_run_repeatable(lab):
    def points(seed, client_seed=None):
        run = lab(gittins_strategy(budget=9, seed=seed))
        run.client._random_seed = client_seed
        return run.run(hill, 3)

    assert points(1) == points(1) != points(2)
    assert points(None, 5) == points(None, 5) != points(None, 6)


@pytest.mark.parametrize(
    "strategy", [gittins_strategy, pandora_strategy, bandit_strategy]
)
def test_a_normal_run_is_silent(lab, strategy, rng):
    records = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = records.append
    logging.getLogger("ax").addHandler(handler)
    second = ["p", "q"] if strategy is bandit_strategy else (0.0, 1.0)
    run = lab(strategy(budget=12, seed=0), {"x": (0, 5), "z": second})
    with warnings.catch_warnings(record=True) as caught:
        run.run(lambda x, z: x + rng.normal(), 9)
        run.client._generation_strategy.gen(run.experiment, n=8)
    logging.getLogger("ax").removeHandler(handler)
    assert not records
    assert not [
        w.message for w in caught if not issubclass(w.category, DeprecationWarning)
    ]


@pytest.mark.parametrize(
    "strategy", [gittins_strategy, pandora_strategy, bandit_strategy]
)
def test_several_objectives_are_refused_before_a_trial_is_spent(lab, strategy):
    with pytest.raises(UnsupportedError, match=r'objective="0.5 \* a - 0.5 \* b"'):
        lab(strategy(budget=9), {"x": (0, 3)}, "a, -b").ask()


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        (gittins_strategy, {}, "one of `discount` and `budget`"),
        (
            gittins_strategy,
            {"budget": 9, "discount": 0.9},
            "one of `discount` and `budget`",
        ),
        (gittins_strategy, {"budget": 0}, "`budget`"),
        (gittins_strategy, {"budget": 2.5}, "whole number"),
        (gittins_strategy, {"budget": "9"}, "`budget` must be a number"),
        (gittins_strategy, {"budget": 1e12}, "`budget`"),
        (gittins_strategy, {"discount": float("nan")}, "`discount`.*nan"),
        (gittins_strategy, {"budget": 9, "noise_variance": -1}, "`noise_variance`"),
        (gittins_strategy, {"budget": 9, "initial_trials": 10}, "`initial_trials=10`"),
        (gittins_strategy, {"budget": 9, "surrogate_spec": "gp"}, "`surrogate_spec`"),
        (gittins_strategy, {"horizn": 50}, "horizn"),
        (pandora_strategy, {}, "exactly one"),
        (pandora_strategy, {"budget": 9, "price": 1}, "exactly one"),
        (pandora_strategy, {"price": -1}, "`price`"),
        (pandora_strategy, {"cost_budget": 9}, "needs `cost_metric`"),
        (pandora_strategy, {"budget": 9, "cost_metric": "t"}, "would be unused"),
        (bandit_strategy, {"budget": 9, "outcome": "poisson"}, "'poisson'"),
        (bandit_strategy, {"budget": 9, "prior": (1, 2, 3)}, "`prior`"),
        (
            bandit_strategy,
            {"budget": 9, "outcome": "binary", "prior": (0, 1)},
            "`prior`",
        ),
        (
            bandit_strategy,
            {"budget": 9, "outcome": "binary", "noise_variance": 1},
            "binary",
        ),
    ],
)
def test_bad_options_are_refused_at_once(strategy, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        strategy(**options)
