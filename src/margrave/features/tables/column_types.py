"""Telling whether a column holds numbers, categories or free text."""

import re
import warnings
from collections.abc import Callable

import numpy as np

from margrave.features.coded import Coded
from margrave.features.tables.frame import CATEGORY, IGNORE, NUMBER, TEXT, Frame, find_column
from margrave.features.tables.numbers import parse_numbers
from margrave.features.words import split_text
from margrave.runtime.arrays import Floats

Advice = Callable[[str, str], str]
"""A function from a column's name and a type to the words by which a user asks for that type."""

_NAME_OF_AN_ID = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid|index|idx|key)|row\W?(?:no|num|number)?|no\.?|#|unnamed: \d+)|.*[a-z]I[dD]"
)
_WITH_A_UNIT = re.compile(r"[-+(]?[$€£¥₹] ?-?[\d.,]+\)?|[-+]?[\d.,]+ ?[%$€£¥₹]|\([\d.,]+\)")
_DATE = re.compile(r"\d{1,4}([-./])\d\d?\1\d{1,4}(?:$|[ T])")
_SAMPLE, _ENOUGH_ROWS, _MANY_VALUES = 200, 10, 20


def in_python(name: str, kind: str) -> str:
    """Return the `Advice` for a user of the library."""
    return f"column_types={{{name!r:.60}: {kind!r}}}"


def column_types(frame: Frame, known: dict[str, str], advice: Advice, decimal: Callable[[str], str]) -> dict[str, str]:
    """Return the type of every column: as the user has said, as it is `known` to a model, or else as its cells show.

    `decimal` gives the decimal mark of a column of strings.
    """
    names = frame.columns
    given = {name: kind for name, kind in frame.types.items() if name in names or not kind == known.get(name) == IGNORE}
    said = {find_column(name, names, "the table"): kind for name, kind in given.items()}
    return {name: said.get(name) or known.get(name) or _judge(frame, name, advice, decimal) for name in names}


def _judge(frame: Frame, name: str, advice: Advice, decimal: Callable[[str], str]) -> str:
    if not isinstance(column := frame.columns[name], Coded):
        return _judge_numbers(name, column, advice)
    column = column.compact()
    values = parse_numbers(column.values, decimal(name))
    numbers, distinct = values[column.codes], int(np.isfinite(values).sum())
    others = np.flatnonzero(np.isinf(numbers))
    if not len(others):
        return IGNORE if not distinct else _judge_numbers(name, numbers, advice)
    share, odd = np.isfinite(numbers).sum() / (~np.isnan(numbers)).sum(), column.values[column.codes[others[0]]]
    cells = [cell for cell in column.values if cell]
    sample = cells[:: len(cells) // _SAMPLE + 1]
    if (share >= 0.9 and distinct >= _ENOUGH_ROWS) or 2 * sum(
        bool(_WITH_A_UNIT.fullmatch(cell)) for cell in sample
    ) > len(sample):
        raise frame.error(
            others[0],
            f"{name!r:.60} is {odd!r:.40}, in a column that looks like numbers; write a plain number or leave the cell "
            f"empty, or give {advice(name, CATEGORY)}",
        )
    if share > 0.5:
        _warn(f"the column {name!r:.60} is mostly numbers, but is read as categories because it has {odd!r:.40}")
        return CATEGORY
    filled = int(np.count_nonzero(np.array(list(map(bool, column.values)))[column.codes]))
    if 2 * len(cells) > filled and np.mean(list(map(_count_words, sample))) >= 2.5:
        return TEXT
    if 2 * len(cells) > filled >= _ENOUGH_ROWS and all(map(_DATE.match, sample)):
        _warn(f"the column {name!r:.60} has dates, which are read as categories; to use their order, make them numbers")
        return CATEGORY
    if len(cells) == len(numbers) >= _ENOUGH_ROWS or (len(cells) == len(numbers) and _NAME_OF_AN_ID.fullmatch(name)):
        return _as_id(name, CATEGORY, advice)
    if 2 * len(cells) > filled and len(cells) > _MANY_VALUES:
        _warn(
            f"the column {name!r:.60} is read as categories, but most occur once, as ids do; "
            f"give {advice(name, IGNORE)}, or {advice(name, TEXT)}"
        )
    return CATEGORY


def _judge_numbers(name: str, numbers: Floats, advice: Advice) -> str:
    if np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all() and len(np.unique(numbers)) == len(numbers):
        counts_rows = len(numbers) >= _ENOUGH_ROWS and numbers.max() < numbers.min() + 2 * len(numbers)
        if counts_rows or _NAME_OF_AN_ID.fullmatch(name):
            return _as_id(name, NUMBER, advice)
    return NUMBER


def _as_id(name: str, kind: str, advice: Advice) -> str:
    """Warn of a column with a new value in every row. It is left out only if its name too is that of an id."""
    if _NAME_OF_AN_ID.fullmatch(name):
        _warn(f"the column {name!r:.60} looks like an id, and is left out; to use it, give {advice(name, kind)}")
        return IGNORE
    _warn(f"the column {name!r:.60} looks like an id, but is used; to leave it out, give {advice(name, IGNORE)}")
    return kind


def _count_words(cell: str) -> float:
    """Return about how many words a cell has. A character of a script without spaces is half a word."""
    tokens = split_text(cell[:1000])
    spaced = sum(any(map(str.isalpha, word)) for word in cell[:1000].split())
    return max(spaced, sum(len(token) == 1 and token.isalpha() and token > "\u0e00" for token in tokens) / 2)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)
