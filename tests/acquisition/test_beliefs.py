"""The indices of beliefs that are not Gaussian, against quadrature."""

import numpy as np
import pytest
import torch
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.map_saas import EnsembleMapSaasSingleTaskGP
from botorch.models.transforms import ChainedOutcomeTransform, Log, Standardize
from scipy.optimize import brentq
from scipy.stats import norm

from botorch_gittins import GittinsAcquisition, fit_gp, gaussian_index
from botorch_gittins.acquisition.indices import gittins, pandora
from botorch_gittins.model.prediction import Prediction

NODES = np.linspace(-12, 12, 400_001)
WEIGHTS = norm.pdf(NODES) / norm.pdf(NODES).sum()


def belief_and_values(means, curvature, chance):
    """A belief without noise, and the ordinary outcome at each node and member."""
    mean = torch.tensor([means], dtype=torch.float64)
    outlier = (
        {"chance": 0 * mean + chance, "outlier_size": 0 * mean - 9} if chance else {}
    )
    belief = Prediction(
        mean, 0 * mean + 0.49, 0 * mean, None, 3.0, curvature, **outlier
    )
    z = np.array(means)[:, None] + 0.7 * NODES
    return belief, 3 + (np.expm1(curvature * z) / curvature if curvature else z)


CASES = [
    ([0.2], 0.8, 0),
    ([0.2], -2, 0),
    ([-1], -0.01, 0.3),
    ([0, 1], 0, 0),
    ([0, 1], -1, 0),
]


@pytest.mark.parametrize(("means", "curvature", "chance"), CASES)
@pytest.mark.parametrize("horizon", [1, 30, 1e6])
def test_gittins_is_the_root(means, curvature, chance, horizon):
    belief, values = belief_and_values(means, curvature, chance)
    expected = (values @ WEIGHTS).mean() - 9 * chance

    def excess(g):
        gain = ((values - g).clip(0) @ WEIGHTS).mean()
        return expected - g + (horizon - 1) * (1 - chance) * gain

    assert belief.expected.item() == pytest.approx(expected)
    assert gittins(belief, None, horizon).item() == pytest.approx(
        brentq(excess, -99, 999), rel=1e-4
    )


@pytest.mark.parametrize(("means", "curvature", "chance"), CASES)
@pytest.mark.parametrize("price", [1e-9, 0.01, 2.0])
def test_pandora_is_the_root(means, curvature, chance, price):
    belief, values = belief_and_values(means, curvature, chance)

    def excess(g):
        return (1 - chance) * ((values - g).clip(0) @ WEIGHTS).mean() - price

    found = pandora(belief, torch.tensor([price], dtype=torch.float64)).item()
    assert found == pytest.approx(brentq(excess, -99, 9999), rel=1e-4)


def test_the_default_model_has_true_gradients(make_acquisition, data, points):
    X, Y = data
    Y = (-(2 * Y).exp()).masked_fill(X[:, :1] > 0.8, torch.nan)
    model = fit_gp(X, Y, bounds=[[0, 0], [1, 1]])
    acquisition = make_acquisition(model, X_pending=points[0] / 2)
    assert torch.autograd.gradcheck(acquisition, points.requires_grad_(), atol=1e-3)


@pytest.mark.parametrize("maximize", [True, False])
@pytest.mark.parametrize("form", ["log", "chain", "list", "two outputs"])
def test_a_log_transform_is_scored_in_the_users_units(data, points, form, maximize):
    X, Y = data[0], data[1].exp()
    chain = ChainedOutcomeTransform(log=Log(), standardize=Standardize(1))
    model = SingleTaskGP(X, Y, outcome_transform=chain if form == "chain" else Log())
    mean, options = model.posterior(points).mean.flatten(), {"maximize": maximize}
    if form == "list":
        model = ModelListGP(model, SingleTaskGP(*data))
    if form == "two outputs":
        model = SingleTaskGP(X, torch.cat([Y, Y.flip(0)], -1), outcome_transform=Log())
    if model.num_outputs == 2:
        options["posterior_transform"] = ScalarizedPosteriorTransform(
            X.new_tensor([1, 0])
        )
    last, early = (
        GittinsAcquisition(model, horizon=h, **options)(points) for h in (1, 50)
    )
    torch.testing.assert_close(last, mean if maximize else -mean)
    assert (early > last).all()
    assert maximize or (early < 0).all()


def test_an_ensembles_disagreement_earns_a_bonus(data, points):
    model = EnsembleMapSaasSingleTaskGP(
        *data, num_taus=3, taus=data[0].new_tensor([0.1, 1, 3])
    )
    model.covar_module.base_kernel.lengthscale = (
        data[0].new_tensor([0.3, 1, 9]).view(3, 1, 1).expand(3, 1, 2)
    )
    members = model.posterior(points)
    averaged = (
        gaussian_index(members.mean, members.variance, 0, horizon=99).mean(1).flatten()
    )
    assert (
        GittinsAcquisition(model, horizon=99, noise_variance=0)(points) > averaged
    ).all()
