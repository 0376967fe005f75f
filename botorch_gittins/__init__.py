"""Gittins-index Bayesian optimisation and bandits for BoTorch and Ax."""

from botorch_gittins.acquisition.gittins import GittinsAcquisition
from botorch_gittins.acquisition.pandora import PandoraAcquisition, StopDecision
from botorch_gittins.index.gaussian import solve_gaussian
from botorch_gittins.index.improvement import pandora_index
from botorch_gittins.index.table import IndexTable, gaussian_index

__all__ = [
    "GittinsAcquisition",
    "IndexTable",
    "PandoraAcquisition",
    "StopDecision",
    "gaussian_index",
    "pandora_index",
    "solve_gaussian",
]
