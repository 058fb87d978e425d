"""FASTA, in which two records in a row are a pair.

Biopython's reader is not used because it names no line in its errors, and is a heavy install for this one job.
"""

import string
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import NamedTuple

from margrave.errors import NoExamples
from margrave.formats.text import Text

_STANDARD = str.maketrans(string.ascii_lowercase + ".~", string.ascii_uppercase + "--")
_NO_GAPS = str.maketrans("", "", "-.~")


class Record(NamedTuple):
    """A FASTA record: the number and the text of its heading line, and its letters and gaps as they are written."""

    line: int
    heading: str
    written: str

    def row(self) -> str:
        """Return the record as a row of an alignment: in capitals, with - for each gap."""
        return self.written.translate(_STANDARD)

    def sequence(self) -> str:
        """Return the record's letters in capitals, without gaps."""
        return self.row().translate(_NO_GAPS)

    def with_gaps_of(self, row: str) -> list[str]:
        """Return the record's two lines, with the gaps of `row` and the letters in their original case."""
        letters = iter(self.written.translate(_NO_GAPS))
        return [self.heading, "".join("-" if letter == "-" else next(letters) for letter in row)]


def read_pairs(text: Text) -> Iterator[tuple[Record, Record]]:
    """Yield the records of a FASTA file, two at a time."""
    records, empty = _records(text), True
    for first in records:
        second, empty = next(records, None), False
        if second is None:
            raise text.error(first.line, "this last record has no partner; two records in a row make a pair")
        yield first, second
    if empty:
        raise NoExamples(f"{text.name} has no examples")


def starts_pair() -> Callable[[str], bool]:
    """Return a function that is given each line in turn, and returns whether the line starts a pair of records."""
    answers = cycle([True, False])
    return lambda line: line.lstrip().startswith(">") and next(answers)


def _records(text: Text) -> Iterator[Record]:
    start: tuple[int, str] | None = None
    chunks: list[str] = []
    for number, line in text.lines:
        line = line.strip()
        if line.startswith(">"):
            if start:
                yield _record(text, *start, chunks)
            start, chunks = (number, line), []
        elif line and line[0] not in ";#":
            if start is None or ">" in line:
                raise text.error(number, f"found {line!r:.40}; a FASTA record starts with >name on a line of its own")
            chunks += line.split()
    if start:
        yield _record(text, *start, chunks)


def _record(text: Text, number: int, heading: str, chunks: list[str]) -> Record:
    if not chunks:
        raise text.error(number, f"the record {heading!r:.40} has no sequence")
    return Record(number, heading, "".join(chunks))
