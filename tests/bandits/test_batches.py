import numpy as np
import pytest
import torch

from botorch_gittins.bandits import (
    BetaBelief,
    CorrelatedBelief,
    GaussianBelief,
    Gittins,
    batch_weights,
)


@pytest.mark.parametrize("pulls", [1, 7, 150])
def test_weights_equal_playing_the_index_pull_by_pull(belief, pulls):
    belief.update(belief.arms, [5, 2, 10], pulls=[10, 5, 18])
    belief.add_pending("b", 3)
    weights, before = batch_weights(belief, pulls, discount=0.999), belief.pending
    for _ in range(pulls):
        belief.add_pending(Gittins(discount=0.999).choose(belief, seed=0))
    assert weights.sum().item() == pytest.approx(1)
    assert (weights * pulls - (belief.pending - before)).abs().max() < min(
        1.5, pulls / 5
    )


@pytest.mark.parametrize("pulls", [1, 100, 100_000])
@pytest.mark.parametrize("arms", [1, 3, 10_000])
def test_equal_arms_share_equally(pulls, arms):
    for horizon in (pulls, 10 * pulls):
        weights = batch_weights(BetaBelief(arms, beta=50), pulls, horizon=horizon)
        assert weights.numpy() == pytest.approx(1 / arms)


def test_only_the_last_batch_exploits(belief):
    belief.update(belief.arms, [5, 6, 4], pulls=10)
    assert batch_weights(belief, 1000, horizon=30 + 1000).tolist() == [0, 1, 0]
    assert batch_weights(belief, 1000, horizon=30 + 10_000).min() > 0


def test_known_arms_need_no_exploring():
    belief = GaussianBelief(3, mean=[0, -1, 0], variance=0, noise_variance=0)
    assert batch_weights(belief, 100, discount=0.99).tolist() == [0.5, 0, 0.5]


def test_twins_share_their_exploration():
    twins = CorrelatedBelief(3, [[1, 0.999, 0], [0.999, 1, 0], [0, 0, 1]])
    assert batch_weights(twins, 40, horizon=1000)[2] == pytest.approx(0.5, abs=0.05)


def test_a_batched_belief_may_have_a_size_and_horizon_for_each_member(belief):
    belief.update(belief.arms, [5, 6, 4], pulls=10)
    sizes, horizons = torch.tensor([[300], [1000]]), torch.tensor([[9000.0], [2000]])
    together = batch_weights(belief.replicate(2), sizes, horizon=horizons)
    for weights, size, horizon in zip(together, sizes, horizons, strict=True):
        alone = batch_weights(belief, size.item(), horizon=horizon.item())
        assert torch.allclose(weights, alone)


def test_traffic_moves_to_the_best_arm():
    rates, rng = np.array([0.010, 0.012, 0.020, 0.011]), np.random.default_rng(0)
    belief = BetaBelief(4, alpha=3, beta=200)
    for _ in range(20):
        pulls = rng.multinomial(1000, batch_weights(belief, 1000, horizon=20_000))
        belief.update(belief.arms, rng.binomial(pulls, rates), pulls=pulls)
    assert belief.pulls[2] > 15_000


@pytest.mark.parametrize("pulls", [0, [10, 10]])
def test_bad_sizes_are_named(pulls):
    with pytest.raises(ValueError, match="`pulls`"):
        batch_weights(BetaBelief(2), pulls, discount=0.9)
