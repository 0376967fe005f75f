"""What both acquisitions do on every kind of model."""

import copy

import pytest
import torch
from botorch.acquisition import AnalyticAcquisitionFunction
from botorch.acquisition.objective import (
    ExpectationPosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.exceptions import UnsupportedError
from botorch.models import (
    ModelListGP,
    MultiTaskGP,
    SingleTaskGP,
    SingleTaskVariationalGP,
)
from botorch.models.transforms import Bilog
from botorch.models.transforms.input import AppendFeatures, InputPerturbation
from botorch.models.transforms.outcome import StratifiedStandardize
from botorch.optim import optimize_acqf, optimize_acqf_discrete, optimize_acqf_mixed
from botorch.utils.transforms import is_ensemble

from botorch_gittins import GittinsAcquisition, gaussian_index, pandora_index
from botorch_gittins.model.botorch.default_gp import DefaultOutcome

BOUNDS = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.float64)
SEARCH = {"num_restarts": 2, "raw_samples": 32, "options": {"seed": 0}}


def transform_for(model, sign=1.0):
    weights = torch.tensor([1.0, -0.5][: model.num_outputs], dtype=torch.float64)
    plain = model.num_outputs == 1 and sign == 1
    return None if plain else ScalarizedPosteriorTransform(sign * weights)


def shaped(model, X):
    return X[:, None] if model.batch_shape and not is_ensemble(model) else X


def by_the_book(acquisition, X, pending):
    """The index from `model.posterior`, conditioning on each pending row in turn."""
    model, transform = acquisition.model, acquisition.posterior_transform
    joint = torch.cat([X, pending.expand(*X.shape[:-2], -1, -1)], -2)
    latent = model.posterior(joint, posterior_transform=transform).distribution
    noisy = model.posterior(
        joint, observation_noise=True, posterior_transform=transform
    )
    covariance = latent.covariance_matrix
    noise = (noisy.distribution.covariance_matrix - covariance).diagonal(0, -2, -1)
    for k in range(1, joint.shape[-2]):
        column = covariance[..., k, None]
        total = covariance[..., k, k] + noise[..., k]
        covariance = covariance - column * column.mT / total[..., None, None]
    mean, variance, noise = latent.mean[..., 0], covariance[..., 0, 0], noise[..., 0]
    if isinstance(acquisition, GittinsAcquisition):
        return gaussian_index(mean, variance, noise, discount=0.95)
    return pandora_index(mean, variance**2 / (variance + noise), 0.01)


@pytest.mark.parametrize("rows", [[], [0, 1, 1]])
def test_equals_the_index_of_the_posterior(
    make_model, make_acquisition, data, points, rows
):
    model = make_model(*data)
    if is_ensemble(model) or isinstance(
        getattr(model, "outcome_transform", None), DefaultOutcome
    ):
        pytest.skip("not Gaussian; see test_beliefs.py")
    pending = points[rows, 0] * 0.9
    acquisition = make_acquisition(
        model, posterior_transform=transform_for(model), X_pending=pending
    )
    X = shaped(model, points).requires_grad_()
    found, expected = acquisition(X), by_the_book(acquisition, X, pending)
    assert isinstance(acquisition, AnalyticAcquisitionFunction)
    # A variational posterior adds jitter to the diagonal of whatever it is asked for.
    jittered = isinstance(model, SingleTaskVariationalGP)
    close = {"atol": 1e-3, "rtol": 1e-3} if jittered else {}
    torch.testing.assert_close(found, expected, **close)
    gradients = [torch.autograd.grad(v.sum(), X) for v in (found, expected)]
    torch.testing.assert_close(*gradients, **close)


def test_minimising_is_maximising_the_negative(
    make_model, make_acquisition, data, points
):
    model = make_model(*data)
    down = make_acquisition(
        model, posterior_transform=transform_for(model), maximize=False
    )
    up = make_acquisition(model, posterior_transform=transform_for(model, -1))
    torch.testing.assert_close(down(shaped(model, points)), up(shaped(model, points)))


