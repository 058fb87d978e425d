"""What the formats of texts with spans share."""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from margrave.errors import InputError

Span = tuple[int, int, Any]


class Mark(NamedTuple):
    """A span as its file counts it, with the text that it should cover, if the file quotes that."""

    start: int
    end: int
    label: Any
    quote: str | None = None


class Entry(NamedTuple):
    """A text or a list of tokens, its spans, and whatever its format needs in order to write it back."""

    place: str
    text: Any
    marks: list[Mark]
    record: Any = None
    left_out: str = ""
    """Why the entry is no example to learn from or to score, as the subject of a warning."""


class Tally:
    """Counts of the oddities of one file, which become one warning for each kind."""

    def __init__(self) -> None:
        self._counts, self._places = Counter[str](), dict[str, str]()

    def add(self, what: str, place: str, count: int = 1) -> None:
        """Count an oddity. `what` says what it is and what is done about it, in the plural."""
        if count:
            self._counts[what] += count
            self._places.setdefault(what, place)

    def warn(self) -> None:
        """Give the warnings."""
        for what, count in self._counts.items():
            warnings.warn(f"{what}: {count:,}, the first in {self._places[what]}", stacklevel=1)


class SpanFile(ABC):
    """An open file, which can be read once, and written back with other spans."""

    format: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name, self.tally = name, Tally()

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """Yield the file's entries in order."""

    @abstractmethod
    def lines(self, entry: Entry, marks: list[Mark]) -> list[str]:
        """Return the lines of an entry, with these spans in place of its own. Entries are written in order."""

    def lines_with(self, entry: Entry, marks: list[Mark], probabilities: list[float]) -> list[str]:
        """Return what `lines` does, with the probability of each span."""
        raise InputError(
            f"predictions are written in the format of the input, and {self.format} has no place for probabilities; "
            "give the input as plain text, JSON or columns"
        )

    def closing(self) -> list[str]:
        """Return the lines that follow the last entry."""
        return []

    def source(self) -> dict[str, Any]:
        """Return what a model should remember of the file, once it has been read."""
        return {"format": self.format}
