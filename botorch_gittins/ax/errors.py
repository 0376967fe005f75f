"""The package's errors as the ones that Ax's loops know."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ax.exceptions import core

from botorch_gittins.utils import errors

_OURS_TO_AX = {
    errors.InputError: core.UserInputError,
    errors.NotSupportedError: core.UnsupportedError,
    errors.NotEnoughDataError: core.DataRequiredError,
    errors.ExhaustedError: core.SearchSpaceExhausted,
}


@contextmanager
def ax_errors() -> Iterator[None]:
    try:
        yield
    except tuple(_OURS_TO_AX) as error:
        raise _OURS_TO_AX[type(error)](str(error)) from None
