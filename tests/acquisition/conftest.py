import pytest
import torch
from botorch.models import (
    MixedSingleTaskGP,
    ModelListGP,
    MultiTaskGP,
    SingleTaskGP,
    SingleTaskVariationalGP,
)
from botorch.models.map_saas import EnsembleMapSaasSingleTaskGP
from botorch.models.transforms import Normalize, Warp

from botorch_gittins import GittinsAcquisition, PandoraAcquisition, fit_gp


def _variational(X, Y):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return SingleTaskVariationalGP(X, Y, inducing_points=X)


def _ensemble(X, Y):
    return EnsembleMapSaasSingleTaskGP(X, Y, num_taus=3, taus=X.new_tensor([0.1, 1, 3]))


def _multitask(X, Y):
    tasks = (torch.arange(len(X)) % 2).to(X)[:, None]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return MultiTaskGP(
            torch.cat([X, tasks], -1), Y, task_feature=-1, output_tasks=[0]
        )


MODELS = {
    "default": SingleTaskGP,
    "untransformed": lambda X, Y: SingleTaskGP(X, Y, outcome_transform=None),
    "normalized": lambda X, Y: SingleTaskGP(X, Y, input_transform=Normalize(2)),
    "warped": lambda X, Y: SingleTaskGP(X, Y, input_transform=Warp(2, [0])),
    "fixed_noise": lambda X, Y: SingleTaskGP(X, Y, 0.01 + 0.1 * X[:, :1]),
    "ours": lambda X, Y: fit_gp(X, Y, bounds=[[0, 0], [1, 1]], maximize=None),
    "mixed": lambda X, Y: MixedSingleTaskGP(X, Y, cat_dims=[1]),
    "list": lambda X, Y: ModelListGP(
        SingleTaskGP(X, Y), SingleTaskGP(X[:6], 2 * Y[:6])
    ),
    "two_outputs": lambda X, Y: SingleTaskGP(X, torch.cat([Y, Y.flip(0)], -1)),
    "multitask": _multitask,
    "variational": _variational,
    "ensemble": _ensemble,
    "batched": lambda X, Y: SingleTaskGP(
        X.expand(3, -1, -1), torch.stack([Y, -Y, 2 * Y])
    ),
}


@pytest.fixture
def data():
    X = torch.quasirandom.SobolEngine(2, True, 0).draw(10, dtype=torch.float64)
    X = torch.cat([X, X[:2]])
    Y = torch.sin(5 * X[:, :1]) + X[:, 1:] + 0.05 * torch.arange(12).cos()[:, None]
    return X, (Y - Y.mean()) / Y.std()


@pytest.fixture
def points():
    return torch.quasirandom.SobolEngine(2, True, 1).draw(7, dtype=torch.float64)[
        :, None
    ]


@pytest.fixture(params=MODELS)
def make_model(request):
    return MODELS[request.param]


@pytest.fixture(params=["gittins", "pandora"])
def make_acquisition(request):
    def make(model, unit=1.0, **options):
        if request.param == "gittins":
            return GittinsAcquisition(model, discount=0.95, **options)
        return PandoraAcquisition(model, 0.01 * unit, **options)

    return make
