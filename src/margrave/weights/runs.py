"""A number for each weight, held as runs of equal numbers, so that a whole block of any size takes no memory."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, Ints, runs
from margrave.vectors import Vector


class Runs(NamedTuple):
    """The weights `edges[j]:edges[j + 1]` have `values[j]`, and all others have 0. It is false if every one has 0."""

    edges: Ints = np.zeros(1, np.int64)
    values: Floats = np.zeros(0)

    def __bool__(self) -> bool:
        return bool(self.values.any())

    def at(self, indices: NDArray[np.integer[Any]]) -> Floats:
        """Return the numbers of some weights."""
        return np.concatenate([[0.0], self.values, [0.0]])[self.edges.searchsorted(indices, "right")]

    def dense(self, size: int) -> Floats:
        """Return the numbers of all the weights."""
        array = np.zeros(size)
        array[self.edges[0] : self.edges[-1]] = np.repeat(self.values, np.diff(self.edges))
        return array

    def count_nonzero(self) -> int:
        """Return how many weights have a number other than 0."""
        return int(np.diff(self.edges)[self.values != 0].sum())

    def vector(self, size: int) -> Vector:
        """Return the numbers that are not 0."""
        kept = self.values != 0
        lengths = np.diff(self.edges)[kept]
        return Vector(size, runs(self.edges[:-1][kept], lengths), np.repeat(self.values[kept], lengths))


def runs_of_array(values: Floats, start: int = 0) -> Runs:
    """Return the runs of some neighbouring weights, of which the first has the index `start`."""
    firsts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
    return Runs(start + np.append(firsts, len(values)), values[firsts])


def runs_of_vector(vector: Vector) -> Runs:
    """Return the runs of a sparse vector in which no index repeats."""
    indices = vector.indices.astype(np.int64)
    edges = np.union1d(np.append(indices, 0), indices + 1)
    values = np.zeros(len(edges) - 1)
    values[edges.searchsorted(indices)] = vector.values
    return Runs(edges, values)


def all_edges(*several: Runs) -> Ints:
    """Return the edges of runs within which each of several `Runs` has one number."""
    return np.unique(np.concatenate([Runs().edges, *(each.edges for each in several)]))


def overlaid(layers: list[Runs]) -> Runs:
    """Return the runs that result if each layer in turn sets the weights from its first edge to its last."""
    edges = all_edges(*layers)
    values = np.zeros(len(edges) - 1)
    for layer in layers:
        covered = slice(*edges.searchsorted(layer.edges[[0, -1]]))
        values[covered] = layer.at(edges[covered])
    return Runs(edges, values)
