"""The cuts that a solver holds for each example, within a memory budget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from margrave.cuts import Cuts
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints, run_starts, runs
from margrave.runtime.compiling import compiled
from margrave.solvers.cut_store import (
    MAX_SLOTS,
    RECORD_START,
    SLOT_COUNT,
    TERM_COUNT,
    TERM_START,
    Store,
    cuts_of,
    evaluate_cuts,
)
from margrave.solvers.eviction import EvictionPolicy, Scratch, limit_slots, offer_cuts, pack, space_needed
from margrave.solvers.gram import count_entries, fill_gram, make_undo
from margrave.solvers.places import Places
from margrave.solvers.snapshot import SavedCuts
from margrave.solvers.support import Support, empty_support, note_all, note_reference
from margrave.sparse_weights import Weights

_TERM_BYTES, _RECORD_BYTES = 17, 8
_SPARE = 1.5
"""The ratio of the arrays' capacity to their contents, so that packing is rare. It is doubled for small arrays."""

_SMALL = 2**23

_LEAST_SLOTS = 3
"""The fewest slots for an example: the zero cut, one merged cut and one new cut.

With these three the method is Frank-Wolfe's, and still converges.
"""


class WorkingSet:
    """The cuts that a solver holds. This object owns the arrays of a `Store`, and makes space between batches."""

    def __init__(self, places: Places, saved: SavedCuts, policy: EvictionPolicy, budget: float) -> None:
        self.places, self.rows, self._budget, rows = places, places.rows, budget, places.rows
        self.policy = policy._replace(max_slots=min(policy.max_slots, MAX_SLOTS - 1))  # A new cut needs one more.
        self.support, (values, steps) = empty_support(places), np.zeros((2, MAX_SLOTS))
        undo = make_undo(0, places.zeros() if rows.dense else np.zeros(0))
        self.scratch = Scratch(undo, self.support, values, steps, np.zeros(MAX_SLOTS, np.int64))
        if rows.dense:
            note_all(self.support, np.arange(places.size, dtype=np.uint32)[rows.dense.block()])

        slots = saved.cut_counts + 1
        records = slots * (slots + 3)
        table = np.column_stack([run_starts(saved.term_counts), saved.term_counts, run_starts(records), slots])
        ends = np.array([len(saved.references), records.sum()])
        self.store = Store(
            table, saved.references.copy(), saved.coefficients.copy(), saved.slots.copy(), np.zeros(ends[1]), ends
        )
        self.store.records[self._cut_records()] = saved.offsets
        self.store.records[self._alpha_records()] = saved.alphas
        if len(saved.offsets):
            places.admit(saved.references, self.references)
            self._reserve_undo(_most_entries(self.store, rows))
            _fill_all_grams(self.store, rows, np.zeros(places.count), self.scratch)

    @property
    def nbytes(self) -> int:
        """The bytes of memory that the cuts take, including spare capacity."""
        return _TERM_BYTES * len(self.store.references) + _RECORD_BYTES * len(self.store.records)

    def rest_on_zero_cuts(self, penalties: Floats) -> None:
        """Give the whole of each example's penalty to the α of its zero cut. No example may have another cut."""
        self.store.records[self.store.extents[:, RECORD_START] + 1] = penalties

    def occupied(self) -> Ints:
        """Return the examples that have a cut besides the zero cut."""
        return np.flatnonzero(self.store.extents[:, SLOT_COUNT] > 1)

    @contextmanager
    def adding(self, examples: Ints, cuts: Cuts) -> Iterator[None]:
        """Return the context in which compiled code may add `cuts`. After it, an example with too many loses one."""
        terms, records, entries, slots = space_needed(self.store, self.rows, examples, cuts)
        if slots > MAX_SLOTS:  # Room for the most violated cut is enough.
            self._limit(examples)
        self.places.admit(cuts.references[: cuts.starts[-1]], self.references)
        self._reserve_undo(entries)
        self._reserve(terms, records)
        yield
        if slots > self.policy.max_slots:
            self._limit(examples)

    def offer(self, examples: Ints, cuts: Cuts, stored: Callable[[], Floats]) -> None:
        """Add each of `cuts` that beats its example's other cuts at some weights, with α = 0.

        `stored` gives those weights, once the cuts have their places. They are never written to.
        """
        if not len(self.scratch.undo.zeros):
            self.scratch = self.scratch._replace(undo=self.scratch.undo._replace(zeros=self.places.zeros()))
        with self.adding(examples, cuts):
            _offer_all(self.store, self.rows, self.scratch, examples, cuts, stored())

    def slacks(self, w: Weights) -> Floats:
        """Return each example's largest cut value at `w`, which is a lower bound on L_i(w)."""
        slacks = np.empty(len(self.store.extents))
        best_values(self.store, self.rows, self.places.stored(w), self.scratch.values, slacks)
        return slacks

    def note_cuts(self) -> None:
        """Add the weights of every cut to the support."""
        _note_cuts(self.store, self.rows, self.support)

    def references(self, examples: Ints | slice = slice(None)) -> Ints:
        """Return the feature references of the cuts of some examples, or of all."""
        extents = self.store.extents[examples]
        return self.store.references[runs(extents[:, TERM_START], extents[:, TERM_COUNT])]

    def save(self) -> SavedCuts:
        """Return a copy of the cuts and their α."""
        extents, store = self.store.extents, self.store
        counts, slots = extents[:, TERM_COUNT].copy(), extents[:, SLOT_COUNT]
        terms, cuts = runs(extents[:, TERM_START], counts), self._cut_records()
        return SavedCuts(
            term_counts=counts,
            cut_counts=slots - 1,
            references=store.references[terms],
            coefficients=store.coefficients[terms],
            slots=store.slots[terms],
            offsets=store.records[cuts],
            alphas=store.records[self._alpha_records()],
        )

    def _limit(self, examples: Ints) -> None:
        _limit_each(self.store, examples, self.policy.max_slots, self.scratch.new_slots)

    def _reserve(self, terms: int, records: int) -> None:
        """Make space at the end. If that would exceed the budget, every example is allowed fewer cuts from then on."""
        ends = self.store.ends
        if ends[0] + terms <= len(self.store.references) and ends[1] + records <= len(self.store.records):
            return
        self._pack()
        while self._wanted(terms, records) > self._budget and self.policy.max_slots > _LEAST_SLOTS:
            fullest = min(self.policy.max_slots, int(self.store.extents[:, SLOT_COUNT].max()))
            self.policy = self.policy._replace(max_slots=max(fullest * 7 // 8, _LEAST_SLOTS))
            self._limit(self.occupied())
            self._pack()
        spare = _SPARE if self._wanted(terms, records) > min(_SMALL, self._budget / 2) else 2 * _SPARE
        # One array at a time and in place, so that the peak is not twice the budget. No view of them is alive.
        for array in (self.store.references, self.store.coefficients, self.store.slots):
            array.resize(int(spare * ends[0]) + terms, refcheck=False)
        self.store.records.resize(int(spare * ends[1]) + records, refcheck=False)

    def _reserve_undo(self, entries: int) -> None:
        if entries > len(self.scratch.undo.places):
            self.scratch = self.scratch._replace(undo=make_undo(entries, self.scratch.undo.zeros))

    def _cut_records(self) -> Ints:
        """Return the index in `records` of each cut's b, without the zero cuts."""
        return runs(self.store.extents[:, RECORD_START] + 1, self.store.extents[:, SLOT_COUNT] - 1)

    def _alpha_records(self) -> Ints:
        """Return the index in `records` of each cut's α, without the zero cuts."""
        slots = self.store.extents[:, SLOT_COUNT]
        return self._cut_records() + np.repeat(slots, slots - 1)

    def _wanted(self, terms: int, records: int) -> float:
        held_terms, held_records = _SPARE * self.store.ends
        return _TERM_BYTES * (held_terms + terms) + _RECORD_BYTES * (held_records + records)

    def _pack(self) -> None:
        # Many examples are still in order, which makes a stable sort quick.
        pack(self.store, np.argsort(self.store.extents[:, RECORD_START], kind="stable"))


@compiled
def _offer_all(store: Store, rows: Rows, scratch: Scratch, examples: Ints, cuts: Cuts, w: Floats) -> None:
    for index, example in enumerate(examples):
        evaluate_cuts(rows, cuts_of(store, example), w, scratch.values)
        offer_cuts(store, rows, scratch, examples, index, cuts, w, 0.0)


@compiled
def best_values(store: Store, rows: Rows, w: Floats, values: Floats, best: Floats) -> None:
    """Write each example's largest cut value at `w` into `best`. `values` has a place for each slot."""
    for example in range(len(best)):
        best[example] = values[evaluate_cuts(rows, cuts_of(store, example), w, values)]


@compiled
def _note_cuts(store: Store, rows: Rows, support: Support) -> None:
    for example in range(len(store.extents)):
        for reference in cuts_of(store, example).references:
            note_reference(support, rows, reference)


@compiled
def _limit_each(store: Store, examples: Ints, limit: int, new_slots: Ints) -> None:
    for example in examples:
        limit_slots(store, example, limit, new_slots)


@compiled
def _most_entries(store: Store, rows: Rows) -> int:
    most = 0
    for example in range(len(store.extents)):
        most = max(most, count_entries(rows, cuts_of(store, example).references))
    return most


@compiled
def _fill_all_grams(store: Store, rows: Rows, zeros: Floats, scratch: Scratch) -> None:
    for example in range(len(store.extents)):
        held = cuts_of(store, example)
        for slot in range(1, len(held.alphas)):
            fill_gram(rows, held, slot, zeros, scratch.undo)
