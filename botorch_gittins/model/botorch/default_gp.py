"""The default model as a BoTorch `SingleTaskGP`, built and fitted in one call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import torch
from botorch.exceptions import UnsupportedError
from botorch.models import SingleTaskGP
from botorch.models.transforms.outcome import OutcomeTransform
from botorch.posteriors import GPyTorchPosterior
from botorch.sampling.pathwise.features.generators import GenKernelFeatures
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import Kernel, ScaleKernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood
from gpytorch.means import Mean
from linear_operator import to_linear_operator
from torch import Tensor

from botorch_gittins.index.warped import unwarp, warp
from botorch_gittins.model.default import OutcomeModel
from botorch_gittins.model.encoding import EncodeInputs, Encoding
from botorch_gittins.model.gp.kernel import MaternProcess
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.outliers.detection import check_size, fit_model
from botorch_gittins.model.prediction import Prediction
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range
from botorch_gittins.utils.rows import unique_rows


class _Mean(Mean):
    def __init__(self, process: MaternProcess) -> None:
        super().__init__()
        self.process = process

    def forward(self, x: Tensor) -> Tensor:
        return self.process.mean(x)


class _Kernel(Kernel):
    def __init__(self, process: MaternProcess) -> None:
        super().__init__()
        self.process = process

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        if not diag:
            return self.process.covariance(x1, x2)
        if x1 is x2:
            return self.process.variance(x1)
        return self.process.covariance(x1[..., None, :], x2[..., None, :])[..., 0, 0]


@GenKernelFeatures.register(_Kernel)
def _no_random_features(kernel: _Kernel, **_: Any) -> NoReturn:
    raise UnsupportedError(
        "A path drawn from `fit_gp`'s model would leave out its failures and outliers. "
        "Draw from `model.posterior(X)`, as `MaxPosteriorSampling` does, or fit a "
        "`SingleTaskGP`."
    )


class DefaultOutcome(OutcomeTransform):
    """The warp and the outliers.

    The index acquisitions read them exactly. For everything else, the posterior is the
    Gaussian with the same means and, outliers aside, covariances.
    """

    def __init__(self, outcome_model: OutcomeModel) -> None:
        super().__init__()
        self.outcome_model = outcome_model

    def subset_output(self, idcs: list[int]) -> DefaultOutcome:
        return self

    def forward(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Warp new readings; beyond the old ones, along a straight line."""
        anchor, unit, curvature, _, low, high = self.outcome_model.scale.units.tolist()
        k, f = curvature * unit, (Y - anchor) / unit
        inside = f.clamp(*warp(Y.new_tensor([low, high]), k))
        slope = 1 / (1 + k * inside)
        z = unwarp(inside, k) + slope * (f - inside)
        return z, None if Yvar is None else Yvar * (slope / unit) ** 2

    def untransform(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        anchor, unit, curvature, *_ = self.outcome_model.scale.units.tolist()
        f = warp(Y, curvature * unit)
        slope = unit * (1 + curvature * unit * f)
        return anchor + unit * f, None if Yvar is None else Yvar * slope**2

    def untransform_posterior(
        self, posterior: Any, X: Tensor | None = None
    ) -> GPyTorchPosterior:
        if X is None:
            raise UnsupportedError(
                "The outliers of `fit_gp`'s model depend on the points, and this call "
                "gives its outcome transform none. For `efficient_loo_cv`, pass "
                "`untransform=False`, or call `fit_gp` on each fold."
            )
        mean, covariance = posterior.mean, posterior.distribution.covariance_matrix
        variance = covariance.diagonal(0, -2, -1).unsqueeze(-1).clamp_min(0)
        Z = X.expand(*mean.shape[:-1], -1)
        belief = self.outcome_model(Z, Prediction(mean, variance, 0 * variance))
        unit, slope = self.outcome_model.scale.units[1], belief.slope
        joint = slope * slope.mT * warp(unit**2 * covariance, belief.curvature**2)
        rest = (belief.total_variance() - joint.diagonal(0, -2, -1)).clamp_min(0)
        lazy = to_linear_operator(joint + rest.diag_embed())
        return GPyTorchPosterior(MultivariateNormal(belief.expected, lazy))


def fit_gp(
    train_X: Numbers,
    train_Y: Numbers,
    train_Yvar: Numbers | None = None,
    *,
    bounds: Numbers,
    levels: Mapping[int, int] | None = None,
    categories: Mapping[int, int] | None = None,
    maximize: bool | None = True,
) -> SingleTaskGP:
    """Fit the strategies' model: a GP on a learnt scale, with outliers set apart.

    The model is in float64, and the same data always give the same model.

    Args:
        train_X: `n x d` points.
        train_Y: `n` or `n x 1` outcomes, NaN for a trial that failed.
        train_Yvar: Their noise variances, NaN for those to infer; all by default.
        bounds: The `2 x d` box of the search.
        levels: The number of values of each ordered, discrete column.
        categories: The number of values, coded 0, 1, ..., of each unordered column.
        maximize: Which direction is good, or None for neither. Untried regions are
            presumed worse than the trials so far, and outliers lie on the bad side.

    Returns:
        The fitted model, whose posterior is in the units of `train_Y`.

    Example:
        >>> model = fit_gp(train_X, train_Y, bounds=[[0, 0], [1, 1]])
    """
    X, y, known, box = _checked(train_X, train_Y, train_Yvar, bounds)
    for name, counts in (("levels", levels), ("categories", categories)):
        for column, count in (counts or {}).items():
            check_range(f"{name}.keys()", column, 0, X.shape[-1] - 1)
            check_range(f"{name}[{column}]", count, 1)
    for column, count in (categories or {}).items():
        remedy = "Code a category's values as 0, 1, ..."
        check_range(f"train_X[:, {column}]", X[:, column], 0, count - 1, remedy=remedy)
    encoding = Encoding(X.shape[-1], levels or {}, categories or {})
    transform = EncodeInputs(encoding, box)
    direction = 0 if maximize is None else 1 if maximize else -1
    if not direction:
        X, y, known = (x[~y.isnan()] for x in (X, y, known))
    U, means, variances = (x.cpu().numpy() for x in (transform.unit(X), y, known))
    fit = fit_model(
        Observations(U, means, variances, np.ones(len(y)), encoding, direction)
    )
    ordinary, latent = fit.ordinary, fit.ordinary.latent()

    # Each reading stands as its point's warped average, which gives the same posterior.
    z = X.new_tensor(latent.z[ordinary.group])
    likelihood = FixedNoiseGaussianLikelihood(torch.ones_like(z))
    likelihood.noise = X.new_tensor(
        (latent.noise * ordinary.pooled.readings)[ordinary.group]
    )
    kernel = ScaleKernel(_Kernel(latent.process)).to(X)
    kernel.outputscale = X.new_ones(())
    # BoTorch checks that what it is given is standardised over readings, not places.
    stand_in = torch.arange(len(z)).to(z) - (len(z) - 1) / 2
    model: Any = SingleTaskGP(
        X[torch.from_numpy(fit.is_ordinary)],
        (stand_in / (stand_in.std() if len(z) > 1 else 1))[:, None],
        likelihood=likelihood,
        covar_module=kernel,
        mean_module=_Mean(latent.process),
        outcome_transform=None,
        input_transform=transform,
    )
    model.set_train_data(targets=z)
    # `subset_output` asks which parameters have a batch of outputs, and none has.
    model._subset_batch_dict = {}
    model.outcome_transform = DefaultOutcome(
        OutcomeModel(latent.scale, fit.outliers)
    ).to(X)
    return model.eval()


def _checked(
    train_X: Numbers, train_Y: Numbers, train_Yvar: Numbers | None, bounds: Numbers
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    ((X,), _), ((Y,), _) = as_tensors(train_X=train_X), as_tensors(train_Y=train_Y)
    (box,), _ = as_tensors(bounds=bounds)
    (known,), _ = as_tensors(train_Yvar=torch.nan if train_Yvar is None else train_Yvar)
    if not (
        X.ndim == 2
        and Y.numel() == len(X) > 0
        and known.numel() in (1, len(X))
        and box.shape == (2, X.shape[-1])
    ):
        shapes = [tuple(x.shape) for x in (X, Y, known, box)]
        raise ValueError(
            "`train_X`, `train_Y`, `train_Yvar` and `bounds` must be `n x d`, `n x 1`, "
            f"`n x 1` and `2 x d`, with n > 0; got shapes {shapes}."
        )
    check_size(len(unique_rows(X)[0]))
    check_range("train_X", X)
    results = Y[~Y.isnan()]
    check_range(
        "train_Y",
        results if len(results) else Y,
        remedy="Give NaN for a trial that failed, and at least one result.",
    )
    check_range("train_Yvar", known[~known.isnan()], 0)
    check_range(
        "bounds[1] - bounds[0]", box[1] - box[0], 0, remedy="Put lower bounds first."
    )
    y = Y.detach().flatten().to(X)
    return X.detach(), y, known.detach().flatten().to(X).expand_as(y), box.to(X)
