"""CSV and TSV files: finding the separator and the row of headings, and reading and writing rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from margrave.errors import NoExamples
from margrave.features.coded import coded
from margrave.features.spelling import simplified
from margrave.features.tables.frame import Frame
from margrave.formats.text import MAX_LINE, Line, Text

DELIMITERS = ",;\t|"
MAX_COLUMNS = 2**16
_OPENING = 100
_NUMBER = re.compile(r"[-+][0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]+)?")
_FORMULA = re.compile(r"'*\s*[-=+@＝＋－＠]|[\t\r]")


class TableRows(NamedTuple):
    """Some rows of a file: their cells as they were written, and the same as columns."""

    cells: list[list[str]]
    frame: Frame


class _Guess(NamedTuple):
    """A separator, and the place of the headings under it. The best guess is the greatest."""

    wanted: int
    agreeing: float
    is_usual: bool
    width: int
    delimiter: str
    line: int


class TableFile:
    """An open table. Its headings are the first row that has the most of the `wanted` names; a title may lie above.

    Where it has no headings, the columns are named by their numbers from 0. `usual` is the separator to prefer.
    """

    def __init__(self, text: Text, wanted: list[str], has_headings: bool = True, usual: str = ",") -> None:
        csv.field_size_limit(MAX_LINE)
        lines = iter(text.lines)
        opening = list(islice(lines, _OPENING))
        names = set(map(simplified, wanted if has_headings else []))
        guesses = [guess for each in DELIMITERS if (guess := _guess(opening, each, names, usual))]
        if not guesses:
            raise NoExamples(f"{text.name} has no examples")
        best = max(guesses)
        self.name, self.delimiter, self._text = text.name, best.delimiter, text
        first_line = best.line if has_headings else 0
        self.title = next(
            (line for number, line in opening if number < first_line and line.strip(DELIMITERS + " ")), ""
        )
        self._rows = self._parse(chain((line for line in opening if line[0] >= first_line), lines))
        line, first = next(self._rows, (0, [""]))
        if len(first) > MAX_COLUMNS:
            raise text.error(line, f"{len(first):,} columns is past the limit of {MAX_COLUMNS:,}; use svmlight")
        self.headings = first if has_headings else []
        self.names = [cell.strip() or f"Unnamed: {at}" for at, cell in enumerate(self.headings)]
        if not has_headings:
            self.names, self._rows = list(map(str, range(len(first)))), chain([(line, first)], self._rows)
        for name in [name for name, count in Counter(self.names).items() if count > 1][:1]:
            raise text.error(line, f"two columns are named {name!r:.60}; rename one, or say --no-header")

    def batches(self, size: float) -> Iterator[TableRows]:
        """Yield the rows, about `size` characters at a time. Empty rows are left out, and so are repeated headings."""
        rows, lines, held, width = list[list[str]](), list[int](), 0, len(self.names)
        for line, row in self._rows:
            if len(row) < width and all(not heading.strip() for heading in self.headings[len(row) :] or ["named"]):
                row += [""] * (width - len(row))
            if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
                raise self._text.error(
                    line,
                    f"{len(row)} cell{'s' * (len(row) > 1)}, but the table has {width} columns; "
                    f"a cell that holds {self.delimiter!r} or a line break must be in double quotes, and every column "
                    "needs a heading (in R, write.table needs row.names=FALSE)",
                )
            if row != self.headings:
                rows.append(row if len(row) == width else row[:width])
                lines.append(line)
                if (held := held + width + sum(map(len, row))) >= size:
                    yield self._as_rows(rows, lines)
                    rows, lines, held = [], [], 0
        if rows:
            yield self._as_rows(rows, lines)

    def line(self, cells: list[str]) -> str:
        """Return a row as this file writes it."""
        line = io.StringIO()
        csv.writer(line, delimiter=self.delimiter).writerow(cells)
        return line.getvalue().removesuffix("\r\n")

    def _parse(self, lines: Iterator[Line]) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that has anything in it, with its first line."""
        numbers: list[int] = []

        def noted() -> Iterator[str]:
            quotes = 0
            for number, line in lines:
                quotes = line.count('"') + (quotes if numbers else 0)
                numbers.append(number)
                ends_in_quote = quotes % 2 == 0 and line.rstrip(" ").endswith('"')
                yield (line.rstrip(" ") if ends_in_quote else line) + "\n"

        try:
            for row in csv.reader(noted(), delimiter=self.delimiter, skipinitialspace=True, strict=True):
                if "".join(row).strip():
                    yield numbers[0], row
                numbers.clear()
        except csv.Error as error:
            raise self._text.error(
                numbers[0],
                f"a cell opens with a double quote, but does not end with one ({error}); "
                'put the whole cell in quotes, and write each " inside it twice',
            ) from None

    def _as_rows(self, rows: list[list[str]], lines: list[int]) -> TableRows:
        columns = (coded(cells).mapped(str.strip) for cells in zip(*rows, strict=True))
        return TableRows(
            rows, Frame(dict(zip(self.names, columns, strict=True)), np.array(lines), f"{self.name}, line")
        )


def _guess(opening: list[Line], delimiter: str, wanted: set[str], usual: str) -> _Guess | None:
    reader, rows, done = (
        csv.reader((line + "\n" for _, line in opening), delimiter=delimiter, skipinitialspace=True),
        [],
        0,
    )
    with suppress(csv.Error):
        for row in reader:
            if re.search(rf"[^\s{DELIMITERS}]", "".join(row)):
                rows.append((opening[done][0], row))
            done = reader.line_num
    if not rows:
        return None
    widths = Counter(len(row) for _, row in rows)
    width = max(widths, key=lambda each: (widths[each], each))

    def merit(row: list[str]) -> tuple[int, bool]:
        return len(wanted.intersection(map(simplified, row))), 2 * sum(map(bool, map(str.strip, row))) > width - 1

    line, headings = max(rows, key=lambda pair: merit(pair[1]))
    return _Guess(
        merit(headings)[0],
        widths[width] / len(rows) * (len(headings) > 1 < width),
        delimiter == usual,
        width,
        delimiter,
        line,
    )


def as_text_cell(text: str) -> str:
    """Return a cell that no spreadsheet takes for a formula: with an apostrophe before it, where it needs one."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def from_text_cell(cell: str) -> str:
    """Return the text that `as_text_cell` made a cell of."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
