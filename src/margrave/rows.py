"""Feature rows, laid out against the weight vector, and the feature references that point to them.

A *feature reference* is one integer that names a sparse vector of the size of w. Either it is the index of a single
weight, or it is a row of the data moved along by a shift (`row_reference`). With weights stored as a
features × labels matrix, row r shifted by k is "the features of r, under label k". Cuts are written in
feature references, so a mistake costs two numbers however many features the row has.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.dense_rows import DenseRows, add_dense, dot_dense, make_dense_rows, stored_at
from margrave.placement import Placement, find_place, list_start
from margrave.runtime.arrays import Floats, InBlocks, Ints, largest, runs
from margrave.runtime.compiling import compiled, signed, uncompiled
from margrave.runtime.key_table import prefetch_slot
from margrave.runtime.lanes import prefetch
from margrave.runtime.lazy_scipy import sparse
from margrave.runtime.memory import check_memory

_SHIFT_BITS = 32
_CACHED_WEIGHTS = 2**18
_ENTRIES_AT_ONCE = 2**16
_JOINED, _JOINED_ADVICE = "the feature rows, once joined,", "use one file, fewer features, or a cluster"


class Rows(NamedTuple):
    """Sparse rows: row r has `values[j]` at weight `positions[j]`, for j in `starts[r]:starts[r + 1]`.

    Indices are unsigned so that compiled functions need no test for negative ones. A single value stands for all, as in
    NumPy's broadcasting, which saves two thirds of the memory and of its traffic where features are 0 or 1.
    """

    starts: NDArray[np.uint64]
    positions: NDArray[np.uint32]
    values: Floats

    dense: DenseRows | None = None
    """Further features of each row, which come before the sparse ones."""

    placement: Placement | None = None
    """Where the weights are, if they are not at their positions. Only a solver's own copy of the rows has this."""

    def as_sparse(self) -> "Rows":
        """Return the same rows with no dense part. If they have one, this copies it."""
        if not (dense := self.dense):
            return self
        count, features = dense.values.shape
        listed = np.ones((count, features), bool) if dense.lists_zeros else dense.values != 0
        columns = np.broadcast_to((dense.start + dense.columns * np.arange(features)).astype(np.uint32), listed.shape)
        starts = np.append(0, np.cumsum(listed.sum(axis=1)))
        places = np.repeat(starts[1:], np.diff(self.starts).astype(np.int64))
        values = np.insert(dense.values[listed].astype(np.float64, copy=False), places, self.all_values())
        is_shared = not dense.lists_zeros and values.min(initial=np.inf) == values.max(initial=-np.inf)
        positions = np.insert(columns[listed], places, self.positions)
        return make_rows(starts + self.starts.astype(np.int64), positions, values[:1] if is_shared else values)

    def identity(self) -> tuple[object, ...]:
        """Return the arrays of `as_sparse`, for a fingerprint. Dense rows are converted a block at a time."""
        if not (dense := self.dense):
            return self[:3]
        step = _ENTRIES_AT_ONCE // dense.values.shape[1] + 1

        def blocks() -> Iterator[Rows]:
            for first in range(0, len(dense.values), step):
                starts = self.starts[first : first + step + 1]
                own = slice(starts[0], starts[-1])
                some = dense._replace(values=dense.values[first : first + step])
                yield Rows(starts - starts[0], self.positions[own], self.all_values()[own], some).as_sparse()

        lengths, values = [np.zeros(1, np.uint64)], set[float]()
        for block in blocks():
            lengths.append(np.diff(block.starts))
            values.update(np.unique(block.values).tolist() if len(values) < 2 else [])
        starts = np.cumsum(np.concatenate(lengths))
        positions = InBlocks(int(starts[-1]), lambda: (block.positions for block in blocks()))
        if len(values) == 1 and not dense.lists_zeros:
            return starts, positions, np.array([*values])
        return starts, positions, InBlocks(positions.size, lambda: (block.all_values() for block in blocks()))

    def by_column(self) -> "Rows":
        """Return these rows for weights that are stored as `DenseRows.by_column` describes."""
        return self._replace(dense=self.dense._replace(by_column=True)) if self.dense else self

    def count_entries(self) -> int:
        """Return how many feature values the rows have between them."""
        return len(self.positions) + (self.dense.values.size if self.dense else 0)

    def largest_value(self) -> float:
        """Return the largest absolute value of any feature."""
        return max(largest(self.values), largest(self.dense.values) if self.dense else 0.0)

    def all_values(self) -> Floats:
        """Return one value for each entry of `positions`, even if a single shared value is stored."""
        return np.broadcast_to(self.values, self.positions.shape)


