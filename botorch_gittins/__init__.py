"""Gittins-index Bayesian optimisation and bandits for BoTorch and Ax."""

from botorch_gittins import bandits
from botorch_gittins.acquisition.gittins import GittinsAcquisition
from botorch_gittins.acquisition.pandora import PandoraAcquisition
from botorch_gittins.acquisition.stopping import StopDecision, should_stop
from botorch_gittins.index.bernoulli import solve_bernoulli
from botorch_gittins.index.bernoulli_table import bernoulli_index
from botorch_gittins.index.gaussian import solve_gaussian
from botorch_gittins.index.improvement import pandora_index
from botorch_gittins.index.table import IndexTable, gaussian_index
from botorch_gittins.model.gp import fit_gp

__all__ = [
    "GittinsAcquisition",
    "IndexTable",
    "PandoraAcquisition",
    "StopDecision",
    "bandits",
    "bernoulli_index",
    "fit_gp",
    "gaussian_index",
    "pandora_index",
    "should_stop",
    "solve_bernoulli",
    "solve_gaussian",
]
