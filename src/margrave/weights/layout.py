"""The weight vector as named blocks, each of which is a matrix with names for its rows and columns."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.rows import check_size
from margrave.runtime.arrays import Floats, Ints

INTERCEPT = "(intercept)"


class Block(NamedTuple):
    """The names of the rows and of the columns of a matrix of weights."""

    rows: Sequence[Any]
    columns: Sequence[Any]


class Table(NamedTuple):
    """A matrix of values, with names for its rows and columns."""

    rows: Sequence[Any]
    columns: Sequence[Any]
    values: Floats


class WeightLayout:
    """Blocks of weights that lie one after another in w, each flattened row by row.

    `what` says in words what the weights are for, in case there are too many of them.
    """

    def __init__(self, blocks: dict[str, Block], what: str) -> None:
        *starts, self.size = accumulate((len(rows) * len(columns) for rows, columns in blocks.values()), initial=0)
        check_size(self.size, what)
        self.blocks, self.starts = blocks, dict(zip(blocks, starts, strict=True))

    def matrix(self, name: str, w: NDArray[Any]) -> NDArray[Any]:
        """Return a view of one block of an array that has an entry for each weight."""
        rows, columns = map(len, self.blocks[name])
        return w[self.starts[name] :][: rows * columns].reshape(rows, columns)

    def table(self, name: str, w: Floats) -> Table:
        """Return a view of one block of `w`, with the names of its rows and columns."""
        return Table(*self.blocks[name], self.matrix(name, w))

    def stacked(self, w: Floats, *names: str) -> Table:
        """Return a view of neighbouring blocks that have the same columns, as one table."""
        rows, columns = [row for name in names for row in self.blocks[name].rows], self.blocks[names[0]].columns
        values = w[self.starts[names[0]] :][: len(rows) * len(columns)]
        return Table(rows, columns, values.reshape(len(rows), len(columns)))

    def carry_over(self, previous: "WeightLayout", w: Floats) -> Floats:
        """Return weights of an earlier layout in this one, matched by the names of block, row and column."""
        carried = np.zeros(self.size)
        for name in self.blocks.keys() & previous.blocks.keys():
            new, old = self.table(name, carried), previous.table(name, w)
            (rows, old_rows), (columns, old_columns) = map(_common, new[:2], old[:2])
            new.values[np.ix_(rows, columns)] = old.values[np.ix_(old_rows, old_columns)]
        return carried

    def checked(self, w: Any) -> Floats:
        """Return a caller's weights in the form that compiled code takes."""
        w = np.require(w, np.float64, ["C", "W"])
        if w.shape != (self.size,):
            raise InputError(f"w has shape {w.shape}, but the problem has {self.size} weights")
        return w


def linear_blocks(features: Sequence[Any], columns: Sequence[Any], intercept: bool) -> dict[str, Block]:
    """Return a block with a row for each feature, and then one with a row for the intercept, if there is one."""
    return {"features": Block(features, columns), "intercept": Block([INTERCEPT] * intercept, columns)}


def _common(new: Sequence[Any], old: Sequence[Any]) -> tuple[Ints, Ints]:
    """Return the places in each list of the names that are in both."""
    if new[: len(old)] == old[:]:
        return np.arange(len(old)), np.arange(len(old))
    places = {name: place for place, name in enumerate(old)}
    pairs = np.array([(place, places[name]) for place, name in enumerate(new) if name in places], np.int64)
    return pairs.reshape(-1, 2)[:, 0], pairs.reshape(-1, 2)[:, 1]
