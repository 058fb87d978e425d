"""Feature rows, laid out against the weight vector, and the feature references that point to them.

A *feature reference* is one integer that names a sparse vector of the size of w. Either it is the index of a single
weight, or it is a row of the data moved along by a shift (`row_reference`). With weights stored as a
features × labels matrix, row r shifted by k is "the features of r, under label k". Cuts are written in
feature references, so a mistake costs two numbers however many features the row has.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints, runs
from margrave.runtime.compiling import compiled, signed, uncompiled
from margrave.runtime.lanes import LANES, load, prefetch, spread, store
from margrave.runtime.memory import check_memory

MAX_WEIGHTS = 2**28
_SHIFT_BITS = 32
_CACHED_WEIGHTS = 2**18


class Rows(NamedTuple):
    """Sparse rows: row r has `values[j]` at weight `positions[j]`, for j in `starts[r]:starts[r + 1]`.

    Indices are unsigned so that compiled functions need no test for negative ones. A single value stands for all, as in
    NumPy's broadcasting, which saves two thirds of the memory and of its traffic where features are 0 or 1.
    """

    starts: NDArray[np.uint64]
    positions: NDArray[np.uint32]
    values: Floats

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


def no_rows() -> Rows:
    """Return an empty table of rows, for cuts that refer to single weights only."""
    return make_rows(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0))


def stack_rows(tables: list[Rows]) -> Rows:
    """Join several tables of rows into one, keeping their order."""
    if len(tables) == 1:
        return tables[0]
    starts = np.cumsum(np.concatenate([[0], *(np.diff(rows.starts).astype(np.int64) for rows in tables)]))
    values = [rows.values for rows in tables if len(rows.positions)]
    shared = len(values) > 0 and all(len(each) == 1 and each[0] == values[0][0] for each in values)
    needed = sum(len(rows.positions) for rows in tables) * (4 if shared else 12)
    check_memory(needed, "the feature rows, once joined,", "use one file, fewer features, or a cluster")
    positions = np.concatenate([rows.positions for rows in tables])
    return make_rows(starts, positions, values[0] if shared else np.concatenate([rows.all_values() for rows in tables]))


def moved_references(references: Ints, first_row: int) -> Ints:
    """Return the feature references renumbered for a table in which their rows start at `first_row`."""
    return (
        np.where(references >> _SHIFT_BITS, references + (first_row << _SHIFT_BITS), references)
        if first_row
        else references
    )


def check_size(size: int, reason: str) -> None:
    """Refuse a weight vector past the limit, before anything of its size is allocated."""
    if size > MAX_WEIGHTS:
        raise InputError(
            f"{reason} need {size:,} weights ({size * 8 / 2**30:,.1f} GB a copy), but the limit is "
            f"{MAX_WEIGHTS:,}; drop unused features or hash them into fewer columns"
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
    """Start to fetch a row into the cache. The processor fetches the rest of a long row by itself."""
    start = signed(rows.starts[row])
    count = min(signed(rows.starts[row + 1]) - start, 256)
    for entry in range(start, start + count + 15, 16):
        prefetch(rows.positions, entry)
    for entry in range(start, start + count + 7 if len(rows.values) > 1 else 0, 8):
        prefetch(rows.values, entry)


@compiled
def prefetch_weights(rows: Rows, reference: int, width: int, w: Floats) -> None:
    """Start to fetch the weights of a feature reference and its next `width` − 1 shifts, unless w fits in the cache."""
    row, shift = split_reference(reference)
    if row >= 0 and len(w) > _CACHED_WEIGHTS:
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            first = signed(rows.positions[entry] + shift)
            for at in range(first, first + width - 1, 8):
                prefetch(w, at)
            prefetch(w, first + width - 1)


@compiled
def dot_reference(rows: Rows, reference: int, w: Floats) -> float:
    """Return ⟨w, v⟩, where v is the vector that the feature reference stands for."""
    row, shift = split_reference(reference)
    if row < 0:
        return w[shift]
    total = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += row_value(rows, entry) * w[rows.positions[entry] + shift]
    return total


@compiled
def add_reference(rows: Rows, reference: int, scale: float, w: Floats) -> None:
    """Add scale · v to `w` in place, where v is the vector that the feature reference stands for."""
    row, shift = split_reference(reference)
    if row < 0:
        w[shift] += scale
        return
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        w[rows.positions[entry] + shift] += scale * row_value(rows, entry)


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


@compiled
def score_row(rows: Rows, row: int, w: Floats, scores: Floats) -> None:
    """Set scores[k] to ⟨w, row shifted by k⟩, for every k at once."""
    width, first, end = len(scores), rows.starts[row], rows.starts[row + 1]
    if width < LANES:
        for k in range(width):
            scores[k] = dot_reference(rows, row_reference(row, k), w)
        return
    # Two or four vectors of sums stay in registers. Near the end they overlap, which needs no padding in w.
    last = width - LANES
    if last <= LANES:
        sum_a = sum_b = spread(0.0)
        for entry in range(first, end):
            at, value = rows.positions[entry], spread(row_value(rows, entry))
            sum_a, sum_b = sum_a + value * load(w, signed(at)), sum_b + value * load(w, at + last)
        store(scores, 0, sum_a)
        store(scores, last, sum_b)
        return
    for k in range(0, width, 4 * LANES):
        a, b, c, d = min(k, last), min(k + LANES, last), min(k + 2 * LANES, last), min(k + 3 * LANES, last)
        sum_a = sum_b = sum_c = sum_d = spread(0.0)
        for entry in range(first, end):
            at, value = rows.positions[entry], spread(row_value(rows, entry))
            sum_a, sum_b = sum_a + value * load(w, at + a), sum_b + value * load(w, at + b)
            sum_c, sum_d = sum_c + value * load(w, at + c), sum_d + value * load(w, at + d)
        store(scores, a, sum_a)
        store(scores, b, sum_b)
        store(scores, c, sum_c)
        store(scores, d, sum_d)


def score_rows(rows: Rows, numbers: Ints, w: Floats, width: int) -> Floats:
    """Return ⟨w, row shifted by k⟩ for each row in `numbers` and each k below `width`, as (len(numbers), width)."""
    scores = np.empty((len(numbers), width))
    _score_rows(rows, numbers, w, scores)
    return scores


@compiled
def _score_rows(rows: Rows, numbers: Ints, w: Floats, scores: Floats) -> None:
    for index, row in enumerate(numbers):
        if scores.shape[1] == 1:
            scores[index, 0] = dot_row(rows, row, w)
        else:
            score_row(rows, row, w, scores[index])


def row_references(rows: Ints, shifts: Ints | int) -> Ints:
    """Return the feature references for arrays of rows and shifts, as `row_reference` does for one."""
    return uncompiled(row_reference)(rows, shifts)


def split_references(references: Ints) -> tuple[Ints, Ints]:
    """Return the rows and the shifts of an array of references."""
    return (references >> _SHIFT_BITS) - 1, references & ((1 << _SHIFT_BITS) - 1)


def sum_references(rows: Rows, references: Ints, coefficients: Floats, size: int) -> Any:
    """Return the sum of the feature references' vectors, each times its coefficient, as a sparse vector."""
    row, shift = split_references(references)
    single, starts = row < 0, rows.starts.astype(np.int64)
    counts = np.diff(starts)[row[~single]]
    entries = runs(starts[row[~single]], counts)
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
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                if np.int64(rows.positions[entry] + shift) >= size:
                    return False
    return True
