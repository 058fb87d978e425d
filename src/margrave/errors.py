"""The errors that margrave raises for bad input."""


class InputError(ValueError):
    """Data, a setting or a file cannot be used. The message says where, why and what to do."""


class NoExamples(InputError):
    """A file or a list is empty, which is a fault unless it is one shard among others."""