def make_rows(starts: Ints, positions: NDArray[np.integer[Any]], values: Floats) -> Rows:
    """Return `Rows` with the array types that the compiled functions take."""
    return Rows(
        np.require(starts, np.uint64, ["C", "W"]),
        np.require(positions, np.uint32, ["C", "W"]),
        np.require(values, np.float64, ["C", "W"]),
    )


def no_rows(count: int = 0) -> Rows:
    """Return a table of so many empty rows. With none, it serves cuts that refer to single weights only."""
    return make_rows(np.zeros(count + 1, np.int64), np.zeros(0, np.int64), np.zeros(0))


def stack_rows(tables: list[Rows]) -> Rows:
    """Join several tables of rows into one, keeping their order."""
    tables = [rows for rows in tables if len(rows.starts) > 1] or tables[:1]
    if len(tables) == 1:
        return tables[0]
    if any(dense := [rows.dense for rows in tables]):
        if len({each and (each.values.shape[1], *each[1:]) for each in dense}) > 1:
            check_memory(24 * sum(each.values.size for each in dense if each), _JOINED, _JOINED_ADVICE)
            return stack_rows([rows.as_sparse() for rows in tables])
        return stack_rows([rows._replace(dense=None) for rows in tables])._replace(dense=_stacked(dense))
    starts = np.cumsum(np.concatenate([[0], *(np.diff(rows.starts).astype(np.int64) for rows in tables)]))
    values = [rows.values for rows in tables if len(rows.positions)]
    shared = len(values) > 0 and all(len(each) == 1 and each[0] == values[0][0] for each in values)
    needed = sum(len(rows.positions) for rows in tables) * (4 if shared else 12)
    check_memory(needed, _JOINED, _JOINED_ADVICE)
    positions = np.concatenate([rows.positions for rows in tables])
    return make_rows(starts, positions, values[0] if shared else np.concatenate([rows.all_values() for rows in tables]))


def _stacked(tables: list[Any]) -> DenseRows:
    check_memory(sum(each.values.nbytes for each in tables), _JOINED, _JOINED_ADVICE)
    joined = make_dense_rows(np.concatenate([each.values for each in tables]), tables[0].columns, False)
    return tables[0]._replace(values=joined.values)


def moved_references(references: Ints, first_row: int) -> Ints:
    """Return the feature references renumbered for a table in which their rows start at `first_row`."""
    return (
        np.where(references >> _SHIFT_BITS, references + (first_row << _SHIFT_BITS), references)
        if first_row
        else references
    )


@compiled
def row_reference(row: int, shift: int) -> int:
    """Return the feature reference that stands for `row` with every position increased by `shift`."""
    return ((row + 1) << _SHIFT_BITS) | shift


@compiled
def split_reference(reference: int) -> tuple[int, np.uint64]:
    """Return a feature reference's row and shift. The row is -1 for a single weight, whose index is the shift."""
    return (reference >> _SHIFT_BITS) - 1, np.uint64(reference & ((1 << _SHIFT_BITS) - 1))


@compiled
def row_value(rows: Rows, entry: int) -> float:
    """Return the feature value that belongs to `rows.positions[entry]`."""
    return rows.values[entry if len(rows.values) > 1 else np.uint64(0)]


