"""Arms that change, and the index for them."""

import numpy as np
import pytest
import torch

from benchmarks.bandits.families import whittle_error
from botorch_gittins import bandits, gaussian_index, whittle_index


@pytest.mark.parametrize("state", [(1.2, 0.02, 0.9), (6, 0.7, 0.85), (3, 1e-4, 0.9)])
def test_the_whittle_index_is_that_of_brute_force(state):
    assert abs(whittle_error(*state)) < 0.01


def test_drift_lowers_the_bonus_and_none_leaves_gittins():
    drifts = [0, 1e-14, 1e-4, 1e-2, 1]
    index = whittle_index(3, 2.0, 4.0, drifts, discount=0.99)
    assert index[:2].tolist() == pytest.approx(
        [gaussian_index(3, 2, 4, discount=0.99).item()] * 2, abs=2e-3
    )
    assert (index[1:].diff() < 0).all()
    assert index[-1] > 3
    with pytest.raises(ValueError, match=r"`drift_variance`.*-1"):
        whittle_index(0, 1, 1, -1, discount=0.9)


@pytest.mark.parametrize("future", [{"discount": 0.9999}, {"horizon": 60_000}])
@pytest.mark.parametrize("seed", range(3))
def test_in_batches_the_new_best_arm_takes_over_after_a_swap(future, seed):
    rng, belief, later = np.random.default_rng(seed), bandits.BetaBelief(2), []
    for day in range(60):
        rates = [0.1, 0.05] if day < 30 else [0.05, 0.1]
        pulls = rng.multinomial(1000, bandits.batch_weights(belief, 1000, **future))
        belief.update([0, 1], rng.binomial(pulls, rates), pulls=pulls)
        later.append(pulls[1] / 1000)
    assert np.mean(later[5:30]) < 0.15
    assert np.mean(later[30:]) > 0.7
    assert belief.recommend() == 1


def test_so_it_does_pull_by_pull_and_a_saved_belief_goes_on_alike():
    rng, belief, arms = np.random.default_rng(0), bandits.BetaBelief(2), []
    for t in range(1200):
        arms.append(arm := bandits.Gittins(discount=0.999).choose(belief, seed=0))
        belief.update(arm, int(rng.random() < (0.6 if arm == (t >= 600) else 0.3)))
    assert np.mean(arms[600:]) > 0.7
    loaded = bandits.from_dict(bandits.to_dict(belief))
    for each in (belief, loaded):
        each.add_arm("new")
        each.update(["new", 0], [1, 0])
    assert loaded.drift[0] > 0
    assert torch.equal(loaded.mean, belief.mean)
    assert torch.equal(loaded.variance, belief.variance)


def test_the_rate_is_learnt_from_the_order_of_one_long_update():
    rng = np.random.default_rng(0)
    walks, arms = 0.1 * rng.normal(size=(2000, 2)).cumsum(0), np.arange(2000) % 2
    for size, drifts in ((1, True), (0, False)):
        belief = bandits.GaussianBelief(2)
        rewards = 50 + 5 * (size * walks[range(2000), arms] + rng.normal(size=2000))
        belief.update(arms, rewards, batch=[None] * 2000)
        assert (1e-3 < belief.drift[0] < 0.1) == drifts
        assert belief.mean.numpy() == pytest.approx(50 + 5 * size * walks[-1], abs=4)


def test_a_trend_that_all_arms_share_is_not_drift():
    rng, belief = np.random.default_rng(0), bandits.BetaBelief(3)
    for level in np.linspace(0.5, 2, 40):
        wins = rng.binomial(5000, level * np.array([0.02, 0.025, 0.03]))
        belief.update([0, 1, 2], wins, pulls=5000)
    assert not belief.drift.any()


def test_a_correlated_belief_is_not_misled_by_a_weekend():
    belief = bandits.CorrelatedBelief(2, [[1, 0.5], [0.5, 1]])
    belief.update([0, 1], [100, 120], pulls=100)
    belief.update([0, 1], [-50, -800], pulls=[50, 1000])
    assert (belief.mean[1] - belief.mean[0]).item() == pytest.approx(0.2, abs=0.02)
