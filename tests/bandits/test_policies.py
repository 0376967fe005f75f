import math
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats

from botorch_gittins import bandits
from botorch_gittins.bandits import (
    GPUCB,
    UCB,
    BetaBelief,
    CorrelatedBelief,
    EpsilonGreedy,
    ExpectedImprovement,
    GaussianBelief,
    Gittins,
    ProbabilityOfImprovement,
    Thompson,
)
from botorch_gittins.index.gaussian import solve_gaussian

POLICIES = [
    Gittins(discount=0.95),
    Gittins(horizon=5000),
    EpsilonGreedy(0.01),
    UCB(1),
    GPUCB(),
    GPUCB(c=2),
    Thompson(),
    ProbabilityOfImprovement(),
    ExpectedImprovement(),
]
every_policy = pytest.mark.parametrize("policy", POLICIES, ids=repr)


@every_policy
def test_a_clear_winner_is_chosen_and_the_belief_is_untouched(policy, belief):
    belief.update(belief.arms, [100, 500, 900], pulls=1000)
    belief.add_pending("a")
    before = bandits.to_dict(belief)
    assert policy.choose(belief, seed=0) == "c"
    assert policy.choose_several(belief, 3, seed=0) == ["c", "b", "a"]
    assert bandits.to_dict(belief) == before


@every_policy
@pytest.mark.parametrize("count", [1, 2])
def test_ties_are_broken_evenly_and_repeatably(policy, count):
    def choices():
        return policy.select(
            BetaBelief(3).replicate(900), count, np.random.default_rng(0)
        )

    assert torch.equal(choices(), choices())
    assert choices()[:, -1].bincount(minlength=3).min() > 250


@every_policy
def test_every_policy_learns(policy, belief):
    regret = bandits.simulate(policy, belief, 40, runs=200).regret_curve
    assert regret[-1] - regret[-11] < 10 * regret[0] / 2


def test_one_seed_gives_fresh_randomness_at_each_step():
    belief, choices = BetaBelief(4), []
    for _ in range(40):
        choices.append(Thompson().choose(belief, seed=3))
        belief.add_pending(choices[-1])
    assert len(set(choices)) == 4


def test_the_horizon_counts_down():
    belief = GaussianBelief(2, mean=[1, 0.8], variance=[0.01**2, 1])
    policy = Gittins(horizon=100)
    assert policy.choose(belief) == 1
    belief.update(0, 90.0, pulls=90)
    belief.add_pending(0, 9)
    assert policy.choose(belief) == 0
    belief.add_pending(0)
    with pytest.warns(UserWarning, match="used up `horizon`"):
        assert policy.choose(belief) == 0


def test_several_arms_a_round_count_the_future_in_rounds():
    belief = GaussianBelief(3, mean=[1, 1, 0.9], variance=[0, 0, 1])
    assert Gittins(horizon=2).choose(belief) == 2
    assert set(Gittins(horizon=2).choose_several(belief, 2)) == {0, 1}


def test_correlated_gittins_is_algorithm_1():
    belief = CorrelatedBelief(3, [[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    belief.update([0, 0, 2], [1.0, 0.2, -0.5])
    bonus = solve_gaussian(1 / belief.covariance.diagonal(), discount=0.9)
    scores = Gittins(discount=0.9).scores(belief)
    assert torch.allclose(scores, belief.mean + bonus, atol=1e-3)


def test_pending_and_chosen_arms_steer_away_from_their_neighbours():
    twins = [[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1]]
    belief = CorrelatedBelief(3, twins, mean=[0.02, 0.01, 0])
    assert Gittins(discount=0.99).choose_several(belief, 2) == [0, 2]
    belief.add_pending(0)
    assert Gittins(discount=0.99).choose(belief) == 2


@pytest.mark.parametrize("size", [1, 5, 20])
def test_allocation_moves_to_the_best_arm(size):
    means, rng = np.array([0, 0.2, 0.4, 0.6, 1.0]), np.random.default_rng(0)
    belief, policy = GaussianBelief(5, noise_variance=0.3**2), Gittins(horizon=100)
    for _ in range(100 // size):
        arms = []
        for _ in range(size):
            arms.append(policy.choose(belief, seed=0))
            belief.add_pending(arms[-1])
        belief.update(arms, rng.normal(means[arms], 0.3))
    assert belief.recommend() == 4
    assert belief.pulls[4] > 70


def test_scores_follow_the_papers():
    belief = GaussianBelief(3, mean=[0, 0, 5])
    belief.update([0, 1], [3.0, -1.0], pulls=[3, 1])
    mean, sd = np.array([0.75, -0.5, 5]), np.array([0.25, 0.5, 1]) ** 0.5
    ucb = [1 + 2 * math.sqrt(math.log(5) / 3), -1 + 2 * math.sqrt(math.log(5)), np.inf]
    assert UCB(2).scores(belief).tolist() == pytest.approx(ucb)
    beta = 2 * math.log(3 * 5**2 * math.pi**2 / (6 * 0.05))
    assert GPUCB(delta=0.05).scores(belief).numpy() == pytest.approx(
        mean + beta**0.5 * sd
    )
    # The incumbent is arm 0: arm 2 has the highest mean, but has not been pulled.
    z = (mean - 0.75 - 0.1) / sd
    pi = ProbabilityOfImprovement(0.1).scores(belief).exp()
    ei = ExpectedImprovement(0.1).scores(belief).exp()
    assert pi.numpy() == pytest.approx(stats.norm.cdf(z))
    assert ei.numpy() == pytest.approx(sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z)))


@pytest.mark.parametrize("policy", [ProbabilityOfImprovement(), ExpectedImprovement()])
def test_improvement_still_ranks_when_it_underflows(policy, belief):
    belief.update(belief.arms, [1e11, 3e11, 2e11], pulls=1e12)
    assert policy.scores(belief).argsort().tolist() == [0, 2, 1]


def test_epsilon_is_the_share_of_random_pulls():
    belief = BetaBelief(4, alpha=[9, 1, 1, 1]).replicate(4000)
    arms = EpsilonGreedy(0.4).select(belief, 1, np.random.default_rng(0))
    assert Counter(arms.flatten().tolist())[0] / 4000 == pytest.approx(0.7, abs=0.03)


def test_ten_thousand_arms():
    belief = BetaBelief([f"arm {i}" for i in range(10_000)])
    belief.update("arm 9876", 5, pulls=5)
    assert Gittins(horizon=1e6).choose(belief) == "arm 9876"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (Gittins, "one of `discount` and `horizon`"),
        (lambda: Gittins(discount=0.9, horizon=5), "one of"),
        (lambda: EpsilonGreedy(10), "`epsilon`.*10"),
        (lambda: UCB(-1), "`c`"),
        (lambda: GPUCB(delta=0.1, c=2), "not both"),
        (lambda: GPUCB(delta=0), "`delta`"),
        (lambda: ExpectedImprovement(-1), "`margin`"),
        (lambda: Thompson().choose_several(BetaBelief(2), 3), r"`count`.*\[1, 2\]"),
        (lambda: Thompson().choose(BetaBelief(2), seed=-1), "`seed`"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
