"""The names of features.

Any data with string features is first read against a vocabulary of its own, so that it can be checked and
split into folds without a model. It is then translated into the model's.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.features.matrices import Matrix
from margrave.features.spelling import other_spellings, warn_of_spelling
from margrave.features.strings import Index, Strings, chained, joined, pack, unpack
from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled

UNUSED = "\0unused"
"""What a model file has in place of the name of a feature that it leaves out. The feature's weights are all zero."""


class SavedNames(NamedTuple):
    """So many names that are still compressed, as a model file has them, and a function that yields them in runs."""

    size: int
    read: Callable[[], Iterable[list[str]]]

    def runs(self) -> Iterator[list[str]]:
        """Yield the names a few thousand at a time. Raise ValueError unless there are `size` of them."""
        count = 0
        for run in self.read():
            count += len(run)
            yield run
        if count != self.size:
            raise ValueError(f"there are not {self.size} names of features")


@dataclass(frozen=True)
class Vocabulary:
    """The names of a matrix's columns, and the shape of the tokens that they came from.

    A model's names are distinct, but for `UNUSED`. In the data's own, columns that share a name are one feature.
    """

    given: Strings | SavedNames
    """The names, which a `Predictor` leaves as they are in the model file."""

    vectors: dict[str, int] = field(default_factory=dict)
    """The size of each dense vector. Its elements are among the names."""

    columns: int = 0
    """How many columns a token has, where a template made the features."""

    @classmethod
    def of(cls, names: list[str], vectors: dict[str, int] | None = None, columns: int = 0) -> Self:
        """Return the vocabulary of the given names."""
        return cls(pack(names), vectors or {}, columns)

    @property
    def width(self) -> int:
        """Return the number of names."""
        return self.given.size

    @cached_property
    def strings(self) -> Strings:
        """Return the names, packed."""
        return self.given if isinstance(self.given, Strings) else chained(list(map(pack, self.given.runs())))

    @cached_property
    def names(self) -> list[str]:
        """Return the name of each column."""
        return unpack(self.strings)

    @cached_property
    def _index(self) -> Index:
        return Index(self.strings)

    def numbers_of(self, wanted: NDArray[np.bool]) -> dict[str, int]:
        """Return the column of each name that a mask marks, without compiled code or a list of all the names."""
        numbers, first = dict[str, int](), 0
        for run in self.given.runs() if isinstance(self.given, SavedNames) else [self.names]:
            own = wanted[first : first + len(run)]
            numbers.update(zip(compress(run, own.tobytes()), (own.nonzero()[0] + first).tolist(), strict=True))
            first += len(run)
        return numbers

    def unused(self) -> Ints:
        """Return the columns whose names a model file has left out."""
        (first,) = self._index.find(pack([UNUSED]))
        return np.flatnonzero(self._index.firsts == first)

    def count_features(self, matrix: Matrix) -> "FeatureCounts":
        """Count how often each feature occurs in a matrix whose columns this vocabulary names."""
        counts, order = np.zeros((2, self.width), np.int64)
        order = order[: _by_first_use(matrix.indices, Index(self.strings).firsts, counts, order)]
        return FeatureCounts(replace(self, given=joined(self.strings, order[None])), counts[order])

    def translate(self, matrix: Matrix, own: Self) -> Matrix:
        """Return a matrix whose columns `own` names, renumbered for this vocabulary. Unknown features are dropped."""
        self.check_tokens(own.vectors, own.columns)
        numbers, shape = self._index.find(own.strings).astype(matrix.indices.dtype), (matrix.shape[0], self.width)
        columns, starts = np.empty_like(matrix.indices), np.empty_like(matrix.indptr)
        _renumber(matrix.indices, matrix.indptr, numbers, columns, starts)
        alike = starts[-1] == matrix.nnz or matrix.data.strides == (0,)
        values = matrix.data[: starts[-1]] if alike else matrix.data[numbers[matrix.indices] >= 0]
        return Matrix((values, columns[: starts[-1]], starts), shape=shape)

    def warn_if_spelled_otherwise(self, own: Self) -> None:
        """Warn if a name in the data's `own` vocabulary is unknown here, but another spelling of it is known."""
        unknown = joined(own.strings, np.flatnonzero(self._index.find(own.strings) < 0)[None])
        others = other_spellings(unpack(unknown))
        for index in np.flatnonzero(self._index.find(pack(others)) >= 0)[:1]:
            warn_of_spelling(others[index])

    def state(self) -> dict[str, Any]:
        """Return the vocabulary's fields, for a model file."""
        return {"names": self.names, "vectors": self.vectors, "columns": self.columns}

    @classmethod
    def restore(cls, state: dict[str, Any], width: int) -> Self:
        """Rebuild a vocabulary from what `state` returned. Raise ValueError unless there are `width` names."""
        if callable(state["names"]):
            return cls(SavedNames(width, state["names"]), dict(state["vectors"]), int(state["columns"]))
        names = list(state["names"])
        if len(names) != width or set(map(type, names)) != {str}:
            raise ValueError(f"there are not {width} names of features")
        return cls.of(names, dict(state["vectors"]), int(state["columns"]))

    def check_tokens(self, vectors: dict[str, int], columns: int = 0) -> None:
        """Refuse tokens whose vectors have other sizes than the model's, or that have another number of columns."""
        if columns not in (0, self.columns):
            raise InputError(f"the tokens have {columns} columns, but the model's have {self.columns}")
        for key, size in vectors.items():
            if self.vectors.get(key, size) != size:
                raise InputError(f"the vector {key!r:.60} has {size} numbers, but the model's has {self.vectors[key]}")


