import pytest
import torch
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms.input import InputPerturbation
from gpytorch.kernels import MaternKernel
from gpytorch.mlls import ExactMarginalLogLikelihood

from botorch_gittins import GittinsAcquisition
from botorch_gittins.model.botorch.snapshot import is_plain

CHANGES = {
    "setter": lambda m: setattr(m.covar_module, "lengthscale", 0.1),
    "noise": lambda m: setattr(m.likelihood, "noise", m.likelihood.noise * 30),
    "targets": lambda m: m.set_train_data(targets=-m.train_targets),
    "in_place": lambda m: m.train_targets.mul_(2),
    "kernel": lambda m: setattr(m, "covar_module", MaternKernel(0.5).double()),
    "refit": lambda m: fit_gpytorch_mll(ExactMarginalLogLikelihood(m.likelihood, m)),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("fixed_noise", [False, True])
def test_a_changed_model_is_noticed(data, points, change, fixed_noise):
    model = SingleTaskGP(*data, torch.full_like(data[1], 0.01) if fixed_noise else None)
    options = {"horizon": 20, "X_pending": points[0]}
    acquisition = GittinsAcquisition(model, **options)
    before = acquisition(points)
    CHANGES[change](model)
    after = acquisition(points)
    assert not torch.allclose(before, after)
    torch.testing.assert_close(after, GittinsAcquisition(model, **options)(points))


def test_changed_weights_are_noticed(data, points):
    transform = ScalarizedPosteriorTransform(torch.ones(1, dtype=torch.float64))
    options = {"posterior_transform": transform, "X_pending": points[0]}
    acquisition = GittinsAcquisition(SingleTaskGP(*data), **options)
    before = acquisition(points)
    transform.weights.mul_(3)
    torch.testing.assert_close(acquisition(points), 3 * before)


def test_only_textbook_models_take_the_fast_path(data, points):
    class Shifted(SingleTaskGP):
        def posterior(self, X, **options):
            return super().posterior(X + 0.1, **options)

    assert is_plain(SingleTaskGP(*data))
    perturbed = InputPerturbation(torch.zeros(1, 2, dtype=torch.float64))
    assert not is_plain(SingleTaskGP(*data, input_transform=perturbed))
    torch.testing.assert_close(
        GittinsAcquisition(Shifted(*data))(points),
        GittinsAcquisition(SingleTaskGP(*data))(points + 0.1),
    )
