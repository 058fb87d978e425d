"""Weights of which only those in use are stored, in the form that searches read.

Every block of w is a matrix with a row for each feature and a column for each label. With many labels, most features
have a weight for a few of them only, so a row is kept as the list of those. The commonest features have a weight for
most labels, and account for most of the work. Their rows are also spelled out, for vector instructions.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from margrave.blocks import COLUMNS, END, NOT_SPELLED, START, cell_of, heights, width_at
from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, instruction, signed
from margrave.vectors import Vector, as_vector

MAX_WEIGHTS = 2**28
"""The most weights that are ever held in memory, whether they are all of w or those in use."""

MAX_SPARSE_WEIGHTS = 2**32 - 1
"""The longest w of which only a part is held."""

FIRST_ENTRY, SPELLED_AT = range(2)

SPELLED_SHARE = 0.2
"""A row is spelled out if it has this share of its weights."""

_SPARSE_SHARE, _FEWEST_COLUMNS = 0.25, 64
"""An array is quicker, and not much larger, if more of it is in use or if a feature has fewer labels."""


class SparseWeights(NamedTuple):
    """A weight vector that has `values` at `indices`, which ascend, and is zero elsewhere."""

    size: int
    indices: NDArray[np.uint32]
    values: Floats
    blocks: Ints

    rows: NDArray[np.uint32]
    """For each row of each block, and once more: its `FIRST_ENTRY` in `indices`, and its place in `spelled`."""

    spelled: Floats

    @property
    def nbytes(self) -> int:
        """The memory that the arrays take, as for a NumPy array."""
        return sum(array.nbytes for array in self[1:])


Weights: TypeAlias = Floats | SparseWeights
"""Weights as a search reads them. Only a structure whose layout has `sparse_blocks` is ever given sparse ones."""


class Sparsity(NamedTuple):
    """What a fit needs to store its weights sparsely."""

    blocks: Ints

    labels_touched: float
    """A guess at how many weights a fit comes to use, for each occurrence of a feature."""


def check_size(size: int, reason: str, limit: int = MAX_WEIGHTS) -> None:
    """Refuse a weight vector past the limit, before anything of its size is allocated."""
    if size > limit:
        raise InputError(
            f"{reason} need {size:,} weights ({size * 8 / 2**30:,.1f} GB a copy), but the limit is "
            f"{limit:,}; drop unused features or hash them into fewer columns"
        )


def readable(w: Vector, blocks: Ints | None) -> Weights:
    """Return weights as an array or, if there is a table of `blocks`, as `SparseWeights`."""
    if blocks is None:
        return w.dense()
    weights = _listed(w.ascending(), blocks)
    weights = weights._replace(spelled=np.zeros(_choose_spelled(weights, SPELLED_SHARE)))
    _spell_out(weights)
    return weights


def partly_spelled(rest: Vector, blocks: Ints, spelled_at: NDArray[np.uint32], spelled: Floats) -> SparseWeights:
    """Return weights that read some rows from `spelled` itself, and list only the `rest`, which must ascend.

    They serve a search, but not `in_use`.
    """
    weights = _listed(rest, blocks)
    weights.rows[:-1, SPELLED_AT] = spelled_at
    return weights._replace(spelled=spelled)


def _listed(w: Vector, blocks: Ints) -> SparseWeights:
    rows = np.empty((heights(blocks).sum() + 1, 2), np.uint32)
    weights = SparseWeights(w.size, w.indices.astype(np.uint32, copy=False), w.values, blocks, rows, np.zeros(0))
    _find_rows(weights)
    return weights


def smaller_form(w: Vector, blocks: Ints | None) -> Weights:
    """Return what `readable` does, but an array wherever that would not take much more memory."""
    return readable(w, blocks if is_better_sparse(blocks, len(w.values)) else None)


def is_better_sparse(blocks: Ints | None, in_use: float) -> bool:
    """Return whether to store sparsely a w with these blocks, of which about so many weights are in use."""
    if blocks is None:
        return False
    size = blocks[-1, END]
    return bool(size > MAX_WEIGHTS or size >= max(in_use / _SPARSE_SHARE, _FEWEST_COLUMNS * heights(blocks).sum()))


def in_use(w: Weights) -> Vector:
    """Return the weights that are not zero, in ascending order."""
    return Vector(*w[:3]).without_zeros() if isinstance(w, SparseWeights) else as_vector(w)


def run_of(w: Weights, start: int, end: int) -> Floats:
    """Return `w[start:end]` as an array, which must not be written to."""
    if not isinstance(w, SparseWeights):
        return w[start:end]
    run = np.empty(end - start)
    copy_run(w, start, run)
    return run


if_dense, if_sparse = instruction("if_array"), instruction("if_tuple")
"""For compiled code: the weights if they have this form, or else None."""


@compiled
def _first_entry(w: SparseWeights, row: int, index: int) -> int:
    """Return the first entry of a row whose index is not below this one, or else the row's end."""
    low, high = signed(w.rows[row, FIRST_ENTRY]), signed(w.rows[row + 1, FIRST_ENTRY])
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if w.indices[middle] < index else (low, middle)
    return low


