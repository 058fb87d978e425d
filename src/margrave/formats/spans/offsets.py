"""How a file counts the places in its texts.

Python counts characters. A tool that runs in a browser may count UTF-16 units, of which an emoji has two, and may see
CR LF as one line end. No file says which it does, so that is told from the spans: by the text that they quote, or else
by how well they fit the tokens.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from margrave.errors import InputError
from margrave.features.words import tokenize
from margrave.formats.spans.base import Entry, Mark, Span, Tally
from margrave.runtime.arrays import Ints

_COUNTED_OTHERWISE = re.compile("[\r\ufeff\U00010000-\U0010ffff]")

_IMPOSSIBLE = 1000
"""The misfits that a span counts for if it cannot be as a way of counting has it."""

_UNSURE = (
    "spans that follow an emoji or a CR LF may not be counted in characters, but are read so "
    "(--offsets says how they are counted)"
)


class Counting(NamedTuple):
    """A way to count. With `short_line_ends`, neither the CR of a CR LF nor a byte-order mark counts."""

    utf16: bool = False
    short_line_ends: bool = False

    def places(self, text: str) -> Ints:
        """Return what this way calls each place in a text, from its start to its end."""
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        widths = 1 + self.utf16 * (points > 0xFFFF)
        if self.short_line_ends:
            widths[:-1][(points[:-1] == ord("\r")) & (points[1:] == ord("\n"))] = 0
            widths[:1] *= points[:1] != 0xFEFF
        return np.append(0, np.cumsum(widths))

    def __str__(self) -> str:
        ways = ["in UTF-16 units"] * self.utf16 + ["without CR or a byte-order mark"] * self.short_line_ends
        return " and ".join(ways) or "in characters"


CHARACTERS = Counting()


class Offsets:
    """The way in which one file counts, as far as it has been read. `given` is the user's word on UTF-16, if any."""

    def __init__(self, given: str | None, usual: str | None, tally: Tally) -> None:
        units = [given == "utf-16"] if given else [False, True]
        self._ways = [Counting(utf16, short) for short in (False, True) for utf16 in units]
        self._is_given, self._usual, self._tally = bool(given), usual, tally
        self._misfits = Counter[Counting]()

    @property
    def counting(self) -> Counting:
        """The way that has fitted best. Of ways that fit as well, it is the simplest."""
        return min(self._ways, key=self._misfits.__getitem__)

    def in_characters(self, entries: list[Entry]) -> list[list[Span]]:
        """Return the spans of each entry, counted in characters."""
        each = [self._readings(entry) for entry in entries]
        return [self._choose(entry, readings) for entry, readings in zip(entries, each, strict=True)]

    def take_evidence(self, entries: list[Entry]) -> None:
        """Learn from the spans of some entries how the file counts. They need not be right."""
        for entry in entries:
            self._readings(entry)

    def as_counted(self, entry: Entry, spans: list[Span]) -> list[Mark]:
        """Return spans as the file counts them or, if it has not shown that, as the model's training file did."""
        way, text = self.counting, entry.text
        if not self._is_given and self._misfits[way._replace(utf16=not way.utf16)] == self._misfits[way]:
            way = way._replace(utf16=self._usual == "utf-16")
        marks = [Mark(start, end, label, text[start:end]) for start, end, label in spans]
        if way == CHARACTERS or not isinstance(text, str):
            return marks
        places = way.places(text)
        counted = [mark._replace(start=places.item(mark.start), end=places.item(mark.end)) for mark in marks]
        changed = sum(a != b for a, b in zip(marks, counted, strict=True))
        self._tally.add(f"spans are written with offsets {way}, as the tool counts", entry.place, changed)
        return counted

    def _readings(self, entry: Entry) -> dict[Counting, list[Span] | None]:
        """Return an entry's spans under each way of counting that matters to it, and note how well each way fits."""
        text, written = entry.text, [mark[:3] for mark in entry.marks]
        if not (written and isinstance(text, str) and _COUNTED_OTHERWISE.search(text)):
            return {self._ways[0]: written}
        readings = {way: _converted(written, way.places(text)) for way in self._ways}
        if any(spans != readings[self._ways[0]] for spans in readings.values()):
            starts, ends = map(set, tokenize(text)[1].T.tolist())
            for way, spans in readings.items():
                if spans is None or _misquoted(entry, spans):
                    self._misfits[way] += _IMPOSSIBLE
                else:
                    self._misfits[way] += sum((start not in starts) + (end not in ends) for start, end, _ in spans)
        return readings

    def _choose(self, entry: Entry, readings: dict[Counting, list[Span] | None]) -> list[Span]:
        written, is_quoted = [mark[:3] for mark in entry.marks], any(mark.quote for mark in entry.marks)
        possible = {way: spans for way, spans in readings.items() if spans is not None and not _misquoted(entry, spans)}
        if not possible:
            raise InputError(f"{entry.place}: {_fault(entry, written)}")
        way = min(possible, key=self._misfits.__getitem__)
        changed = sum(a != b for a, b in zip(written, possible[way], strict=True))
        self._tally.add(f"spans are counted {way}, and are converted", entry.place, changed)
        if not (changed or is_quoted or self._is_given):
            for other, spans in possible.items():
                if spans != written and (self._misfits[way] or not self._misfits[other]):
                    self._tally.add(_UNSURE, entry.place, sum(a != b for a, b in zip(written, spans, strict=True)))
                    break
        return possible[way]


def _converted(spans: list[Span], places: Ints) -> list[Span] | None:
    """Return spans in characters, or None if an edge is at none of the `places`."""
    if not all(0 <= start <= end <= places.item(-1) for start, end, _ in spans):
        return None
    written = np.array([span[:2] for span in spans])
    starts, ends = places.searchsorted(written[:, 0], "right") - 1, places.searchsorted(written[:, 1])
    if not np.array_equal(places[np.column_stack([starts, ends])], written):
        return None
    return list(zip(np.minimum(starts, ends).tolist(), ends.tolist(), (label for *_, label in spans), strict=True))


def _misquoted(entry: Entry, spans: list[Span]) -> Mark | None:
    """Return the first span that covers other text than it quotes. Tools differ in how they quote white space."""
    for mark, (start, end, _) in zip(entry.marks, spans, strict=True):
        if mark.quote and mark.quote != entry.text[start:end] and _bare(mark.quote) != _bare(entry.text[start:end]):
            return mark
    return None


def _bare(text: str) -> str:
    # Label Studio writes a line end as a backslash and an n, and PubTator a quotation mark as a space.
    return "".join(text.replace("\\n", "").replace('"', "").split())


def _fault(entry: Entry, written: list[Span]) -> str:
    if mark := _misquoted(entry, written):
        return (
            f"the span from {mark.start} to {mark.end} covers {entry.text[mark.start : mark.end]!r:.60}, but the file "
            f"quotes {mark.quote!r:.60}; offsets must count from 0 and leave out the end, in a text that is unchanged"
        )
    start, end, _ = max(written, key=lambda span: (span[0] < 0, span[1]))
    return f"a span, such as that from {start} to {end}, does not lie within the text or cuts a character in two"
