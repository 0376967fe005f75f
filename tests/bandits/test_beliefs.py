import math

import numpy as np
import pytest
import torch
from gpytorch.kernels import RBFKernel, ScaleKernel
from scipy import stats

from botorch_gittins.bandits import (
    BetaBelief,
    CorrelatedBelief,
    GaussianBelief,
    to_dict,
)

COVARIANCE = np.array([[2.0, 1.2, 0.3], [1.2, 1.0, 0.4], [0.3, 0.4, 1.5]])


def test_beta_belief_counts_wins_and_losses():
    belief = BetaBelief(["a", "b"], alpha=[0.5, 2], beta=3)
    belief.update("a", True)
    belief.update(np.array(["b", "b", "a"]), np.array([1, 0, 0], dtype=np.float32))
    belief.update("b", 0.07 * 100, pulls=100)
    assert belief.alpha.tolist() == [1.5, 10]
    assert belief.beta.tolist() == [4, 97]
    exact = stats.beta([1.5, 10], [4, 97])
    assert belief.mean.numpy() == pytest.approx(exact.mean())
    assert belief.variance.numpy() == pytest.approx(exact.var())


@pytest.mark.parametrize("correlated", [False, True])
def test_gaussian_posteriors_match_the_dense_formula(correlated):
    prior = COVARIANCE if correlated else np.diag(COVARIANCE.diagonal())
    options = {"mean": [1.0, -1, 0], "noise_variance": [0.5, 2, 1]}
    belief = (
        CorrelatedBelief(3, prior, **options)
        if correlated
        else GaussianBelief(3, variance=prior.diagonal(), **options)
    )
    belief.update([0, 1, 0], [0.3, 2.0, -1.0])
    belief.update(torch.tensor([1, 1]), [0.7, 0.1], noise_variance=[0.1, 3])
    arms, y = [0, 1, 0, 1, 1], np.array([0.3, 2, -1, 0.7, 0.1])
    noisy = prior[np.ix_(arms, arms)] + np.diag([0.5, 2, 0.5, 0.1, 3])
    gain, mean = prior[:, arms] @ np.linalg.inv(noisy), np.array(options["mean"])
    covariance = prior - gain @ prior[arms]
    assert belief.mean.numpy() == pytest.approx(mean + gain @ (y - mean[arms]))
    assert belief.variance.numpy() == pytest.approx(covariance.diagonal())
    draws = belief.replicate(40_000).sample(np.random.default_rng(0))
    assert draws.T.cov().numpy() == pytest.approx(covariance, abs=0.04)


def test_evidence_accumulates_however_it_is_split(belief):
    arms, rewards = ["a", "c", "a", "b", "a", "c"], [1, 0, 1, 0, 0, 1]
    single, together, totals = belief.copy(), belief.copy(), belief.copy()
    for arm, reward in zip(arms, rewards, strict=True):
        single.update(arm, reward)
    together.update(arms, rewards)
    totals.update(["a", "b", "c"], [2, 0, 1], pulls=[3, 1, 2])
    for other in (together, totals):
        assert torch.allclose(other.mean, single.mean)
        assert torch.allclose(other.variance, single.variance)
        assert other.pulls.tolist() == [3, 1, 2]
    assert belief.pulls.sum() == 0


def test_batched_updates_equal_single_ones(belief):
    pulls = torch.tensor([[2.0, 0, 1], [0, 0, 0], [0, 5, 0]]).double()
    batch = belief.replicate(3)
    batch.record(pulls, pulls.sign())
    for row, counts in enumerate(pulls):
        single = belief.copy()
        single.update(belief.arms, counts.sign(), pulls=counts)
        assert torch.allclose(batch.mean[row], single.mean)
        assert torch.allclose(batch.variance[row], single.variance)


def test_the_lucky_arm_is_not_recommended():
    belief = GaussianBelief(["A", "B"])
    belief.update(["A", "B"], [1.5, 100 * 1.0], pulls=[1, 100])
    assert belief.recommend() == "B"


def test_pending_pulls_shrink_the_variance_until_settled(belief):
    belief.add_pending(["a", "a", "b"])
    ahead = belief.anticipate(belief.pending)
    assert torch.allclose(ahead.mean, belief.mean)
    assert (ahead.variance < belief.variance)[:2].all()
    belief.update(["a", "c"], [1, 0])
    belief.cancel_pending("b")
    assert belief.pending.tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="cancels 2 of arm 'a', which has 1"):
        belief.cancel_pending("a", 2)