def test_copies_precisions_and_devices(
    make_model, make_acquisition, data, points, device
):
    model = make_model(*data)
    X = shaped(model, points)
    options = {"posterior_transform": transform_for(model), "X_pending": points[0]}
    acquisition = make_acquisition(model, **options)
    expected = acquisition(X)
    torch.testing.assert_close(copy.deepcopy(acquisition)(X), expected)
    for dtype in (torch.float64, torch.float32):
        twin = make_model(*(x.to(device, dtype) for x in data)).to(device)
        torch.nn.Module.load_state_dict(twin.eval(), model.state_dict())
        found = make_acquisition(twin, **options)(X.to(device, dtype))
        assert found.dtype == next(twin.parameters()).dtype
        assert found.device.type == device.type
        torch.testing.assert_close(found.cpu().double(), expected, atol=5e-3, rtol=0)


def test_state_dict_carries_the_options(data, points):
    saved = GittinsAcquisition(SingleTaskGP(*data), horizon=50, noise_variance=0.3)
    saved.model.covar_module.lengthscale = 0.1
    fresh = GittinsAcquisition(SingleTaskGP(*data), horizon=2, noise_variance=0)
    assert not torch.allclose(fresh(points), saved(points))
    fresh.load_state_dict(saved.state_dict())
    torch.testing.assert_close(fresh(points), saved(points))


@pytest.mark.parametrize("scale", [1e-6, 1e3, 1e9])
def test_shift_and_scale(make_acquisition, data, points, scale):
    X, Y = data
    options = {"X_pending": points[0]}
    for columns, transform in (
        (1, None),
        (2, ScalarizedPosteriorTransform(torch.eye(2)[0])),
    ):
        both = Y.expand(-1, columns)
        options["posterior_transform"] = transform
        plain = make_acquisition(SingleTaskGP(X, both), **options)
        mapped = make_acquisition(SingleTaskGP(X, scale * both + 5), scale, **options)
        torch.testing.assert_close((mapped(points) - 5) / scale, plain(points))


def test_optimisers(make_acquisition, data):
    acquisition = make_acquisition(SingleTaskGP(*data))
    grid = torch.cartesian_prod(*[torch.linspace(0, 1, 21, dtype=torch.float64)] * 2)
    _, on_grid = optimize_acqf_discrete(acquisition, 1, grid)
    _, anywhere = optimize_acqf(acquisition, BOUNDS, 1, **{**SEARCH, "num_restarts": 8})
    assert anywhere >= on_grid - 1e-6
    batch, _ = optimize_acqf(acquisition, BOUNDS, 8, sequential=True, **SEARCH)
    assert len(batch.round(decimals=3).unique(dim=0)) > 3
    assert acquisition.X_pending is None
    assert optimize_acqf_discrete(acquisition, 3, grid, unique=False)[0].shape == (3, 2)
    levels = [{1: 0.0}, {1: 1.0}]
    mixed, _ = optimize_acqf_mixed(
        acquisition, BOUNDS, 2, fixed_features_list=levels, **SEARCH
    )
    assert set(mixed[:, 1].tolist()) <= {0, 1}
    with pytest.raises(UnsupportedError, match="sequential=True"):
        optimize_acqf(acquisition, BOUNDS, 2, **SEARCH)


@pytest.mark.filterwarnings("ignore:Very small noise")
@pytest.mark.parametrize("noise_variance", [None, 0])
def test_finite_at_known_points(make_acquisition, data, noise_variance):
    X, Y = (x[:10] for x in data)
    model = SingleTaskGP(X, Y, torch.full_like(Y, 1e-10))
    near = torch.cat([X, X + 1e-9])
    acquisition = make_acquisition(
        model, noise_variance=noise_variance, X_pending=near[::5]
    )
    near = near[:, None].requires_grad_()
    index = acquisition(near)
    assert torch.autograd.grad(index.sum(), near)[0].isfinite().all()
    torch.testing.assert_close(index, Y[:, 0].repeat(2), atol=0.02, rtol=0)


