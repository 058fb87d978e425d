"""The one way that text files are opened."""

import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from lzma import LZMAError

from xopen import xopen

from margrave.errors import InputError

MAX_LINE = 2**26
_UNDECODED = re.compile("[\udc80-\udcff]")


def display_name(path: str) -> str:
    """What messages call a file."""
    return "standard input" if path == "-" else path


def numbered_lines(path: str, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Each line of a plain or compressed file, or of standard input for "-", with its number from 1."""
    name, number = display_name(path), 0
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as raw,  # noqa: PTH123
            # Undecodable bytes are let through so that the error can name their line.
            io.TextIOWrapper(xopen(raw, "rb", threads=0), encoding, errors="surrogateescape") as text,
        ):
            while line := text.readline(MAX_LINE + 1):
                number += 1
                if len(line) > MAX_LINE:
                    raise InputError(f"{name}, line {number}: longer than the limit of {MAX_LINE:,} characters")
                if not line.isascii() and _UNDECODED.search(line):
                    raise UnicodeError
                yield number, line.lstrip("\ufeff")
    except UnicodeError:
        raise InputError(
            f"{name}, line {max(number, 1)}: not {encoding.upper()}; name the file's encoding with --encoding"
        ) from None
    except LookupError:
        raise InputError(f"{encoding!r} is not a text encoding that Python knows") from None
    except (OSError, EOFError, zlib.error, LZMAError) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None
