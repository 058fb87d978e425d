"""The compiled functions behind `SparsePlaces`."""

import numpy as np
from numpy.typing import NDArray

from margrave.blocks import COLUMNS, END, NOT_SPELLED, START, cell_of
from margrave.placement import Placement, find_place, spelled_place
from margrave.rows import Rows, is_single, split_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.key_table import KEYS, add_key, find_slots, make_room, number_of, prefetch_key, prefetch_slot
from margrave.runtime.lanes import prefetch
from margrave.solvers.places import RELEASED, Indices
from margrave.sparse_weights import SparseWeights
from margrave.vectors import Vector

Order = NDArray[np.uint64]
"""The weights that are not spelled out, ascending, each as its index times 2³² plus its place."""


@compiled
def count_uses(blocks: Ints, positions: Indices, uses: Ints) -> None:
    """Count how often the feature of each row of the blocks occurs."""
    for position in positions:
        uses[cell_of(blocks, signed(position))[0]] += 1


@compiled
def place(rows: Rows, placement: Placement, references: Ints) -> bool:
    """Give places to the weights of some feature references, and return whether there was room for all."""
    for entry, reference in enumerate(references):
        row, shift = split_reference(reference)
        coming = references[min(entry + 8, len(references) - 1)]
        prefetch_slot(placement.references, coming)
        if row < 0:
            prefetch_slot(placement.weights, coming)
            if _place_weight(placement, reference) < 0:
                return False
        elif number_of(placement.references, reference) < 0:
            positions = rows.positions[rows.starts[row] : rows.starts[row + 1]]
            if not _list_places(placement, reference, positions, signed(shift)):
                return False
    return True


@compiled
def _place_weight(placement: Placement, index: int) -> int:
    """Return the place of a weight, which gets the next free one if it has none; or −1 if none is free."""
    place = find_place(placement, index)
    if place < 0 and make_room(placement.weights, 1):
        return placement.spelled + add_key(placement.weights, index)
    return place


@compiled
def _list_places(placement: Placement, reference: int, positions: Indices, shift: int) -> bool:
    first = placement.firsts[placement.references.used[KEYS]]
    if first + len(positions) > len(placement.lists) or not make_room(placement.references, 1):
        return False
    places = placement.lists[first : first + len(positions)]
    for entry, position in enumerate(positions):
        places[entry] = spelled_place(placement, position + shift)  # That makes −1 the same as `NOT_SPELLED`.
        if places[entry] == NOT_SPELLED:
            prefetch_slot(placement.weights, position + shift)
    for entry, position in enumerate(positions):
        if places[entry] == NOT_SPELLED:
            prefetch_key(placement.weights, position + shift)
    for entry, position in enumerate(positions):
        if places[entry] == NOT_SPELLED:
            places[entry] = _place_weight(placement, position + shift)
            if places[entry] == NOT_SPELLED:
                return False
    placement.firsts[add_key(placement.references, reference) + 1] = first + len(positions)
    return True


@compiled
def keep_lists(placement: Placement, references: Ints, is_kept: NDArray[np.bool]) -> None:
    """Forget the lists of places of all row references but these. `is_kept` is a buffer of False for each list."""
    table, firsts, kept, start = placement.references, placement.firsts, 0, 0
    for reference in references:
        if not is_single(reference):
            is_kept[number_of(table, reference)] = True
    for number in range(len(is_kept)):
        end = firsts[number + 1]
        if is_kept[number]:
            for entry in range(end - start):
                placement.lists[firsts[kept] + entry] = placement.lists[start + entry]
            table.keys[kept], firsts[kept + 1], kept = table.keys[number], firsts[kept] + end - start, kept + 1
        start = end
    table.used[KEYS] = kept
    find_slots(table)


@compiled
def look_up(placement: Placement, indices: Ints, places: Indices) -> None:
    """Write the places of some weights that all have one."""
    for entry, index in enumerate(indices):
        prefetch_slot(placement.weights, indices[min(entry + 16, len(indices) - 1)])
        places[entry] = find_place(placement, index)


@compiled
def _index(entry: np.uint64) -> int:
    return signed(entry >> np.uint64(32))


@compiled
def _stored_at(order: Order, listed: int, stored: Floats) -> np.uint32:
    """Return the place in an entry of `order`, and start to fetch the weight of a later one."""
    prefetch(stored, np.uint32(order[min(listed + 32, len(order) - 1)]))
    return np.uint32(order[listed])


@compiled
def gather(order: Order, stored: Floats, w: Vector) -> None:
    """Write the stored weights that are not spelled out into `w`."""
    for listed in range(len(order)):
        w.indices[listed], w.values[listed] = _index(order[listed]), stored[_stored_at(order, listed, stored)]


@compiled
def collect(placement: Placement, order: Order, stored: Floats, w: Vector) -> int:
    """Write the stored weights that are not zero into `w`, in ascending order, and return their number."""
    row, listed, used = 0, 0, 0
    for block in placement.blocks:
        for start in range(block[START], block[END], block[COLUMNS]):
            first, row = signed(placement.spelled_at[row]), row + 1
            for column in range(0 if first == NOT_SPELLED else block[COLUMNS]):
                used = _keep(w, used, start + column, stored[first + column])
            while listed < len(order) and _index(order[listed]) < start + block[COLUMNS]:
                used = _keep(w, used, _index(order[listed]), stored[_stored_at(order, listed, stored)])
                listed += 1
    return used


@compiled
def _keep(w: Vector, used: int, index: int, value: float) -> int:
    if used < len(w.values):  # A zero is written too, and then overwritten, which saves a wrongly guessed branch.
        w.indices[used], w.values[used] = index, value
    return used + (value != 0.0)


@compiled
def store(placement: Placement, order: Order, w: SparseWeights, stored: Floats) -> None:
    """Write each of some weights that has a place. They must all be listed."""
    listed = 0
    for entry, index in enumerate(w.indices):
        while listed < len(order) and _index(order[listed]) < index:
            listed += 1
        if listed < len(order) and _index(order[listed]) == index:
            stored[_stored_at(order, listed, stored)] = w.values[entry]
        elif spelled_place(placement, signed(index)) >= 0:
            stored[spelled_place(placement, signed(index))] = w.values[entry]


@compiled
def merge(order: Order, new: Order) -> None:
    """Merge ascending entries into `order`, which has room for them at its end."""
    old = len(order) - len(new)
    for added in range(len(new), 0, -1):
        while old > 0 and order[old - 1] > new[added - 1]:
            order[old + added - 1], old = order[old - 1], old - 1
        order[old + added - 1] = new[added - 1]


@compiled
def renumber(order: Order, moved: Indices) -> None:
    """Keep, at the start of `order`, the entries whose places are not released, each with its new place."""
    kept = 0
    for listed, entry in enumerate(order):
        prefetch(moved, np.uint32(order[min(listed + 32, len(order) - 1)]))
        order[kept] = entry >> np.uint64(32) << np.uint64(32) | moved[np.uint32(entry)]
        kept += moved[np.uint32(entry)] != RELEASED
