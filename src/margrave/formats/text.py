"""The one way that text files are opened."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from margrave.errors import InputError
from margrave.runtime.activities import activity

MAX_LINE = 2**26
_UNDECODED = re.compile("[\udc80-\udcff]")
_ARCHIVE = re.compile(r"PK\x03\x04|.*\0ustar[ \0]")
_BETWEEN_ZEROS = re.compile("\0[^\0]\0")
_OPENING_LINES, _SAMPLE_LINES = 3, 50
PASSAGE = 2**19
"""The approximate number of characters that are held at a time, when a file is read in passages."""

Line = tuple[int, str]

_SAMPLE_OF_STANDARD_INPUT: list[Line] = []


@dataclass(frozen=True)
class Text:
    """A text as lines without their ends, each with its number from 1. A whole file's lines can be read only once."""

    name: str
    lines: Iterable[Line]

    sample: list[Line]
    """The file's first lines that are not blank and do not start with #, used to recognise its layout."""

    is_opening: bool = True
    """Whether these lines begin at the top of the file."""

    @property
    def is_named_as_table(self) -> bool:
        """Whether the file's name ends in .csv or .tsv, before any ending for compression."""
        return bool(re.search(r"\.[ct]sv(\.\w+)?$", self.name, re.IGNORECASE))

    def mostly(self, holds: Callable[[str], object], share: float = 0.5) -> bool:
        """Return whether more than a share of the sample's lines pass a test."""
        return sum(bool(holds(line)) for _, line in self.sample) > share * len(self.sample)

    def error(self, number: int, message: object) -> InputError:
        """Return an InputError that names the file and the line `number`."""
        return InputError(f"{self.name}, line {number}: {message}")

    def passages(self, may_cut: Callable[[str], bool], size: int | None = None) -> Iterator[Self]:
        """Yield the text in passages of about `size` characters, or by default `PASSAGE`.

        `may_cut` is called with every line, and returns whether a passage may start with that line.
        """
        lines: list[Line] = []
        held, is_opening, size = 0, self.is_opening, size or PASSAGE
        for line in self.lines:
            try:
                cuts = may_cut(line[1])
            except InputError as error:
                raise self.error(line[0], error) from None
            if cuts and held >= size:
                yield replace(self, lines=lines, is_opening=is_opening)
                lines, held, is_opening = [], 0, False
            lines.append(line)
            held += len(line[1]) + 1
        yield replace(self, lines=lines, is_opening=is_opening)


def check_encoding(encoding: str) -> None:
    """Refuse a name that is not that of a text encoding."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not a text encoding that Python knows") from None


def open_text(path: str, encoding: str = "utf-8") -> Text:
    """Open a plain or compressed text file, or standard input for "-"."""
    name = name_of(path)
    lines, opening, sample, size = _numbered_lines(path, name, encoding), [], [], 0
    for number, line in lines:
        opening.append((number, line))
        size += len(line) + 1
        if line.strip(" \t")[:1] not in ("", "#"):
            sample.append((number, line))
        if len(sample) == _SAMPLE_LINES or (sample and size >= PASSAGE):
            break
    if path == "-":
        _SAMPLE_OF_STANDARD_INPUT[:] = sample
    return Text(name, chain(opening, lines), sample)


def sample_again(path: str, encoding: str) -> Text:
    """Return a text with no lines, but with the sample of a file that has been opened. A named pipe has none left."""
    if path == "-":
        return Text(name_of(path), (), _SAMPLE_OF_STANDARD_INPUT)
    return Text(path, (), open_text(path, encoding).sample if Path(path).is_file() else [])


def name_of(path: str) -> str:
    """Return what messages call a file."""
    return "standard input" if path == "-" else path


def read_whole(path: str, encoding: str) -> str:
    """Return a plain text file exactly as it is, for a format whose offsets count its line ends too."""
    try:
        with Path(path).open(encoding=encoding, newline="") as file:
            content = file.read(MAX_LINE + 1)
    except UnicodeError:
        raise InputError(f"{path}: not {encoding.upper()}; name the file's encoding with --encoding") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > MAX_LINE:
        raise InputError(f"{path}: longer than the limit of {MAX_LINE:,} characters")
    return content


def _numbered_lines(path: str, name: str, encoding: str) -> Iterator[Line]:
    from xopen import xopen

    number, ends_in_cr = 0, False
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else _without_name(path) as raw,
            # Undecodable bytes are let through so that the error can name their line.
            io.TextIOWrapper(xopen(raw, "rb", threads=0), encoding, errors="surrogateescape", newline="") as text,
            activity(lambda: f"Reading {name}: {number:,} lines{_share_read(raw)}"),
        ):
            while line := text.readline(MAX_LINE + 2):
                # A program on Windows that writes CRLF in text mode ends its lines with CR CR LF.
                is_same_end, ends_in_cr = ends_in_cr and line == "\r\n", line[-1] == "\r"
                if is_same_end:
                    continue
                number, line = number + 1, line.rstrip("\r\n")
                if number <= _OPENING_LINES:
                    _check_opening(name, number, line)
                if len(line) > MAX_LINE:
                    raise InputError(f"{name}, line {number}: longer than the limit of {MAX_LINE:,} characters")
                if not line.isascii() and _UNDECODED.search(line):
                    raise UnicodeError
                yield number, line.lstrip("\ufeff")
    except UnicodeError:
        raise InputError(
            f"{name}, line {max(number, 1)}: not {encoding.upper()}; name the file's encoding with --encoding"
        ) from None
    except (InputError, MemoryError):
        raise
    # xopen picks a decompressor from those installed, and each has errors of its own.
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{error}; if it is damaged, fetch or compress it again"
        raise InputError(f"{name} cannot be read: {cause}") from None


def _share_read(file: Any) -> str:
    """Return how much of a file has been read, as the end of a sentence, or nothing if it has no size or is closed."""
    try:
        return f", {os.lseek(file.fileno(), 0, os.SEEK_CUR) / os.fstat(file.fileno()).st_size:.0%}"
    except (OSError, ValueError, ZeroDivisionError):
        return ""


def _check_opening(name: str, number: int, line: str) -> None:
    """Refuse an archive, and UTF-16 or UTF-32 with no byte-order mark, whose Latin letters each come with a zero."""
    if number == 1 and _ARCHIVE.match(line, 0, 512):
        raise InputError(f"{name} is a zip or tar archive, not text; unpack it, and name the file inside")
    if (4 * line.count("\0") > len(line) > 1 or _BETWEEN_ZEROS.search(line)) and not _UNDECODED.search(line):
        raise InputError(
            f"{name}, line {number}: many zero bytes, as in UTF-16; name the file's encoding with --encoding, "
            "such as utf-16-le"
        )


def _without_name(path: str) -> io.BufferedReader:
    """Open a file with its name hidden, so that xopen detects compression from the content.

    xopen trusts a name's ending over the content, but a download may be unpacked and keep its .gz.
    """
    file = io.FileIO(path)
    file.name = ""
    return io.BufferedReader(file)


def split_fields(line: str) -> list[str]:
    """Split a line at spaces and tabs. Other white space, such as the ideographic space, can be a token."""
    fields = line.replace("\t", " ").split(" ")
    return list(filter(None, fields)) if "" in fields else fields
