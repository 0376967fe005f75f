import pytest
from ax.api.configs import (
    ChoiceParameterConfig,
    DerivedParameterConfig,
    RangeParameterConfig,
)
from ax.core.parameter_constraint import ParameterConstraint
from ax.exceptions.core import UserInputError

from botorch_gittins.ax import gittins_strategy, recommend

UNIT = (0.0, 1.0)
TREE = {
    "model": ChoiceParameterConfig(
        "model", ["a", "b", "c"], "str", False, {"a": ["rate"], "b": ["depth", "kind"]}
    ),
    "rate": RangeParameterConfig("rate", (1e-4, 1.0), "float", scaling="log"),
    "depth": (1, 9),
    "kind": ["p", "q"],
}
# Parameters, their constraints, the objective, and a value that is close to its best.
CASES = {
    "log": (
        {"x": RangeParameterConfig("x", (1e-6, 1.0), "float", scaling="log")},
        None,
        lambda x: -((x**0.1 - 0.4) ** 2),
        -1e-3,
    ),
    "log integer": (
        {"x": RangeParameterConfig("x", (1, 512), "int", scaling="log")},
        None,
        lambda x: -((x**0.2 - 2) ** 2),
        -0.01,
    ),
    "wide integer": ({"x": (0, 10**9)}, None, lambda x: -((x / 1e9 - 0.3) ** 2), -1e-3),
    "ordered": (
        {"x": ChoiceParameterConfig("x", ["low", "mid", "high", "top"], "str", True)},
        None,
        lambda x: float(len(x)),
        4,
    ),
    "unordered numbers": ({"x": [70, 10, 20, 5]}, None, lambda x: float(x == 10), 1),
    "two arms and a constant": (
        {"x": [True, False], "k": ["only"]},
        None,
        lambda x, k: float(not x),
        1,
    ),
    "mixed and derived": (
        {
            "x": UNIT,
            "n": (1, 4),
            "c": ["a", "b", "c"],
            "twice": DerivedParameterConfig("twice", "2 * x", "float"),
        },
        None,
        lambda x, n, c, twice: twice + n / 4 + (c == "b"),
        3.9,
    ),
    "too many to list": (
        {f"x{i}": (0, 9) for i in range(5)},
        None,
        lambda **x: float(sum(x.values())),
        40,
    ),
    "hierarchical": (
        TREE,
        None,
        lambda model, rate=0, depth=0, kind="": 0.1 * rate + depth / 9 + (kind == "q"),
        1.8,
    ),
    "constrained": (
        {"x": UNIT, "z": UNIT},
        ["x + 2 * z <= 1"],
        lambda x, z: x + 3 * z,
        1.45,
    ),
    "thin": (
        {f"x{i}": UNIT for i in range(5)},
        ["x0 + x1 + x2 + x3 + x4 <= 0.2"],
        lambda x0, **_: x0,
        0.19,
    ),
    "constrained mix": (
        {"x": UNIT, "n": (0, 5)},
        ["x + n <= 3.5"],
        lambda x, n: x + 2 * n,
        6.4,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_suggests_real_arms_and_finds_the_best(lab, case):
    parameters, constraints, function, good = CASES[case]
    run = lab(
        gittins_strategy(budget=18, seed=0),
        parameters,
        parameter_constraints=constraints,
    )
    points = [*run.run(function, 16), *run.client.get_next_trials(2).values()]
    for point in points:
        run.experiment.search_space.check_membership(point, raise_error=True)
    best = recommend(run.client)
    assert best in points
    assert function(**best) >= good


def test_an_equality_constraint(lab):
    run = lab(gittins_strategy(budget=10, seed=0), {"x": UNIT, "z": UNIT, "w": UNIT})
    run.experiment.search_space.set_parameter_constraints(
        [ParameterConstraint(equality="x + z + w == 1")]
    )
    points = run.run(lambda x, z, w: z, 10)
    assert [sum(point.values()) for point in points] == pytest.approx([1] * 10)
    assert points[-1]["z"] > 0.95


def test_the_best_of_three_noisy_arms_is_repeated(lab, rng):
    run = lab(gittins_strategy(budget=60, seed=0), {"x": ["a", "b", "c"]})
    points = run.run(
        lambda x: {"a": 0.0, "b": 1.0, "c": 0.3}[x] + 0.5 * rng.normal(), 60
    )
    assert points[-30:].count({"x": "b"}) >= 27


def test_the_choice_follows_a_fixed_context(lab):
    run = lab(gittins_strategy(budget=24, seed=0), {"x": UNIT, "c": UNIT})
    for context in (0.2, 0.8):
        points = run.run(lambda x, c: -((x - c) ** 2), 12, c=context)
        assert {point["c"] for point in points} == {context}
        assert points[-1]["x"] == pytest.approx(context, abs=0.1)
    assert recommend(run.client, fixed_parameters={"c": 0.2}) == pytest.approx(
        {"x": 0.2, "c": 0.2}, abs=0.1
    )


def test_the_choice_follows_a_drifting_optimum(lab):
    run = lab(gittins_strategy(budget=30, seed=0), {"x": UNIT, "t": (0.0, 29.0)})

    def reward(x, t):
        return -((x - (0.2 if t < 15 else 0.8)) ** 2)

    points = [run.run(reward, 1, t=float(t))[0]["x"] for t in range(30)]
    assert (points[14], points[29]) == pytest.approx((0.2, 0.8), abs=0.15)


@pytest.mark.parametrize("fixed", [{"typo": 0.5}, {"x": 7.0}])
def test_a_bad_fixed_parameter_is_named(lab, fixed):
    with pytest.raises(
        UserInputError, match=f"`fixed_parameters` has {next(iter(fixed))}"
    ):
        lab(gittins_strategy(budget=9), {"x": UNIT, "z": UNIT}).ask(**fixed)
