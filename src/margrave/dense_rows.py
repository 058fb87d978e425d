"""The dense part of feature rows, which is a view of the user's own matrix and so takes no memory."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import LANES, lane, load, spread, store


class DenseRows(NamedTuple):
    """A matrix of (rows, features), whose weights are a block of features × `columns` that begins at `start`.

    Rows that have no dense part hold None in its place, and Numba then compiles none of the code for it.
    """

    values: NDArray[np.floating[Any]]
    start: int
    columns: int

    lists_zeros: bool
    """Whether `Rows.as_sparse` keeps the entries that are zero. The fingerprint of a checkpoint depends on that."""

    by_column: bool = False
    """Whether the block is stored one column after another, so that a row under one label is a run of memory.

    A solver does that with its own weights, since it reads and writes one column at a time.
    """

    def block(self) -> slice:
        """Return the place of the block among the weights."""
        return slice(self.start, self.start + self.values.shape[1] * self.columns)


def make_dense_rows(values: NDArray[np.floating[Any]], columns: int, lists_zeros: bool) -> DenseRows:
    """Return dense rows whose block begins the weights. Only a matrix that is not stored row by row is copied."""
    view = np.require(values, requirements=["C", "A", "E"]).view()
    view.flags.writeable = False  # Then matrices that can be written to need no compiled code of their own.
    return DenseRows(view, 0, columns, lists_zeros)


def as_stored(dense: DenseRows | None, w: NDArray[Any]) -> NDArray[Any]:
    """Return an array that has an entry for each weight, or is empty, in the order in which the weights are stored."""
    return _transposed(dense, w, (-1, dense.columns)) if dense and dense.by_column and len(w) else w


def as_public(dense: DenseRows | None, w: NDArray[Any]) -> NDArray[Any]:
    """Return stored weights in the order of `coef_`. This undoes `as_stored`."""
    return _transposed(dense, w, (dense.columns, -1)) if dense and dense.by_column else w


def public_indices(dense: DenseRows | None, size: int, stored: NDArray[Any]) -> NDArray[Any]:
    """Return the indices in `coef_` of the weights that are stored at some places."""
    return as_stored(dense, np.arange(size))[stored] if dense and dense.by_column else stored


def _transposed(dense: DenseRows, w: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    moved = w.copy()
    moved[dense.block()] = w[dense.block()].reshape(shape).T.ravel()
    return moved


@compiled
def stored_at(dense: DenseRows | None, index: np.uint64) -> np.uint64:
    """Return the place where the weight with this index in `coef_` is stored."""
    if dense is not None:
        features, within = dense.values.shape[1], np.int64(index) - dense.start
        if dense.by_column and 0 <= within < features * dense.columns:
            return np.uint64(dense.start + within % dense.columns * features + within // dense.columns)
    return index


@compiled
def dense_places(dense: DenseRows | None, column: np.uint64) -> tuple[int, int, int]:
    """Return the start, the end and the step of the places where the weights of one column are stored."""
    if dense is None:
        return 0, 0, 1
    features = dense.values.shape[1]
    first, step = (signed(column) * features, 1) if dense.by_column else (signed(column), dense.columns)
    return dense.start + first, dense.start + first + (features - 1) * step + 1, step


@compiled
def dot_dense(dense: DenseRows | None, row: int, column: np.uint64, w: Floats) -> float:
    """Return the inner product of a row with one column of the weights."""
    if dense is None:
        return 0.0
    values, (first, _, step), total, done = dense.values[row], dense_places(dense, column), 0.0, 0
    if step == 1:
        even = odd = spread(0.0)
        while done + 2 * LANES <= len(values):
            even = even + load(values, done) * load(w, first + done)
            odd = odd + load(values, done + LANES) * load(w, first + done + LANES)
            done += 2 * LANES
        for index in range(LANES):
            total += lane(even + odd, index)
    for feature in range(done, len(values)):
        total += values[feature] * w[np.uint64(first + feature * step)]
    return total


@compiled
def add_dense(dense: DenseRows | None, row: int, column: np.uint64, scale: float, w: Floats) -> None:
    """Add a row, times `scale`, to one column of the weights."""
    if dense is None:
        return
    values, (first, _, step), done = dense.values[row], dense_places(dense, column), 0
    while step == 1 and done + LANES <= len(values):
        store(w, first + done, load(w, first + done) + spread(scale) * load(values, done))
        done += LANES
    for feature in range(done, len(values)):
        w[np.uint64(first + feature * step)] += scale * values[feature]


@compiled
def clear_dense(dense: DenseRows | None, column: np.uint64, w: Floats) -> None:
    """Set one column of the weights to zero."""
    if dense is None:
        return
    first, end, step = dense_places(dense, column)
    if step == 1:
        w[first:end] = 0.0
    else:
        w[first:end:step] = 0.0
