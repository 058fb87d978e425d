"""Batches of sparse vectors, which hold the parts of outputs and the terms of cuts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from margrave.runtime.arrays import Floats, Ints, runs
from margrave.runtime.compiling import compiled
from margrave.runtime.sorting import sort_pairs


class SparseVectors(NamedTuple):
    """Vector j has `values[e]` at `indices[e]`, for each e in `starts[j]:starts[j + 1]`.

    The values of a repeated index add up. A vector is *tidy* if its indices ascend and none repeats. The arrays may
    have spare capacity after the last vector.
    """

    starts: Ints
    indices: Ints
    values: Floats

    def indices_of(self, vector: int) -> Ints:
        """Return a view of one vector's indices."""
        return self.indices[self.starts[vector] : self.starts[vector + 1]]

    def repeated(self, vector: int) -> Ints:
        """Return the indices of a vector of counts, each as many times as its count."""
        counts = self.values[self.starts[vector] : self.starts[vector + 1]]
        return np.repeat(self.indices_of(vector), counts.astype(np.int64))

    def select(self, chosen: Ints) -> "SparseVectors":
        """Return a copy of some of the vectors."""
        lengths = self.starts[chosen + 1] - self.starts[chosen]
        entries = runs(self.starts[chosen], lengths)
        return make_vectors(lengths, self.indices[entries], self.values[entries])


def empty_vectors(count: int, capacity: int) -> SparseVectors:
    """Return `count` empty vectors, with space for `capacity` entries between them."""
    return SparseVectors(np.zeros(count + 1, np.int64), np.empty(capacity, np.int64), np.empty(capacity))


def make_vectors(lengths: ArrayLike, indices: Ints, values: ArrayLike | None = None) -> SparseVectors:
    """Return vectors of these lengths, from entries that lie end to end. Values are 1 unless they are given."""
    starts = np.zeros(np.size(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:], dtype=np.int64)
    given = np.ones(len(indices)) if values is None else np.require(values, np.float64, ["C", "W"])
    return SparseVectors(starts, np.require(indices, np.int64, ["C", "W"]), given)


def from_lists(lists: Sequence[Ints], values: Sequence[Floats] | None = None) -> SparseVectors:
    """Return a vector for each array of indices."""
    indices = np.concatenate([np.zeros(0, np.int64), *lists])
    return make_vectors(list(map(len, lists)), indices, values and np.concatenate(values))


def join_vectors(batches: Sequence[SparseVectors]) -> SparseVectors:
    """Return the vectors of several batches, in their order."""
    if len(batches) == 1:
        return batches[0]
    batches = [empty_vectors(0, 0), *batches]
    return make_vectors(
        np.concatenate([np.diff(batch.starts) for batch in batches]),
        np.concatenate([batch.indices[: batch.starts[-1]] for batch in batches]),
        np.concatenate([batch.values[: batch.starts[-1]] for batch in batches]),
    )


def tidy(vectors: SparseVectors) -> SparseVectors:
    """Make every vector tidy in place, and return them without spare capacity."""
    _tidy(vectors)
    end = vectors.starts[-1]
    return SparseVectors(vectors.starts, vectors.indices[:end], vectors.values[:end])


@compiled
def put(vectors: SparseVectors, end: int, index: int, value: float) -> int:
    """Write an entry at `end`, and return the new end."""
    vectors.indices[end] = index
    vectors.values[end] = value
    return end + 1


@compiled
def sort_entries(vectors: SparseVectors, start: int, end: int) -> None:
    """Sort a run of entries by index. A run that is in order already costs one look at each entry."""
    for entry in range(start + 1, end):
        if vectors.indices[entry] < vectors.indices[entry - 1]:
            sort_pairs(vectors.indices[start:end], vectors.values[start:end])
            return


@compiled
def append_tidy(source: SparseVectors, start: int, end: int, target: SparseVectors, at: int) -> int:
    """Sort a run of entries, write it to `target` at `at` with repeats added up and no zeros, and return the new end.

    The target may be the source itself, if `at` is not past `start`.
    """
    sort_entries(source, start, end)
    total = 0.0
    for entry in range(start, end):
        total += source.values[entry]
        if entry + 1 == end or source.indices[entry + 1] != source.indices[entry]:
            if total != 0.0:
                at = put(target, at, source.indices[entry], total)
            total = 0.0
    return at


@compiled
def _tidy(vectors: SparseVectors) -> None:
    start = 0
    for vector in range(len(vectors.starts) - 1):
        end = vectors.starts[vector + 1]
        vectors.starts[vector + 1] = append_tidy(vectors, start, end, vectors, vectors.starts[vector])
        start = end
