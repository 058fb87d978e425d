"""Scoring rows of features against only the weights that are not zero."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from margrave.features.matrices import Entries
from margrave.features.spelling import other_spellings, warn_of_spelling
from margrave.features.vocabulary import Vocabulary
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.sparse_weights import SPELLED_SHARE, is_better_sparse
from margrave.vectors import Vector
from margrave.weights.layout import WeightLayout

UNKNOWN = -1
"""The number of a feature that has no weights."""

_PRODUCTS_AT_ONCE, _MOST_SPREAD = 2**18, 4

_CALLS_FOR_A_TABLE = 256
"""A table of the weights takes about as long to make as it saves in so many calls."""


class FeatureWeights:
    """The weights of a layout's first blocks, which have a row for each feature, as a list for each row."""

    def __init__(self, layout: WeightLayout, w: Vector, *blocks: str) -> None:
        self.width, height = (
            len(layout.blocks[blocks[0]].columns),
            sum(len(layout.blocks[name].rows) for name in blocks),
        )
        indices = w.indices[: w.indices.searchsorted(height * self.width)].astype(np.uint32)
        rows = indices // np.uint32(self.width)
        self._columns, self._values = indices - rows * np.uint32(self.width), w.values
        self.counts = np.bincount(rows, minlength=height + 1).astype(np.int32)
        """How many weights each feature has. The last entry is that of `UNKNOWN`."""
        self._ends = self.counts.cumsum(dtype=np.uint32)
        self._calls = 0
        is_sparse = is_better_sparse(layout.sparse_blocks, len(w.values))
        self._is_listed = self.counts < SPELLED_SHARE * self.width if is_sparse else None

    def scores(self, entries: Entries, count: int) -> Floats:
        """Return what `score_rows` does for so many rows. Each row's entries count in the order in which they come."""
        rows, features, values = entries
        if self._is_listed is not None:
            order = np.argsort(self._is_listed[features], kind="stable")
            rows, features, values = rows[order], features[order], values[order]
        scores, step = np.zeros(count * self.width), max(_PRODUCTS_AT_ONCE // self.width, 1)
        for first in range(0, len(rows), step):
            own = slice(first, first + step)
            counts = self.counts[features[own]]
            ends = counts.cumsum()
            at = (self._ends[features[own]] - ends).repeat(counts) + np.arange(ends[-1])
            cells = (rows[own] * self.width).repeat(counts) + self._columns[at]
            np.add.at(scores, cells, values[own].repeat(counts) * self._values[at])
        return scores.reshape(count, self.width)

    def scores_of_indicators(self, features: Ints) -> Floats:
        """Return `scores` for rows whose values are all 1. Each column of `features` lists the features of one row."""
        count = features.shape[1]
        self._calls += 1
        if self._calls <= _CALLS_FOR_A_TABLE or self._table is None or features.size * self.width > _PRODUCTS_AT_ONCE:
            rows = np.arange(features.size) % count
            return self.scores(Entries(rows, features.ravel(), np.ones(features.size)), count)
        table, row_of = self._table
        return np.add.reduce(table.take(row_of.take(features), 0), 0)

    @cached_property
    def _table(self) -> tuple[Floats, NDArray[np.uint32]] | None:
        """The weights as a table, and each feature's row in it; or None if it would be mostly zeros.

        Row 0 is all zeros. With one column, NumPy would add the rows in another order, and round otherwise.
        """
        used = np.flatnonzero(self.counts)
        if self._is_listed is not None or self.width < 2 or len(used) * self.width > _MOST_SPREAD * len(self._columns):
            return None
        table, row_of = np.zeros((len(used) + 1, self.width)), np.zeros(len(self.counts), np.uint32)
        row_of[used] = np.arange(1, len(table), dtype=np.uint32)
        cells = (row_of[used] * np.uint32(self.width)).repeat(self.counts[used])
        cells += self._columns
        table.ravel()[cells] = self._values[: len(cells)]
        return table, row_of


class KnownNames:
    """The numbers of the string features that have any weight."""

    def __init__(self, vocabulary: Vocabulary, weights: FeatureWeights, composes_text: bool) -> None:
        self._numbers, self._composes_text = vocabulary.numbers_of(weights.counts > 0), composes_text

    def find(self, names: Iterable[str]) -> Ints:
        """Return the number of each name, or `UNKNOWN`."""
        return np.fromiter(self.each(names), np.int64)

    def each(self, names: Iterable[str]) -> Iterator[int]:
        """Yield what `find` returns."""
        if not self._composes_text:
            names = list(names)
            unknown = [name for name in names if not (name.isascii() or name in self._numbers)]
            for other in [other for other in other_spellings(unknown) if other in self._numbers][:1]:
                warn_of_spelling(other)
        return map(self._numbers.get, names, repeat(UNKNOWN))

    def warn_of_none(self, name: str) -> None:
        """Warn that some input has none of these features."""
        if such := next(reversed(self._numbers), None):
            message = f"{name} has no feature that the model knows; the model's are such as {such!r:.60}"
            warnings.warn(message, stacklevel=1)


def block_of(layout: WeightLayout, w: Vector, name: str) -> Floats:
    """Return what `layout.matrix` does."""
    rows, columns = map(len, layout.blocks[name])
    own = slice(*w.indices.searchsorted([layout.starts[name], layout.starts[name] + rows * columns]))
    block = np.zeros(rows * columns)
    block[w.indices[own] - layout.starts[name]] = w.values[own]
    return block.reshape(rows, columns)


def by_codes(by_column: Floats, codes: Rows) -> Floats:
    """Return the score of each label, which adds up the columns of its code, as (rows, labels)."""
    starts, values = codes.starts.astype(np.int64), codes.all_values()
    lengths, scores = np.diff(starts), np.zeros((len(by_column), len(starts) - 1))
    for place in range(lengths.max()):
        labels = np.flatnonzero(lengths > place)
        scores[:, labels] += values[starts[labels] + place] * by_column[:, codes.positions[starts[labels] + place]]
    return scores
