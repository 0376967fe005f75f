"""Trials that are running, stopped, failed, planned or resumed are counted rightly."""

import pandas as pd
import pytest
from ax.core.arm import Arm
from ax.core.data import Data
from ax.exceptions.core import SearchSpaceExhausted

from botorch_gittins.ax import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
    recommend,
    should_stop,
)


def horizon(run):
    return run.gen_metadata["botorch_gittins"]["pulls"][0]["horizon"]


@pytest.mark.parametrize(
    ("strategy", "n"), [(bandit_strategy, 1000), (gittins_strategy, 9)]
)
def test_the_batches_of_one_call_count_each_others_pulls(lab, strategy, n):
    strategy = strategy(budget=3 * n)
    run = lab(strategy, {"x": ["a", "b"]})
    for _ in range(2):
        batches = strategy.gen(run.experiment, n=n, num_trials=3)
        assert [horizon(batch) for (batch,) in batches] == [3 * n, 2 * n, n]


@pytest.mark.parametrize("progression", [None, 1])
def test_a_trial_with_an_interim_reading_is_still_pending(lab, progression):
    run = lab(pandora_strategy(price=100.0, seed=0)).attach_grid(lambda x: x)
    assert should_stop(run.client)
    index, _ = run.ask()
    run.client.attach_data(index, {"y": 0.5}, progression)
    assert should_stop(run.client).reason == "Trials are still running."
    run.tell(index, 0.5)
    assert should_stop(run.client)


def test_a_running_batch_keeps_its_cost_when_one_arm_reports(lab):
    run = lab(pandora_strategy(cost_budget=40, cost_metric="t", seed=0))
    run.attach_grid(lambda x: {"y": x, "t": 2.0}, 5)
    batch = run.experiment.new_batch_trial()
    batch.add_arms_and_weights([Arm({"x": x}) for x in (0.1, 0.2, 0.3)])
    batch.mark_running(no_runner_required=True)
    before = should_stop(run.client).reason
    row = {"trial_index": 5, "arm_name": "5_0", "mean": 0.1, "sem": None}
    rows = [{**row, "metric_name": name, "metric_signature": name} for name in "yt"]
    run.experiment.attach_data(Data(df=pd.DataFrame(rows)))
    for reason in (before, should_stop(run.client).reason):
        assert float(reason.split()[0]) == pytest.approx(24, rel=0.05)


@pytest.mark.parametrize("head_start", [-5, 5])
def test_an_arm_stopped_early_is_not_bought_again_or_recommended(lab, head_start):
    run, tried = lab(pandora_strategy(budget=12, seed=0), {"x": (0, 11)}), []
    for trial in range(12):
        index, point = run.ask()
        tried.append(x := point["x"])
        run.client.attach_data(index, {"y": (head_start - abs(x - 8), 0.0)}, 1)
        if trial % 3 == 0 and x != 8:
            run.client.mark_trial_early_stopped(index)
        else:
            run.client.complete_trial(index, {"y": (-abs(x - 8), 0.0)}, 10)
    assert sorted(tried) == list(range(12))
    assert recommend(run.client) == {"x": 8}
    for x in range(12):
        assert run.client.predict([{"x": x}])[0]["y"][0] == pytest.approx(
            -abs(x - 8), abs=0.1
        )


def test_failures_alone_can_spend_a_cost_budget(lab):
    run = lab(pandora_strategy(cost_budget=100, cost_metric="t"))
    for stops in (False, True):
        index, _ = run.ask()
        run.client.attach_data(index, {"t": 60.0})
        run.client.mark_trial_failed(index)
        assert should_stop(run.client).stop is stops


@pytest.mark.parametrize("context", [{}, {"c": "p"}])
@pytest.mark.parametrize("arms", [3, 9])
def test_a_call_returns_the_arms_that_are_left(lab, tmp_path, arms, context):
    space = {"x": (1, arms), "c": ["p", "q"] if context else ["p"]}
    run = lab(pandora_strategy(budget=30, seed=0), space)
    run.run(lambda x, c: (x, 0.0), arms - 2, **context)
    run.client.save_to_json_file(path := str(tmp_path / "ax.json"))
    run.client = run.client.load_from_json_file(path)
    trials = run.client.get_next_trials(3, context or None)
    assert len(trials) == 2
    for index, point in trials.items():
        run.tell(index, (point["x"], 0.0))
    decision = should_stop(run.client)
    assert decision.stop
    assert decision.reason.startswith("Every arm has been tried")
    with pytest.raises(SearchSpaceExhausted, match="recommend"):
        run.client.get_next_trials(2, context or None)
