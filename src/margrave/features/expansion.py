"""Applying a template to tokens that are rows of columns.

Values are numbered first, and rules are applied to the numbers. A string is built once for each distinct
feature, and not once for each token that has it.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import count, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.arrays import Ints
from margrave.errors import InputError
from margrave.features.labels import Place
from margrave.features.matrices import Matrix
from margrave.features.templates import Macro, Rule, Template
from margrave.features.vocabulary import Vocabulary


class _Coded(NamedTuple):
    """A string for each token: `values[codes]`."""

    codes: Ints
    values: NDArray[np.object_]


def as_columns(tokens: Iterable[Any], place: Place) -> list[tuple[str, ...]]:
    """Check tokens that are words or rows of strings, and give the columns."""
    rows = [(token,) if isinstance(token, str) else token for token in tokens]
    if set(map(type, rows)) <= {list, tuple, np.ndarray} and len(set(map(len, rows))) <= 1:
        columns = _transposed(rows)
        if all(set(map(type, column)) <= {str, np.str_} for column in columns) and (columns or not rows):
            return columns
    for index, row in enumerate(rows):
        if not (isinstance(row, list | tuple | np.ndarray) and len(row) and all(isinstance(v, str) for v in row)):
            raise InputError(f"{place(index)}: found {row!r:.60}; a template takes a word, or a list of strings")
        if len(row) != len(rows[0]):
            raise InputError(f"{place(index)}: {len(row)} columns, but earlier tokens have {len(rows[0])}")
    return _transposed(rows)


def _transposed(rows: list[Any]) -> list[tuple[str, ...]]:
    return [tuple(map(itemgetter(column), rows)) for column in range(len(rows[0]) if rows else 0)]


def expand(template: Template, columns: list[tuple[str, ...]], starts: Ints) -> tuple[Matrix, Vocabulary]:
    """A row for each token, with a 1 for each rule, and the names of the features."""
    if not columns:
        return Matrix((0, 0)), Vocabulary([])
    lacking = f"counted from 0, but the tokens have only {len(columns)}"
    template.check_columns(lambda column: lacking if column >= len(columns) else None)
    tokens, lengths = len(columns[0]), np.diff(starts)
    before = np.arange(tokens) - np.repeat(starts[:-1], lengths)
    after = np.repeat(lengths, lengths) - 1 - before

    @cache
    def viewed(view: str, column: int) -> _Coded:
        if view == "x":
            return _code(columns[column])
        plain = viewed("x", column)
        seen = _code([_view(view, value) for value in plain.values])
        return _Coded(seen.codes[plain.codes], seen.values)

    numbers: dict[str, int] = defaultdict(count().__next__)
    index_type = np.int32 if tokens * len(template.rules) < 2**31 else np.int64
    features = np.empty((tokens, len(template.rules)), index_type)
    for index, rule in enumerate(template.rules):
        parts = [_shifted(viewed(macro.view, macro.column), macro, before, after) for macro in rule.macros]
        codes, names = _apply(rule, parts, tokens)
        features[:, index] = np.fromiter(map(numbers.__getitem__, names), index_type)[codes]
    row_starts = np.arange(0, features.size + 1, len(template.rules), dtype=index_type)
    matrix = Matrix((np.ones(features.size), features.ravel(), row_starts), shape=(tokens, len(numbers)))
    return matrix, Vocabulary(list(numbers), columns=len(columns))


def _code(strings: Iterable[str]) -> _Coded:
    numbers: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, strings), np.int64)
    return _Coded(codes, np.array(list(numbers), object))


def _shifted(column: _Coded, macro: Macro, before: Ints, after: Ints) -> _Coded:
    """The column at the macro's offset. Past the ends are CRF++'s _B-1, _B-2, ... and _B+1, _B+2, ..."""
    reach, (sign, room) = abs(macro.offset), ("-", before) if macro.offset < 0 else ("+", after)
    padding = np.array([f"_B{sign}{distance}" for distance in range(1, reach + 1)], object)
    codes = np.where(room >= reach, np.roll(column.codes, -macro.offset), len(column.values) + reach - room - 1)
    return _Coded(codes, np.concatenate([column.values, padding]))


def _apply(rule: Rule, parts: list[_Coded], tokens: int) -> tuple[Ints, list[str]]:
    """The distinct features of one rule, and which of them each token has."""
    codes, names = np.zeros(tokens, np.int64), np.array([rule.texts[0]], object)
    for part, text in zip(parts, rule.texts[1:], strict=True):
        pairs, codes = np.unique(codes * len(part.values) + part.codes, return_inverse=True)
        names = names[pairs // len(part.values)] + part.values[pairs % len(part.values)] + np.array(text, object)
    return codes, names.tolist()


def _view(view: str, value: str) -> str:
    if view == "shape":
        return "".join(kind for kind, _ in groupby(filter(None, map(_kind, value))))
    if view == "lower":
        return value.lower()
    return value.lower()[: int(view[-1])] if view.startswith("prefix") else value.lower()[-int(view[-1]) :]


@lru_cache(2**14)
def _kind(character: str) -> str:
    """A letter's case or, where it has none, its script; 0 for a digit; nothing for an accent; else itself."""
    category = unicodedata.category(character)
    if category in ("Lo", "Lm"):
        return "<" + unicodedata.name(character, "LETTER").replace("-", " ").split()[0] + ">"
    return {"Lu": "A", "Lt": "A", "Ll": "a", "Nd": "0", "Mn": "", "Mc": "", "Me": ""}.get(category, character)
