"""Gittins-index Bayesian optimisation and bandits for BoTorch and Ax."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from botorch_gittins.index.gaussian import solve_gaussian
from botorch_gittins.index.improvement import pandora_index
from botorch_gittins.index.table import IndexTable, gaussian_index

# These need much of BoTorch or SciPy, so they load on first use, as BoTorch's do.
_LAZY = {
    "GittinsAcquisition": "acquisition.gittins",
    "PandoraAcquisition": "acquisition.pandora",
    "StopDecision": "utils.decision",
    "bernoulli_index": "index.bernoulli_table",
    "fit_gp": "model.botorch.default_gp",
    "optimize_index": "acquisition.search",
    "should_stop": "acquisition.stopping",
    "solve_bernoulli": "index.bernoulli",
    "whittle_index": "index.restless",
}

if TYPE_CHECKING:
    from botorch_gittins import bandits
    from botorch_gittins.acquisition.gittins import GittinsAcquisition
    from botorch_gittins.acquisition.pandora import PandoraAcquisition
    from botorch_gittins.acquisition.search import optimize_index
    from botorch_gittins.acquisition.stopping import should_stop
    from botorch_gittins.index.bernoulli import solve_bernoulli
    from botorch_gittins.index.bernoulli_table import bernoulli_index
    from botorch_gittins.index.restless import whittle_index
    from botorch_gittins.model.botorch.default_gp import fit_gp
    from botorch_gittins.utils.decision import StopDecision
else:

    def __getattr__(name: str) -> Any:
        if name == "bandits":
            return import_module(".bandits", __name__)
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_LAZY[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "GittinsAcquisition",
    "IndexTable",
    "PandoraAcquisition",
    "StopDecision",
    "bandits",
    "bernoulli_index",
    "fit_gp",
    "gaussian_index",
    "optimize_index",
    "pandora_index",
    "should_stop",
    "solve_bernoulli",
    "solve_gaussian",
    "whittle_index",
]
