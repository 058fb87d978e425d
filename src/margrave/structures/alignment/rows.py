"""An alignment as users write it: two rows of equal length, with gaps. In a string a gap is -, and in a list None."""

from collections.abc import Iterable
from typing import Any

from margrave.decoders.gotoh import FIRST_ALONE, PAIR, SECOND_ALONE
from margrave.errors import InputError
from margrave.features.labels import as_labels, distinct_labels, is_pair

Letters = str | list[Any]
Column = tuple[int, int, int]
"""One column of an alignment: how many letters of each sequence lie in or before it, and what it holds."""


def as_two(given: Any, what: str) -> tuple[Letters, Letters]:
    """Check and return a pair of sequences or of aligned rows. `what` names them in an error message."""
    if not is_pair(given):
        raise InputError(f"found {given!r:.60}; expected two {what}, each a string or a list")
    first, second = (_as_letters(each, f"one of the {what}") for each in given)
    return first, second


def _as_letters(given: Any, what: str) -> Letters:
    # Biopython's Seq and SeqRecord have this method, and write a gap as a string does.
    if isinstance(given, str) or hasattr(given, "reverse_complement"):
        return str(getattr(given, "seq", given))
    letters = as_labels(given, what)
    distinct_labels(letters, lambda index: f"position {index}")
    return letters


def gap_of(letters: Letters) -> str | None:
    """Return the mark of a gap in a row of this type: "-" in a string, and None in a list."""
    return "-" if isinstance(letters, str) else None


def check_rows(x: tuple[Letters, Letters], y: Any) -> tuple[Letters, Letters]:
    """Check that y aligns the two sequences x, and return its two rows."""
    rows = as_two(y, "rows")
    columns(rows)
    for which, sequence, row in zip(("first", "second"), x, rows, strict=True):
        if [letter for letter in row if letter != gap_of(row)] != list(sequence):
            raise InputError(f"without its gaps, the {which} row {row!r:.40} is not the sequence {sequence!r:.40}")
    return rows


def columns(rows: tuple[Letters, Letters]) -> list[Column]:
    """Return the columns of an alignment, without those of two gaps, which rows from a multiple alignment may have."""
    if len(rows[0]) != len(rows[1]):
        raise InputError(f"the aligned rows have {len(rows[0])} and {len(rows[1])} columns; expected equal lengths")
    found, i, j, gaps = [], 0, 0, list(map(gap_of, rows))
    for a, b in zip(*rows, strict=True):
        has_first, has_second = a != gaps[0], b != gaps[1]
        i, j = i + has_first, j + has_second
        if has_first or has_second:
            found.append((i, j, PAIR if has_first and has_second else FIRST_ALONE if has_first else SECOND_ALONE))
    return found


def paired(y: Any) -> set[Column]:
    """Return the columns of an alignment that pair two letters."""
    return {column for column in columns(as_two(y, "rows")) if column[2] == PAIR}


def write_rows(x: tuple[Letters, Letters], found: Iterable[Column]) -> tuple[Letters, Letters]:
    """Return the two aligned rows that the columns `found` make of the sequences x. This undoes `columns`."""
    first, second = x
    rows: tuple[list[Any], list[Any]] = ([], [])
    for i, j, holds in found:
        rows[0].append(gap_of(first) if holds == SECOND_ALONE else first[i - 1])
        rows[1].append(gap_of(second) if holds == FIRST_ALONE else second[j - 1])
    return _like(first, rows[0]), _like(second, rows[1])


def _like(sequence: Letters, row: list[Any]) -> Letters:
    return "".join(row) if isinstance(sequence, str) else row
