"""Why an optimiser has no answer. Front ends turn these into their own errors."""


class InputError(ValueError):
    """The history or the request is at fault, and the message says how to mend it."""


class NotEnoughDataError(RuntimeError):
    """The answer needs results that have not arrived."""


class ExhaustedError(RuntimeError):
    """No point is left that could show anything new."""
