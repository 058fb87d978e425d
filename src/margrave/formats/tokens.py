"""The code shared by formats that have a token on each line and a blank line after each sequence."""

import re
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from margrave.errors import InputError, NoExamples
from margrave.features.sequences import Constrained, Origin
from margrave.features.spans import are_span_tags, parse_tag
from margrave.formats.text import Text
from margrave.runtime.arrays import run_starts

_HEADING = re.compile(r"(gold|pos|ner?|chunk|bio|iob2?)?[-_]?(label|tag|class|target)s?|[ux]?pos|ner|chunk|gold", re.I)

QUOTED = re.compile('"[^"]+"')
_QUOTED_LABEL = re.compile("\"[^\"]*\"|'[^']+'")

Row = tuple[Any, Any, list[str] | None]
"""A parsed line: its token, its label or None, and the labels allowed for it, or None if any is allowed."""


class Tagged(NamedTuple):
    """The sequences of a text as `Chain` takes them, their labels, and the line of each token."""

    X: list[Any]
    Y: list[list[Any]]
    origin: Origin

    def first_lines(self) -> Origin:
        """Return the line of each sequence's first token."""
        lengths = np.array(list(map(len, self.Y)), np.int64)
        return Origin(self.origin.name, self.origin.lines[run_starts(lengths)])


class Certainty(NamedTuple):
    """A number that is written beside a predicted label. Its `name` is "confidence" or "probability"."""

    name: str
    value: str


class TokenFormat(ABC):
    """A file format with a token on each line, which can parse a line and write it back with a prediction."""

    @abstractmethod
    def parse(self, line: str, position: int) -> Row | None:
        """Parse a line, or return None if it has no token. `position` counts the earlier tokens of its sequence."""

    @abstractmethod
    def mark(self, line: str, label: str, certainty: Certainty | None) -> str:
        """Return a token's line with its predicted label."""

    def mark_copy(self, line: str, rank: int) -> str | None:
        """Return a line with no token as it is written in a later one of the k best copies, or None to leave it out."""
        return self.keep(line)

    def keep(self, line: str) -> str:
        """Return a line that holds no token, as it is to be written back."""
        return line

    def separates(self, line: str) -> bool:
        """Return whether a line ends any sequence before it."""
        return not line.strip(" \t")

    def read(self, text: Text, known: list[Any]) -> Tagged:
        """Read every sequence of a text. A label that is written like one of the `known` labels becomes that label."""
        meanings: dict[Any, Any] = {str(label): label for label in known}
        X, Y, numbers = [], [], array("q")
        tokens: list[Any] = []
        labels: list[Any] = []
        allowed: dict[int, list[Any]] = {}
        for number, line in chain(text.lines, [(0, "")]):
            if self.separates(line):
                if tokens:
                    X.append(Constrained(tokens, allowed) if allowed else tokens)
                    Y.append(labels)
                    tokens, labels, allowed = [], [], {}
                continue
            try:
                row = self.parse(line, len(tokens))
            except InputError as error:
                raise text.error(number, error) from None
            if row is not None:
                if row[2] is not None:
                    allowed[len(tokens)] = [meanings.get(label, label) for label in row[2]]
                tokens.append(row[0])
                labels.append(meanings.setdefault(row[1], row[1]))
                numbers.append(number)
        for label in (
            label
            for label in meanings
            if isinstance(label, str) and label not in known and _QUOTED_LABEL.fullmatch(label)
        ):
            number = numbers[list(chain(*Y)).index(label)]
            raise text.error(number, f"the label {label:.40} is in quotes; write the file without them")
        return Tagged(X, Y, Origin(text.name, np.array(numbers)))

    def each_labelling(self, text: Text) -> Iterator[tuple[int, list[Any], list[Any]]]:
        """Yield the first line, the labels and the tokens of each sequence, a passage of the text at a time."""
        for passage in text.passages(self.separates):
            tagged = self.read(passage, [])
            yield from zip(tagged.first_lines().lines.tolist(), tagged.Y, tagged.X, strict=True)


def hide_labels(tagged: Tagged, mark: str) -> Tagged:
    """Return the sequences with None in place of each label that is written as `mark`."""
    return tagged._replace(Y=[[None if str(label) == mark else label for label in y] for y in tagged.Y])


def check_labels(tagged: Tagged, partial: bool = False, is_opening: bool = True) -> None:
    """Refuse a text that has no examples, that lacks a label unless `partial`, or that opens a file with headings."""
    name, lines = tagged.origin
    labels = list(chain.from_iterable(tagged.Y))
    if not labels:
        raise NoExamples(f"{name} has no examples")
    if None in labels and not partial:
        raise InputError(f"{name}, line {lines[labels.index(None)]}: the token has no label")
    if not is_opening:
        return
    # Files that were joined have their headings more than once.
    tokens = list(chain.from_iterable(getattr(x, "tokens", x) for x in tagged.X))
    first = labels[0]
    others = list({label for token, label in zip(tokens, labels, strict=True) if token != tokens[0] or label != first})
    others = [label for label in others if label is not None] * (first is not None)
    odd = are_span_tags(others) and parse_tag(first) is None
    if others and first not in others and (odd or _HEADING.fullmatch(str(first))):
        raise InputError(
            f"{name}, line {lines[0]}: the label {first!r:.40} occurs nowhere else, so this line looks like a title "
            "or a row of headings; remove it or, if it is a token, start the file with another sequence"
        )
