"""The `SingleTaskGP` that the strategies use, built and fitted in one call."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from botorch.models import SingleTaskGP
from botorch.models.transforms.outcome import Standardize
from gpytorch.constraints import Positive
from gpytorch.kernels import MaternKernel, ScaleKernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from torch import Tensor

from botorch_gittins.model.encoding import EncodeInputs, Encoding
from botorch_gittins.model.fitting import check_size, fit_outcomes
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range
from botorch_gittins.utils.rows import unique_rows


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
    """Fit the strategies' GP: a Matern 5/2 kernel under priors tuned for total reward.

    The model is in float64, and the same data always give the same model.

    Args:
        train_X: `n x d` points.
        train_Y: `n` or `n x 1` outcomes.
        train_Yvar: Their noise variances, NaN for those to infer; all by default.
        bounds: The `2 x d` box of the search.
        levels: The number of values of each ordered, discrete column.
        categories: The number of values, coded 0, 1, ..., of each unordered column.
        maximize: Which direction is good, or None for neither. Untried regions, and
            the box's corners most, are presumed worse than the average trial so far.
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
    features = transform(X)
    direction = 0 if maximize is None else 1 if maximize else -1
    fitted = fit_outcomes(features, y, known, encoding, direction)

    if known.isnan().all():
        likelihood = GaussianLikelihood(noise_constraint=Positive()).to(X)
        likelihood.noise = fitted.noise[0]
    else:
        likelihood = FixedNoiseGaussianLikelihood(torch.ones_like(y))
        likelihood.noise = fitted.noise
    kernel = ScaleKernel(MaternKernel(ard_num_dims=features.shape[-1])).to(X)
    kernel.outputscale = y.new_tensor(fitted.process.found.scale)
    kernel.base_kernel.lengthscale = fitted.process.found.lengths
    model = SingleTaskGP(
        X,
        ((y - fitted.centre) / fitted.scale)[:, None],
        likelihood=likelihood,
        covar_module=kernel,
        mean_module=fitted.process.mean,
        outcome_transform=None,
        input_transform=transform,
    )
    # The transform is attached ready-made, since a lone loss must not set its scale.
    model.outcome_transform = Standardize(1, min_stdv=0).to(X)
    model.outcome_transform(
        fitted.centre + fitted.scale * y.new_tensor([[-1], [0], [1]])
    )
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
    check_range("train_Y", Y, remedy="Leave out trials that gave no result.")
    check_range("train_Yvar", known[~known.isnan()], 0)
    check_range(
        "bounds[1] - bounds[0]", box[1] - box[0], 0, remedy="Put lower bounds first."
    )
    y = Y.detach().flatten().to(X)
    return X.detach(), y, known.detach().flatten().to(X).expand_as(y), box.to(X)
