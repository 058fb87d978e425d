"""The names of features.

Any data with string features is first read against a vocabulary of its own, so that it can be checked and
split into folds without a model. It is then translated into the model's.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from margrave.arrays import Ints
from margrave.compiling import kernel
from margrave.errors import InputError
from margrave.features.matrices import Matrix


@dataclass(frozen=True)
class Vocabulary:
    """The distinct names of a matrix's columns, and the shape of the tokens that they came from."""

    names: list[str]

    vectors: dict[str, int] = field(default_factory=dict)
    """The size of each dense vector. Its elements are among the names."""

    columns: int = 0
    """How many columns a token has, where a template made the features."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The column of each name."""
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def kept(self, matrix: Matrix, min_count: int, previous: Self | None) -> Self:
        """The vocabulary of a model trained on `matrix`: that of `previous`, then vectors, then frequent names.

        Those come in order of first use, which keeps the rare features of one sequence together in memory.
        """
        if previous is not None:
            previous._check_vectors(self)
        order = np.empty(len(self.names), np.int64)
        order = order[: _by_first_use(matrix.indices, np.zeros(len(order), np.int64), min_count, order)]
        elements = [name for key, size in sorted(self.vectors.items()) for name in element_names(key, size)]
        frequent = [self.names[column] for column in order.tolist()]
        if not frequent and not elements and not previous and matrix.nnz:
            raise InputError(f"no feature occurs {min_count} times; lower the minimum count")
        names, vectors = (previous.names, previous.vectors) if previous else ([], {})
        return type(self)(list(dict.fromkeys(names + elements + frequent)), vectors | self.vectors, self.columns)

    def translate(self, matrix: Matrix, own: Self) -> Matrix:
        """A matrix whose columns are named by `own`, with the columns of this vocabulary. The others are dropped."""
        self._check_vectors(own)
        if own.columns not in (0, self.columns):
            raise InputError(f"the tokens have {own.columns} columns, but the model's have {self.columns}")
        numbers = np.fromiter(map(self.numbers.get, own.names, repeat(-1)), np.int32, len(own.names))
        columns = numbers[matrix.indices]
        known, shape = columns >= 0, (matrix.shape[0], len(self.names))
        if known.all():
            return Matrix((matrix.data, columns, matrix.indptr), shape=shape)
        starts = matrix.indptr - np.searchsorted(np.flatnonzero(~known), matrix.indptr).astype(matrix.indptr.dtype)
        return Matrix((matrix.data[known], columns[known], starts), shape=shape)

    def state(self) -> dict[str, Any]:
        """The fields, for a model file."""
        return {"names": self.names, "vectors": self.vectors, "columns": self.columns}

    @classmethod
    def restore(cls, state: dict[str, Any], width: int) -> Self:
        """The inverse of `state`. It raises ValueError unless there are `width` names."""
        vocabulary = cls(list(state["names"]), dict(state["vectors"]), int(state["columns"]))
        if len(vocabulary.names) != width or set(map(type, vocabulary.names)) != {str}:
            raise ValueError(f"there are not {width} names of features")
        return vocabulary

    def _check_vectors(self, other: Self) -> None:
        for key, size in other.vectors.items():
            if self.vectors.get(key, size) != size:
                raise InputError(f"the vector {key!r:.60} has {size} numbers, but the model's has {self.vectors[key]}")


def element_names(key: str, size: int) -> list[str]:
    """The names of a dense vector's elements."""
    return [f"{key}[{index}]" for index in range(size)]


@kernel
def _by_first_use(columns: Ints, counts: Ints, min_count: int, order: Ints) -> int:
    """Write into `order` the columns that occur `min_count` times, and return how many. `counts` starts at zero."""
    for column in columns:
        counts[column] += 1
    found = 0
    for column in columns:
        if counts[column] >= min_count:
            order[found], counts[column] = column, 0
            found += 1
    return found