def test_exact_rewards_pin_the_mean():
    belief = GaussianBelief(2, noise_variance=0)
    belief.update([0, 0], [3.0, 3.0])
    belief.update(0, 3.0)
    assert belief.mean.tolist() == pytest.approx([3, 0])
    assert belief.gittins_index(horizon=100)[0].item() == pytest.approx(3)


def test_kernel_belief_survives_a_singular_float32_kernel():
    kernel = ScaleKernel(RBFKernel())
    kernel.base_kernel.lengthscale, kernel.outputscale = 4.0, 2.0
    belief = CorrelatedBelief.from_kernel(kernel, range(50), noise_variance=1e-8)
    distance = np.arange(50)
    assert belief.covariance[0].numpy() == pytest.approx(
        2 * np.exp(-(distance**2) / 32), abs=1e-6
    )
    assert kernel.raw_outputscale.dtype == torch.float32
    for _ in range(5):
        belief.update(distance, np.sin(distance / 5))
    assert belief.mean.numpy() == pytest.approx(np.sin(distance / 5), abs=1e-3)
    assert 0 <= belief.variance.min() <= belief.variance.max() < 1e-8
    assert CorrelatedBelief(50, kernel(torch.arange(50.0)).to_dense()).arms[-1] == 49


def test_improvement_matches_quadrature(belief):
    belief.update(["a", "b"], [3, 1], pulls=4)
    a = (
        stats.beta(belief.alpha[0].item(), belief.beta[0].item())
        if isinstance(belief, BetaBelief)
        else stats.norm(belief.mean[0].item(), belief.variance[0].sqrt().item())
    )
    threshold = torch.tensor([0.8], dtype=torch.float64)
    chance, gain = (
        belief.log_improvement(threshold, expected=expected)[0].exp().item()
        for expected in (False, True)
    )
    assert chance == pytest.approx(a.sf(0.8))
    assert gain == pytest.approx(a.expect(lambda x: x - 0.8, lb=0.8))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arm": ["a", "z"], "reward": [1, 1]}, "`arm` must be among.*'z'"),
        ({"arm": [["a"]], "reward": 1}, "`arm` must be among"),
        ({"arm": ["a", "b"], "reward": [1, math.nan]}, "`reward`.*nan"),
        ({"arm": ["a", "b"], "reward": 1}, "`reward` has 1 entries"),
        ({"arm": "a", "reward": None}, "`reward` must be a number"),
        ({"arm": "a", "reward": 1, "pulls": 1.5}, "`pulls` must be whole"),
        ({"arm": "a", "reward": 1, "pulls": -1}, "`pulls`.*-1"),
        ({"arm": "a", "reward": 1, "pulls": 0}, "0 where `pulls` is 0"),
        ({"arm": ["a", "a"], "reward": [1e308, 1e308]}, "`reward`"),
        ({"arm": "a", "reward": 1, "noise_variance": -1}, "`noise_variance`.*-1"),
    ],
)
def test_a_refused_update_changes_nothing(belief, arguments, message):
    belief.add_pending("a")
    before = to_dict(belief)
    with pytest.raises((ValueError, TypeError), match=message):
        belief.update(**arguments)
    assert to_dict(belief) == before


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: BetaBelief(2).update(0, 0.3, pulls=100), "counts successes"),
        (lambda: BetaBelief(2).update(0, 2), "cannot exceed `pulls`"),
        (lambda: BetaBelief(["a", "a"]), "'a' 2 times"),
        (lambda: BetaBelief("ab"), "`arms` must be"),
        (lambda: BetaBelief([]), "`arms` must be"),
        (lambda: BetaBelief(0), "`arms`.*got 0"),
        (lambda: BetaBelief(2, alpha=0), "`alpha`"),
        (lambda: BetaBelief(2, beta=[1, 2, 3]), r"`beta`.*\(3,\)"),
        (lambda: GaussianBelief(2, variance=-1), "`variance`"),
        (lambda: CorrelatedBelief(2, COVARIANCE), r"shape \(2, 2\)"),
        (lambda: CorrelatedBelief(2, [[1, 0], [0.5, 1]]), "symmetric"),
        (lambda: CorrelatedBelief(2, [[1, 2], [2, 1]]), "semi-definite"),
        (lambda: CorrelatedBelief(3, COVARIANCE, noise_variance=0), "exact rewards"),
        (lambda: CorrelatedBelief.from_kernel(RBFKernel(), range(10**5)), "5000"),
        (lambda: BetaBelief(1000).replicate(10**6), "`runs`.*GB"),
        (lambda: BetaBelief(2).replicate(3).update(0, 1), "batch shape"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
