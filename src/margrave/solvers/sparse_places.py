"""Places for only those weights that a cut has touched, as `placement` describes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.blocks import COLUMNS, END, FIRST_ROW, NOT_SPELLED, START, heights, make_blocks
from margrave.errors import InputError
from margrave.placement import Placement
from margrave.rows import Rows, sum_references
from margrave.runtime.arrays import Floats, Ints, keep_entries, run_starts
from margrave.runtime.key_table import KEYS, empty_table, find_slots
from margrave.runtime.memory import free_addresses, free_memory
from margrave.solvers import placing
from margrave.solvers.places import RELEASED, Indices, Places
from margrave.solvers.support import exchange, mark, translate
from margrave.sparse_weights import MAX_WEIGHTS, SPELLED_SHARE, SparseWeights, Sparsity, Weights, partly_spelled
from margrave.vectors import Vector
from margrave.weights.regulariser import Regulariser, RegulariserTable

_SMALL_BLOCK = 2**20
"""A block of no more weights than this, such as that of the transitions, is spelled out whole."""

_FEW_ENTRIES, _STALE_RATIO = 2**21, 1.3
"""The lists of places are cut down to those of the cuts held, once they are long and have grown by this ratio."""

_FEW_PLACES, _STALE_PLACES_RATIO = 2**19, 1.15
"""The same for the places themselves."""

_BYTES_A_WEIGHT, _ALWAYS_FREE = 100, 2**26
"""Roughly what a fit takes for each weight in use; and memory that is not worth asking the system about."""

_RESERVED_RATIO = 3
"""Arrays are reserved for all the places that memory could hold, which takes up to so many times its addresses."""


class SparsePlaces(Places):
    """The places of the weights in use. With no `sparsity`, no row is spelled out, and no search can read them."""

    def __init__(self, rows: Rows, size: int, regulariser: Regulariser, sparsity: Sparsity | None) -> None:
        rows, self.size, self._settings = rows.as_sparse(), size, regulariser
        self._free = _ALWAYS_FREE
        if _BYTES_A_WEIGHT * size > _ALWAYS_FREE:
            self._free = int(max(min(free_memory(), free_addresses() / _RESERVED_RATIO), _ALWAYS_FREE))
        self.capacity = min(size, MAX_WEIGHTS, self._free // _BYTES_A_WEIGHT)
        blocks, is_spelled = (sparsity.blocks, _common(rows, *sparsity)) if sparsity else (make_blocks([(1, size)]), 0)
        widths = np.repeat(blocks[:, COLUMNS], heights(blocks)) * is_spelled
        if (spelled := int(widths.sum())) > self.capacity:
            raise self._too_many(spelled)
        self._spelled_starts = run_starts(np.repeat(blocks[:, COLUMNS], heights(blocks)))[widths > 0]
        """The index in `coef_` at which each row that is spelled out begins."""
        self._spelled_places = run_starts(widths[widths > 0])

        widest = int(blocks[:, COLUMNS].max())
        references = min((len(rows.starts) - 1) * widest, self._free // 64, 2**31)
        self._placement = Placement(
            blocks,
            np.where(widths > 0, run_starts(widths), NOT_SPELLED).astype(np.uint32),
            spelled,
            empty_table(np.uint32, self.capacity - spelled),
            empty_table(np.int64, references),
            np.zeros(references + 1, np.int64),
            np.zeros(min(len(rows.positions) * widest, self._free // 8), np.uint32),
        )
        self.rows, self._described, self._entries_kept = rows._replace(placement=self._placement), 0, 0
        self._order, self._sorted, self._places_kept = self.zeros(np.uint64), 0, 0

        kinds = zip(regulariser[1:], (np.float64, np.bool, np.float64), strict=True)
        prior, fixed, signs = (self.zeros(kind) if each else np.zeros(0, kind) for each, kind in kinds)
        self.regulariser = RegulariserTable(regulariser.l1_ratio, prior, fixed, signs)
        self.of(regulariser.prior.vector(size).indices)

    @property
    def count(self) -> int:
        return self._placement.spelled + int(self._placement.weights.used[KEYS])

    def admit(self, references: Ints, held: Callable[[], Ints]) -> None:
        if self._entries() > max(_STALE_RATIO * self._entries_kept, _FEW_ENTRIES):
            self._keep_lists(held())
        self._place(references)

    def release(self, held: Callable[[], Ints], arrays: list[Floats]) -> Indices | None:
        spelled, table = self._placement.spelled, self._placement.weights
        if table.used[KEYS] <= max(_STALE_PLACES_RATIO * self._places_kept, _FEW_PLACES):
            return None
        self._keep_lists(references := held())
        stays = np.zeros(self.count, bool)
        for places in (self._lists(), self.of(references[references < self.size]), self.prior_places()):
            mark(places, stays)
        # A row that is spelled out stays so, but its weights that are not needed are cleared all the same.
        cleared, stays[:spelled] = ~stays, True
        moved = np.cumsum(stays, dtype=np.uint32)
        moved -= np.uint32(1)
        moved[cleared] = RELEASED
        for array in arrays:
            array[:spelled][cleared[:spelled]] = 0.0
        for each in filter(len, (*arrays, *self.regulariser[1:])):
            keep_entries(each, stays)
        translate(self._lists(), moved)
        placing.renumber(self._in_order(), moved)
        self._places_kept = self._sorted = table.used[KEYS] = keep_entries(table.keys, stays[spelled:])
        self._described = self.count
        find_slots(table)
        return moved

    def of(self, indices: NDArray[np.integer[Any]]) -> Indices:
        indices, places = indices.astype(np.int64), np.empty(len(indices), np.uint32)
        self._place(indices)  # The index of a weight is a feature reference.
        placing.look_up(self._placement, indices, places)
        return places

    def indices_at(self, places: NDArray[np.integer[Any]]) -> Indices:
        indices, is_spelled = np.empty(len(places), np.uint32), places < self._placement.spelled
        indices[~is_spelled] = self._placement.weights.keys[places[~is_spelled] - self._placement.spelled]
        rows = self._spelled_places.searchsorted(places[is_spelled], "right") - 1
        indices[is_spelled] = places[is_spelled] - self._spelled_places[rows] + self._spelled_starts[rows]
        return indices

    def vector(self, places: NDArray[np.integer[Any]], values: Floats) -> Vector:
        stored, w = self.zeros(), Vector(self.size, self.zeros(np.uint32)[: len(places)], values)
        exchange(stored, places.astype(np.uint32, copy=False), values)
        used = placing.collect(self._placement, self._in_order(), stored, w)
        return Vector(self.size, w.indices[:used], w.values[:used])

    def stored(self, w: Weights) -> Floats:
        assert isinstance(w, SparseWeights)
        stored = self.zeros()
        placing.store(self._placement, self._in_order(), w, stored)
        return stored

    def readable(self, stored: Floats) -> Weights:
        order = self._in_order()
        rest = Vector(self.size, self.zeros(np.uint32)[: len(order)], self.zeros()[: len(order)])
        placing.gather(order, stored, rest)
        return partly_spelled(rest, self._placement.blocks, self._placement.spelled_at, stored)

    def update(self, w: Weights, stored: Floats, references: Ints) -> None:
        assert isinstance(w, SparseWeights)
        touched = sum_references(self.rows, references, np.ones(len(references)), self.size).indices.astype(np.uint32)
        entries = w.indices.searchsorted(touched)
        entries = entries[entries < len(w.indices)]
        w.values[entries] = stored[self.of(w.indices[entries])]

    def _keep_lists(self, references: Ints) -> None:
        placing.keep_lists(self._placement, references, np.zeros(self._placement.references.used[KEYS], bool))
        self._entries_kept = self._entries()

    def _lists(self) -> Indices:
        return self._placement.lists[: self._entries()]

    def _entries(self) -> int:
        return int(self._placement.firsts[self._placement.references.used[KEYS]])

    def _place(self, references: Ints) -> None:
        if not placing.place(self.rows, self._placement, references):
            raise self._too_many(self.count)
        if any(map(len, self.regulariser[1:])):
            indices = self.indices_at(np.arange(self._described, self.count))
            for setting, array in zip(self._settings[1:], self.regulariser[1:], strict=True):
                if len(array):
                    array[self._described : self.count] = setting.at(indices)
            self._described = self.count

    def _in_order(self) -> placing.Order:
        keys, done, count = self._placement.weights.keys, self._sorted, int(self._placement.weights.used[KEYS])
        if done < count:
            places = np.arange(self.count - count + done, self.count, dtype=np.uint64)
            placing.merge(self._order[:count], np.sort(keys[done:count].astype(np.uint64) << 32 | places))
            self._sorted = count
        return self._order[:count]

    def _too_many(self, used: int) -> InputError:
        return InputError(
            f"training needs more than {used:,} of the {self.size:,} weights, at about {_BYTES_A_WEIGHT} bytes each; "
            f"{self._free / 2**30:,.1f} GB were free, and the limit is {MAX_WEIGHTS:,} weights in use; use fewer "
            "features or labels, or a smaller C"
        )


def make_places(rows: Rows, size: int, regulariser: Regulariser, sparsity: Sparsity | None) -> Places:
    """Return sparse places if there is a `sparsity`, and otherwise a place for every weight."""
    if sparsity is None:
        return Places(rows, size, regulariser)
    return SparsePlaces(rows, size, regulariser, sparsity)


def _common(rows: Rows, blocks: Ints, labels_touched: float) -> NDArray[np.bool]:
    """Return a mask of the rows of the blocks that are to be spelled out."""
    uses = np.zeros(heights(blocks).sum(), np.int64)
    placing.count_uses(blocks, rows.positions, uses)
    for block, height in zip(blocks, heights(blocks), strict=True):
        own = uses[block[FIRST_ROW] :][:height]
        own[:] = (own * labels_touched >= SPELLED_SHARE * block[COLUMNS]) | (block[END] - block[START] <= _SMALL_BLOCK)
    return uses > 0
