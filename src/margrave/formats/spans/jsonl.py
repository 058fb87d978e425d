"""JSON Lines and JSON arrays, as doccano, Prodigy, Label Studio and similar tools have them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from margrave.errors import InputError
from margrave.formats.spans import records
from margrave.formats.spans.base import Entry, Mark, SpanFile
from margrave.formats.text import Text

MAX_ARRAY = 2**28
"""The most characters in a file that is one JSON value, and so must be held whole."""

_OPENING = re.compile(r'\s*(?:\[\s*(?:$|[{\]]|\[\s*")|\{\s*(?:$|["\']))')


def is_json(line: str) -> bool:
    """Return whether a line opens an object, or an array of objects."""
    return bool(_OPENING.match(line))


class JsonFile(SpanFile):
    """A file of JSON objects, each with a text. `style` is how to write spans where the file itself does not show."""

    format = "jsonl"

    def __init__(self, text: Text, encoding: str, style: records.Style | None) -> None:
        super().__init__(text.name)
        self._text, self._encoding, self._usual = text, encoding, style or records.Style()
        self._own: records.Style | None = None
        self._is_array, self._held = False, list[str]()

    def entries(self) -> Iterator[Entry]:
        for place, record in self._records():
            try:
                entry, style = records.read_record(record, place, self._style(), self.tally)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            if style and (self._own is None or self._own.fields is None):
                self._own = style
            yield entry

    def lines(self, entry: Entry, marks: list[Mark]) -> list[str]:
        return self._lines_of(records.with_spans(entry, marks, self._style()))

    def lines_with(self, entry: Entry, marks: list[Mark], probabilities: list[float]) -> list[str]:
        record, rounded = records.with_spans(entry, marks, self._style()), [round(each, 4) for each in probabilities]
        if self._style().key != records.LABEL_STUDIO:
            return self._lines_of(record | {"probabilities": rounded})
        for result, probability in zip(record["predictions"][0]["result"], rounded, strict=True):
            result["score"] = probability
        return self._lines_of(record)

    def _lines_of(self, record: dict[str, Any]) -> list[str]:
        line = self._dumped(record)
        if not self._is_array:
            return [line]
        held, self._held = self._held, [line]  # Only the next object shows whether this one needs a comma.
        return [f"{held[0]}," if held else "["]

    def closing(self) -> list[str]:
        return [*(self._held or ["["]), "]"] * self._is_array

    def source(self) -> dict[str, Any]:
        return super().source() | {"style": self._style()._asdict()}

    def _style(self) -> records.Style:
        own, usual = self._own, self._usual
        return usual if own is None or (own.fields is None and own.key == usual.key) else own

    def _records(self) -> Iterator[tuple[str, Any]]:
        lines = ((number, line) for number, line in self._text.lines if line.strip())
        if (first := next(lines, None)) is None:
            return
        if not (first[1].lstrip().startswith("[") or first[1].strip() == "{"):
            for number, line in chain([first], lines):
                yield f"{self.name}, line {number}", self._parsed(line, number)
            return
        content, size = [first[1]], 0
        for _, line in self._text.lines:
            content.append(line)
            if (size := size + len(line)) > MAX_ARRAY:
                raise InputError(
                    f"{self.name} is past the limit of {MAX_ARRAY:,} characters for a JSON array; save it as JSON Lines"
                )
        value = self._parsed("\n".join(content), first[0])
        self._is_array = isinstance(value, list)
        for number, record in enumerate(value if self._is_array else [value], 1):
            yield f"{self.name}, item {number}", record

    def _parsed(self, content: str, line: int) -> Any:
        try:
            return json.loads(content)
        except json.JSONDecodeError as error:
            raise self._text.error(
                line + error.lineno - 1,
                f"not JSON at column {error.colno}: {error.msg}; expected one array, or an object on each line",
            ) from None
        except (RecursionError, ValueError):
            raise self._text.error(line, "the JSON is nested too deeply, or has a number that is too long") from None

    def _dumped(self, record: dict[str, Any]) -> str:
        try:
            with suppress(UnicodeError):
                (line := json.dumps(record, ensure_ascii=False, default=str)).encode(self._encoding)
                return line
            return json.dumps(record, default=str)
        except RecursionError:
            raise InputError(f"{self.name}: the JSON is nested too deeply to write back") from None


class PlainFile(JsonFile):
    """A file with a text on each line and no spans, which is written back as JSON."""

    format = "text"

    def _records(self) -> Iterator[tuple[str, Any]]:
        self._is_array = self._usual.key == records.LABEL_STUDIO  # That tool imports no JSON Lines.
        for number, line in self._text.lines:
            if line.strip():
                yield f"{self.name}, line {number}", {"text": line}
