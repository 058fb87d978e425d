"""Where a solver stores each weight.

A solver's arrays have an entry for each *place*. `Places` stores every weight, and `SparsePlaces` only those that a cut
has touched. Nothing else in a solver knows which of the two it has.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from margrave.dense_rows import as_public, as_stored, public_indices
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.sparse_weights import Weights
from margrave.vectors import Vector
from margrave.weights.regulariser import Regulariser, RegulariserTable

Indices = NDArray[np.uint32]

RELEASED = 2**32 - 1


class Places:
    """A place for every weight. It is the weight's index in `coef_`, unless dense rows are stored by column."""

    def __init__(self, rows: Rows, size: int, regulariser: Regulariser) -> None:
        self.rows, self.size, self.capacity = rows, size, size
        prior, fixed, signs = (
            as_stored(rows.dense, each.dense(size)) if each else np.zeros(0) for each in regulariser[1:]
        )
        self.regulariser = RegulariserTable(regulariser.l1_ratio, prior, fixed != 0, signs)

    @property
    def count(self) -> int:
        """The number of places so far."""
        return self.size

    def zeros(self, kind: DTypeLike = np.float64) -> NDArray[Any]:
        """Return an array with an entry for each place that there can ever be. Only those written to take memory."""
        return np.zeros(self.capacity, kind)

    def admit(self, references: Ints, held: Callable[[], Ints]) -> None:
        """Give a place to each weight that some feature references touch. `held` gives the others still in use."""

    def release(self, held: Callable[[], Ints], arrays: list[Floats]) -> Indices | None:
        """Give up the places that neither the prior nor the `held` references need, if enough may have gathered.

        Return the new place for each old one, or `RELEASED`; or None if nothing was done. The entries of `arrays` move
        with their places, and those that are released become zero.
        """
        return None

    def of(self, indices: NDArray[np.integer[Any]]) -> Indices:
        """Return the places of some weights, and give one to any that has none."""
        dense = self.rows.dense
        return (as_public(dense, np.arange(self.size))[indices] if dense else indices).astype(np.uint32)

    def indices_at(self, places: NDArray[np.integer[Any]]) -> NDArray[np.integer[Any]]:
        """Return the index in `coef_` of the weight at each of some places."""
        return public_indices(self.rows.dense, self.size, places)

    def vector(self, places: NDArray[np.integer[Any]], values: Floats) -> Vector:
        """Return the weights that have these values at these places, and are zero elsewhere. It may reuse `values`."""
        return Vector(self.size, self.indices_at(places), values)

    def stored(self, w: Weights) -> Floats:
        """Return a value for each place from the weights that a search reads. The result may be `w` itself."""
        assert isinstance(w, np.ndarray)
        return as_stored(self.rows.dense, w)

    def readable(self, stored: Floats) -> Weights:
        """Return stored weights as a search reads them. The result may share memory with `stored`."""
        return as_public(self.rows.dense, stored)

    def update(self, w: Weights, stored: Floats, references: Ints) -> None:
        """Bring the result of `readable` up to date for the weights that some references touch, if it has them.

        `stored` must not be stored by column.
        """

    def prior_places(self) -> Indices:
        """Return the places of the weights whose prior is not zero."""
        return np.flatnonzero(self.regulariser.prior[: self.count]).astype(np.uint32)

    def spelled_out(self, w: Vector) -> Floats:
        """Return a new array with some weights at their places, and give a place to any that has none."""
        stored = self.zeros()
        stored[self.of(w.indices)] = w.values
        return stored