@compiled
def prefetch_row(rows: Rows, row: int) -> None:
    """Start to fetch the beginning of a row into the cache. The processor fetches the rest of a long row by itself."""
    start = signed(rows.starts[row])
    for line in range(3):  # A count that followed the row's length would cost a wrongly guessed branch.
        prefetch(rows.positions, start + 16 * line)
    for line in range(5 if len(rows.values) > 1 else 0):
        prefetch(rows.values, start + 8 * line)


@compiled
def is_large(w: Floats) -> bool:
    """Return whether the weights are too many to stay in the processor's cache."""
    return len(w) > _CACHED_WEIGHTS


@compiled
def place_of(rows: Rows, index: np.uint64) -> np.uint64:
    """Return the place where a single weight is stored."""
    return _placed(rows.placement, stored_at(rows.dense, index))


@compiled
def _placed(placement: Placement | None, index: np.uint64) -> np.uint64:
    return index if placement is None else np.uint64(find_place(placement, signed(index)))


@compiled
def places_of(rows: Rows, reference: int) -> tuple[NDArray[np.uint32], np.uint64, np.uint64]:
    """Return (places, offset, shift) for a row reference: its entry j has its weight at places[j + offset] + shift."""
    return _listed(rows.placement, rows, reference)


@compiled
def _listed(placement: Placement | None, rows: Rows, reference: int) -> tuple[NDArray[np.uint32], np.uint64, np.uint64]:
    row, shift = split_reference(reference)
    if placement is None:
        return rows.positions, np.uint64(0), shift
    first = list_start(placement, reference)
    return placement.lists, np.uint64(first) - rows.starts[row], np.uint64(0)  # The offset may wrap around.


@compiled
def prefetch_reference(rows: Rows, reference: int) -> None:
    """Start to fetch what says where a feature reference's row and weights are."""
    prefetch(rows.starts, split_reference(reference)[0])
    _prefetch_slot(rows.placement, reference)


@compiled
def _prefetch_slot(placement: Placement | None, reference: int) -> None:
    if placement is not None:
        prefetch_slot(placement.references, reference)


@compiled
def prefetch_places(rows: Rows, reference: int) -> None:
    """Start to fetch the places of a feature reference's weights, some time after `prefetch_reference`."""
    _prefetch_list(rows.placement, reference)


@compiled
def _prefetch_list(placement: Placement | None, reference: int) -> None:
    if placement is not None and not is_single(reference):
        first = list_start(placement, reference)
        for line in range(3):
            prefetch(placement.lists, first + 16 * line)


@compiled
def prefetch_weights(rows: Rows, reference: int, width: int, w: Floats) -> None:
    """Start to fetch the weights of a feature reference and its next `width` − 1 shifts, unless w fits in the cache."""
    row = split_reference(reference)[0]
    if row >= 0 and is_large(w):
        places, offset, shift = places_of(rows, reference)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            first = signed(places[entry + offset] + shift)
            for at in range(first, first + width - 1, 8):
                prefetch(w, at)
            prefetch(w, first + width - 1)


@compiled
def is_single(reference: int) -> bool:
    """Return whether a feature reference is the index of a single weight."""
    return reference >> _SHIFT_BITS == 0


@compiled
def share_a_row(first: int, second: int) -> bool:
    """Return whether two row references are shifts of one row."""
    return first >> _SHIFT_BITS == second >> _SHIFT_BITS


@compiled
def dot_reference(rows: Rows, reference: int, w: Floats) -> float:
    """Return ⟨w, v⟩, where v is the vector that the feature reference stands for."""
    row, shift = split_reference(reference)
    if row < 0:
        return w[place_of(rows, shift)]
    total, (places, offset, shift) = dot_dense(rows.dense, row, shift, w), places_of(rows, reference)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += row_value(rows, entry) * w[places[entry + offset] + shift]
    return total