@dataclass(frozen=True)
class FeatureCounts:
    """Distinct features and how often each occurs.

    They are in order of first use, which keeps the rare features of one sequence together in memory.
    """

    used: Vocabulary
    counts: Ints

    def __add__(self, later: Self) -> Self:
        first, second = self.used, later.used
        first.check_tokens(second.vectors)
        if len({first.columns, second.columns} - {0}) > 1:
            raise InputError(f"the tokens have {second.columns} columns, but earlier ones have {first.columns}")
        places = first._index.find(second.strings)
        new, counts = np.flatnonzero(places < 0), self.counts.copy()
        counts[places[places >= 0]] += later.counts[places >= 0]
        names = chained([first.strings, joined(second.strings, new[None])])
        used = Vocabulary(names, first.vectors | second.vectors, first.columns or second.columns)
        return type(self)(used, np.append(counts, later.counts[new]))

    def kept(self, min_count: int, previous: Vocabulary | None) -> Vocabulary:
        """Return a model's vocabulary: the names of `previous`, then the vectors' elements, then the frequent names.

        New names first take the places of unused ones, so that the same data gives the same vocabulary again.
        """
        used, known = self.used, previous or Vocabulary.of([])
        known.check_tokens(used.vectors)
        frequent = np.flatnonzero(self.counts >= min_count)
        elements = [name for key, size in sorted(used.vectors.items()) for name in element_names(key, size)]
        if not len(frequent) and not elements and not previous and used.width:
            raise InputError(f"no feature occurs {min_count} times; lower the minimum count")
        names = joined(used.strings, frequent[None]) if len(frequent) < used.width else used.strings
        if previous or elements:
            names = chained([known.strings, pack(elements), names])
            new, free = np.unique(Index(names).firsts), known.unused()
            new = new[new >= known.width]
            order = np.append(np.arange(known.width), new[len(free) :])
            order[free[: len(new)]] = new[: len(free)]
            names = joined(names, order[None])
        return Vocabulary(names, known.vectors | used.vectors, used.columns)


def only_used(names: list[str], used: NDArray[np.bool]) -> list[str]:
    """Return the names with `UNUSED` in place of each that is not used."""
    return [name if is_used else UNUSED for name, is_used in zip(names, used.tolist(), strict=True)]


def element_names(key: str, size: int) -> list[str]:
    """Return the names of a dense vector's elements."""
    return [f"{key}[{index}]" for index in range(size)]


@compiled
def _by_first_use(columns: Ints, features: Ints, counts: Ints, order: Ints) -> int:
    """Count the columns' features, write them into `order` as they first occur, and return how many there are."""
    found = 0
    for column in columns:
        feature = features[column]
        if not counts[feature]:
            order[found] = feature
            found += 1
        counts[feature] += 1
    return found


@compiled
def _renumber(columns: Ints, starts: Ints, numbers: Ints, new_columns: Ints, new_starts: Ints) -> None:
    """Give a CSR matrix's columns their `numbers`, and leave out those with -1."""
    end = new_starts[0] = 0
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            new_columns[end] = numbers[columns[entry]]
            end += new_columns[end] >= 0
        new_starts[row + 1] = end
