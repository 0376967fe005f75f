"""Crashes, spikes, new options and other outcomes that would fool a plain GP."""

import itertools

import numpy as np
import pytest

from benchmarks.optimization.campaign import Campaign
from benchmarks.optimization.client import client_for, run_client
from botorch_gittins.ax import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
    recommend,
)

UNIT = (0.0, 1.0)
seeds = pytest.mark.parametrize("seed", range(3))
pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::gpytorch.utils.warnings.NumericalWarning"
)


def xs(points):
    return np.array([point["x"] for point in points])


def test_a_lesser_valley_is_left(lab):
    def loss(x):
        return (6 * x - 2) ** 2 * np.sin(12 * x - 4)

    runs = [lab(gittins_strategy(budget=30, seed=s), objective="-y") for s in range(10)]
    assert sum(loss(**run.run(loss, 30)[-1]) < -5.9 for run in runs) >= 9


@seeds
@pytest.mark.parametrize("yields", [(5, 10, 20, 60), (5, 45, 52, 60)])
def test_a_new_option_is_tried_in_the_next_plate(lab, seed, yields):
    rng, means = np.random.default_rng(seed), dict(zip("abcd", yields, strict=True))
    run = lab(gittins_strategy(budget=200, seed=seed), {"x": list(means)})
    for _ in range(3):
        for index, point in run.client.get_next_trials(10).items():
            run.tell(index, means[point["x"]] + seed * rng.normal())
    run.experiment.search_space["x"].add_values(["e"])
    assert {"x": "e"} in run.client.get_next_trials(10).values()


@pytest.mark.parametrize("seed", range(6))
def test_plates_after_attached_history_do_not_settle_for_a_poor_reaction(seed):
    campaign, rng = Campaign("arylation-plates", seed), np.random.default_rng(seed)
    client = client_for(campaign)
    for _ in range(30):
        point = {
            name: v[rng.integers(len(v))] for name, v in campaign.parameters.items()
        }
        client.complete_trial(client.attach_trial(point), campaign.run(point))
    campaign.points.clear()
    client.set_generation_strategy(gittins_strategy(budget=110, seed=seed))
    run_client(client, campaign)
    assert campaign.truth(recommend(client))[0] > 80


@seeds
@pytest.mark.parametrize("how", ["failed", "abandoned", "nan", "-inf", "no data"])
def test_a_failing_region_is_learnt(lab, seed, how):
    run, points = lab(gittins_strategy(budget=40, seed=seed)), []
    for _ in range(40):
        index, point = run.ask()
        points.append(point)
        if point["x"] <= 0.8:
            run.tell(index, point["x"])
        elif how in ("failed", "abandoned"):
            getattr(run.client, f"mark_trial_{how}")(index)
        else:
            run.client.complete_trial(
                index, None if how == "no data" else {"y": float(how)}
            )
    assert (xs(points) > 0.8).sum() <= 8
    assert 0.7 < recommend(run.client)["x"] <= 0.8


@seeds
def test_failures_that_happen_anywhere_do_not_scare_it_off(lab, seed):
    rng, means = np.random.default_rng(seed), {"a": 0, "b": 1, "c": 2, "d": 0.5}
    run, points = lab(gittins_strategy(budget=50, seed=seed), {"x": list(means)}), []
    for _ in range(50):
        index, point = run.ask()
        points.append(point)
        if rng.random() < 0.15:
            run.client.mark_trial_failed(index)
        else:
            run.tell(index, means[point["x"]] + 0.3 * rng.normal())
    assert points[-25:].count({"x": "c"}) >= 23


@seeds
def test_penalty_values_do_not_blur_the_best_trial(lab, seed):
    def loss(a, b):
        return 1e6 if a > 0.7 or b > 0.8 else (a - 0.25) ** 2 + (b - 0.2) ** 2

    run = lab(pandora_strategy(budget=22, seed=seed), {"a": UNIT, "b": UNIT}, "-y")
    best = min(loss(**point) for point in run.run(loss, 22))
    assert loss(**recommend(run.client)) == pytest.approx(best, abs=1e-7)
    assert best < 1e-3


@pytest.mark.parametrize(
    "crashes", [(0.0, 0.02), (0.0, 0.02, 0.04, 0.06), (0.42,), (0.33, 0.62)]
)
@pytest.mark.parametrize("loss", [-100.0, -1000.0])
def test_crashes_stay_where_they_happened(lab, crashes, loss):
    run = lab(gittins_strategy(budget=40, seed=0))
    run.attach(lambda x: 1 - 4 * (x - 0.8) ** 2, [{"x": x / 20} for x in range(2, 21)])
    run.attach(lambda x: loss, [{"x": x} for x in crashes])
    assert recommend(run.client) == {"x": 0.8}
    beside, peak = run.client.predict([{"x": crashes[-1] + 1e-6}, {"x": 0.8}])
    assert beside["y"][0] - 3 * beside["y"][1] < loss
    assert peak["y"][0] == pytest.approx(1, abs=1e-3)