def test_repeats_equal_their_mean(make_acquisition, data, points):
    X, Y = data
    readings = Y[0] + torch.linspace(-0.5, 0.5, 5, dtype=Y.dtype)[:, None]
    noise = torch.full_like(Y, 0.2)
    five = (
        torch.cat([X[:1].expand(5, 2), X[2:9]]),
        torch.cat([readings, Y[2:9]]),
        noise,
    )
    one = (
        X[[0, *range(2, 9)]],
        Y[[0, *range(2, 9)]],
        torch.cat([noise[:1] / 5, noise[:7]]),
    )
    a, b = (
        make_acquisition(
            SingleTaskGP(*rows, outcome_transform=None), noise_variance=0.2
        )
        for rows in (five, one)
    )
    torch.testing.assert_close(a(points), b(points))


@pytest.mark.parametrize("offset", [-100, 100])
@pytest.mark.parametrize("together", [False, True])
def test_constraints_ignore_the_offset(make_acquisition, offset, together):
    X = torch.linspace(0, 1, 12, dtype=torch.float64)[:, None]
    model = SingleTaskGP(X, torch.cat([X + offset, X], -1))
    if not together:
        model = ModelListGP(SingleTaskGP(X, X + offset), SingleTaskGP(X, X))
    transform = ScalarizedPosteriorTransform(X.new_tensor([1, 0]))
    grid = torch.linspace(0, 1, 101, dtype=torch.float64)[:, None]

    def choice(bound):
        options = {
            "posterior_transform": transform,
            "outcome_constraints": ([[0, 1]], [[bound]]),
        }
        return optimize_acqf_discrete(make_acquisition(model, **options), 1, grid)[
            0
        ].item()

    assert 0.4 < choice(0.5) < 0.5
    assert choice(-0.2) < 0.1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"noise_variance": -1}, ValueError, "`noise_variance`.*-1"),
        ({"noise_variance": float("nan")}, ValueError, "`noise_variance`.*nan"),
        ({"noise_variance": [1, 2]}, ValueError, "single number"),
        ({"X_pending": [0.5, 0.5]}, ValueError, "`X_pending`"),
        ({"maximize": "no"}, TypeError, "`maximize`"),
        ({"outcome_constraints": ([[1, 1]], [0])}, ValueError, "`outcome_constraints`"),
        ({"horizn": 50}, TypeError, "horizn"),
    ],
)
def test_bad_input_is_named(make_acquisition, data, options, error, message):
    with pytest.raises(error, match=message):
        make_acquisition(SingleTaskGP(*data), **options)


def test_a_posterior_of_unknown_form_is_refused(make_acquisition, data):
    with pytest.raises(UnsupportedError, match="Bilog"):
        make_acquisition(SingleTaskGP(*data, outcome_transform=Bilog()))


@pytest.mark.parametrize("kind", [InputPerturbation, AppendFeatures])
def test_copies_of_a_point_need_a_transform(make_acquisition, data, points, kind):
    X, Y = data
    shifts = X.new_tensor([[0.0, 0.0], [0.1, 0.2]])
    if kind is AppendFeatures:
        X = torch.cat([X, X], -1)
    model = SingleTaskGP(X, Y, input_transform=kind(shifts))
    with pytest.raises(UnsupportedError, match="posterior_transform"):
        make_acquisition(model)(points)
    mean = ExpectationPosteriorTransform(n_w=2)
    assert make_acquisition(model, posterior_transform=mean)(points).shape == (7,)


def test_the_incumbent_of_a_stratified_multi_task_model(make_acquisition, data):
    X, Y = data
    tasks = (torch.arange(12) % 2).to(X)
    scaling = StratifiedStandardize(-1, all_task_values=tasks.unique().long())
    model = MultiTaskGP(
        torch.cat([X, tasks[:, None]], -1),
        Y,
        -1,
        output_tasks=[0],
        outcome_transform=scaling,
    )
    point, mean = make_acquisition(model).incumbent()
    means = model.posterior(X[:, None]).mean.flatten()
    torch.testing.assert_close((point, mean), (X[means.argmax()], means.max()))


def test_a_matrix_is_one_batch_as_in_botorch(make_acquisition, data, points):
    model, batch = SingleTaskGP(*data), points[:3, 0]
    in_turn = sum(
        make_acquisition(model, X_pending=batch[:i])(batch[i][None]) for i in range(3)
    )
    for X in (batch, batch[None]):
        torch.testing.assert_close(make_acquisition(model)(X), in_turn)
