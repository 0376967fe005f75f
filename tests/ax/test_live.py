"""A service that is never switched off: drift, safety, contexts and long histories."""

import math
from datetime import datetime, timedelta

import numpy as np
import pytest
from ax.exceptions.core import UserInputError

from benchmarks.live.service import Service
from botorch_gittins.ax import (
    bandit_strategy,
    complete_split,
    get_split,
    gittins_strategy,
    pandora_strategy,
    recommend,
    report,
    should_stop,
)
from botorch_gittins.optimiser.rules import GittinsRule

SQUARE = {"x": (0.0, 1.0), "z": (0.0, 1.0)}
PATHS = {
    "drift": lambda t: 0.15 + 0.01 * t,
    "jump": lambda t: 0.2 if t < 30 else 0.75,
    "cycle": lambda t: 0.5 + 0.3 * math.sin(t * math.tau / 12),
}


@pytest.mark.parametrize("path", PATHS.values(), ids=PATHS)
def test_a_moving_optimum_is_followed(path, rng):
    service, losses = Service(1, GittinsRule(discount=0.98, seed=0)), []
    best = np.array([path(t) for t in range(70)])
    for target in best:
        losses.append(((x := service.ask())[0] - target) ** 2)
        service.tell(x, {"y": 0.005 * rng.normal() - losses[-1]})
    assert sum(losses[40:]) < 0.25 * ((best[40:] - best.mean()) ** 2).sum()


def test_the_clock_shows_a_daily_cycle_that_the_order_does_not(lab, rng):
    run, now = lab(gittins_strategy(discount=0.5, seed=0)), datetime.now()
    for hours in np.sort(rng.uniform(12, 24 * 6, 70))[::-1]:
        x, best = rng.random(), 0.5 + 0.35 * math.cos(hours * math.tau / 24)
        run.tell(index := run.client.attach_trial({"x": x}), -((x - best) ** 2))
        run.experiment.trials[index]._time_run_started = now - timedelta(hours=hours)
    assert run.ask()[1]["x"] == pytest.approx(0.85, abs=0.1)


def test_time_may_pass_the_end_of_its_range(lab):
    run = lab(gittins_strategy(budget=40, seed=0), {"x": (0.0, 1.0), "day": (0, 10)})
    gaps = []
    for day in range(30):
        (point,) = run.run(lambda x, day: -((x - 0.1 - 0.025 * day) ** 2), 1, day=day)
        gaps.append(abs(point["x"] - 0.1 - 0.025 * point["day"]))
    assert np.median(gaps[20:]) < 0.06
    assert recommend(run.client, fixed_parameters={"day": 30})["x"] > 0.7
    with pytest.raises(UserInputError, match="day=-1"):
        run.ask(day=-1)


@pytest.mark.parametrize("strategy", [gittins_strategy, pandora_strategy])
def test_the_first_trials_stay_near_the_baseline(lab, strategy):
    def result(x, z):
        return {"y": z - x, "size": math.exp(4 * x)}

    run = lab(strategy(budget=25, seed=0), SQUARE, limits=["size <= 1.05 * baseline"])
    base = {"x": 0.1, "z": 0.1}
    index = run.client.attach_baseline(base)
    early, point = run.ask()
    assert point == pytest.approx(base, abs=0.03)
    run.tell(index, result(**base))
    run.tell(early, result(**point))
    sizes = np.array([result(**p)["size"] for p in run.run(result, 20)]) / math.exp(0.4)
    assert (sizes > 1.05).sum() <= 1
    assert sizes.max() < 1.2
    assert result(**recommend(run.client))["y"] > 0.9


