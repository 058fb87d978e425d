"""Telling whether a table writes 1.5 or 1,5, where 1,500 could be either."""

from itertools import islice

import numpy as np

from margrave.features.tables.frame import Frame
from margrave.features.tables.numbers import parse_numbers

_SAMPLE = 1000


class DecimalMarks:
    """The decimal marks of one file's columns, as far as it has been read.

    A column shows its own mark by a cell such as 1,5, or else takes the one mark that the others show. `given` is the
    user's word, and `usual` is the mark to fall back on.
    """

    def __init__(self, given: str | None, usual: str | None, delimiter: str) -> None:
        self._given, self._usual, self._delimiter = given, usual, delimiter
        self._shown, self._marks = dict[str, str](), set[str]()

    @property
    def of_file(self) -> str | None:
        """The mark of the whole file, if that is known."""
        shown = set(self._marks)
        return self._given or (shown.pop() if len(shown) == 1 else None if shown else self._usual)

    def take_evidence(self, frame: Frame, names: list[str]) -> None:
        """Note the marks that some columns show."""
        for name in (name for name in names if name not in self._shown):
            cells = _with_marks(frame, name)
            points, commas = (np.isfinite(parse_numbers(cells, mark)).sum() for mark in ".,")
            if points != commas and 2 * max(points, commas) > len(cells):
                self._shown[name] = "." if points > commas else ","
                self._marks.add(self._shown[name])

    def of_column(self, frame: Frame, name: str) -> str:
        """Return a column's mark, and refuse to guess where that would change a number."""
        if mark := self._given or self._shown.get(name) or self.of_file:
            return mark
        cells = _with_marks(frame, name)
        if self._delimiter != ";" and not any("," in cell for cell in cells):
            return "."
        if not (cells and np.isfinite([parse_numbers(cells, mark) for mark in ".,"]).all()):
            return "."
        raise frame.error(
            frame.strings(name).strings().index(cells[0]),
            f"{name!r:.60} is {cells[0]!r:.40}, which may be a fraction or thousands; say which with --decimal",
        )


def _with_marks(frame: Frame, name: str) -> list[str]:
    return list(islice((cell for cell in frame.strings(name).values if "." in cell or "," in cell), _SAMPLE))
