import math

import numpy as np
import pytest
import torch
from botorch.models import SingleTaskGP
from torch.distributions import MultivariateNormal, Normal

from botorch_gittins import fit_gp
from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.hyperparameters import fit_hyperparameters, matern
from botorch_gittins.model.mean import trend_basis
from botorch_gittins.model.prior import default_prior

BOUNDS = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.float64)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = torch.from_numpy(rng.random((15, 2)))[rng.integers(15, size=40)]
    return X, torch.sin(6 * X[:, 0]) + X[:, 1] + 0.2 * torch.from_numpy(
        rng.normal(size=40)
    )


@pytest.mark.parametrize("known_share", [0, 0.5, 1])
def test_the_fit_is_a_stationary_point_of_the_unmerged_posterior(data, known_share):
    X, y = data
    known = torch.where(
        torch.arange(40) < 40 * known_share, 0.05 + X[:, 0] / 9, math.nan
    )
    prior = default_prior(Encoding(BOUNDS, {}, {}), 1)
    found = fit_hyperparameters(X, y, prior, known)
    logs = (
        X.new_tensor([*found.lengths, found.scale, found.noise]).log().requires_grad_()
    )
    trend = found.trend.clone().requires_grad_()

    Z, (scale, noise) = X / logs[:2].exp(), logs[2:].exp()
    distance = ((Z[:, None] - Z).square().sum(-1) + 1e-30).sqrt()
    r = distance * math.sqrt(5)
    correlation = (1 + r + r**2 / 3) * torch.exp(-r)
    torch.testing.assert_close(matern(distance.detach())[0], correlation)
    K = scale * correlation + torch.where(known.isnan(), noise, known).diag()
    lengths = prior.length_spread**2 * torch.eye(2).double() + prior.common_spread**2
    modes = X.new_tensor([[math.log(prior.scale), math.log(prior.noise), *prior.trend]])
    spreads = X.new_tensor(
        [prior.scale_spread, prior.noise_spread, *prior.trend_spread]
    )
    density = (
        MultivariateNormal(trend_basis(X, prior.dome) @ trend, K).log_prob(y)
        + MultivariateNormal(prior.lengths.log(), lengths).log_prob(logs[:2])
        + Normal(modes, spreads).log_prob(torch.cat([logs[2:], trend])).sum()
    )
    assert torch.cat(torch.autograd.grad(density, [logs, trend])).abs().max() < 0.1


def test_ordinary_inputs_give_the_same_model_in_any_direction(data, device):
    X, y = data
    model = fit_gp(X.to(device), y.to(device), bounds=BOUNDS)
    mirrored = fit_gp(
        X.tolist(), -y.numpy()[:, None], bounds=[[0, 0], [1, 1]], maximize=False
    )
    assert type(model) is SingleTaskGP
    mean = model.posterior(X.to(device)).mean.cpu()
    torch.testing.assert_close(mean, -mirrored.posterior(X).mean, atol=1e-5, rtol=0)
    assert (mean[:, 0] - y).std().item() == pytest.approx(0.2, rel=0.3)


def test_many_points_all_reach_the_posterior():
    X = torch.rand(700, 2, generator=torch.Generator().manual_seed(0)).double()
    y = torch.sin(20 * X[:, 0]) * X[:, 1]
    model = fit_gp(X, y, bounds=BOUNDS)
    assert (model.posterior(X).mean[:, 0] - y).abs().max() < 1e-3


def test_categories_have_no_order():
    X, Y = [[0], [1], [3]], [[5.0], [0.0], [1.0]]
    swapped = [[1], [3], [0]]
    options = {"bounds": [[0], [3]], "categories": {0: 4}}
    untried = torch.tensor([[2.0]]).double()
    means = (fit_gp(x, Y, **options).posterior(untried).mean for x in (X, swapped))
    torch.testing.assert_close(*means)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train_Y": [1.0]}, "shapes"),
        ({"train_Y": [1.0, math.nan]}, "`train_Y`.*nan"),
        ({"train_Yvar": -1}, "`train_Yvar`"),
        ({"bounds": [[1], [0]]}, "lower bounds first"),
        ({"categories": {3: 2}}, "categories"),
        ({"categories": {0: 1}}, "Code a category"),
        ({"train_X": np.zeros((20_000, 1)), "train_Y": np.zeros(20_000)}, "Average"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"train_X": [[0], [1]], "train_Y": [1, 2], "bounds": [[0], [1]]}
    with pytest.raises(ValueError, match=message):
        fit_gp(**{**arguments, **change})
