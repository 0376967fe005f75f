"""Samplers for Optuna. They need the `optuna` extra, and import no Ax."""

from botorch_gittins.optuna.decisions import pandora_callback, recommend, should_stop
from botorch_gittins.optuna.samplers import GittinsSampler, PandoraSampler

__all__ = [
    "GittinsSampler",
    "PandoraSampler",
    "pandora_callback",
    "recommend",
    "should_stop",
]
