"""The decisions themselves, with no front end."""

import numpy as np
import pytest

from botorch_gittins.data.goal import Goal, Limit
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.model.gp.solver import cholesky
from botorch_gittins.optimiser.batch import Plate
from botorch_gittins.optimiser.crashes import Crashes
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import GittinsRule
from botorch_gittins.space.parameters import Range
from botorch_gittins.space.space import Space

LINE, GOAL = Space({"x": Range(0.0, 1.0)}), Goal({"y": 1.0})
seeds = pytest.mark.parametrize("seed", range(4))


def done(x, variance=np.nan, fields=None, **means):
    readings = {name: Reading(y, variance) for name, y in means.items()}
    return Trial({"x": x}, Status.COMPLETED, readings, **(fields or {}))


def xs(suggestions):
    return np.array([point["x"] for point, _ in suggestions])


@seeds
def test_the_order_of_a_history_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    trials = [done(x, y=np.sin(9 * x)) for x in rng.random(9)]
    first, second = (
        Optimiser(LINE, each, GOAL, GittinsRule(budget=30, seed=0)).suggest()
        for each in (trials, trials[::-1])
    )
    assert xs(first) == pytest.approx(xs(second), abs=1e-3)


@seeds
def test_exact_readings_recommend_the_best_feasible_one_however_rough(seed):
    x, y, c = np.random.default_rng(seed).random((3, 25))
    trials = [done(a, 0.0, y=b, c=d) for a, b, d in zip(x, y, c, strict=True)]
    goal = Goal({"y": 1.0}, [Limit({"c": 1.0}, 0.5)])
    _, best = Optimiser(LINE, trials, goal, GittinsRule(budget=99)).recommend()
    assert best == {"x": x[np.where(c <= 0.5, y, -1).argmax()]}


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({"budget": 10}, 10 - 4),
        ({"cost_metric": "t", "cost_budget": 20}, 20 - 4 * 2),
        ({"seconds": 100}, 2 * (100 - 30)),
        ({"price": 1}, np.inf),
    ],
)
def test_each_kind_of_budget_pays_for_running_trials(options, left):
    trials = [
        done(
            i / 3,
            y=i,
            t=2,
            fields={"suggested": True, "began": 10 * i, "ended": 10 * i + 9},
        )
        for i in range(3)
    ]
    trials += [
        Trial({"x": 0.5}, suggested=True, began=30),
        Trial({"x": 0.9}, Status.FAILED),
    ]
    rule = PandoraRule(**options)
    step = Optimiser(LINE, trials, GOAL, rule, now=30).step()
    assert rule.budget_at(step).left == pytest.approx(left, rel=0.02)


@seeds
def test_a_batch_is_within_a_step_of_the_last_good_trial_in_any_order(seed):
    trials = [done(x, y=x) for x in (0.1, 0.2, 0.3)] + [
        Trial({"x": 0.9}, Status.FAILED)
    ]
    rule = GittinsRule(budget=99, max_step={"x": 0.05}, seed=seed)
    batch = xs(
        Optimiser(LINE, trials, GOAL, rule).suggest(4, plate=Plate(replicates=1))
    )
    assert len(batch) > 1
    assert np.ptp([0.3, *batch]) <= 0.05 + 1e-12


def test_few_trials_of_a_batch_go_beyond_the_safe_ones():
    trials = [done(x, y=x, c=0.1 * x) for x in np.linspace(0.1, 0.3, 5)]
    goal = Goal({"y": 1.0}, [Limit({"c": 1.0}, 1.0)])
    batch = xs(Optimiser(LINE, trials, goal, GittinsRule(budget=99)).suggest(8))
    assert (len(batch), (batch > 0.32 + 1e-9).sum()) == (8, 2)


def allowed(good, crashes, *points):
    Z = np.array([*good, *crashes], float).reshape(len(good) + len(crashes), -1)
    edges = Crashes(Z, np.arange(len(Z)) >= len(good))
    return edges.allow(np.array(points, float).reshape(len(points), -1)).tolist()


def test_a_crash_is_approached_a_little_and_a_second_one_hardly():
    assert allowed([0.2, 0.4], [0.5], 0, 0.3, 0.41, 0.43, 0.9) == [1, 1, 1, 0, 0]
    assert allowed([0.2, 0.4], [0.5, 0.45], 0, 0.4, 0.405) == [1, 1, 0]


def test_a_crash_among_good_trials_is_chance_and_two_beyond_them_are_not():
    assert allowed([0.2, 0.4], [0.3, 0.6], 0.3, 0.9) == [1, 1]
    assert allowed([0.2, 0.4], [0.3, 0.6, 0.62], 0.3, 0.9) == [1, 0]


def test_an_edge_leaves_the_way_along_it_open():
    good = [(x, z) for x in (0.1, 0.4) for z in (0.1, 0.5, 0.9)]
    assert allowed(good, [(0.45, 0.5)], (0.3, 0.95), (0.45, 0.1)) == [1, 0]


def test_the_solver_mends_rounding_and_reports_anything_worse():
    with pytest.warns(RuntimeWarning, match="jitter"):
        factor = cholesky(singular := np.full((3, 3), 1e12))
    assert factor @ factor.T == pytest.approx(singular)
    with (
        pytest.warns(RuntimeWarning),
        pytest.raises(RuntimeError, match="positive definite"),
    ):
        cholesky(np.array([[1.0, 2], [2, 1]]))
