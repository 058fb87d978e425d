"""The inner products of a cut with the other cuts of its example.

The cut must be spelled out in an array of the size of w. A second such array would double the memory, and the
cache misses. So the cut is added to w itself, scaled up until what was there is rounded away, and w is then
put back exactly. A second array, of zeros, is used only for dense rows, which touch every weight, and where w is not
the solver's own, since other threads may be searching at it.
"""

from typing import NamedTuple

import numpy as np

from margrave.dense_rows import DenseRows, add_dense, clear_dense
from margrave.rows import Rows, place_of, places_of, row_value, split_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.solvers.cut_store import ExampleCuts, dot_cuts
from margrave.solvers.places import Indices

_SWAMPING = 2.0**200


class Undo(NamedTuple):
    """A log of the positions in w that a cut writes to, and of the values that they held before."""

    places: Indices
    values: Floats

    zeros: Floats
    """The array to spell cuts out in. If it is empty, they are spelled out in w."""


def make_undo(entries: int, zeros: Floats) -> Undo:
    """Return an undo log for cuts of up to `entries` entries, as `count_entries` counts them."""
    return Undo(np.empty(entries, np.uint32), np.empty(entries), zeros)


@compiled
def count_entries(rows: Rows, references: Ints) -> int:
    """Return how many weights the feature references touch, counting repeats but not the dense part of a row."""
    total = 0
    for reference in references:
        row = split_reference(reference)[0]
        total += 1 if row < 0 else signed(rows.starts[row + 1] - rows.starts[row])
    return total


@compiled
def fill_gram(rows: Rows, held: ExampleCuts, slot: int, w: Floats, undo: Undo) -> None:
    """Compute a slot's row and column of the Gram matrix."""
    count, end, w = len(held.alphas), 0, undo.zeros if len(undo.zeros) else w
    for term in range(len(held.references)):
        if held.slots[term] == slot:
            (row, shift), scale = split_reference(held.references[term]), _SWAMPING * held.coefficients[term]
            if row < 0:
                end = _add(place_of(rows, shift), scale, w, undo, end)
                continue
            add_dense(rows.dense, row, shift, scale, w)
            places, offset, shift = places_of(rows, held.references[term])
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                end = _add(places[entry + offset] + shift, scale * row_value(rows, entry), w, undo, end)

    products = held.gram[slot * count :]
    dot_cuts(rows, held, w, products)
    for other in range(count):
        held.gram[other * count + slot] = products[other] = products[other] / _SWAMPING
    for change in range(end - 1, -1, -1):
        w[undo.places[change]] = undo.values[change]
    _clear_columns(rows.dense, held, slot, w)


@compiled
def _clear_columns(dense: DenseRows | None, held: ExampleCuts, slot: int, w: Floats) -> None:
    if dense is not None:
        for term in range(len(held.references)):
            row, shift = split_reference(held.references[term])
            if held.slots[term] == slot and row >= 0:
                clear_dense(dense, shift, w)


@compiled
def _add(at: np.uint64, value: float, w: Floats, undo: Undo, end: int) -> int:
    before = w[at]
    undo.places[end], undo.values[end], w[at] = at, before, before + value
    return end + 1
