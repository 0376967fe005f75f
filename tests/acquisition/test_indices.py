"""What is particular to each acquisition."""

import subprocess
import sys

import pytest
import torch
from botorch.models import SingleTaskGP
from botorch.models.cost import AffineFidelityCostModel
from gpytorch.kernels import RBFKernel

from botorch_gittins import GittinsAcquisition, PandoraAcquisition, should_stop

# Point 0 has been read and point 1, which is independent of it, has not.
ARMS = torch.tensor([[0.0], [1.0]], dtype=torch.float64)


def two_arms(reading, noise, prior_mean=0.0):
    kernel = RBFKernel()
    kernel.lengthscale = 0.01
    Y = ARMS.new_tensor([[reading]])
    model = SingleTaskGP(
        ARMS[:1],
        Y,
        torch.full_like(Y, noise),
        covar_module=kernel,
        outcome_transform=None,
    )
    model.mean_module.constant = prior_mean
    return model


def test_the_horizon_sets_the_exploration():
    model = two_arms(1.0, 1e-4, prior_mean=0.8)

    def choice(**options):
        return GittinsAcquisition(model, noise_variance=1, **options)(
            ARMS[:, None]
        ).argmax()

    assert (choice(horizon=1), choice(horizon=100), choice()) == (0, 1, 1)
    assert choice(horizon=100, X_pending=ARMS[:1].expand(99, 1)) == 0


@pytest.mark.parametrize(
    "options",
    [
        {"discount": 0.9, "horizon": 5},
        {"discount": 1},
        {"horizon": 0},
        {"horizon": 1e12},
    ],
)
def test_a_bad_future_is_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        GittinsAcquisition(two_arms(0, 1), **options)


@pytest.mark.parametrize(("cost", "stop"), [(0.39, False), (0.41, True)])
def test_stops_when_the_price_passes_the_expected_improvement(cost, stop):
    acquisition = PandoraAcquisition(two_arms(0.0, 1e-6), cost, noise_variance=0)
    for domain in ({"choices": ARMS}, {"bounds": ARMS}):
        decision = should_stop(acquisition, min_points=1, **domain)
        assert bool(decision) is stop
        # The slope of the improvement at 0 is a half.
        assert decision.margin == pytest.approx(2 * (0.39894 - cost), abs=1e-3)
        assert not should_stop(acquisition, **domain)


def test_a_dear_long_shot_beats_a_cheap_near_certainty():
    def cost(X):
        return torch.where(X[..., 0] > 0.5, 0.02, 1e-4)

    acquisition = PandoraAcquisition(two_arms(0.0, 1e-4), cost, noise_variance=0)
    assert acquisition(ARMS[:, None]).argmax() == 1


def test_costs_as_function_and_model_agree_with_gradients(data, points):
    model = SingleTaskGP(*data)
    by_model = PandoraAcquisition(model, AffineFidelityCostModel({0: 0.5}, 0.125))
    by_function = PandoraAcquisition(model, lambda X: 0.125 + 0.5 * X[..., 0])
    torch.testing.assert_close(by_model(points), by_function(points))
    assert torch.autograd.gradcheck(by_function, points.requires_grad_())


@pytest.mark.parametrize(
    "cost",
    [-1, 0, float("nan"), lambda X: -X[..., 0], lambda X: X[..., 0] / 0, lambda X: X],
)
def test_a_bad_cost_is_named(data, points, cost):
    with pytest.raises(ValueError, match="`cost`"):
        PandoraAcquisition(SingleTaskGP(*data), cost)(points)


def test_the_incumbent_is_a_posterior_mean():
    X = ARMS[[0] + [1] * 100]
    Y = torch.where(X == 0, 1.5, 1.0).double()
    kernel = RBFKernel()
    kernel.lengthscale = 0.01
    model = SingleTaskGP(
        X, Y, torch.ones_like(Y), covar_module=kernel, outcome_transform=None
    )
    point, mean = PandoraAcquisition(model, 0.1).incumbent()
    assert (point.item(), mean.item()) == (1, pytest.approx(100 / 101))


def test_importing_leaves_ax_and_global_state_alone():
    script = """
import sys, torch, botorch
state = torch.get_rng_state()
from botorch_gittins import *
gaussian_index(0, 1, 1, horizon=3)
assert "ax" not in sys.modules
assert torch.get_default_dtype() == torch.float32
assert torch.equal(state, torch.get_rng_state())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
