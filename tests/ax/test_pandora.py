import numpy as np
import pytest
import torch
from ax.api.configs import RangeParameterConfig
from ax.api.protocols.metric import IMetric
from ax.api.protocols.runner import IRunner, TrialStatus
from ax.exceptions.core import SearchSpaceExhausted, UserInputError
from ax.orchestration.orchestrator import Orchestrator, OrchestratorOptions

from botorch_gittins.ax import (
    PandoraStoppingStrategy,
    gittins_strategy,
    pandora_strategy,
    recommend,
    should_stop,
)
from botorch_gittins.ax.decisions import own_adapter


def hill(x):
    return -((x - 0.3) ** 2)


def until_stopped(run, function, most=40):
    points = []
    while not should_stop(run.client) and len(points) < most:
        points += run.run(function, 1)
    return points


def test_a_trial_budget_finds_the_best_point_and_ends(lab):
    run = lab(pandora_strategy(budget=14, seed=0))
    assert len(until_stopped(run, lambda x: np.sin(12 * x) * x)) == 14
    assert recommend(run.client)["x"] == pytest.approx(0.665, abs=0.01)


@pytest.mark.parametrize("sem", [0.0, None])
def test_a_known_point_is_never_bought_twice(lab, sem):
    run = lab(pandora_strategy(budget=20, seed=0), {"x": (0, 11)})
    points = run.run(lambda x: float(x) if sem is None else (x, sem), 9)
    points += run.client.get_next_trials(3).values()
    assert sorted(point["x"] for point in points) == list(range(12))
    if sem == 0:
        with pytest.raises(SearchSpaceExhausted, match="recommend"):
            run.ask()


@pytest.mark.parametrize("scaling", ["linear", "log"])
def test_nor_is_one_in_a_wide_integer_range(lab, scaling):
    space = {"x": RangeParameterConfig("x", (1, 5000), "int", scaling=scaling)}
    points = lab(pandora_strategy(budget=14, seed=0), space).run(
        lambda x: -np.log(x), 14
    )
    assert len({point["x"] for point in points}) == 14


def test_a_noisy_point_may_be(lab, rng):
    run = lab(pandora_strategy(budget=15, seed=0), {"x": ["a", "b", "c"]})
    points = run.run(lambda x: (3 * (x == "b") + rng.normal(), 1.0), 15)
    assert points.count({"x": "b"}) > 1
    assert recommend(run.client) == {"x": "b"}


@pytest.mark.parametrize("dear", [0, 1])
def test_learnt_costs_steer_towards_the_cheaper_of_two_equal_peaks(lab, dear):
    def result(x):
        return {
            "y": (np.cos(12 * (x - 0.5)), 0.3),
            "seconds": np.exp(-5 * abs(x - dear)),
        }

    run = lab(pandora_strategy(cost_budget=50, cost_metric="seconds", seed=0))
    assert abs(run.attach_grid(result, 10).ask()[1]["x"] - dear) > 0.5


def test_a_cost_budget_counts_failed_trials_and_ends(lab):
    run = lab(pandora_strategy(cost_budget=30, cost_metric="t", seed=0))
    index, _ = run.ask()
    run.client.attach_data(index, {"t": 10.0})
    run.client.mark_trial_failed(index)
    costs = [
        1 + 2 * p["x"]
        for p in until_stopped(run, lambda x: {"y": hill(x), "t": 1 + 2 * x})
    ]
    assert sum(costs[:-1]) < 20 <= sum(costs)


@pytest.mark.parametrize(
    ("result", "message"),
    [({"y": 1.0}, "`cost_metric` is 't'"), ({"y": 1.0, "t": -1.0}, "t=-1")],
)
def test_a_missing_or_negative_cost_is_named(lab, result, message):
    run = lab(pandora_strategy(cost_budget=30, cost_metric="t"))
    with pytest.raises(UserInputError, match=message):
        run.run(lambda x: result, 2)


def test_the_margin_is_in_the_users_units(lab):
    def margin(scale, **options):
        run = lab(pandora_strategy(seed=0, **options), objective="-y")
        run.attach_grid(lambda x: {"y": scale * np.sin(9 * x), "t": 4.0}, 9)
        return should_stop(run.client)

    cheap, dear = margin(1, price=1e-5), margin(1, price=0.5)
    assert (cheap.stop, dear.stop) == (False, True)
    assert cheap.margin > 0 > dear.margin
    assert margin(1e3, price=500).margin == pytest.approx(1e3 * dear.margin, rel=1e-4)
    per_unit = margin(1, price=0.125, cost_metric="t")
    assert per_unit.margin == pytest.approx(dear.margin, rel=0.05)


def test_an_early_model_does_not_stop_the_run(lab):
    run = lab(pandora_strategy(price=100.0, seed=0))
    assert not should_stop(run.client)
    decision = should_stop(run.attach_grid(hill, 3).client)
    assert decision.margin < 0
    assert not decision.stop
    assert should_stop(run.attach_grid(hill, 6).client)
    flat = lab(pandora_strategy(price=100.0)).attach_grid(lambda x: 0.0, 12)
    assert not should_stop(flat.client)


def test_stopping_needs_a_cost(lab):
    with pytest.raises(UserInputError, match="pandora_strategy"):
        should_stop(lab(gittins_strategy(budget=9)).client)


def test_the_orchestrator_stops(lab):
    class Immediate(IRunner):
        def run_trial(self, trial_index, parameterization):
            return dict(parameterization)

        def poll_trial(self, trial_index, trial_metadata):
            return TrialStatus.COMPLETED

    class Reading(IMetric):
        def fetch(self, trial_index, trial_metadata):
            return 0, hill(**trial_metadata)

    strategy = pandora_strategy(price=1e-3, seed=0)
    run = lab(strategy)
    run.client.configure_runner(Immediate())
    run.client.configure_metrics([Reading("y")])
    options = OrchestratorOptions(
        global_stopping_strategy=PandoraStoppingStrategy(price=1e-3),
        max_pending_trials=1,
        init_seconds_between_polls=0,
    )
    Orchestrator(run.experiment, strategy, options).run_n_trials(40)
    assert 6 <= len(run.experiment.trials) < 20
    assert recommend(run.client)["x"] == pytest.approx(0.3, abs=0.05)


def test_a_steep_cost_between_close_trials_is_not_carried_to_infinity(lab):
    run = lab(
        pandora_strategy(cost_metric="t", cost_budget=1e9, initial_trials=2, seed=0)
    )
    costs = {0.5: 1.0, 0.501: 1e2, 0.502: 1e6, 0.503: 1e-3, 0.504: 1e7}
    run.attach(lambda x: {"y": x, "t": costs[x]}, [{"x": x} for x in costs])
    assert 0 <= run.ask()[1]["x"] <= 1
    predicted = (
        own_adapter(run.client)
        .optimiser.models.costs("t")
        .expected(torch.tensor([[0.0], [1.0]]).double())
    )
    assert ((predicted > 1e-5) & (predicted < 1e10)).all()
