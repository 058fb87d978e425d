"""The master problem of the 1-slack solver: one slack variable, and planes that each average n cuts."""

from typing import Any

import numpy as np

from margrave.rows import Rows, add_reference, dot_rows, make_rows, row_reference
from margrave.runtime.arrays import Floats, Ints, inner
from margrave.runtime.compiling import compiled
from margrave.runtime.lazy_scipy import sparse
from margrave.solvers.base import Objective
from margrave.solvers.places import Places
from margrave.solvers.simplex import shift_mass
from margrave.solvers.snapshot import SavedPlanes

_PATIENCE = 20
_MAX_PLANES = 1000
_ENTRY_BYTES = 12 * 4
"""The bytes for one entry of a plane: a position and a value, doubled for spare capacity and again for rewriting."""


class Planes:
    """The master problem: maximise Σ α·b − R*(Σ α·a) over α ≥ 0 that sum to the total penalty. Plane 0 is zero."""

    def __init__(self, objective: Objective, places: Places, saved: SavedPlanes, budget: float) -> None:
        self._regulariser, self._places, self._budget = places.regulariser, places, budget
        self._mass = float(objective.penalties.sum())
        self._rows = make_rows(np.append(0, saved.starts), places.of(saved.positions), saved.values.copy())
        self._offsets = np.append(0.0, saved.offsets)
        self._alphas = np.append(max(self._mass - saved.alphas.sum(), 0.0), saved.alphas)
        self._idle = np.zeros(len(self._alphas), np.int64)
        matrix = self._matrix()
        self._gram = (matrix @ matrix.T).toarray()
        self.weights = places.zeros()
        self._v = places.zeros() if objective.regulariser.l1_ratio else self.weights
        """Σ α·a. Only `sparsified` needs it for long, so without an L1 term the weights overwrite it."""
        self.settle()

    def add(self, normal: Floats, offset: float) -> None:
        """Add the plane offset − ⟨w, normal⟩, with α = 0."""
        self._evict()
        positions = np.flatnonzero(normal)
        starts, old_positions, values, *_ = self._rows
        start, end = int(starts[-1]), int(starts[-1]) + len(positions)
        if end > len(values):
            old_positions, values = np.resize(old_positions, 2 * end), np.resize(values, 2 * end)
        old_positions[start:end], values[start:end] = positions, normal[positions]
        self._rows = Rows(np.append(starts, np.uint64(end)), old_positions, values)

        count = len(self._alphas)
        gram = np.empty((count + 1, count + 1))
        gram[:count, :count] = self._gram
        gram[count] = gram[:, count] = dot_rows(self._rows, normal)
        self._gram, self._offsets = gram, np.append(self._offsets, offset)
        self._alphas, self._idle = np.append(self._alphas, 0.0), np.append(self._idle, 0)

    def solve(self, precision: float) -> None:
        """Improve α from where it is, until the master problem's own gap is about `precision`."""
        count, enough = len(self._alphas), precision / self._mass
        regulariser = self._regulariser
        curvature = self._gram.ravel() / (1.0 - regulariser.l1_ratio)
        # Where the regulariser holds weights still, that overstates the curvature, so a solve falls short: repeat it.
        for _ in range(1 if regulariser.is_quadratic else 10):
            if regulariser.is_quadratic and not len(regulariser.prior):
                values = self._offsets - np.einsum("ij,j", self._gram, self._alphas)
            else:
                values = self._offsets - dot_rows(self._rows, self.weights)
            steps = np.empty(count)
            shift_mass(curvature, values, self._alphas, steps, 200 + 20 * count, enough)
            if not steps.any():
                break
            self.settle()
        self._idle = np.where(self._alphas > 0, 0, self._idle + 1)

    def settle(self) -> None:
        """Make α exactly feasible, and recompute the weights from α."""
        self._alphas *= self._mass / self._alphas.sum()
        v = self._v[: self._places.count]
        v[:] = 0.0
        _add_rows(self._rows, self._alphas, v)
        self._conjugate = self._regulariser.solve(v, self.weights)

    def dual(self) -> float:
        """Return the dual objective at the current α."""
        return inner(self._alphas, self._offsets) - self._conjugate

    def sparsified(self, mean: Floats) -> Floats:
        """Return a mean of this problem's earlier weights, but with those that the L1 term now holds at their prior."""
        ratio, used = self._regulariser.l1_ratio, slice(len(mean))
        return np.where(np.abs(self._v[used]) < ratio, self.weights[used], mean) if ratio else mean

    def save(self) -> SavedPlanes:
        """Return a copy of the planes, without the zero plane."""
        matrix = self._matrix()[1:]
        starts, positions = matrix.indptr.astype(np.int64), self._places.indices_at(matrix.indices).astype(np.int64)
        return SavedPlanes(starts, positions, matrix.data, self._offsets[1:].copy(), self._alphas[1:].copy())

    def _matrix(self) -> Any:
        starts = self._rows.starts.astype(np.int64)
        entries = (self._rows.values[: starts[-1]], self._rows.positions[: starts[-1]].astype(np.int64), starts)
        return sparse.csr_array(entries, shape=(len(starts) - 1, self._places.count))

    def _evict(self) -> None:
        """Drop planes that have long been idle. Over the budget, merge the half with the least α into their average."""
        count = len(self._alphas)
        if count > 3 and (count >= _MAX_PLANES or _ENTRY_BYTES * int(self._rows.starts[-1]) > self._budget):
            by_weight = 1 + np.lexsort((-self._idle[1:], self._alphas[1:]))
            self._regroup(np.sort(by_weight[count // 2 :]), by_weight[: count // 2])
        elif np.count_nonzero(self._idle > _PATIENCE) > 1 + count // 8:
            self._regroup(1 + np.flatnonzero(self._idle[1:] <= _PATIENCE), np.zeros(0, np.int64))

    def _regroup(self, kept: Ints, merged: Ints) -> None:
        kept = np.append(0, kept)
        mixing, alphas, idle = np.eye(len(self._alphas))[kept], self._alphas[kept], self._idle[kept]
        mass = self._alphas[merged].sum()
        if mass > 0:
            shares = np.zeros(len(self._alphas))
            shares[merged] = self._alphas[merged] / mass
            mixing, alphas, idle = np.vstack([mixing, shares]), np.append(alphas, mass), np.append(idle, 0)
        mix = sparse.csr_array(mixing)
        matrix = mix @ self._matrix()
        self._rows = make_rows(matrix.indptr, matrix.indices, matrix.data)
        self._gram = np.ascontiguousarray(mix @ (mix @ self._gram).T)
        self._offsets, self._alphas, self._idle = mix @ self._offsets, alphas, idle


@compiled
def _add_rows(rows: Rows, scales: Floats, w: Floats) -> None:
    for row, scale in enumerate(scales):
        if scale != 0.0:
            add_reference(rows, row_reference(row, 0), scale, w)
