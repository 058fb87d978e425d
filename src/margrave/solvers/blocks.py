"""How each example's cuts are stored.

An example's cuts form a *block*. Slot 0 is always the zero cut, which stands for the true output. The terms
of all its cuts are kept in one list sorted by part, so a part that several cuts share is multiplied with w
once. Blocks lie end to end in a few large arrays; one that grows is written anew at the end.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.rows import Rows, add_part, dot_part, prefetch_row, prefetch_weights, split_part
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import kernel
from margrave.runtime.lanes import prefetch

MAX_SLOTS = 256
TERM_START, TERM_COUNT, RECORD_START, SLOT_COUNT = range(4)


class Store(NamedTuple):
    """Every block. `places` is (examples, 4), and `ends` is how much of the terms and records is in use."""

    places: Ints
    parts: Ints
    coefficients: Floats
    slots: NDArray[np.uint8]
    records: Floats
    ends: Ints


class Block(NamedTuple):
    """Views of one block: its terms, then for each slot b, α, the visits since it was of use, and ⟨a, a′⟩."""

    parts: Ints
    coefficients: Floats
    slots: NDArray[np.uint8]
    offsets: Floats
    alphas: Floats
    idle: Floats
    gram: Floats


@kernel
def record_size(slots: int) -> int:
    """How many numbers a block of so many slots takes in `records`."""
    return slots * (slots + 3)


@kernel
def block_of(store: Store, example: int) -> Block:
    """The views of an example's block. They are stale once a cut is added, dropped or merged."""
    entry = store.places[example]
    first, last = entry[TERM_START], entry[TERM_START] + entry[TERM_COUNT]
    record, count = store.records[entry[RECORD_START] :], entry[SLOT_COUNT]
    return Block(
        store.parts[first:last],
        store.coefficients[first:last],
        store.slots[first:last],
        record[:count],
        record[count : 2 * count],
        record[2 * count : 3 * count],
        record[3 * count : record_size(count)],
    )


@kernel
def prefetch_blocks(store: Store, rows: Rows, coming: Ints, w: Floats) -> None:
    """Start to fetch the blocks of the examples to come, which lie all over memory.

    Each step needs an address that the step before has fetched.
    """
    if len(coming) <= 12:
        return
    prefetch(store.places, 4 * coming[12])
    entry = store.places[coming[8]]
    for term in range(entry[TERM_START], entry[TERM_START] + min(entry[TERM_COUNT], 64) + 7, 8):
        prefetch(store.parts, term)
        prefetch(store.coefficients, term)
    prefetch(store.slots, entry[TERM_START])
    for number in range(entry[RECORD_START], entry[RECORD_START] + min(record_size(entry[SLOT_COUNT]), 64) + 7, 8):
        prefetch(store.records, number)
    for part in block_of(store, coming[5]).parts:
        prefetch(rows.starts, split_part(part)[0])
    last = -1
    for part in block_of(store, coming[3]).parts:
        row = split_part(part)[0]
        if row != last:
            prefetch_row(rows, row)
        last = row
    last = -1
    for part in block_of(store, coming[1]).parts:
        if part != last:
            prefetch_weights(rows, part, 1, w)
        last = part


@kernel
def dot_block(rows: Rows, block: Block, w: Floats, products: Floats) -> None:
    """Set products[j] to ⟨w, a_j⟩ for every slot."""
    products[: len(block.alphas)] = 0.0
    part, product = -1, 0.0
    for term in range(len(block.parts)):
        if block.parts[term] != part:
            part = block.parts[term]
            product = dot_part(rows, part, w)
        products[block.slots[term]] += block.coefficients[term] * product


@kernel
def evaluate_block(rows: Rows, block: Block, w: Floats, values: Floats) -> int:
    """Set values[j] to b_j − ⟨w, a_j⟩ for every slot, and return the slot with the largest."""
    dot_block(rows, block, w, values)
    best = 0
    for slot in range(len(block.alphas)):
        values[slot] = block.offsets[slot] - values[slot]
        if values[slot] > values[best]:
            best = slot
    return best


@kernel
def add_block(rows: Rows, block: Block, scales: Floats, w: Floats) -> None:
    """w += Σ scales[j] · a_j."""
    total = 0.0
    for term in range(len(block.parts)):
        total += scales[block.slots[term]] * block.coefficients[term]
        if term + 1 == len(block.parts) or block.parts[term + 1] != block.parts[term]:
            if total != 0.0:
                add_part(rows, block.parts[term], total, w)
            total = 0.0