@seeds
@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("sem", [None, 0.0])
def test_outcomes_over_six_orders_of_magnitude(lab, seed, dim, sem):
    X, names = np.random.default_rng(seed).random((30, dim)), "abc"[:dim]
    distance = ((X - 0.3) ** 2).sum(-1)
    losses = 10 ** (6 * distance / distance.max())
    run = lab(gittins_strategy(budget=40), dict.fromkeys(names, UNIT), "-y")
    points, results = (
        [dict(zip(names, x.tolist(), strict=True)) for x in X],
        iter(losses),
    )
    run.attach(lambda **_: (next(results), sem), points)
    assert recommend(run.client) == points[losses.argmin()]


def test_spikes_that_happen_anywhere_cost_little(lab):
    def regret(seed, rate):
        rng = np.random.default_rng(seed)
        run = lab(gittins_strategy(budget=40, seed=seed), objective="-y")
        points = run.run(
            lambda x: (
                20 + 40 * (x - 0.8) ** 2 + rng.normal() + 300 * (rng.random() < rate)
            ),
            40,
        )
        return ((xs(points) - 0.8) ** 2).sum()

    clean, spiked = (sum(regret(seed, rate) for seed in range(5)) for rate in (0, 0.05))
    assert spiked < 1.5 * clean


@seeds
def test_a_loss_that_belongs_to_an_arm_counts_in_full(lab, seed):
    risky, rng = itertools.cycle([3, 3, 3, 3, 3, -30]), np.random.default_rng(seed)
    run = lab(gittins_strategy(budget=50, seed=seed), {"x": ["risky", "steady"]})
    points = run.run(
        lambda x: (next(risky) if x == "risky" else 1.5) + 0.1 * seed * rng.normal(), 50
    )
    assert points.count({"x": "risky"}) <= 18
    assert recommend(run.client) == {"x": "steady"}


@pytest.mark.parametrize("timeout", [1e4, np.inf, np.nan])
@pytest.mark.parametrize("attached", [4, 9])
def test_a_timeout_in_a_constraint_metric(lab, timeout, attached):
    def result(x):
        return {"y": x, "z": x if x < 1 else timeout}

    run = lab(gittins_strategy(budget=30, seed=0), limits=["z <= 0.5"])
    run.attach(result, [{"x": x} for x in np.linspace(0, 1, attached).tolist()])
    assert xs(run.run(result, 10)).max() <= 0.5
    assert 0.45 < recommend(run.client)["x"] <= 0.5


@pytest.mark.parametrize(
    "strategy", [gittins_strategy, pandora_strategy, bandit_strategy]
)
def test_a_standard_error_of_zero_can_be_outvoted(lab, strategy):
    results = iter([(0.0, 0.0), *[(5.0, 0.5)] * 10, (1.0, 0.5)])
    run = lab(strategy(budget=13), {"x": ["A", "B"]})
    run.attach(lambda x: next(results), [{"x": "A"}] * 11 + [{"x": "B"}])
    assert recommend(run.client) == {"x": "A"}
    assert strategy is pandora_strategy or run.ask()[1] == {"x": "A"}


def test_binary_outcomes_reach_the_peak(lab):
    def rate(x):
        return 0.1 + 0.8 * np.exp(-(((x - 0.7) / 0.15) ** 2))

    rates = []
    for seed in range(4):
        run, rng = (
            lab(gittins_strategy(budget=80, seed=seed)),
            np.random.default_rng(seed),
        )
        run.run(lambda x, rng=rng: float(rng.random() < rate(x)), 80)
        rates.append(rate(**recommend(run.client)))
    assert np.mean(rates) > 0.8


@seeds
def test_common_zeros_are_averaged_rather_than_set_apart(lab, seed):
    rng, rates = np.random.default_rng(seed), {"often": 0.6, "dear": 0.25}
    run = lab(gittins_strategy(budget=200), {"x": list(rates)})
    run.attach(
        lambda x: (rng.random() < rates[x]) * (50 + 5 * (x == "dear") + rng.normal()),
        [{"x": x} for x in rates] * 50,
    )
    assert recommend(run.client) == {"x": "often"}
