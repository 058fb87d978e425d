"""The errors that margrave raises for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The error raised when data, a setting or a file cannot be used.

    The message says where the fault is, why it is one, and what to do. This class is a subclass of `ValueError`.
    """


class NoExamples(InputError):
    """The error for an empty file or list, which is a fault unless it is one shard among others."""


class NotCalibrated(InputError, AttributeError):
    """The error for a model without probabilities. It makes `hasattr` false, which is what scikit-learn asks."""


@contextmanager
def in_shard(name: str) -> Iterator[None]:
    """Add the shard's name to any error raised inside this context. For unsharded data, `name` is empty."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith(name):
            error.args = (f"{name}: {error}",)
        raise
    except Exception as error:
        if name:
            error.add_note(f"This happened in {name}.")
        raise


def name_place(error: Exception, place: str) -> None:
    """Add the place of an example to an error that is about to be raised again."""
    if isinstance(error, InputError):
        error.args = (f"{place}: {error}",)
    else:
        error.add_note(f"This happened on {place}.")
