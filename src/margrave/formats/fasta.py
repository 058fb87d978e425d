"""FASTA, in which two records in a row are a pair.

Biopython's reader is not used because it names no line in its errors, and is a heavy install for this one job.
"""

import string
from collections.abc import Iterator
from typing import NamedTuple

from margrave.errors import NoExamples
from margrave.formats.text import Text

_STANDARD = str.maketrans(string.ascii_lowercase + ".~", string.ascii_uppercase + "--")
_NO_GAPS = str.maketrans("", "", "-.~")


class Record(NamedTuple):
    """A record's first line, by its number and as it is written, and its letters and gaps as they are written."""

    line: int
    heading: str
    written: str

    def row(self) -> str:
        """In capitals, with - for each gap."""
        return self.written.translate(_STANDARD)

    def sequence(self) -> str:
        """In capitals, without gaps."""
        return self.row().translate(_NO_GAPS)

    def with_gaps_of(self, row: str) -> list[str]:
        """The record's lines, with its letters in their own case."""
        letters = iter(self.written.translate(_NO_GAPS))
        return [self.heading, "".join("-" if letter == "-" else next(letters) for letter in row)]


def read_pairs(text: Text) -> Iterator[tuple[Record, Record]]:
    """Each pair of records."""
    records, empty = _records(text), True
    for first in records:
        second, empty = next(records, None), False
        if second is None:
            raise text.error(first.line, "this last record has no partner; two records in a row make a pair")
        yield first, second
    if empty:
        raise NoExamples(f"{text.name} has no examples")


def _records(text: Text) -> Iterator[Record]:
    start: tuple[int, str] | None = None
    parts: list[str] = []
    for number, line in text.lines:
        line = line.strip()
        if line.startswith(">"):
            if start:
                yield _record(text, *start, parts)
            start, parts = (number, line), []
        elif line and line[0] not in ";#":
            if start is None or ">" in line:
                raise text.error(number, f"found {line!r:.40}; a FASTA record starts with >name on a line of its own")
            parts += line.split()
    if start:
        yield _record(text, *start, parts)


def _record(text: Text, number: int, heading: str, parts: list[str]) -> Record:
    if not parts:
        raise text.error(number, f"the record {heading!r:.40} has no sequence")
    return Record(number, heading, "".join(parts))
