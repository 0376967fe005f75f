"""Fitting the model of a user's `SurrogateSpec`."""

from __future__ import annotations

from dataclasses import dataclass
from inspect import signature

import numpy as np
import torch
from ax.core.search_space import SearchSpaceDigest
from ax.generators.torch.botorch_modular.surrogate import Surrogate, SurrogateSpec
from botorch.models.model import Model
from botorch.utils.datasets import SupervisedDataset

from botorch_gittins.ax.hooks import prepend_input_transform
from botorch_gittins.model.botorch.reader import ModelReader
from botorch_gittins.model.encoding import EncodeInputs, Encoding
from botorch_gittins.model.observations import Observations
from botorch_gittins.model.posterior import Posterior, WeightedSum


def digest(names: list[str], encoding: Encoding) -> SearchSpaceDigest:
    """Ax's description of the unit coordinates."""
    counts = encoding.categories
    return SearchSpaceDigest(
        names,
        [(0.0, max(1.0, counts.get(i, 2) - 1.0)) for i in range(encoding.dim)],
        categorical_features=sorted(counts),
        discrete_choices={i: list(range(count)) for i, count in counts.items()},
    )


def _units(y: np.ndarray) -> tuple[float, float]:
    y = y[~np.isnan(y)]
    return y.mean(), y.std(ddof=1) if np.ptp(y) else 1.0


class OwnPosterior(WeightedSum):
    """`model`, which is of the standardised readings, in the user's units."""

    def __init__(self, model: Model, centre: float, scale: float) -> None:
        super().__init__([(scale, ModelReader(model, None).posterior())], centre)
        self.model = model


@dataclass(frozen=True)
class OwnModel:
    """One model a metric. If it has no notion of categories, it sees them one-hot."""

    spec: SurrogateSpec
    names: list[str]

    def __call__(self, metric: str, data: Observations) -> Posterior:
        return OwnPosterior(self.model(metric, data), *_units(data.y))

    @torch.inference_mode(False)
    @torch.enable_grad()
    def model(self, metric: str, data: Observations) -> Model:
        """The model of the standardised readings, at unit coordinates."""
        (centre, scale), encoding = _units(data.y), data.encoding
        # The model knows nothing of failures, so they enter as the worst reading.
        worst = data.direction * np.nanmin(data.direction * data.y)
        data = data._replace(y=np.nan_to_num(data.y, nan=worst))
        X, Y = torch.tensor(data.U), torch.tensor((data.y[:, None] - centre) / scale)
        # BoTorch's models take the noise of every reading or of none.
        variance = torch.tensor(data.variance[:, None] / scale**2)
        variance = variance.nan_to_num(variance.nanmean().item())
        configs = self.spec.metric_to_model_configs.get(metric, self.spec.model_configs)
        kinds = [c.botorch_model_class for c in configs if c.botorch_model_class]
        space, encode = digest(self.names, encoding), None
        if encoding.categories and any(
            "categorical_features" not in signature(kind.construct_inputs).parameters
            for kind in kinds
        ):
            encode = EncodeInputs(encoding, X.new_tensor(space.bounds).T)
            names = [f"{self.names[i]}_{k}" for k, i in enumerate(encoding.source)]
            space = SearchSpaceDigest(names, [(0.0, 1.0)] * len(names))
        dataset = SupervisedDataset(
            X if encode is None else encode(X),
            Y,
            Yvar=None if variance.isnan().any() else variance,
            feature_names=space.feature_names,
            outcome_names=[metric],
        )
        surrogate = Surrogate(self.spec)
        surrogate.fit([dataset], space)
        if encode is not None:
            prepend_input_transform(surrogate.model, encode, X)
        return surrogate.model
