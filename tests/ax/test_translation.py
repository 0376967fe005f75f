"""What Ax knows of spaces, constraints and contexts reaches the optimiser whole."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from ax.api.configs import (
    ChoiceParameterConfig,
    DerivedParameterConfig,
    RangeParameterConfig,
)
from ax.core.parameter import ParameterType, RangeParameter
from ax.core.parameter_constraint import ParameterConstraint
from ax.exceptions.core import DataRequiredError, UserInputError
from ax.generators.torch.botorch_modular.surrogate import ModelConfig, SurrogateSpec
from botorch.models import MixedSingleTaskGP, SingleTaskGP
from threadpoolctl import threadpool_info

from botorch_gittins.ax import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
    recommend,
)

UNIT = (0.0, 1.0)
both = pytest.mark.parametrize("strategy", [gittins_strategy, pandora_strategy])


def hill(x, **_):
    return -((x - 0.3) ** 2)


@pytest.mark.parametrize(
    ("limit", "edge"), [("a + b <= 1", 0.474), ("10 * a - b >= 0", 1 / 3)]
)
def test_a_constraint_counts_all_its_metrics(lab, limit, edge):
    def result(x):
        return {"y": x, "a": 0.1 * (1 - x), "b": 2 * x}

    run = lab(gittins_strategy(budget=20, seed=0), limits=[limit]).attach_grid(result)
    assert max(point["x"] for point in run.run(result, 6)) <= edge
    assert edge - 0.05 < recommend(run.client)["x"] <= edge


@pytest.mark.filterwarnings("ignore:Parameterization")
def test_trials_far_outside_the_box_change_nothing(lab):
    def strategy():
        return gittins_strategy(discount=0.95, seed=0)

    plain = lab(strategy()).run(hill, 8)
    assert lab(strategy()).attach(hill, [{"x": 50.0}]).run(hill, 8) == plain
    run = lab(strategy(), {"x": (0.0, 20.0)})
    run.attach(hill, [{"x": x} for x in (4.0, 10.0, 17.0)])
    run.experiment.search_space["x"].update_range(upper=1.0)
    with pytest.raises(DataRequiredError, match="inside the search space"):
        recommend(run.client)
    assert run.run(hill, 8) == plain


@pytest.mark.parametrize("scaling", ["linear", "log"])
def test_a_recommendation_is_exactly_a_tried_arm_of_the_space(lab, scaling):
    space = {"x": RangeParameterConfig("x", (1e-4, 1.0), "float", scaling=scaling)}
    run = lab(gittins_strategy(budget=9), space)
    run.attach(lambda x: x, [{"x": x} for x in (0.001, 0.003, 0.0095, 0.5)])
    run.experiment.search_space["x"].update_range(upper=0.009)
    assert recommend(run.client) == {"x": 0.003}
    run.experiment.search_space["x"].update_range(upper=0.0009)
    with pytest.raises(DataRequiredError, match="search space"):
        recommend(run.client)


def test_an_infeasible_arm_is_not_recommended(lab):
    run = lab(gittins_strategy(budget=20), limits=["c <= -1"])
    with pytest.raises(DataRequiredError, match="outcome constraints"):
        recommend(run.attach_grid(lambda x: {"y": x, "c": x}).client)


@pytest.mark.parametrize("strategy", [gittins_strategy, bandit_strategy])
def test_a_forgotten_context_is_named(lab, strategy):
    run = lab(strategy(budget=20, seed=0), {"x": (0, 3), "day": (0, 20)})
    for day in np.arange(4):
        assert run.run(hill, 1, day=day)[0]["day"] == day
    for call in (run.ask, lambda: recommend(run.client), lambda: run.ask(x=1)):
        with pytest.raises(UserInputError, match=r"fixed \['day'\].*'day': 3"):
            call()
    assert run.client.get_next_trials(1, {})
    assert run.ask()


@both
def test_a_derived_parameter_changes_no_suggestion(lab, strategy):
    batches = []
    for extra in ({}, {"d": DerivedParameterConfig("d", "2 * x", "float")}):
        run = lab(strategy(budget=40, seed=0), {"x": UNIT, **extra})
        run.run(lambda x, **_: np.sin(9 * x), 5)
        run.client.mark_trial_abandoned(run.ask()[0])
        batches.append([p["x"] for p in run.client.get_next_trials(3).values()])
    assert batches[0] == batches[1]
    assert len(set(batches[0])) == 3


@pytest.mark.parametrize("fixed", [{"m": "a"}, {"x": 0.25}])
def test_fixing_part_of_a_hierarchy_leaves_the_rest_free(lab, fixed):
    branches = {"a": ["x", "z"], "b": ["w"]}
    root = ChoiceParameterConfig("m", ["a", "b"], "str", False, branches)
    run = lab(
        gittins_strategy(budget=12, seed=0),
        {"m": root, "x": UNIT, "z": UNIT, "w": UNIT},
    )
    points = run.run(lambda z, **_: hill(z), 12, **fixed)
    assert all(point.items() >= {"m": "a", **fixed}.items() for point in points)
    assert points[-1]["z"] == pytest.approx(0.3, abs=0.05)


def test_a_disabled_parameter_is_held_and_an_added_one_keeps_the_history(lab):
    run = lab(gittins_strategy(budget=12, seed=0), {"x": UNIT, "z": UNIT})
    run.run(hill, 10)
    run.experiment.disable_parameters_in_search_space({"z": 0.5})
    run.experiment.add_parameters_to_search_space(
        [RangeParameter("w", ParameterType.FLOAT, 0, 1, backfill_value=0.5)]
    )
    point = run.run(hill, 2)[-1]
    assert (point["x"], point["z"]) == (pytest.approx(0.3, abs=0.1), 0.5)


def test_rounded_points_meet_the_constraint(lab):
    run = lab(
        pandora_strategy(budget=14, seed=0),
        dict.fromkeys("abc", UNIT),
        parameter_constraints=["a + b + c <= 1"],
    )
    for name in "abc":
        run.experiment.search_space[name].set_digits(1)
    points = [
        tuple(p.values())
        for p in run.run(lambda a, b, c: 2 - (1 - a) * (1 - b) * (1 - c) + a * b, 14)
    ]
    assert len(set(points)) == 14
    assert all(sum(p) <= 1 + 1e-9 and p == tuple(np.round(p, 1)) for p in points)


@pytest.mark.parametrize("first", [(0.0, 10.0), (0, 10**5)])
def test_an_equality_over_whole_numbers(lab, first):
    run = lab(gittins_strategy(budget=10, seed=0), {"a": first, "b": (0, 10)})
    equality = ParameterConstraint(equality="a + b == 10")
    run.experiment.search_space.set_parameter_constraints([equality])
    points = run.run(lambda a, b: -((b - 7) ** 2), 10)
    assert [p["a"] + p["b"] for p in points] == pytest.approx([10] * 10, abs=1e-8)
    assert recommend(run.client)["b"] == 7


@pytest.mark.parametrize("least", [100, 99.99])
def test_two_opposite_inequalities_are_a_mixture(lab, least):
    total = " + ".join("abcdef")
    run = lab(
        pandora_strategy(budget=25, seed=0),
        dict.fromkeys("abcdef", (0.0, 100.0)),
        parameter_constraints=[f"{total} <= 100", f"{total} >= {least}"],
    )
    points = run.run(lambda a, b, **_: (-((a - 50) ** 2) - (b - 30) ** 2, 0.0), 25)
    assert all(least - 1e-8 <= sum(p.values()) <= 100 + 1e-8 for p in points)
    assert len({p["a"] for p in points}) > 15
    best = recommend(run.client)
    assert (best["a"], best["b"]) == pytest.approx((50, 30), abs=6)


def test_a_relative_constraint_waits_for_no_baseline(lab):
    def result(x):
        return {"y": x, "size": 1 + x}

    run = lab(gittins_strategy(budget=20, seed=0), limits=["size <= 1.25 * baseline"])
    baseline = run.client.attach_baseline({"x": 0.2})
    run.run(result, 5)
    run.tell(baseline, result(0.2))
    assert run.run(result, 8)[-1]["x"] == pytest.approx(0.47, abs=0.03)


def test_a_metric_that_is_never_reported_is_named(lab):
    with pytest.raises(UserInputError, match=r"names 'y'.*\['why'\]"):
        lab(gittins_strategy(budget=20)).run(lambda x: {"why": x}, 7)


def test_an_infinite_tracking_metric_is_left_out(lab):
    run = lab(gittins_strategy(budget=9, seed=0))
    run.attach_grid(lambda x: {"y": hill(x), "t": np.inf if x > 0.9 else x})
    assert run.ask()[1]["x"] == pytest.approx(0.3, abs=0.05)
    assert run.client.predict([{"x": 0.5}])[0]["t"][0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("kind", [None, SingleTaskGP, MixedSingleTaskGP])
def test_some_sems_categories_and_inference_mode(lab, kind):
    def result(x, c):
        y = hill(x) + (c == "b")
        return (y, 0.01) if x < 0.5 else y

    spec = kind and SurrogateSpec(model_configs=[ModelConfig(kind)])
    strategy = gittins_strategy(budget=13, seed=0, surrogate_spec=spec)
    run = lab(strategy, {"x": UNIT, "c": list("abc")})
    run.attach(result, [{"x": x, "c": c} for x in (0.0, 0.3, 0.6, 0.9) for c in "abc"])
    with torch.inference_mode():
        point = run.ask()[1]
    assert point == {"x": pytest.approx(0.3, abs=0.1), "c": "b"}


def test_each_arm_of_a_batch_has_its_own_prediction(lab):
    strategy = gittins_strategy(budget=900, seed=0)
    means = {"a": 1.0, "b": 1.3, "c": 0.9}
    run = lab(strategy, {"x": list(means)})
    run.attach(lambda x: (means[x], 0.5), [{"x": x} for x in means])
    batch = strategy.gen_single_trial(run.experiment, n=12)
    assert 1 < len(batch.arms) < sum(batch.weights) == 12
    for arm in batch.arms:
        own = run.client.predict([arm.parameters])[0]["y"][0]
        assert batch.model_predictions_by_arm[arm.signature][0]["y"] == pytest.approx(
            own
        )


def test_threads_share_no_state(lab):
    def campaign(run):
        return run.run(lambda x, z: hill(x) + z, 7)

    def labs():
        space, limits = {"x": UNIT, "z": UNIT}, ["x + z <= 0.1"]
        return [
            lab(
                gittins_strategy(budget=9, seed=seed),
                space,
                parameter_constraints=limits,
            )
            for seed in range(3)
        ]

    def state():
        pools = [pool["num_threads"] for pool in threadpool_info()]
        return torch.get_rng_state().tolist(), warnings._showwarnmsg_impl, pools

    alone, together = list(map(campaign, labs())), labs()
    before = state()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(campaign, together)) == alone
    assert state() == before


def test_results_that_saving_would_round_away_are_flagged_at_once(lab):
    run = lab(gittins_strategy(budget=9)).attach(lambda x: 3e-10, [{"x": 0.5}])
    with pytest.warns(UserWarning, match="ten decimal places.*'y'.*smaller units"):
        run.ask()
