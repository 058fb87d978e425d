"""The weight vector as named blocks, each of which is a matrix with names for its rows and columns."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.blocks import make_blocks
from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.lazy_scipy import sparse
from margrave.sparse_weights import (
    MAX_SPARSE_WEIGHTS,
    MAX_WEIGHTS,
    SparseWeights,
    Weights,
    check_size,
    run_of,
    smaller_form,
)
from margrave.vectors import Vector, as_vector

_FEWEST_SPARSE_WEIGHTS, _FEWEST_SPARSE_COLUMNS = 2**24, 16
"""A smaller w, or one with fewer labels for each feature, is always an array."""

INTERCEPT = "(intercept)"


class Block(NamedTuple):
    """The names of the rows and of the columns of a matrix of weights."""

    rows: Sequence[Any]
    columns: Sequence[Any]


class Table(NamedTuple):
    """A matrix of values, with names for its rows and columns."""

    rows: Sequence[Any]
    columns: Sequence[Any]
    values: Any
    """An array, which may be one of SciPy's sparse arrays if the rows are features."""


class WeightLayout:
    """Blocks of weights that lie one after another in w, each flattened row by row.

    `what` says in words what the weights are for, in case there are too many of them. `may_be_sparse` says that the
    structure's search can read `SparseWeights`.
    """

    def __init__(self, blocks: dict[str, Block], what: str, may_be_sparse: bool = False) -> None:
        *starts, self.size = accumulate((len(rows) * len(columns) for rows, columns in blocks.values()), initial=0)
        self.blocks, self.starts = blocks, dict(zip(blocks, starts, strict=True))
        shapes = [shape for _, shape in self.places().values()]
        may_be_sparse &= self.size >= max(_FEWEST_SPARSE_WEIGHTS, _FEWEST_SPARSE_COLUMNS * sum(n for n, _ in shapes), 1)
        check_size(self.size, what, MAX_SPARSE_WEIGHTS if may_be_sparse else MAX_WEIGHTS)
        self.sparse_blocks = make_blocks(shapes) if may_be_sparse else None
        """The table of blocks that `SparseWeights` need, or None if the weights are always to be an array."""

    def places(self) -> dict[str, tuple[int, tuple[int, int]]]:
        """Return the index of the first weight and the shape of each block that has any weights."""
        shapes = {name: (len(rows), len(columns)) for name, (rows, columns) in self.blocks.items()}
        return {name: (self.starts[name], shape) for name, shape in shapes.items() if all(shape)}

    def matrix(self, name: str, w: Weights) -> Floats:
        """Return one block of the weights as a dense matrix. If they are an array, this is a view of it."""
        rows, columns = map(len, self.blocks[name])
        return run_of(w, self.starts[name], self.starts[name] + rows * columns).reshape(rows, columns)

    def table(self, name: str, w: Weights) -> Table:
        """Return what `matrix` does, with the names of its rows and columns."""
        return Table(*self.blocks[name], self.matrix(name, w))

    def stacked(self, w: Weights, *names: str) -> Table:
        """Return neighbouring blocks that have the same columns as one table, which is sparse if the weights are."""
        rows, columns = [row for name in names for row in self.blocks[name].rows], self.blocks[names[0]].columns
        start, shape = self.starts[names[0]], (len(rows), len(columns))
        if not isinstance(w, SparseWeights):
            return Table(rows, columns, w[start:][: len(rows) * len(columns)].reshape(shape))
        inside, *cells = _cells(w.indices, start, shape)
        return Table(rows, columns, sparse.csr_array((w.values[inside], cells), shape))

    def cells(self, indices: NDArray[np.integer[Any]]) -> Iterator[tuple[str, Any, Any]]:
        """Yield the names of the block, the row and the column of each of some weights, whose indices ascend."""
        for name, place in self.places().items():
            (rows, columns), (_, own_rows, own_columns) = self.blocks[name], _cells(indices, *place)
            for row, column in zip(own_rows.tolist(), own_columns.tolist(), strict=True):
                yield name, rows[row], columns[column]

    def rows_in_use(self, name: str, indices: Ints) -> NDArray[np.bool]:
        """Return a mask of the rows of a block that have any of the weights with these indices."""
        rows, columns = map(len, self.blocks[name])
        return np.bincount(_cells(indices, self.starts[name], (rows, columns))[1], minlength=rows) > 0

    def carry_over(self, previous: "WeightLayout", w: Vector) -> Vector:
        """Return weights of an earlier layout in this one, matched by the names of block, row and column."""
        indices, values = [np.zeros(0, np.int64)], [np.zeros(0)]
        for name, place in previous.places().items():
            if new := self.blocks.get(name):
                inside, rows, columns = _cells(w.indices, *place)
                old = previous.blocks[name]
                rows, columns = _moved(new.rows, old.rows, rows), _moved(new.columns, old.columns, columns)
                kept = (rows >= 0) & (columns >= 0)
                indices.append(self.starts[name] + rows[kept] * len(new.columns) + columns[kept])
                values.append(w.values[inside][kept])
        return Vector(self.size, np.concatenate(indices), np.concatenate(values))

    def checked(self, w: Any) -> Weights:
        """Return a caller's weights, dense or sparse, in a form that the structure's search can read."""
        if isinstance(w, SparseWeights):
            return w
        if not sparse.issparse(w):
            w = np.require(w, np.float64, ["C", "W"])
        if w.shape != (self.size,):
            raise InputError(f"w has shape {w.shape}, but the problem has {self.size} weights")
        if not sparse.issparse(w):
            return w
        (w := sparse.csr_array(w, copy=True)).sum_duplicates()
        return smaller_form(as_vector(w), self.sparse_blocks)


def linear_blocks(features: Sequence[Any], columns: Sequence[Any], intercept: bool) -> dict[str, Block]:
    """Return a block with a row for each feature, and then one with a row for the intercept, if there is one."""
    return {"features": Block(features, columns), "intercept": Block([INTERCEPT] * intercept, columns)}


def feature_name(name: str | int, source: dict[str, Any]) -> str:
    """Return what the training data called a feature, by the `source` of its model."""
    if isinstance(name, str):
        return name
    columns = source.get("columns", [])
    return columns[name] if name < len(columns) else str(name + source.get("index_base", 0))


def _cells(indices: NDArray[np.integer[Any]], start: int, shape: tuple[int, int]) -> tuple[Any, Ints, Ints]:
    """Return a mask of the indices that lie in a block, and the row and the column of each of those."""
    inside = (indices >= start) & (indices < start + shape[0] * shape[1])
    rows, columns = np.divmod(indices[inside].astype(np.int64) - start, shape[1])
    return inside, rows, columns


def _moved(new: Sequence[Any], old: Sequence[Any], places: Ints) -> Ints:
    """Return where the names at some places of the `old` list are in the `new` one, or −1 for any that it lacks."""
    if new[: len(old)] == old[:]:
        return places
    numbers = {name: place for place, name in enumerate(new)}
    return np.fromiter((numbers.get(name, -1) for name in old), np.int64, len(old))[places]