@compiled
def dot_pair(rows: Rows, first: int, second: int, w: Floats) -> tuple[float, float]:
    """Return `dot_reference` of two shifts of one row, which may be equal, in the time that one takes.

    A mistake names a row under its true label and under a false one, so most references come in such pairs.
    """
    (row, shift), other = split_reference(first), split_reference(second)[1]
    total = dot_dense(rows.dense, row, shift, w)
    other_total = total if first == second else dot_dense(rows.dense, row, other, w)
    (places, offset, shift), (_, other_offset, other) = places_of(rows, first), places_of(rows, second)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        value = row_value(rows, entry)
        total += value * w[places[entry + offset] + shift]
        other_total += value * w[places[entry + other_offset] + other]
    return total, other_total


@compiled
def add_reference(rows: Rows, reference: int, scale: float, w: Floats) -> None:
    """Add scale · v to `w` in place, where v is the vector that the feature reference stands for."""
    row, shift = split_reference(reference)
    if row < 0:
        w[place_of(rows, shift)] += scale
        return
    add_dense(rows.dense, row, shift, scale, w)
    first, end, (places, offset, shift) = rows.starts[row], rows.starts[row + 1], places_of(rows, reference)
    if len(rows.values) > 1:
        for entry in range(first, end):
            w[places[entry + offset] + shift] += scale * rows.values[entry]
    elif first < end:
        change = scale * rows.values[0]
        for entry in range(first, end):
            w[places[entry + offset] + shift] += change


@compiled
def dot_row(rows: Rows, row: int, w: Floats) -> float:
    """Return the inner product of `w` with one row."""
    return dot_reference(rows, row_reference(row, 0), w)


def dot_rows(rows: Rows, w: Floats) -> Floats:
    """Return the inner product of `w` with every row."""
    products = np.empty(len(rows.starts) - 1)
    _dot_rows(rows, w, products)
    return products


@compiled
def _dot_rows(rows: Rows, w: Floats, products: Floats) -> None:
    for row in range(len(products)):
        products[row] = dot_row(rows, row, w)


def row_references(rows: Ints, shifts: Ints | int) -> Ints:
    """Return the feature references for arrays of rows and shifts, as `row_reference` does for one."""
    return uncompiled(row_reference)(rows, shifts)


def split_references(references: Ints) -> tuple[Ints, Ints]:
    """Return the rows and the shifts of an array of references."""
    return (references >> _SHIFT_BITS) - 1, references & ((1 << _SHIFT_BITS) - 1)


def sum_references(rows: Rows, references: Ints, coefficients: Floats, size: int) -> Any:
    """Return the sum of the feature references' vectors, each times its coefficient, as a sparse vector."""
    (row, shift), rows = split_references(references), rows.as_sparse()
    single = row < 0
    starts, ends = rows.starts[row[~single]].astype(np.int64), rows.starts[row[~single] + 1].astype(np.int64)
    counts = ends - starts
    entries = runs(starts, counts)
    positions = np.concatenate([shift[single], rows.positions[entries] + np.repeat(shift[~single], counts)])
    values = np.concatenate(
        [coefficients[single], rows.all_values()[entries] * np.repeat(coefficients[~single], counts)]
    )
    return sparse.coo_array((values, (positions,)), shape=(size,)).tocsr()


@compiled
def references_fit(rows: Rows, references: Ints, size: int) -> bool:
    """Return whether every feature reference names a row that exists and touches only the first `size` weights."""
    for reference in references:
        row, shift = split_reference(reference)
        if reference < 0 or row + 1 >= len(rows.starts) or np.int64(shift) >= size:
            return False
        if row >= 0:
            if not _is_column(rows.dense, shift):
                return False
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                if np.int64(rows.positions[entry] + shift) >= size:
                    return False
    return True


@compiled
def _is_column(dense: DenseRows | None, shift: np.uint64) -> bool:
    return True if dense is None else signed(shift) < dense.columns
