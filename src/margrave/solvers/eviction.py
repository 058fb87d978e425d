"""Compiled functions that add, drop and merge an example's cuts, and close the holes that this leaves."""

from typing import NamedTuple

import numpy as np

from margrave.cuts import Cuts
from margrave.rows import Rows, dot_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import larger
from margrave.solvers.cut_store import (
    MAX_SLOTS,
    RECORD_START,
    SLOT_COUNT,
    TERM_COUNT,
    TERM_START,
    ExampleCuts,
    Store,
    cuts_of,
    record_size,
)
from margrave.solvers.gram import Undo, count_entries, fill_gram
from margrave.solvers.support import Support

_ROUNDING = 1e-12

_NEW = 1e-300
"""The visits for which a new cut has been idle. That is as good as none, but tells it from a cut that is in use."""


class Scratch(NamedTuple):
    """Work arrays for compiled code. `values`, `steps` and `new_slots` have an entry for each slot."""

    undo: Undo
    support: Support
    values: Floats
    steps: Floats
    new_slots: Ints


class EvictionPolicy(NamedTuple):
    """How many slots an example may have between batches, and for how many visits a cut may be idle."""

    max_slots: int
    patience: float


@compiled
def offer_cuts(
    store: Store, rows: Rows, scratch: Scratch, examples: Ints, index: int, cuts: Cuts, w: Floats, margin: float
) -> int:
    """Give `examples[index]` those of its new cuts that beat its old ones at `w` by over `margin`, and count them.

    scratch.values must hold the values of the example's cuts, and gains those of the new ones. The store must have
    space for them.
    """
    example, each, best, added = examples[index], len(cuts.offsets) // len(examples), 0.0, 0
    for slot in range(1, store.extents[example, SLOT_COUNT]):
        best = larger(scratch.values[slot], best)
    for cut in range(index * each, (index + 1) * each):
        references = cuts.references[cuts.starts[cut] : cuts.starts[cut + 1]]
        coefficients = cuts.coefficients[cuts.starts[cut] : cuts.starts[cut + 1]]
        offset = value = cuts.offsets[cut]
        for term in range(len(references)):
            value -= coefficients[term] * dot_reference(rows, references[term], w)
        if value > best + margin + _ROUNDING * (offset + abs(value)) and store.extents[example, SLOT_COUNT] < MAX_SLOTS:
            held = _append_cut(store, example, references, coefficients, offset)
            fill_gram(rows, held, len(held.alphas) - 1, w, scratch.undo)
            scratch.values[len(held.alphas) - 1], added = value, added + 1
    return added


@compiled
def space_needed(store: Store, rows: Rows, examples: Ints, cuts: Cuts) -> tuple[int, int, int, int]:
    """Return how many terms and records adding all of `cuts` would write; and the most entries, and the most slots."""
    terms, records, entries, most_slots, each = 0, 0, 0, 0, len(cuts.offsets) // len(examples)
    for index, example in enumerate(examples):
        own_terms, slots = store.extents[example, TERM_COUNT], store.extents[example, SLOT_COUNT]
        for cut in range(index * each, (index + 1) * each):
            references = cuts.references[cuts.starts[cut] : cuts.starts[cut + 1]]
            if len(references) or cuts.offsets[cut] > 0.0:  # Otherwise it is the zero cut, which is held already.
                own_terms, slots = own_terms + len(references), slots + 1
                terms, records = terms + own_terms, records + record_size(slots)
                entries, most_slots = max(entries, count_entries(rows, references)), max(most_slots, slots)
    return terms, records, entries, most_slots


@compiled
def _append_cut(store: Store, example: int, references: Ints, coefficients: Floats, offset: float) -> ExampleCuts:
    """Give an example one more cut, with α = 0. Its Gram row is left to `fill_gram`."""
    old = cuts_of(store, example)
    count = len(old.alphas)
    entry = store.extents[example]
    entry[TERM_START], entry[TERM_COUNT] = store.ends[0], len(old.references) + len(references)
    entry[RECORD_START], entry[SLOT_COUNT] = store.ends[1], count + 1
    store.ends[0] += entry[TERM_COUNT]
    store.ends[1] += record_size(count + 1)
    new = cuts_of(store, example)

    kept, added = 0, 0
    for term in range(len(new.references)):
        if added == len(references) or (kept < len(old.references) and old.references[kept] <= references[added]):
            new.references[term], new.coefficients[term] = old.references[kept], old.coefficients[kept]
            new.slots[term] = old.slots[kept]
            kept += 1
        else:
            new.references[term], new.coefficients[term] = references[added], coefficients[added]
            new.slots[term] = count
            added += 1

    for slot in range(count):
        new.offsets[slot], new.alphas[slot] = old.offsets[slot], old.alphas[slot]
        new.idle[slot] = old.idle[slot]
        for other in range(count):
            new.gram[slot * (count + 1) + other] = old.gram[slot * count + other]
    new.offsets[count], new.alphas[count], new.idle[count] = offset, 0.0, _NEW
    return new


