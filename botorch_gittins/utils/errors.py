"""Why there is no answer. Front ends turn these into their own errors."""


class InputError(ValueError):
    """The history or the request is at fault, and the message says how to mend it."""


class NotSupportedError(ValueError):
    """The request is sound, but another strategy must serve it."""


class NotEnoughDataError(RuntimeError):
    """The answer needs results that have not arrived."""


class ExhaustedError(RuntimeError):
    """No point is left that is allowed and could show anything new."""
