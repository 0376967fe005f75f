"""The Ax generator that holds a strategy's options and its fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import signature
from typing import Any

from ax.core.search_space import SearchSpaceDigest
from ax.generators.torch.botorch_modular.generator import BoTorchGenerator
from ax.generators.torch.botorch_modular.surrogate import Surrogate, SurrogateSpec
from ax.generators.torch.botorch_modular.utils import ModelConfig
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms.input import ChainedInputTransform
from botorch.utils.datasets import SupervisedDataset
from torch import Tensor

from botorch_gittins.model.encoding import one_hot_encoder
from botorch_gittins.model.gp import fit_gp


def _categories(digest: SearchSpaceDigest) -> dict[int, int]:
    return {
        i: len(digest.discrete_choices[i]) for i in sorted(digest.categorical_features)
    }


def fit_dataset(
    dataset: SupervisedDataset, digest: SearchSpaceDigest, maximize: bool | None
) -> SingleTaskGP:
    """`fit_gp` on Ax's data."""
    return fit_gp(
        dataset.X,
        dataset.Y,
        dataset.Yvar,
        bounds=list(zip(*digest.bounds, strict=True)),
        levels={i: len(digest.discrete_choices[i]) for i in digest.ordinal_features},
        categories=_categories(digest),
        maximize=maximize,
    )


class DefaultSurrogate(Surrogate):
    """One `fit_gp` model for each metric."""

    def _construct_model(
        self,
        dataset: SupervisedDataset,
        search_space_digest: SearchSpaceDigest,
        model_config: ModelConfig,
        state_dict: Mapping[str, Tensor] | None,
        refit: bool,
    ) -> SingleTaskGP:
        maximize = model_config.model_options.get(dataset.outcome_names[0])
        return fit_dataset(dataset, search_space_digest, maximize)


class UserSurrogate(Surrogate):
    """The user's model. If it has no notion of categories, it sees them one-hot."""

    def _construct_model(
        self,
        dataset: SupervisedDataset,
        search_space_digest: SearchSpaceDigest,
        model_config: ModelConfig,
        state_dict: Mapping[str, Tensor] | None,
        refit: bool,
    ) -> Model:
        digest, kind = search_space_digest, model_config.botorch_model_class
        categories = _categories(digest)
        if (
            not categories
            or kind is None
            or "categorical_features" in signature(kind.construct_inputs).parameters
        ):
            return super()._construct_model(
                dataset, digest, model_config, state_dict, refit
            )
        names: list[str] = []
        bounds: list[tuple[float, float]] = []
        for i, name in enumerate(digest.feature_names):
            count = categories.get(i)
            names += [f"{name}_OH_PARAM_{k}" for k in range(count)] if count else [name]
            bounds += [(0.0, 1.0)] * count if count else [digest.bounds[i]]
        encode = one_hot_encoder(len(digest.bounds), categories)
        wide = SupervisedDataset(
            encode(dataset.X),
            dataset.Y,
            Yvar=dataset.Yvar,
            feature_names=names,
            outcome_names=dataset.outcome_names,
        )
        model = (
            super()
            ._construct_model(
                wide, SearchSpaceDigest(names, bounds), model_config, None, True
            )
            .eval()
        )
        own: dict[str, Any] = (
            {"own": model.input_transform} if hasattr(model, "input_transform") else {}
        )
        model.input_transform = ChainedInputTransform(encode=encode, **own).eval()
        model._original_train_inputs, model._has_transformed_inputs = dataset.X, True
        return model


class IndexGenerator(BoTorchGenerator):
    """Fits models afresh each time; the adapters choose the points.

    Args:
        options: The strategy's options.
        surrogate_spec: The user's own model, if any.
    """

    def __init__(
        self, options: dict[str, Any], surrogate_spec: SurrogateSpec | None = None
    ) -> None:
        super().__init__(surrogate_spec=surrogate_spec)
        self.options = options

    def aim(self, maximize: dict[str, bool]) -> None:
        """Prepare a new surrogate, given which way each objective metric should go.

        Reusing the last would make suggestions depend on more than the saved state.
        """
        if self.surrogate_spec is not None:
            self._surrogate = UserSurrogate(surrogate_spec=self.surrogate_spec)
        else:
            config = ModelConfig(SingleTaskGP, model_options=maximize, name="default")
            spec = SurrogateSpec(model_configs=[config], allow_batched_models=False)
            self._surrogate = DefaultSurrogate(surrogate_spec=spec)

    @property
    def is_fitted(self) -> bool:
        return self._surrogate is not None and self._surrogate._model is not None

    @property
    def can_predict(self) -> bool:
        return self.is_fitted
