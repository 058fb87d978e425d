"""Feature rows, laid out against the weight vector, and the parts that refer to them.

A *part* is one integer that names a sparse vector of the size of w. Either it is the index of a single
weight, or it is a row of the data moved along by a shift (`row_part`). With weights stored as a
features × labels matrix, row r shifted by k is "the features of r, under label k". Cuts are written in
parts, so a mistake costs two numbers however many features the row has.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from margrave.arrays import Floats, Ints, runs
from margrave.compiling import kernel, uncompiled
from margrave.errors import InputError

MAX_WEIGHTS = 2**28
_SHIFT_BITS = 32


class Rows(NamedTuple):
    """Sparse rows: row r has `values[j]` at weight `positions[j]`, for j in `starts[r]:starts[r + 1]`.

    Indices are unsigned so that kernels need no test for negative ones.
    """

    starts: NDArray[np.uint64]
    positions: NDArray[np.uint32]
    values: Floats


def make_rows(starts: Ints, positions: Ints, values: Floats) -> Rows:
    """Rows in the types that kernels are compiled for."""
    return Rows(
        np.require(starts, np.uint64, ["C", "W"]),
        np.require(positions, np.uint32, ["C", "W"]),
        np.require(values, np.float64, ["C", "W"]),
    )


def no_rows() -> Rows:
    """The table for cuts that name single weights only."""
    return make_rows(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0))


def check_size(size: int, reason: str) -> None:
    """Refuse a weight vector past the limit, before anything of its size is allocated."""
    if size > MAX_WEIGHTS:
        raise InputError(
            f"{reason} need {size:,} weights ({size * 8 / 2**30:,.1f} GB a copy), but the limit is "
            f"{MAX_WEIGHTS:,}; drop unused features or hash them into fewer columns"
        )


@kernel
def row_part(row: int, shift: int) -> int:
    """The part that stands for `row` with every position increased by `shift`."""
    return ((row + 1) << _SHIFT_BITS) | shift


@kernel
def split_part(part: int) -> tuple[int, np.uint64]:
    """The row and the shift of a part. The row is -1 for a single weight, whose index is the shift."""
    return (part >> _SHIFT_BITS) - 1, np.uint64(part & ((1 << _SHIFT_BITS) - 1))


@kernel
def dot_part(rows: Rows, part: int, w: Floats) -> float:
    """⟨w, part⟩."""
    row, shift = split_part(part)
    if row < 0:
        return w[shift]
    total = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += rows.values[entry] * w[rows.positions[entry] + shift]
    return total


@kernel
def add_part(rows: Rows, part: int, scale: float, w: Floats) -> None:
    """w += scale · part."""
    row, shift = split_part(part)
    if row < 0:
        w[shift] += scale
        return
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        w[rows.positions[entry] + shift] += scale * rows.values[entry]


@kernel
def clear_part(rows: Rows, part: int, w: Floats) -> None:
    """Set to zero every weight that the part touches."""
    row, shift = split_part(part)
    if row < 0:
        w[shift] = 0.0
        return
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        w[rows.positions[entry] + shift] = 0.0


@kernel
def clip_part(rows: Rows, part: int, source: Floats, signs: Floats, w: Floats) -> None:
    """Copy from `source` to `w` every weight that the part touches, as zero where its sign is not allowed."""
    row, shift = split_part(part)
    if row < 0:
        w[shift] = source[shift] if source[shift] * signs[shift] >= 0 else 0.0
        return
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        at = rows.positions[entry] + shift
        w[at] = source[at] if source[at] * signs[at] >= 0 else 0.0


@kernel
def dot_row(rows: Rows, row: int, w: Floats) -> float:
    """⟨w, row⟩."""
    return dot_part(rows, row_part(row, 0), w)


def dot_rows(rows: Rows, w: Floats) -> Floats:
    """⟨w, row⟩ for every row."""
    products = np.empty(len(rows.starts) - 1)
    _dot_rows(rows, w, products)
    return products


@kernel
def _dot_rows(rows: Rows, w: Floats, products: Floats) -> None:
    for row in range(len(products)):
        products[row] = dot_row(rows, row, w)


@kernel
def score_row(rows: Rows, row: int, w: Floats, scores: Floats) -> None:
    """Set scores[k] to ⟨w, row shifted by k⟩, for every k at once."""
    width = np.uint64(len(scores))
    scores[:] = 0.0
    entry, end = np.int64(rows.starts[row]), np.int64(rows.starts[row + 1])
    # Four features at a time, because the loop over labels is too short to pay for its own set-up.
    while entry + 4 <= end:
        at, value = rows.positions[entry:], rows.values[entry:]
        a, b, c, d = at[0], at[1], at[2], at[3]
        va, vb, vc, vd = value[0], value[1], value[2], value[3]
        for k in range(width):
            scores[k] += (va * w[a + k] + vb * w[b + k]) + (vc * w[c + k] + vd * w[d + k])
        entry += 4
    for last in range(entry, end):
        a, va = rows.positions[last], rows.values[last]
        for k in range(width):
            scores[k] += va * w[a + k]


def score_rows(rows: Rows, numbers: Ints, w: Floats, width: int) -> Floats:
    """`score_row` for some of the rows, as (rows, width)."""
    scores = np.empty((len(numbers), width))
    _score_rows(rows, numbers, w, scores)
    return scores


@kernel
def _score_rows(rows: Rows, numbers: Ints, w: Floats, scores: Floats) -> None:
    for index, row in enumerate(numbers):
        if scores.shape[1] == 1:
            scores[index, 0] = dot_row(rows, row, w)
        else:
            score_row(rows, row, w, scores[index])


def row_parts(rows: Ints, shifts: Ints | int) -> Ints:
    """`row_part` of whole arrays."""
    return uncompiled(row_part)(rows, shifts)


def join_rows(first: Rows, second: Rows, shift: int) -> Rows:
    """The rows of both, with those of the second moved along by `shift`."""
    return Rows(
        np.concatenate([first.starts[:-1], second.starts + first.starts[-1]]),
        np.concatenate([first.positions, second.positions + np.uint32(shift)]),
        np.concatenate([first.values, second.values]),
    )


def sum_parts(rows: Rows, parts: Ints, coefficients: Floats, size: int) -> Any:
    """Σ coefficient · part, as a sparse vector."""
    row, shift = (parts >> _SHIFT_BITS) - 1, parts & ((1 << _SHIFT_BITS) - 1)
    single, starts = row < 0, rows.starts.astype(np.int64)
    counts = np.diff(starts)[row[~single]]
    entries = runs(starts[row[~single]], counts)
    positions = np.concatenate([shift[single], rows.positions[entries] + np.repeat(shift[~single], counts)])
    values = np.concatenate([coefficients[single], rows.values[entries] * np.repeat(coefficients[~single], counts)])
    return sparse.coo_array((values, (positions,)), shape=(size,)).tocsr()


@kernel
def parts_fit(rows: Rows, parts: Ints, size: int) -> bool:
    """Whether every part names a row that exists and touches only the first `size` weights."""
    for part in parts:
        row, shift = split_part(part)
        if part < 0 or row + 1 >= len(rows.starts) or np.int64(shift) >= size:
            return False
        if row >= 0:
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                if np.int64(rows.positions[entry] + shift) >= size:
                    return False
    return True
