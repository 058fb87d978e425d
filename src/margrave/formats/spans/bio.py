"""Column files whose tags mark spans. The token is the first column that is not the tag or a count."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from margrave.features.spans import find_spans, parse_tag
from margrave.formats.conll import Conll
from margrave.formats.spans.base import Entry, Mark, SpanFile
from margrave.formats.text import Text
from margrave.formats.tokens import Certainty, check_labels


class BioFile(SpanFile):
    """A file of columns. An entry's record is its lines, each with whether it holds a token."""

    format = "conll"

    def __init__(self, text: Text, columns: Conll) -> None:
        super().__init__(text.name)
        self._text, self._columns, self._token = text, columns, 0

    def entries(self) -> Iterator[Entry]:
        for passage in self._text.passages(self._columns.separates):
            tagged, lines = self._columns.read(passage, []), dict(passage.lines)
            numbers = tagged.origin.lines.tolist()
            if self._columns.label is not None and numbers:
                check_labels(tagged, is_opening=passage.is_opening)
                for number, tag in zip(numbers, chain(*tagged.Y), strict=True):
                    if not parse_tag(tag):
                        raise passage.error(number, f"{tag!r:.40} is not a tag such as B-PER, I-PER or O")
            if passage.is_opening and len(numbers) > len(tagged.X) and all(map(_is_numbered, tagged.X)):
                self._token = 1
            done, first = min(lines, default=0), 0
            for tokens, tags in zip(tagged.X, tagged.Y, strict=True):
                own, first = numbers[first : first + len(tags)], first + len(tags)
                end, is_token = own[-1] if first < len(numbers) else max(lines), set(own).__contains__
                record, done = [(lines[number], is_token(number)) for number in range(done, end + 1)], end + 1
                spans = find_spans([tags]) if self._columns.label is not None else []
                marks = [Mark(span.start, span.end, span.type) for span in spans]
                yield Entry(f"{self.name}, line {own[0]}", [token[self._token] for token in tokens], marks, record)

    def lines(self, entry: Entry, marks: list[Mark]) -> list[str]:
        return self.lines_with(entry, marks, None)

    def lines_with(self, entry: Entry, marks: list[Mark], probabilities: list[float] | None) -> list[str]:
        """Give each token of a span its probability as one more column, in which other tokens have _."""
        outside = "O", None if probabilities is None else Certainty("probability", "_")
        tags, columns = [outside] * len(entry.text), self._columns
        for number, (start, end, label, _) in enumerate(marks):
            own = None if probabilities is None else Certainty("probability", f"{probabilities[number]:.4f}")
            tags[start:end] = [
                (f"{role}-{label}" if label != "" else role, own) for role in "B" + "I" * (end - start - 1)
            ]
        each = iter(tags)
        return [columns.mark(line, *next(each)) if is_token else columns.keep(line) for line, is_token in entry.record]

    def source(self) -> dict[str, Any]:
        width, label = self._columns.columns.width, self._columns.label
        return super().source() | {"token_columns": width - 1, "label_column": label}


def _is_numbered(tokens: list[tuple[str, ...]]) -> bool:
    first = int(tokens[0][0] != "0")
    return all(len(token) > 1 and token[0] == str(number) for number, token in enumerate(tokens, first))