@compiled
def sparse_weight(w: SparseWeights, index: int) -> float:
    """Return one weight."""
    row, column = cell_of(w.blocks, index)
    if w.rows[row, SPELLED_AT] != NOT_SPELLED:
        return w.spelled[w.rows[row, SPELLED_AT] + column]
    entry = _first_entry(w, row, index)
    return w.values[entry] if entry < len(w.indices) and w.indices[entry] == index else 0.0


@compiled
def copy_run(w: Weights, start: int, run: Floats) -> None:
    """Fill `run` with the weights from `start` on."""
    _copy_dense(if_dense(w), start, run)
    _copy_sparse(if_sparse(w), start, run)


@compiled
def _copy_dense(w: Floats | None, start: int, run: Floats) -> None:
    if w is not None:
        for at in range(len(run)):
            run[at] = w[np.uint64(start + at)]


@compiled
def _copy_sparse(w: SparseWeights | None, start: int, run: Floats) -> None:
    if w is None:
        return
    done = 0
    while done < len(run):
        row, column = cell_of(w.blocks, start + done)
        own = run[done : done + width_at(w.blocks, start + done) - column]
        if w.rows[row, SPELLED_AT] != NOT_SPELLED:
            _copy_dense(w.spelled, w.rows[row, SPELLED_AT] + column, own)
        else:
            own[:] = 0.0
            for entry in range(_first_entry(w, row, start + done), w.rows[row + 1, FIRST_ENTRY]):
                if w.indices[entry] < start + len(run):
                    run[w.indices[entry] - start] = w.values[entry]
        done += len(own)


@compiled
def _find_rows(w: SparseWeights) -> None:
    row, entry = 0, 0
    for block in w.blocks:
        for start in range(block[START], block[END], block[COLUMNS]):
            while entry < len(w.indices) and w.indices[entry] < start:
                entry += 1
            w.rows[row, FIRST_ENTRY], w.rows[row, SPELLED_AT], row = entry, NOT_SPELLED, row + 1
    w.rows[row, FIRST_ENTRY], w.rows[row, SPELLED_AT] = len(w.indices), NOT_SPELLED


@compiled
def _choose_spelled(w: SparseWeights, share: float) -> int:
    """Give each row with this share of its weights a place in `w.spelled`, and return the size that this needs."""
    row, spelled = 0, 0
    for block in w.blocks:
        for _ in range(block[START], block[END], block[COLUMNS]):
            if w.rows[row + 1, FIRST_ENTRY] - w.rows[row, FIRST_ENTRY] >= share * block[COLUMNS]:
                w.rows[row, SPELLED_AT], spelled = spelled, spelled + block[COLUMNS]
            row += 1
    return spelled


@compiled
def _spell_out(w: SparseWeights) -> None:
    row = 0
    for block in w.blocks:
        for start in range(block[START], block[END], block[COLUMNS]):
            if w.rows[row, SPELLED_AT] != NOT_SPELLED:
                for entry in range(w.rows[row, FIRST_ENTRY], w.rows[row + 1, FIRST_ENTRY]):
                    w.spelled[w.rows[row, SPELLED_AT] + w.indices[entry] - start] = w.values[entry]
            row += 1
