"""The error that margrave raises for bad input."""


class InputError(ValueError):
    """Data, a setting or a file cannot be used. The message says where, why and what to do."""
