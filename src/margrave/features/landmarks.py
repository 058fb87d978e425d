"""A random sample of the distinct rows of the training data.

The sample is the rows with the lowest hashes. So it needs no seed, and does not depend on the order of the rows or on
their shards.
"""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from margrave.features.matrices import Matrix
from margrave.features.tables.frame import Frame, as_frame
from margrave.features.vocabulary import Vocabulary
from margrave.runtime.arrays import batches

Hashes = NDArray[np.uint64]

_ENTRIES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Sample:
    """A sample of up to `size` rows, plus one that shows that some were left out. A row is its columns and values."""

    size: int
    rows: dict[int, tuple[Any, Any]]

    @classmethod
    def of(cls, matrix: Matrix, own: Vocabulary | None, size: int) -> Self:
        """Return the sample of a matrix's rows. If the matrix has its `own` vocabulary, columns are known by name."""
        names = own.names if own else None
        hashes, firsts = np.unique(_row_hashes(matrix, names), return_index=True)
        rows = {}
        for key, row in zip(hashes[: size + 1].tolist(), firsts.tolist(), strict=False):
            entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
            columns = matrix.indices[entries].copy()
            rows[key] = [names[column] for column in columns] if names else columns, matrix.data[entries].copy()
        return cls(size, rows)

    @classmethod
    def of_table(cls, frame: Frame, size: int) -> Self:
        """Return the sample of a table's rows, as their cells, since the features are not yet known."""
        names = sorted(frame.columns)
        each = zip(*(frame.strings(name).strings() for name in names), strict=True)
        rows = {int.from_bytes(blake2b(ascii(cells).encode(), digest_size=8).digest()): cells for cells in each}
        return cls(size, {key: (names, rows[key]) for key in sorted(rows)[: size + 1]})

    def as_table(self) -> Frame:
        """Return the rows of a sample that `of_table` made."""
        return as_frame([dict(zip(*row, strict=True)) for row in self.rows.values()], None)

    def __add__(self, other: Self) -> Self:
        rows = other.rows | self.rows
        return type(self)(self.size, {key: rows[key] for key in sorted(rows)[: self.size + 1]})

    def hashes(self) -> list[int]:
        """Return the hashes of the sampled rows, in the order that `matrix` gives the rows."""
        return list(self.rows)[: self.size]

    def matrix(self, width: int, vocabulary: Vocabulary | None) -> Matrix:
        """Return the sampled rows as a matrix with a model's columns."""
        columns, values = zip(*map(self.rows.__getitem__, self.hashes()), strict=True)
        data, starts = np.concatenate(values), np.cumsum([0, *map(len, values)])
        if vocabulary:
            own = Vocabulary.of([name for names in columns for name in names])
            matrix = vocabulary.translate(Matrix((data, np.arange(own.width), starts), (len(values), own.width)), own)
        else:
            matrix = Matrix((data, np.concatenate(columns), starts), (len(values), width))
        return _tidy(matrix)


def _tidy(matrix: Matrix) -> Matrix:
    matrix = matrix.copy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _row_hashes(matrix: Matrix, names: list[str] | None) -> Hashes:
    if names:
        digests = b"".join(blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest() for name in names)
        keys, numbers = np.unique(np.frombuffer(digests, "<u8"), return_inverse=True)
    hashes = np.empty(matrix.shape[0], np.uint64)
    for rows in batches(np.arange(len(hashes)), _ENTRIES_AT_ONCE * len(hashes) // (matrix.nnz + 1) + 1):
        some = matrix[rows]
        if names:
            some = Matrix((some.data, numbers[some.indices], some.indptr), some.shape)
        some = _tidy(some)
        columns = keys[some.indices] if names else some.indices.astype(np.uint64)
        sums = np.zeros(some.nnz + 1, np.uint64)
        np.cumsum(_mixed(_mixed(columns) ^ some.data.view(np.uint64)), out=sums[1:])
        hashes[rows] = _mixed(np.diff(sums[some.indptr]))
    return hashes


def _mixed(values: Hashes) -> Hashes:
    """Return the values scrambled by one step of SplitMix64 (Steele, Lea and Flood 2014)."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values
