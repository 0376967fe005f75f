"""A batch of trials that is planned as a whole."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
from ax.api.client import Client
from ax.api.types import TParameterization
from ax.exceptions.core import UserInputError

from botorch_gittins.ax.adapter import IndexAdapter
from botorch_gittins.ax.base import Batch, Request
from botorch_gittins.ax.decisions import own_adapter
from botorch_gittins.ax.hooks import save
from botorch_gittins.optimiser.batch import Plate
from botorch_gittins.utils.arguments import to_count


def get_plate(
    client: Client,
    size: int,
    *,
    replicates: int | None = None,
    shared: Sequence[str] = (),
    fixed_parameters: TParameterization | None = None,
) -> pd.DataFrame:
    """Start `size` trials that are planned as one batch. The last of a budget exploits.

    Args:
        client: A client that runs `gittins_strategy` or `pandora_strategy`.
        size: The number of trials. There are fewer if no more are allowed, given
            `replicates` and what is safe.
        replicates: The most times that one condition may be on the plate.
        shared: Parameters that must have one value for the whole plate.
        fixed_parameters: A context.

    Returns:
        A row of parameters for each trial, indexed by `trial_index`.

    Example:
        >>> plate = get_plate(client, 8, replicates=2, shared=["heat"])
    """
    if not isinstance(adapter := own_adapter(client), IndexAdapter):
        raise UserInputError(
            "The strategy of `client` must be a `gittins_strategy` or a "
            "`pandora_strategy`. Set one."
        )
    most = None if replicates is None else to_count("replicates", replicates)
    plate = Plate(most, [shared] if isinstance(shared, str) else list(shared))
    request, trials = Request(fixed_parameters, plate=plate), []
    batch = adapter.plan(to_count("size", size), request)
    for point, figures in zip(batch.points, batch.figures, strict=True):
        run = adapter.generator_run(Batch([point], [1], [figures]), request)
        trials.append(
            adapter.experiment.new_trial(run).mark_running(no_runner_required=True)
        )
    save(client, *trials)
    index = pd.Index([trial.index for trial in trials], name="trial_index")
    return pd.DataFrame([trial.arms[0].parameters for trial in trials], index)
