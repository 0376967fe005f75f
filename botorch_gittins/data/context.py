"""Parameters that the user fixes for a trial, since the world sets them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from botorch_gittins.data.history import History
from botorch_gittins.space.space import Point, Space
from botorch_gittins.utils.errors import InputError


def in_context(history: History, context: Point | None) -> Space:
    """The space with `context` fixed.

    A parameter that every suggestion has fixed is not ours to choose, so leaving it out
    is an error. An empty context says that it is left out on purpose. One that has only
    ever risen, as time does, may go on past the end of its range.
    """
    space, values = history.space, {}
    for name, value in (context or {}).items():
        parameter = space.parameters.get(name)
        x = np.array([parameter.number(value) if parameter else np.nan])
        if name in history.rising and parameter and parameter.high < x[0] < np.inf:
            parameter = replace(parameter, high=x[0])
            space = space.replacing({name: parameter})
        if parameter is None or not np.isclose(parameter.snap(x), x, 1e-9, 0):
            raise InputError(
                f"`fixed_parameters` has {name}={value!r}, which is outside the search "
                f"space. Use one of {dict(space.parameters)}."
            )
        values[name] = parameter.value(parameter.snap(x)[0])
    missing = history.context.keys() - values.keys() - space.fixed.keys()
    if missing and context != {}:
        raise InputError(
            f"Every trial so far has fixed {sorted(missing)}, so give their values, "
            f"as in `fixed_parameters={history.context}`. To have them chosen for you, "
            "pass `fixed_parameters={}`."
        )
    return space.fixing(values)
