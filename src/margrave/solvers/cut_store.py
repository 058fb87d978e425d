"""The storage of each example's cuts.

Each cut of an example has a slot. Slot 0 is always the zero cut, which stands for the true output. The terms of all the
example's cuts are kept in one list sorted by feature reference, so a reference that several cuts share is multiplied
with w once. The examples lie end to end in a few large arrays; one that gains a cut is written anew at the end.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.rows import (
    Rows,
    add_reference,
    dot_pair,
    is_large,
    is_single,
    place_of,
    prefetch_places,
    prefetch_reference,
    prefetch_row,
    prefetch_weights,
    share_a_row,
    split_reference,
)
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import prefetch

MAX_SLOTS = 256
TERM_START, TERM_COUNT, RECORD_START, SLOT_COUNT = range(4)


class Store(NamedTuple):
    """The cuts of all examples. `extents` is (examples, 4), and `ends` counts the terms and the records in use."""

    extents: Ints
    references: Ints
    coefficients: Floats
    slots: NDArray[np.uint8]
    records: Floats
    ends: Ints


class ExampleCuts(NamedTuple):
    """Views of one example's cuts: their terms, then for each slot b, α, the visits since last use, and ⟨a, a′⟩."""

    references: Ints
    coefficients: Floats
    slots: NDArray[np.uint8]
    offsets: Floats
    alphas: Floats
    idle: Floats
    gram: Floats


@compiled
def record_size(slots: int) -> int:
    """Return how many numbers an example with `slots` slots takes in `records`."""
    return slots * (slots + 3)


@compiled
def cuts_of(store: Store, example: int) -> ExampleCuts:
    """Return views of an example's cuts. The views are stale once a cut is added, dropped or merged."""
    entry = store.extents[example]
    first, last = entry[TERM_START], entry[TERM_START] + entry[TERM_COUNT]
    record, count = store.records[entry[RECORD_START] :], entry[SLOT_COUNT]
    return ExampleCuts(
        store.references[first:last],
        store.coefficients[first:last],
        store.slots[first:last],
        record[:count],
        record[count : 2 * count],
        record[2 * count : 3 * count],
        record[3 * count : record_size(count)],
    )


@compiled
def prefetch_cuts(store: Store, rows: Rows, coming: Ints, w: Floats) -> None:
    """Prefetch the cuts of the `coming` examples, which are scattered in memory.

    The prefetching is done in stages, because each stage needs an address that the stage before has fetched.
    """
    if len(coming) <= 12:
        return
    prefetch(store.extents, 4 * coming[12])
    entry = store.extents[coming[8]]
    for term in range(entry[TERM_START], entry[TERM_START] + min(entry[TERM_COUNT], 64) + 7, 8):
        prefetch(store.references, term)
        prefetch(store.coefficients, term)
    prefetch(store.slots, entry[TERM_START])
    for number in range(entry[RECORD_START], entry[RECORD_START] + min(record_size(entry[SLOT_COUNT]), 64) + 7, 8):
        prefetch(store.records, number)
    for reference in cuts_of(store, coming[5]).references:
        prefetch_reference(rows, reference)
    for reference in cuts_of(store, coming[3]).references:
        prefetch_row(rows, max(split_reference(reference)[0], 0))
        prefetch_places(rows, reference)
    last = -1
    for reference in cuts_of(store, coming[1]).references if is_large(w) else store.references[:0]:
        if reference != last:
            prefetch_weights(rows, reference, 1, w)
        last = reference


@compiled
def dot_cuts(rows: Rows, held: ExampleCuts, w: Floats, products: Floats) -> None:
    """Set products[j] to ⟨w, a_j⟩ for every slot."""
    products[: len(held.alphas)] = 0.0
    references, singles = held.references, 0
    # Single weights come first. Looking for equal ones would cost more, in wrongly guessed branches, than it saved.
    while singles < len(references) and is_single(references[singles]):
        weight = w[place_of(rows, np.uint64(references[singles]))]
        products[held.slots[singles]] += held.coefficients[singles] * weight
        singles += 1
    first, second, pair = -1, -1, (0.0, 0.0)
    for term in range(singles, len(references)):
        if references[term] != first and references[term] != second:
            first, later = references[term], term + 1
            while later < len(references) and references[later] == first:
                later += 1
            second = references[later] if later < len(references) and share_a_row(first, references[later]) else first
            pair = dot_pair(rows, first, second, w)
        products[held.slots[term]] += held.coefficients[term] * (pair[0] if references[term] == first else pair[1])


@compiled
def evaluate_cuts(rows: Rows, held: ExampleCuts, w: Floats, values: Floats) -> int:
    """Set values[j] to b_j − ⟨w, a_j⟩ for every slot, and return the slot with the largest."""
    dot_cuts(rows, held, w, values)
    best = 0
    for slot in range(len(held.alphas)):
        values[slot] = held.offsets[slot] - values[slot]
        if values[slot] > values[best]:
            best = slot
    return best


@compiled
def add_cuts(rows: Rows, held: ExampleCuts, scales: Floats, w: Floats) -> None:
    """Add Σ scales[j] · a_j to `w`, in place."""
    references, singles, total = held.references, 0, 0.0
    while singles < len(references) and is_single(references[singles]):
        w[place_of(rows, np.uint64(references[singles]))] += scales[held.slots[singles]] * held.coefficients[singles]
        singles += 1
    for term in range(singles, len(references)):
        total += scales[held.slots[term]] * held.coefficients[term]
        if term + 1 == len(references) or references[term + 1] != references[term]:
            if total != 0.0:
                add_reference(rows, references[term], total, w)
            total = 0.0