def test_no_step_is_longer_than_the_limit_even_after_a_reload(lab, tmp_path):
    steps = {"x": 0.05, "n": 2}
    run = lab(
        gittins_strategy(budget=30, max_step=steps, seed=0),
        {"x": (0.0, 1.0), "n": (0, 30)},
    )
    points = run.run(lambda x, n: x - n / 30, 6)
    run.client.save_to_json_file(path := str(tmp_path / "run.json"))
    run.client = run.client.load_from_json_file(path)
    points += run.run(lambda x, n: x - n / 30, 14)
    points += run.client.get_next_trials(3).values()
    for name, step in steps.items():
        assert abs(np.diff([point[name] for point in points])).max() <= step + 1e-9
    assert points[-1] == pytest.approx({"x": 1, "n": 0}, abs=0.11)
    with pytest.raises(UserInputError, match=r"`max_step` names 'q'.*'x'"):
        lab(gittins_strategy(budget=9, max_step={"q": 1})).ask()
    with pytest.raises(TypeError, match=r"`max_step`.*got 0\.1"):
        gittins_strategy(budget=9, max_step=0.1)


@pytest.mark.parametrize("future", [{"budget": 10**5}, {"discount": 0.99}])
def test_a_long_history_is_rounded_and_still_shows_the_best(future, rng):
    service = Service(2, GittinsRule(seed=0, **future))
    for x in rng.random((12_000, 2)):
        service.tell(x, {"y": 0.05 * rng.normal() - ((x - [0.3, 0.8]) ** 2).sum()})
    optimiser = service.optimiser()
    for point in (optimiser.suggest()[0].point, optimiser.recommend()[1]):
        assert point == pytest.approx({"x0": 0.3, "x1": 0.8}, abs=0.08)


def test_swapped_arms_are_followed_through_ax(lab, rng):
    client = lab(
        bandit_strategy(discount=0.9999, outcome="binary", seed=0), {"x": ["a", "b"]}
    ).client
    for day in range(24):
        index, split = get_split(client, 2000)
        rates = np.where((split.x == "a") == (day < 12), 0.1, 0.05)
        complete_split(client, index, split.assign(y=rng.binomial(split.pulls, rates)))
    assert split.set_index("x").probability["b"] > 0.7
    assert recommend(client) == {"x": "b"}


def test_segments_share_what_they_learn(lab, rng):
    levels = {"web": 0.05, "app": 0.2, "mail": 0.1, "new": 0.1}
    space = {"x": ["a", "b"], "segment": list(levels)}
    client = lab(bandit_strategy(budget=60_000, outcome="binary", seed=0), space).client
    for segment in list(levels)[:3] * 2:
        index, split = get_split(client, 5000, fixed_parameters={"segment": segment})
        rates = levels[segment] + 0.04 * (split.x == "b")
        complete_split(client, index, split.assign(y=rng.binomial(split.pulls, rates)))
    table = report(client, fixed_parameters={"segment": "new"})
    assert (table.high - table.low > table.lift.max()).all()
    assert table.lift["b"] == pytest.approx(0.04, abs=0.02)
    assert report(client, fixed_parameters={"segment": "app"}).estimate[
        "b"
    ] == pytest.approx(0.24, abs=0.02)


def timed(lab, seconds, ago):
    """Eight trials from `ago` seconds back; one at `x` takes `100 ** x` seconds."""
    run = lab(pandora_strategy(seconds=seconds, seed=0, initial_trials=8))
    points, clock = run.run(lambda x: x, 8), datetime.now() - timedelta(seconds=ago)
    for trial, point in zip(run.experiment.trials.values(), points, strict=True):
        trial._time_run_started, clock = (
            clock,
            clock + timedelta(seconds=100 ** point["x"]),
        )
        trial._time_completed, clock = clock, clock + timedelta(seconds=2)
    return run


def test_a_deadline_counts_the_clock_and_avoids_trials_that_would_be_late(lab):
    assert timed(lab, 5000, 500).ask()[1]["x"] > 0.9
    late = timed(lab, 520, 500)
    assert not should_stop(late.client)
    assert 100 ** late.ask()[1]["x"] < 18
    late.client.set_generation_strategy(
        pandora_strategy(seconds=520, initial_trials=20, seed=0)
    )
    assert all(100 ** p["x"] < 18 for p in late.client.get_next_trials(4).values())
    assert (
        should_stop(timed(lab, 502, 500).client).reason
        == "No trial is likely to end in time."
    )
