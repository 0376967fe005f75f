import pytest
import torch
from botorch.acquisition import UpperConfidenceBound
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.models import ModelListGP
from botorch.optim import optimize_acqf

from botorch_gittins import (
    GittinsAcquisition,
    PandoraAcquisition,
    fit_gp,
    optimize_index,
    should_stop,
)

BOUNDS = torch.tensor([[0.0, -5, 10], [1, 5, 30]], dtype=torch.float64)


@pytest.fixture
def model(rng):
    U = torch.from_numpy(rng.random((25, 3)))
    return fit_gp(BOUNDS[0].lerp(BOUNDS[1], U), torch.sin(4 * U).sum(-1), bounds=BOUNDS)


def test_it_finds_what_optimize_acqf_does(model):
    for acquisition in (
        GittinsAcquisition(model, horizon=20),
        PandoraAcquisition(model, 0.01),
    ):
        x, value = optimize_index(acquisition, BOUNDS)
        assert acquisition(x[None]).item() == pytest.approx(value.item())
        assert value > optimize_acqf(acquisition, BOUNDS, 1, 8, 256)[1] - 0.01


def test_a_batch_keeps_its_constraints_and_leaves_the_pending_points(model):
    acquisition = GittinsAcquisition(model, horizon=20, X_pending=BOUNDS[:1])
    both = torch.tensor([0, 1])
    X, values = optimize_index(
        acquisition,
        BOUNDS,
        3,
        fixed_features={-1: 12.0},
        inequality_constraints=[(both[:1], torch.ones(1), 0.6)],
        equality_constraints=[(both, torch.tensor([2.0, 1.0]), 1.0)],
    )
    assert (X[:, 2] == 12).all()
    assert (X[:, 0] >= 0.6 - 1e-8).all()
    assert (2 * X[:, 0] + X[:, 1]).tolist() == pytest.approx([1] * 3)
    assert (values.diff() < 0).all()
    assert torch.equal(acquisition.X_pending, BOUNDS[:1])


def test_bad_arguments_are_named(model):
    with pytest.raises(TypeError, match="optimize_acqf"):
        optimize_index(UpperConfidenceBound(model, 1), BOUNDS)
    with pytest.raises(ValueError, match=r"`bounds`.*\(2, 2\)"):
        optimize_index(GittinsAcquisition(model), BOUNDS[:, :2])


def test_stopping_reads_a_list_of_models_and_waits_for_pending_points():
    X = torch.linspace(0, 1, 12).double()[:, None]
    bounds = [[0.0], [1.0]]
    model = ModelListGP(
        fit_gp(X, -((X - 0.3) ** 2), bounds=bounds),
        fit_gp(X, X, bounds=bounds, maximize=None),
    )
    acquisition = PandoraAcquisition(
        model,
        cost=0.1,
        posterior_transform=ScalarizedPosteriorTransform(X.new_tensor([1, 0])),
        outcome_constraints=([[0, 1]], [[0.5]]),
    )
    assert should_stop(acquisition, bounds=bounds)
    acquisition.X_pending = X[:1]
    decision = should_stop(acquisition, bounds=bounds)
    assert not decision
    assert "still running" in decision.reason
