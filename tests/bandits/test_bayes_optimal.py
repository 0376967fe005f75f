import csv
from functools import cache

import pytest

from botorch_gittins.bandits import (
    UCB,
    BayesOptimal,
    BetaBelief,
    Estimate,
    GaussianBelief,
    Gittins,
    Thompson,
    expected_reward,
    simulate,
)


@cache
def tree_search(arms, horizon, discount):
    """The value of each first pull, by the slides' tree."""
    values = []
    for i, (a, b) in enumerate(arms if horizon else ()):
        won, lost = (
            max(tree_search((*arms[:i], arm, *arms[i + 1 :]), horizon - 1, discount))
            for arm in ((a + 1, b), (a, b + 1))
        )
        values.append((a * (1 + discount * won) + b * discount * lost) / (a + b))
    return values or [0]


@pytest.mark.parametrize("discount", [1, 0.8, 0])
@pytest.mark.parametrize(
    "arms", [((2, 3),), ((1, 1), (0.5, 2.5)), ((1, 2), (3.3, 4), (0.2, 0.2), (9, 9))]
)
def test_values_match_tree_search(arms, discount):
    alpha, beta = zip(*arms, strict=True)
    belief = BetaBelief(len(arms), alpha=alpha, beta=beta)
    found = BayesOptimal(horizon=6, discount=discount).scores(belief)
    assert found.tolist() == pytest.approx(tree_search(arms, 6, discount))


def test_two_arms_and_sixty_pulls():
    belief = BetaBelief(2)
    assert BayesOptimal(horizon=60).value(belief) == pytest.approx(
        38.562343246635564, abs=1e-12
    )
    assert round(expected_reward(Gittins(horizon=60), belief, 60), 3) == 38.559


def test_agrees_with_jacko(outside):
    with outside("published_jacko_two_arm_optimal.csv").open() as file:
        published = {
            row["quantity"]: float(row["value"]) for row in csv.DictReader(file)
        }
    policy = BayesOptimal(horizon=60)
    result = simulate(policy, BetaBelief(2), 60, runs=4000, truth=[0.3, 0.5])
    mean, error = Estimate.of(result.discounted_reward)
    assert mean == pytest.approx(published["mean_successes"], abs=4 * error)


@pytest.mark.parametrize("policy", [BayesOptimal, Gittins])
def test_the_slides_example(policy):
    belief = BetaBelief([1, 2])
    belief.update([1, 2], [1, 10], pulls=[3, 19])
    assert policy(horizon=22 + 1).choose(belief) == 2
    assert policy(horizon=22 + 100).choose(belief) == 1


def test_discounted_gittins_is_optimal():
    belief = BetaBelief(2, alpha=[1, 6], beta=[1, 5])
    best = BayesOptimal(horizon=40, discount=0.7).value(belief)
    gittins = expected_reward(Gittins(discount=0.7), belief, 40, discount=0.7)
    assert gittins == pytest.approx(best, abs=1e-4)


def test_exact_evaluation_agrees_with_the_solver_and_the_simulator():
    belief, optimal = BetaBelief(3, alpha=[1, 0.3, 2]), BayesOptimal(horizon=7)
    assert expected_reward(optimal, belief, 7) == pytest.approx(optimal.value(belief))
    result = simulate(UCB(1), belief, 7, runs=20_000, discount=0.9)
    mean, error = Estimate.of(result.discounted_reward)
    exact = expected_reward(UCB(1), belief, 7, discount=0.9)
    assert mean == pytest.approx(exact, abs=4 * error)


@pytest.mark.parametrize(("arms", "most"), [(2, 243), (3, 50), (5, 16), (10_000, 1)])
def test_what_is_too_large_is_refused(arms, most):
    with pytest.raises(ValueError, match=f"limit for {arms:,} arms is {most}.*Gittins"):
        BayesOptimal(horizon=10**9).choose(BetaBelief(arms))


def test_what_cannot_be_solved_is_refused():
    with pytest.raises(TypeError, match="BetaBelief"):
        BayesOptimal(horizon=5).choose(GaussianBelief(2))
    with pytest.raises(ValueError, match="deterministic"):
        expected_reward(Thompson(), BetaBelief(2), 5)
