"""The errors that margrave raises for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Data, a setting or a file cannot be used. The message says where, why and what to do."""


class NoExamples(InputError):
    """A file or a list is empty, which is a fault unless it is one shard among others."""


@contextmanager
def in_shard(name: str) -> Iterator[None]:
    """Name a shard in whatever goes wrong. Data that is in one piece has no name."""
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
