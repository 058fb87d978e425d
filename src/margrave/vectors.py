"""A joint feature vector in whatever form a problem returns it, reduced to its non-zeros."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.runtime.arrays import Floats
from margrave.runtime.lazy_scipy import sparse


class Vector(NamedTuple):
    """A sparse vector. Indices may be in any order, and the values of a repeated index add up."""

    size: int
    indices: NDArray[np.integer[Any]]
    values: Floats

    def dot(self, w: Floats) -> float:
        """Return the inner product of this vector with `w`."""
        return float(w.take(self.indices).dot(self.values))

    def dense(self) -> Floats:
        """Return this vector as a new dense array."""
        array = np.zeros(self.size)
        np.add.at(array, self.indices, self.values)
        return array

    def compact(self) -> "Vector":
        """Return this vector with 32-bit indices, so that an entry takes 12 bytes when sent to another process."""
        return self._replace(indices=self.indices.astype(np.uint32, copy=False))

    def ascending(self) -> "Vector":
        """Return this vector with its indices in order, which is no copy if they are already."""
        if np.all(self.indices[1:] >= self.indices[:-1]):
            return self
        order = np.argsort(self.indices)
        return Vector(self.size, self.indices[order], self.values[order])

    def without_zeros(self) -> "Vector":
        """Return this vector without the entries that are zero, which is no copy if it has none."""
        kept = self.values != 0
        return self if kept.all() else Vector(self.size, self.indices[kept], self.values[kept])

    def as_scipy(self) -> Any:
        """Return a copy of this vector as a SciPy sparse array with one axis. No index may repeat."""
        _, indices, values = self.ascending()
        return sparse.csr_array((values.copy(), indices.astype(np.int64), [0, len(values)]), shape=(self.size,))

    def magnitude(self, w: Floats) -> float:
        """Return the sum of the absolute terms of ⟨w, self⟩, to which that product's rounding error is proportional."""
        return float(np.abs(w.take(self.indices) * self.values).sum())


def no_weights(size: int) -> Vector:
    """Return a vector of zeros."""
    return Vector(size, np.zeros(0, np.int64), np.zeros(0))


def as_vector(features: Any) -> Vector:
    """Copy the non-zeros of a dense or sparse Ψ into a `Vector`. A Ψ with several axes is flattened row by row."""
    if type(features) is not np.ndarray and sparse.issparse(features):
        return _from_sparse(features)
    try:
        dense = np.asarray(features)
        numeric = dense.dtype.kind in "biuf"
    except ValueError:
        numeric = False
    if not numeric:
        raise InputError(
            f"joint_feature returned {features!r:.60}; it must return real numbers, "
            "as an array, a list or a SciPy sparse vector"
        )
    dense = dense.ravel()
    indices = dense.nonzero()[0]
    return Vector(len(dense), indices, dense.take(indices).astype(np.float64, copy=False))


def _from_sparse(features: Any) -> Vector:
    shape = features.shape
    if features.format == "csr" and (len(shape) == 1 or shape[0] == 1):
        count = features.indptr[-1]
        indices = features.indices[:count].astype(np.int64)
        # SciPy does not check a CSR vector's indices, and compiled functions check none.
        if count and indices.view(np.uint64).max() >= shape[-1]:
            raise InputError(f"joint_feature returned a sparse vector of size {shape[-1]} with an index outside it")
        return Vector(shape[-1], indices, features.data[:count].astype(np.float64))
    entries = features.tocoo(copy=False)
    indices = np.ravel_multi_index(entries.coords, shape)
    return Vector(math.prod(shape), indices, entries.data.astype(np.float64))
