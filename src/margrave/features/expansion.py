"""Applying a template to tokens that are rows of columns.

In all but small inputs, values are numbered first, and rules are applied to the numbers.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.features.coded import Coded, coded
from margrave.features.feature_names import names_by_rule, outside_names, view_named
from margrave.features.labels import Place
from margrave.features.matrices import Matrix
from margrave.features.strings import Strings, chained, joined, pack
from margrave.features.templates import Macro, Rule, Template, parse_template
from margrave.features.vocabulary import Vocabulary
from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.threads import ahead

_TOKENS_WORTH_THREADS = 10_000

_FEW_TOKENS, _TOKENS_A_SEQUENCE = 600, 10
"""Naming every feature is quicker for up to so many tokens, where a sequence costs as much as some more."""


def as_columns(tokens: Iterable[Any], place: Place) -> list[Coded]:
    """Check that the tokens are words or rows of strings, and return their columns."""
    rows = list(tokens)
    kinds = set(map(type, rows))
    if all(issubclass(kind, str) for kind in kinds):
        return [coded(rows)] if rows else []
    # The tokens lie all over memory, so the usual ones are checked by their distinct values alone.
    if kinds <= {list, tuple} and len(set(map(len, rows))) == 1:
        with suppress(TypeError):
            columns = _code_rows(rows)
            if columns and all(isinstance(value, str) for column in columns for value in column.values):
                return columns
    rows = [(row,) if isinstance(row, str) else row for row in rows]
    for index, row in enumerate(rows):
        if not (isinstance(row, list | tuple | np.ndarray) and len(row) and all(isinstance(v, str) for v in row)):
            raise InputError(f"{place(index)}: found {row!r:.60}; a template takes a word, or a list of strings")
        if len(row) != len(rows[0]):
            raise InputError(f"{place(index)}: {len(row)} columns, but earlier tokens have {len(rows[0])}")
    return _code_rows(rows)


def _code_rows(rows: list[Any]) -> list[Coded]:
    width, fields = len(rows[0]), list(chain.from_iterable(rows))
    return [coded(fields[column::width]) for column in range(width)]


def expand(template: Template, columns: list[Coded], starts: Ints) -> tuple[Matrix, Vocabulary]:
    """Return a template's features, as a row for each token with a 1 for each rule, and the features' names."""
    if not columns:
        return Matrix((0, 0)), Vocabulary.of([])
    template.check_width(len(columns))
    is_small = len(columns[0].codes) + _TOKENS_A_SEQUENCE * len(starts) <= _FEW_TOKENS
    features, names = (_name_each if is_small else _number_first)(template, columns, starts)
    row_starts = np.arange(0, features.size + 1, len(template.rules), dtype=features.dtype)
    matrix = Matrix((np.broadcast_to(1.0, features.size), features.ravel(), row_starts), (len(features), names.size))
    return matrix, Vocabulary(names, columns=len(columns))


def compile_expansion() -> None:
    """Compile what only a large input needs."""
    _number_first(parse_template("U:%x[0,0]"), [coded(["word"])], np.arange(2))


def _name_each(template: Template, columns: list[Coded], starts: Ints) -> tuple[NDArray[Any], Strings]:
    """Return which feature each token has by each rule, and the features' names, among which there are repeats."""
    listed, names = [column.strings() for column in columns], list[str]()
    for start, end in pairwise(starts.tolist()):
        names += chain(*zip(*names_by_rule(template, [column[start:end] for column in listed]), strict=True))
    return np.arange(len(names), dtype=np.int32).reshape(-1, len(template.rules)), pack(names)


def _number_first(template: Template, columns: list[Coded], starts: Ints) -> tuple[NDArray[Any], Strings]:
    """Do what `_name_each` does, but build a name only once for each distinct feature of a rule."""
    tokens, lengths = len(columns[0].codes), np.diff(starts)
    before = np.arange(tokens) - np.repeat(starts[:-1], lengths)
    after = np.repeat(lengths, lengths) - 1 - before

    @cache
    def viewed(view: str, column: int) -> Coded:
        return columns[column] if view == "x" else columns[column].mapped(view_named(view))

    @cache
    def packed(view: str, column: int) -> Strings:
        return pack(viewed(view, column).values)

    @cache
    def shifted(macro: Macro) -> tuple[Ints, Strings]:
        reach, space = abs(macro.offset), before if macro.offset < 0 else after
        values, outside = packed(macro.view, macro.column), np.flatnonzero(space < reach)
        codes = np.roll(viewed(macro.view, macro.column).codes, -macro.offset)
        codes[outside] = values.size + reach - space[outside] - 1
        return codes, chained([values, pack(outside_names(macro.offset))])

    index_type = np.int32 if tokens * len(template.rules) < 2**31 else np.int64
    features, names, width = np.empty((len(template.rules), tokens), index_type), [], 0
    jobs = [(rule, list(map(shifted, rule.macros))) for rule in template.rules]
    each = ahead if tokens > _TOKENS_WORTH_THREADS else map
    for index, (codes, own) in enumerate(each(lambda job: _apply(job[0], job[1], tokens), jobs)):
        np.add(codes, width, out=features[index], casting="same_kind")
        names.append(own)
        width += own.size
    return features.T, chained(names)


def _apply(rule: Rule, macros: list[tuple[Ints, Strings]], tokens: int) -> tuple[Ints, Strings]:
    """Return which of a rule's features each token has, and their names, given each macro's codes and values."""
    codes, (keys, users), found = np.zeros(tokens, np.int64), np.zeros((2, tokens), np.int64), 1
    for own, values in macros:
        table = np.zeros(2 << min(tokens, found * values.size).bit_length(), np.int32)
        found = _refine(codes, own, values.size, table, keys, users)

    pool = [pack(rule.texts), *(values for _, values in macros)]
    pieces, first = np.empty((2 * len(macros) + 1, found), np.int64), len(rule.texts)
    pieces[::2] = np.arange(first)[:, None]
    for row, (own, values) in zip(pieces[1::2], macros, strict=True):
        row[:] = first + own[users[:found]]
        first += values.size
    return codes, joined(chained(pool), pieces)


@compiled
def _refine(codes: Ints, more: Ints, choices: int, table: NDArray[np.int32], keys: Ints, users: Ints) -> int:
    """Overwrite `codes` with a number for each distinct pair (codes[i], more[i]), and return how many there are.

    The values of `more` are below `choices`. `table` is an empty hash table, and `users` gets the first token of each
    pair.
    """
    found, mask = 0, len(table) - 1
    for token in range(len(codes)):
        key = codes[token] * choices + more[token]
        slot = (key * 0x2545F4914F6CDD1D >> 32) & mask
        while table[slot] and keys[table[slot] - 1] != key:
            slot = (slot + 1) & mask
        if not table[slot]:
            keys[found], users[found], table[slot] = key, token, found + 1
            found += 1
        codes[token] = table[slot] - 1
    return found
