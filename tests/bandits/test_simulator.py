import numpy as np
import pytest
import torch

from botorch_gittins.bandits import (
    BetaBelief,
    Estimate,
    GaussianBelief,
    Gittins,
    Policy,
    Thompson,
    largest_reward_share,
    simulate,
)


class InOrder(Policy):
    """Prefers the first arm, and notes what it has been told."""

    def __init__(self):
        self.seen = []

    def scores(self, belief, rng):
        self.seen.append((belief.pulls[0].sum().item(), belief.pending[0].sum().item()))
        return -torch.arange(len(belief.arms)).double().expand_as(belief.pulls)


def test_figures_of_a_noiseless_problem():
    belief = GaussianBelief(3, noise_variance=0)
    result = simulate(InOrder(), belief, 3, runs=2, truth=[1, 4, 2], discount=0.5)
    assert result.summary() == {
        "discounted_reward": (1.75, 0),
        "cumulative_regret": (9, 0),
        "simple_regret": (3, 0),
        "largest_reward": (1, 0),
    }
    assert result.reward_curve.tolist() == [1, 1.5, 1.75]
    assert result.regret_curve.tolist() == [3, 6, 9]


def test_several_arms_a_round_are_measured_against_the_best_several():
    belief = GaussianBelief(3, noise_variance=0)
    result = simulate(InOrder(), belief, 5, runs=1, truth=[1, 4, 2], arms_per_round=2)
    assert result.pulls.tolist() == [[3, 2, 0]]
    assert result.regret_curve.tolist() == [1, 2, 5]


def test_feedback_comes_late_and_in_batches():
    policy = InOrder()
    result = simulate(policy, BetaBelief(2), 8, runs=1, update_every=3, delay=1)
    assert [told for told, _ in policy.seen] == [0, 0, 0, 0, 3, 3, 3, 6]
    assert [sum(pair) for pair in policy.seen] == list(range(8))
    assert result.pulls.sum() == 8


def test_a_seed_fixes_the_problems_for_every_policy(belief):
    first, again, other = (
        simulate(Thompson(), belief, 10, runs=20, seed=seed) for seed in (1, 1, 2)
    )
    rival = simulate(Gittins(discount=0.9), belief, 10, runs=20, seed=1, delay=2)
    assert torch.equal(first.discounted_reward, again.discounted_reward)
    assert torch.equal(first.means, rival.means)
    assert not torch.equal(first.means, other.means)
    assert belief.clock == 0


def test_rewards_have_the_noise_of_the_truth():
    truth = GaussianBelief(1, mean=3, variance=0, noise_variance=4)
    result = simulate(Thompson(), GaussianBelief(1), 1, runs=10_000, truth=truth)
    mean, error = result.summary()["discounted_reward"]
    assert (mean, error) == pytest.approx((3, 0.02), rel=0.03)


def test_gittins_beats_thompson():
    gittins, thompson = (
        simulate(policy, BetaBelief(10), 100, runs=500).cumulative_regret
        for policy in (Gittins(horizon=100), Thompson())
    )
    saving = Estimate.of(thompson - gittins)
    assert saving.mean > 10 * saving.standard_error


def test_largest_reward_share_splits_ties():
    belief = GaussianBelief(2, mean=[0, 9], noise_variance=0)
    truth = np.array([[1, 0], [1, 0], [1, 1], [0, 1]])
    results = {
        name: simulate(policy, belief, 1, runs=4, truth=truth)
        for name, policy in {"first": InOrder(), "second": Gittins(horizon=1)}.items()
    }
    shares = largest_reward_share(results)
    assert (shares["first"].mean, shares["second"].mean) == (0.625, 0.375)
    results["other"] = simulate(InOrder(), belief, 1, runs=4)
    with pytest.raises(ValueError, match="same problems"):
        largest_reward_share(results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "`runs`"),
        ({"delay": 0.5}, "`delay` must be whole"),
        ({"arms_per_round": 3}, "`arms_per_round`"),
        ({"truth": [0.5, 1.5]}, "`truth`.*1.5"),
        ({"truth": [0.1, 0.2, 0.3]}, "`truth`.*shape"),
        ({"truth": GaussianBelief(2)}, "binary rewards"),
        ({"discount": 2}, "`discount`"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(Thompson(), BetaBelief(2), 5, **options)
