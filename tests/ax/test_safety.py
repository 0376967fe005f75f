"""No limit is relaxed to fill a request, and the way back is always open."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from ax.api.configs import RangeParameterConfig
from ax.exceptions.core import SearchSpaceExhausted, UserInputError

from botorch_gittins.ax import (
    attach_table,
    get_plate,
    gittins_strategy,
    pandora_strategy,
    recommend,
    set_candidates,
    set_range,
    should_stop,
)

PERCENT = (0.0, 100.0)
seeds = pytest.mark.parametrize("seed", range(3))
both = pytest.mark.parametrize("strategy", [gittins_strategy, pandora_strategy])


def from_baseline(run, result, **point):
    run.tell(run.client.attach_baseline(point), result(**point))
    return run


def rising(x, z=0):
    return {"y": x + z, "g": 2 * x}


@both
@pytest.mark.parametrize(("names", "wells"), [("x", 8), ("xz", 96)])
def test_a_plate_is_short_rather_than_unsafe(lab, strategy, names, wells):
    space = dict.fromkeys(names, PERCENT)
    run = lab(strategy(budget=400, seed=0), space, limits=["g <= 50"])
    from_baseline(run, rising, **dict.fromkeys(names, 10.0))
    for _ in range(5 if wells < 10 else 3):
        plate = get_plate(run.client, wells, replicates=2)
        assert plate.x.max() <= 25
        assert plate.value_counts().max() <= 2
        attach_table(run.client, plate.assign(**rising(**plate)))
    assert sum(recommend(run.client).values()) > 20 * len(names)


@pytest.mark.parametrize("size", [1, 4])
def test_pandora_says_when_nothing_safe_is_left(lab, size):
    x = RangeParameterConfig("x", PERCENT, "float", step_size=5)
    run = lab(pandora_strategy(budget=14, seed=0), {"x": x}, limits=["g <= 50"])
    from_baseline(run, rising, x=10.0)
    while not (decision := should_stop(run.client)):
        for index, point in run.client.get_next_trials(size).items():
            assert point["x"] <= 25
            run.tell(index, {k: (y, 0.0) for k, y in rising(**point).items()})
    assert "Nothing safe is left" in decision.reason
    assert recommend(run.client)["x"] >= 20
    with pytest.raises(SearchSpaceExhausted, match="Nothing safe is left"):
        run.ask()


@seeds
@pytest.mark.parametrize("how", ["failed", "nan"])
@pytest.mark.parametrize("max_step", [{"x": 64}, None])
def test_a_tuner_backs_away_from_a_crash(lab, seed, how, max_step):
    def result(x):
        return {"y": -((x - 600) ** 2), "memory": x}

    strategy = gittins_strategy(discount=0.98, max_step=max_step, seed=seed)
    run = lab(
        strategy, {"x": (16, 2048)}, limits=None if max_step else ["memory <= 1500"]
    )
    from_baseline(run, result, x=256)
    good, crashes = 256, []
    for _ in range(20):
        index, point = run.ask()
        assert not max_step or abs(point["x"] - good) <= 64
        crashes.append(point["x"] > 400)
        if not crashes[-1]:
            good = point["x"]
            run.tell(index, result(good))
        elif how == "failed":
            run.client.mark_trial_failed(index)
        else:
            run.tell(index, np.nan)
    assert sum(crashes) <= 3
    assert all(len(list(streak)) < 3 for crashed, streak in groupby(crashes) if crashed)
    assert recommend(run.client)["x"] > 340


def test_steps_are_from_the_last_good_trial(lab):
    run = lab(gittins_strategy(budget=20, max_step={"x": 0.05}), limits=["g <= 1"])
    run.attach(rising, [{"x": 0.1}, {"x": 0.9}])
    assert run.ask()[1]["x"] == pytest.approx(0.1, abs=0.05)


@seeds
def test_neither_old_history_nor_an_orphan_moves_the_setting_in_use(lab, seed):
    run = lab(gittins_strategy(budget=50, max_step={"x": 5}, seed=seed), {"x": PERCENT})
    in_use = run.run(lambda x: x, 6)[-1]["x"]
    attach_table(run.client, {"x": [20.0, 10.0], "y": [20, 10]}, free=True)
    for _ in range(4):
        run.client = run.reloads()[0]
        assert abs(run.ask()[1]["x"] - in_use) <= 5 + 1e-9
    assert run.run(lambda x: x, 12)[-1]["x"] > in_use + 10


def test_a_setting_that_has_gone_bad_is_left_by_the_way_it_was_reached(lab):
    run = lab(gittins_strategy(discount=0.95, max_step={"x": 0.1}, seed=0))
    from_baseline(run, lambda x: x, x=0.1).run(lambda x: x, 14)
    points = run.run(lambda x: x if x < 0.75 else np.nan, 20)
    assert sum(point["x"] >= 0.75 for point in points[-10:]) <= 1


def test_a_step_that_cannot_be_taken_is_named(lab):
    x = RangeParameterConfig("x", PERCENT, "float", step_size=10)
    with pytest.raises(UserInputError, match=r"could never move.*10 apart"):
        lab(gittins_strategy(budget=9, max_step={"x": 5}), {"x": x}).ask()
    run = lab(gittins_strategy(budget=9, max_step={"x": 5}), {"x": PERCENT})
    run.run(lambda x: x, 1)
    set_range(run.client, "x", 80, 100)
    with pytest.raises(UserInputError, match=r"'x' is at 50.*`max_step` of 5"):
        run.ask()
    set_range(run.client, "x", 54, 100)
    assert 54 <= run.ask()[1]["x"] <= 55


def test_a_safe_start_that_is_out_of_reach_is_named(lab):
    run = lab(gittins_strategy(budget=9), {"x": PERCENT}, limits=["g <= 50"])
    from_baseline(run, rising, x=10.0).run(rising, 1)
    set_candidates(run.client, pd.DataFrame({"x": [40, 70]}))
    with pytest.raises(UserInputError, match=r"No candidate.*near enough"):
        run.ask()
    set_candidates(run.client, None)
    set_range(run.client, "x", 80, 100)
    with pytest.raises(UserInputError, match="moved far from every trial"):
        run.ask()


@both
@seeds
def test_the_objective_itself_can_be_guarded(lab, strategy, seed):
    def latency(x):
        return 20 + ((x - 400) / 100) ** 2

    options = {"budget": 25, "max_loss": 1.0, "seed": seed}
    with pytest.raises(UserInputError, match="no baseline"):
        lab(strategy(**options)).ask()
    run = from_baseline(
        lab(strategy(**options), {"x": (16, 2048)}, "-y"), latency, x=256
    )
    assert max(latency(**point) for point in run.run(latency, 24)) < latency(256) + 1.5
    assert recommend(run.client)["x"] == pytest.approx(400, abs=30)


def test_a_higher_chance_of_safety_keeps_further_from_the_limit(lab):
    def suggestion(safety):
        run = lab(gittins_strategy(budget=9, safety=safety, seed=0), limits=["g <= 1"])
        return run.attach_grid(lambda x: {"y": x, "g": (2 * x, 0.1)}).ask()[1]["x"]

    assert (
        0.52 > suggestion(0.5) > suggestion(0.9) > suggestion(None) > suggestion(0.9999)
    )
    with pytest.raises(ValueError, match=r"`safety`.*got 95"):
        gittins_strategy(budget=9, safety=95)


def test_a_context_in_which_nothing_is_safe_is_refused(lab):
    space = {"x": PERCENT, "z": PERCENT}
    run = lab(gittins_strategy(budget=30, seed=0), space, limits=["g <= 50"])
    run.attach(
        rising, [{"x": x, "z": z} for x in (5.0, 20.0, 60.0, 95.0) for z in (9.0, 50.0)]
    )
    with pytest.raises(SearchSpaceExhausted, match="predicted to be unsafe"):
        run.ask(x=90.0)


def slope(x):
    return {"y": -abs(x - 20.0), "g": x}


@pytest.mark.parametrize(
    "lose",
    [
        lambda client: client.mark_trial_failed(0),
        lambda client: client.mark_trial_abandoned(0),
        lambda client: client.complete_trial(0, {"y": np.nan, "g": 10}),
        lambda client: client.complete_trial(0, {"y": -10, "g": 51}),
    ],
)
def test_max_loss_outlasts_a_baseline_that_went_wrong(lab, lose):
    strategy = gittins_strategy(budget=20, max_loss=5, seed=0)
    run = lab(strategy, {"x": PERCENT}, limits=["g <= 50"])
    run.client.attach_baseline({"x": 10.0})
    lose(run.client)
    assert get_plate(run.client, 3, replicates=1).x.tolist() == [10]
    ((index, point),) = run.client.get_next_trials(1).items()
    assert abs(point["x"] - 10) <= 2 + 1e-9
    run.tell(1, slope(10))
    run.tell(index, slope(**point))
    for _ in range(4):
        ((index, point),) = run.client.get_next_trials(1).items()
        assert slope(**point)["y"] > -15
        run.tell(index, slope(**point))


def test_a_baseline_that_keeps_failing_is_refused(lab):
    run = lab(gittins_strategy(budget=20, max_loss=5), {"x": PERCENT})
    run.client.mark_trial_failed(run.client.attach_baseline({"x": 10.0}))
    run.client.mark_trial_failed(*run.client.get_next_trials(1))
    with pytest.raises(UserInputError, match="`max_loss` depends on"):
        run.client.get_next_trials(1)


@pytest.mark.parametrize("safety", [None, 0.6, 0.999])
def test_no_plate_is_filled_with_unsafe_wells_after_any_start(lab, safety):
    strategy = gittins_strategy(budget=99, safety=safety, seed=0)
    run = lab(strategy, {"x": PERCENT}, limits=["g <= 110"])
    first = get_plate(run.client, 6)
    attach_table(run.client, first.assign(**rising(**first)))
    plate = get_plate(run.client, 96, replicates=1)
    predicted = run.client.predict(plate.to_dict("records")[1:])
    assert 3 < len(plate) < 96
    assert max(p["g"][0] for p in predicted) <= 110 + 1e-6


@seeds
@pytest.mark.parametrize("end", ["mark_trial_abandoned", "mark_trial_failed"])
def test_one_lost_trial_is_no_wall_on_a_grid(lab, end, seed):
    strategy = gittins_strategy(discount=0.98, max_step={"n": 1}, seed=seed)
    run = from_baseline(lab(strategy, {"n": (0, 20)}), lambda n: {"y": n}, n=5)
    lost = False
    for _ in range(40):
        ((index, point),) = run.client.get_next_trials(1).items()
        if point["n"] == 8 and not lost:
            getattr(run.client, end)(index)
            lost = True
        else:
            run.tell(index, {"y": point["n"]})
    assert lost
    assert recommend(run.client)["n"] > 9


def test_pandora_walks_back_out_of_a_dead_end(lab):
    strategy = pandora_strategy(budget=25, max_step={"n": 1}, seed=0)
    run = lab(strategy, {"n": (0, 9)})
    attach_table(run.client, {"n": [2, 1, 0], "y": [2, 1, 0], "y_sem": 0})
    tried = [0]
    while not should_stop(run.client):
        ((index, point),) = run.client.get_next_trials(1).items()
        run.tell(index, {"y": (point["n"], 0.0)})
        tried.append(point["n"])
    assert tried == list(range(10))


@both
@pytest.mark.parametrize("how", ["failed", "abandoned"])
@pytest.mark.parametrize("free", [True, False])
def test_steps_start_from_a_baseline_that_was_lost(lab, strategy, how, free):
    run = lab(strategy(budget=20, max_step={"x": 5}), {"x": PERCENT})
    attach_table(run.client, {"x": [80.0], "y": [1.0]}, free=free)
    getattr(run.client, f"mark_trial_{how}")(run.client.attach_baseline({"x": 10.0}))
    assert get_plate(run.client, 1).x.tolist() == [10]


def test_a_stated_safety_outlasts_a_baseline_that_fails_twice(lab):
    strategy = gittins_strategy(budget=20, safety=0.99)
    run = lab(strategy, {"x": PERCENT}, limits=["g <= 50"])
    run.client.mark_trial_failed(run.client.attach_baseline({"x": 10.0}))
    run.client.mark_trial_failed(get_plate(run.client, 1).index.item())
    with pytest.raises(UserInputError, match="depends on the baseline"):
        run.ask()


@seeds
def test_pandora_goes_back_from_a_crash_to_look_elsewhere(lab, seed):
    x = RangeParameterConfig("x", PERCENT, "float", step_size=5)
    options = {"max_step": {"x": 5}, "noise_variance": 0, "seed": seed}
    run = lab(pandora_strategy(budget=30, **options), {"x": x})

    def result(x):
        return {"y": (x / 50 if x >= 45 else 5 - abs(x - 25) / 10, 0.0)}

    from_baseline(run, result, x=50.0)
    while not should_stop(run.client):
        ((index, point),) = run.client.get_next_trials(1).items()
        if point["x"] >= 65:
            run.client.mark_trial_failed(index)
        else:
            run.tell(index, result(**point))
    assert recommend(run.client) == {"x": 25}


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_whose_limit_was_not_read_is_no_safe_start(lab, order):
    run = lab(gittins_strategy(budget=30), {"x": PERCENT}, limits=["g <= 50"])
    sheet = pd.DataFrame({"x": [10.0, 90], "y": [10, 90], "g": [20, "n/a"]})
    attach_table(run.client, sheet[::order])
    assert get_plate(run.client, 8).x.max() < 25


def test_a_range_cannot_leave_the_safe_start_before_the_first_ask(lab):
    run = lab(gittins_strategy(budget=30), {"x": PERCENT}, limits=["g <= 50"])
    from_baseline(run, rising, x=10.0)
    with pytest.raises(UserInputError, match="known to be safe far outside"):
        set_range(run.client, "x", 50, 100)
    assert get_plate(run.client, 4).x.max() < 25


def test_free_rows_in_a_grown_sheet_leave_the_setting_in_use(lab):
    run = lab(gittins_strategy(budget=30, max_step={"x": 5}), {"x": PERCENT})
    sheet = pd.DataFrame({"trial_index": range(3), "x": [20.0, 60, 5], "y": [1, 2, 3]})
    attach_table(run.client, sheet[:2])
    attach_table(run.client, sheet, free=True)
    assert abs(run.ask()[1]["x"] - 60) <= 5
