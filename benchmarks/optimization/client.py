"""A campaign through `ax.Client`."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.optimization.campaign import Campaign


def make_client(
    parameters: Mapping[str, list[Any] | None], constrained: bool = False
) -> Client:
    """A client that maximises `y` over parameters given as a `Campaign` holds them."""
    set_ax_logger_levels(logging.ERROR)
    configs: list[RangeParameterConfig | ChoiceParameterConfig] = []
    for name, values in parameters.items():
        if values is None:
            configs.append(RangeParameterConfig(name, (0.0, 1.0), "float"))
        else:
            kind: Any = type(values[0]).__name__
            configs.append(ChoiceParameterConfig(name, values, kind, kind != "str"))
    client = Client()
    client.configure_experiment(configs)
    client.configure_optimization("y", ["c <= 0"] if constrained else None)
    return client


def client_for(campaign: Campaign) -> Client:
    return make_client(campaign.parameters, campaign.problem.trouble == "constraint")


def run_client(client: Client, campaign: Campaign) -> None:
    """Spend the campaign's budget on the client's suggestions."""
    while size := campaign.next_batch():
        for index, point in client.get_next_trials(size).items():
            if (readings := campaign.run(point)) is None:
                client.mark_trial_failed(index)
            else:
                client.complete_trial(index, readings)