@compiled
def drop_idle(store: Store, example: int, patience: float, new_slots: Ints) -> None:
    """Remove, in place, the cuts that have been idle for more than `patience` visits."""
    old = cuts_of(store, example)
    count, kept = len(old.alphas), 0
    for slot in range(count):
        stays = slot == 0 or old.idle[slot] <= patience
        new_slots[slot] = kept if stays else -1
        kept += stays
    if kept == count:
        return

    end = 0
    for term in range(len(old.references)):
        if new_slots[old.slots[term]] >= 0:
            old.references[end], old.coefficients[end] = old.references[term], old.coefficients[term]
            old.slots[end] = new_slots[old.slots[term]]
            end += 1
    store.extents[example, TERM_COUNT], store.extents[example, SLOT_COUNT] = end, kept

    # The record is a table with one column for each slot: three rows, then one row for each slot.
    record, end = store.records[store.extents[example, RECORD_START] :], 0
    for row in range(count + 3):
        if row < 3 or new_slots[row - 3] >= 0:
            for slot in range(count):
                if new_slots[slot] >= 0:
                    record[end] = record[row * count + slot]
                    end += 1


@compiled
def limit_slots(store: Store, example: int, limit: int, new_slots: Ints) -> None:
    """Reduce an example to `limit` ≥ 2 slots without changing w or the dual. Cuts with the least α go first."""
    while store.extents[example, SLOT_COUNT] > limit:
        held = cuts_of(store, example)
        lightest = _lightest(held, 0)
        if held.alphas[lightest] > 0.0:
            _merge(held, lightest, _lightest(held, lightest))
        held.idle[lightest] = np.inf
        drop_idle(store, example, np.finfo(np.float64).max, new_slots)


@compiled
def _lightest(held: ExampleCuts, excluded: int) -> int:
    """Return the slot with the least α, other than 0 and `excluded`. Ties go to the cut that has been idle longest."""
    best = 2 if excluded == 1 else 1
    for slot in range(best + 1, len(held.alphas)):
        if slot != excluded and (held.alphas[slot], -held.idle[slot]) < (held.alphas[best], -held.idle[best]):
            best = slot
    return best


@compiled
def _merge(held: ExampleCuts, source: int, target: int) -> None:
    """Replace `target` by its average with `source`, weighted by α. An average of cuts is a cut."""
    count = len(held.alphas)
    total = held.alphas[source] + held.alphas[target]
    share = held.alphas[source] / total
    held.alphas[source], held.alphas[target] = 0.0, total
    held.offsets[target] += share * (held.offsets[source] - held.offsets[target])
    for slot in range(count):
        at = target * count + slot
        held.gram[at] += share * (held.gram[source * count + slot] - held.gram[at])
    for slot in range(count):
        at = slot * count + target
        held.gram[at] += share * (held.gram[slot * count + source] - held.gram[at])

    # The first term of each feature reference takes the whole coefficient; a second is dropped with `source`.
    holder = -1
    for term in range(len(held.references)):
        slot = held.slots[term]
        if slot in (source, target):
            held.coefficients[term] *= share if slot == source else 1.0 - share
            if holder >= 0 and held.references[holder] == held.references[term]:
                held.coefficients[holder] += held.coefficients[term]
                held.slots[term] = source
            else:
                holder, held.slots[term] = term, target


@compiled
def pack(store: Store, order: Ints) -> None:
    """Close the holes in the store. `order` lists the examples in the order that their cuts lie in memory."""
    terms, records = 0, 0
    for example in order:
        entry = store.extents[example]
        for term in range(entry[TERM_COUNT]):
            source = entry[TERM_START] + term
            store.references[terms + term], store.slots[terms + term] = store.references[source], store.slots[source]
            store.coefficients[terms + term] = store.coefficients[source]
        for number in range(record_size(entry[SLOT_COUNT])):
            store.records[records + number] = store.records[entry[RECORD_START] + number]
        entry[TERM_START], entry[RECORD_START] = terms, records
        terms += entry[TERM_COUNT]
        records += record_size(entry[SLOT_COUNT])
    store.ends[0], store.ends[1] = terms, records
