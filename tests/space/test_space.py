import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_gittins.space.parameters import Choice, Range, tidy_grid
from botorch_gittins.space.sampling import around, design, sample
from botorch_gittins.space.search import maximise
from botorch_gittins.space.space import Branch, LinearConstraint, Space

PARAMETERS = st.sampled_from(
    [
        Range(-3.0, 7.5),
        Range(1e-4, 10.0, "log"),
        Range(0.05, 0.95, step=0.1),
        Range(8, 64, step=8, whole=True),
        Range(1, 5000, "log", whole=True),
        Choice((1, 10, 100), ordered=True, log=True),
        Choice(("low", "mid", "high"), ordered=True, retired=frozenset({"mid"})),
        Choice(tuple("abc")),
    ]
)
MIXTURE = Space(
    dict.fromkeys("abc", Range(0.0, 100.0)),
    [LinearConstraint(dict.fromkeys("abc", 1), 100, equal=True)],
)
seeded = settings(derandomize=True, deadline=None, max_examples=40)


@seeded
@given(st.lists(PARAMETERS, min_size=1, max_size=4), st.integers(0, 99))
def test_every_way_to_a_point_gives_one_that_can_be_run(parameters, seed):
    space, rng = (
        Space(dict(zip("wxyz", parameters, strict=False))),
        np.random.default_rng(seed),
    )
    X = sample(space, 9, rng)
    X = np.vstack([X, design(space, seed, seed % 5), around(space, X, 9, rng)])
    assert space.contains(X).all()
    assert space.encode([space.decode(x) for x in X]) == pytest.approx(X)


@seeded
@given(PARAMETERS.filter(lambda p: p.ordered), st.floats(0, 1), st.floats(0, 1))
def test_a_part_of_a_parameter_has_just_the_values_between(p, u, v):
    low, high = np.sort(p.snap(p.from_unit(np.array([u, v]))))
    for outward in (False, True):
        part = p.between(low, high, outward)
        assert (part.low, part.high) == pytest.approx((low, high), abs=1e-7)


def test_a_grid_has_the_decimals_that_it_was_written_with():
    assert Range(0.05, 0.35, step=0.1).numbers.tolist() == [0.05, 0.15, 0.25, 0.35]
    assert tidy_grid(np.arange(0, 0.45, 0.1).tolist()) == [0, 0.1, 0.2, 0.3, 0.4]
    assert tidy_grid(thirds := [0, 1 / 3, 2 / 3]) == thirds


@pytest.mark.parametrize(
    ("row", "inside"),
    [
        ([33.3, 33.3, 33.3], True),
        ([33, 33, 33], True),
        ([16.67, 16.67, 66.67], True),
        ([33.3, 33.3, 33.1], False),
        ([30, 30, 30], False),
    ],
)
def test_rounding_excuses_only_the_last_digit(row, inside):
    assert MIXTURE.contains(np.array([row], float), rounded=True) == [inside]
    assert not MIXTURE.contains(np.array([row], float))


def test_candidates_ignore_what_their_branch_does_not_use():
    space = Space(
        {"kind": Choice(("dry", "wet")), "water": Range(0.0, 1.0)},
        branches=[Branch("kind", "wet", ["water"])],
        candidates={"kind": ["dry", "dry", "wet"], "water": [None, 0.9, 0.2]},
    )
    assert list(map(space.decode, space.grid)) == [
        {"kind": "dry"},
        {"kind": "wet", "water": 0.2},
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_a_peak_on_a_constraint(seed):
    rng = np.random.default_rng(seed)
    peak = 100 * rng.dirichlet([2, 2, 2])
    x, _ = maximise(
        lambda X: -((X - peak) ** 2).sum(-1), MIXTURE, np.empty((0, 3)), rng
    )
    assert x.sum() == pytest.approx(100, abs=1e-8)
    assert x == pytest.approx(peak, abs=1)
