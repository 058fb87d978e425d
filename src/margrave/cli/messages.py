"""What the command line says when something is wrong, and how users' text reaches a terminal."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from margrave.errors import InputError
from margrave.runtime.activities import write_line

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_FOR_TRAINING = (
    "cloudpickle",
    "highspy",
    "joblib",
    "loky",
    "numba",
    "psutil",
    "rich",
    "scipy",
    "sklearn",
    "threadpoolctl",
)
"""The libraries that an installation for prediction alone lacks."""


def printable(text: str) -> str:
    """Return the text with its control characters escaped, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Return printable text with its newlines and tabs escaped, so that it stays on one line of a table."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def say(message: str) -> None:
    """Write a message to standard error, with its control characters escaped."""
    write_line(printable(message))


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show warnings as one line, and end on bad input with a message and no traceback."""

    def show_warning(message: Any, *place: Any, **more: Any) -> None:
        say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            yield
            sys.stdout.flush()
        except InputError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            # What could not be written must not be tried again at exit.
            with suppress(OSError):
                sys.stdout.close()
            raise click.ClickException(printable(str(error))) from None
        except ModuleNotFoundError as error:
            if error.name not in _FOR_TRAINING:
                raise
            advice = "install margrave with all its dependencies, and not only those of a Predictor"
            raise click.ClickException(f"this job needs the module {error.name}; {advice}") from None
        except MemoryError:
            raise click.ClickException("there is not enough memory for this job") from None
        except KeyboardInterrupt:
            say("Interrupted.")
            raise SystemExit(130) from None
