import math

import numpy as np
import pytest
import torch
from botorch.acquisition import qLogNoisyExpectedImprovement
from botorch.models import SingleTaskGP
from scipy.optimize import approx_fprime

from botorch_gittins import GittinsAcquisition, fit_gp
from botorch_gittins.model.encoding import Encoding
from botorch_gittins.model.gp.fit import OrdinaryFit
from botorch_gittins.model.gp.prior import Prior
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.outliers.classifier import (
    BLUR,
    Background,
    propagate,
    region_prior,
)
from botorch_gittins.model.outliers.detection import fit_posterior

BOUNDS = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.float64)
PLAIN = Encoding(2, {}, {})


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = torch.from_numpy(rng.random((15, 2)))[rng.integers(15, size=40)]
    return X, torch.sin(6 * X[:, 0]) + X[:, 1] + 0.2 * torch.from_numpy(
        rng.normal(size=40)
    )


def observations(X, y, known=math.nan, encoding=PLAIN):
    X, y = np.asarray(X), np.asarray(y)
    return Observations(X, y, 0 * X[:, 0] + known, np.ones(len(y)), encoding, 1)


@pytest.mark.parametrize("known_share", [0, 0.5, 1])
@pytest.mark.parametrize("encoding", [PLAIN, Encoding(2, {0: 4}, {1: 4})])
def test_the_fits_gradient_is_that_of_its_loss(data, known_share, encoding):
    X, y = data
    X = (3 * X).round() / X.new_tensor([3, 1]) if encoding.categories else X
    known = np.where(np.arange(40) < 40 * known_share, 0.05, math.nan)
    objective = OrdinaryFit(observations(X, y, known, encoding), Prior())._coarse
    x = objective.mode + np.random.default_rng(1).normal(size=len(objective.mode)) / 2
    numerical = approx_fprime(x, lambda x: objective(x)[0], 1e-6)
    np.testing.assert_allclose(objective(x)[1], numerical, atol=2e-3, rtol=1e-3)


def test_expectation_propagation_agrees_with_sampling():
    Z = np.linspace(0, 1, 7)[:, None]
    outliers, background = np.array([0, 0, 0, 0, 0, 1, 1.0]), Background(1e4, 2e5)
    process = region_prior(Encoding(1, {}, {}))
    sites = propagate(process, Z, outliers, np.ones(7), 0.995, background)
    mean = process.mean(torch.from_numpy(Z)).numpy()
    K = process.covariance(*[torch.from_numpy(Z)] * 2).numpy() + BLUR * np.eye(7)
    g = np.random.default_rng(0).multivariate_normal(mean, K, 400_000)
    rate = np.where(g > 0, 0.995, background.rate(0, 0))
    likelihood = np.where(outliers, rate, 1 - rate).prod(-1)
    assert sites.log_evidence == pytest.approx(np.log(likelihood.mean()), abs=0.25)
    found = mean + K @ np.linalg.solve(K + np.diag(sites.noise), sites.y - mean)
    np.testing.assert_allclose(found, likelihood @ g / likelihood.sum(), atol=0.25)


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
    noisy = model.posterior(X.to(device), observation_noise=True).variance.cpu()
    assert (
        noisy - mirrored.posterior(X).variance
    ).mean().sqrt().item() == pytest.approx(0.2, rel=0.3)


def test_botorch_sees_the_strategies_model(data):
    X, y = data
    y = (-(2 * y).exp()).masked_fill(X[:, 0] > 0.8, -1e4)
    model, new = fit_gp(X, y, bounds=BOUNDS), X[:9].flip(-1)
    belief, posterior = fit_posterior(observations(X, y)).at(new), model.posterior(new)
    assert belief.curvature < 0 < belief.chance.max()
    torch.testing.assert_close(posterior.mean[:, 0], belief.expected)
    torch.testing.assert_close(posterior.variance[:, 0], belief.total_variance())
    torch.testing.assert_close(
        GittinsAcquisition(model, horizon=1)(new[:, None]), belief.expected
    )
    assert (
        qLogNoisyExpectedImprovement(model, X[y > -1e4])(new[:, None]).isfinite().all()
    )


def test_the_model_can_be_conditioned_on_a_new_reading(data):
    model, x = fit_gp(*data, bounds=BOUNDS), torch.tensor([[0.99, 0.01]]).double()
    y = model.posterior(x).mean.detach() - 0.3
    after = model.condition_on_observations(x, y, noise=torch.full_like(y, 1e-6))
    torch.testing.assert_close(after.posterior(x).mean, y, atol=0.01, rtol=0)


def test_many_points_all_reach_the_posterior():
    X = torch.rand(700, 2, generator=torch.Generator().manual_seed(0)).double()
    y = torch.sin(20 * X[:, 0]) * X[:, 1]
    assert (fit_gp(X, y, bounds=BOUNDS).posterior(X).mean[:, 0] - y).abs().max() < 1e-2


def test_repeats_do_not_count_towards_the_limit():
    X = torch.arange(30_000).double()[:, None] % 3
    model = fit_gp(X, X + torch.arange(30_000).cos()[:, None], bounds=[[0], [2]])
    point, mean = GittinsAcquisition(model).incumbent()
    assert (point.item(), mean.item()) == (2, pytest.approx(2, abs=0.02))


def test_a_crowd_at_the_best_point_leaves_the_rest_as_uncertain():
    rng = np.random.default_rng(0)
    X = np.r_[rng.random((6, 2)) / 2, 0.2 + 1e-3 * rng.normal(size=(60, 2))]
    y, far = -((X - 0.2) ** 2).sum(-1), torch.tensor([[0.9, 0.9]]).double()
    before, after = (
        fit_posterior(observations(X[:n], y[:n])).at(far).total_variance()
        for n in (7, 66)
    )
    assert after > 0.7 * before


def test_noise_may_differ_from_place_to_place():
    rng = np.random.default_rng(0)
    X = rng.random((150, 2))
    y = X[:, 1] + np.where(X[:, 0] < 0.5, 0.02, 0.2) * rng.normal(size=150)
    belief = fit_posterior(observations(X, y)).at(
        torch.tensor([[0.05, 0.5], [0.95, 0.5]])
    )
    quiet, loud = belief.unwarped().noise_variance
    assert loud > 2 * quiet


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
        ({"train_Y": [1.0, math.inf]}, "`train_Y`.*inf"),
        ({"train_Y": [math.nan, math.nan]}, "at least one result"),
        ({"train_Yvar": -1}, "`train_Yvar`"),
        ({"bounds": [[1], [0]]}, "lower bounds first"),
        ({"categories": {3: 2}}, "categories"),
        ({"categories": {0: 1}}, "Code a category"),
        (
            {"train_X": np.arange(10_001)[:, None], "train_Y": np.zeros(10_001)},
            "distinct",
        ),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"train_X": [[0], [1]], "train_Y": [1, 2], "bounds": [[0], [1]]}
    with pytest.raises(ValueError, match=message):
        fit_gp(**{**arguments, **change})
