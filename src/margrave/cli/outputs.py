"""The writing of a command's results, to files or to standard output."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from os.path import realpath
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from xopen import xopen

from margrave.cli.messages import printable
from margrave.errors import InputError
from margrave.storage.atomic import check_writable, open_atomically, write_atomically

_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz"}


def check_distinct(output: str | None, *others: str | None) -> None:
    """Refuse an output that would overwrite another file of the same command."""
    for other in others:
        if output and other and realpath(output) == realpath(other):
            raise InputError(f"{output} is named twice, and writing it would destroy its contents; name another file")


def check_model_path(output: str, *others: str | None) -> None:
    """Do as `check_output`, for a model, which cannot go to standard output."""
    if output == "-":
        raise InputError("a model cannot go to standard output; name a file")
    check_output(output, *others)


def check_output(output: str, *others: str | None) -> None:
    """Check, before a long job, that `output` can be written and is not one of the command's other files."""
    check_distinct(output, *others)
    check_writable(output)


def write_lines(batches: Iterable[list[str]], output: str | None = None, encoding: str | None = None) -> None:
    """Write lines as they come, to standard output or to a file that appears only once it is complete.

    For data, give an `encoding`, which must be able to hold every character. For a report, give none to get UTF-8.
    """
    texts = ("\n".join([*lines, ""]) for lines in batches)
    errors = "backslashreplace" if encoding is None else "strict"
    if output is None and sys.stdout.isatty():
        texts, encoding, errors = (printable(text) for text in texts), sys.stdout.encoding, "backslashreplace"
    with nullcontext(sys.stdout.buffer) if output is None else _opened(output) as file:
        try:
            for content in codecs.iterencode(texts, encoding or "utf-8", errors):
                file.write(content)
                file.flush()
        except UnicodeEncodeError as error:
            raise _unwritable(error, encoding) from None


class Folder:
    """A folder for the files of one output, each of which is written atomically. It is made when it is first needed."""

    def __init__(self, path: str, encoding: str) -> None:
        self._path, self._encoding, self._written = Path(path), encoding, set[str]()

    def write(self, name: str, content: str, original: str) -> None:
        """Write a file, unless that would replace the `original` that it is made from, or another of this output."""
        path = self._path / name
        check_distinct(str(path), original)
        if name in self._written:
            raise InputError(f"two inputs would both be written as {path}; name the folder that holds them")
        self._written.add(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_atomically(path, content.encode(self._encoding))
        except UnicodeEncodeError as error:
            raise _unwritable(error, self._encoding) from None


def _unwritable(error: UnicodeEncodeError, encoding: str | None) -> InputError:
    text = error.object[error.start : error.end]
    return InputError(f"the output has {text!r:.40}, which {encoding} cannot hold; convert the input to UTF-8")


@contextmanager
def _opened(output: str) -> Iterator[BinaryIO]:
    """Open `output` for atomic writing, with compression if its name ends in .gz, .bz2 or .xz."""
    format = _COMPRESSIONS.get(Path(output).suffix.lower())
    with (
        open_atomically(output) as file,
        xopen(file, "wb", threads=0, format=format) if format else nullcontext(file) as opened,
    ):
        yield opened


def write_arrays(arrays: dict[str, Any], output: str) -> None:
    """Write an .npz file. Labels of mixed types become text, since the file must never hold a pickle."""
    plain = {name: array.astype(str) if array.dtype == object else array for name, array in arrays.items()}
    with open_atomically(output) as file:
        np.savez_compressed(file, **plain)
