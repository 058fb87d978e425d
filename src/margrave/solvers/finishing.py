"""Solving the working set outright, for the dual solver, once that is cheaper than going on with ascent."""

import numpy as np

from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints, run_starts, runs
from margrave.runtime.compiling import compiled
from margrave.solvers import interior_point
from margrave.solvers.ascent import Dual
from margrave.solvers.base import Setup
from margrave.solvers.cut_store import RECORD_START, SLOT_COUNT, Store, add_cuts, cuts_of
from margrave.solvers.places import Indices
from margrave.solvers.working_set import WorkingSet

PATIENT_PASSES = 12
"""Most well-scaled problems are near their end after so many passes."""

_SLOW_FALL = 0.5
"""Ascent counts as slow if the gap that it sees has not fallen to this share of what it was four passes ago."""

_MOST_WEIGHTS, _MOST_ENTRIES = 2048, 2**23

# Rough nanoseconds. They are counted rather than measured, so that the weights do not depend on the machine's load.
_PASS, _SWEEP, _VISIT, _VISIT_A_WEIGHT = 1e6, 1e5, 200.0, 2.0
_ITERATION, _ENTRY, _PRODUCT = 2e5, 10.0, 0.1


class Finisher:
    """The judge of when to use the interior-point method. It never gets more time, in all, than ascent has had."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._credit, self._seen = setup, 0.0, list[float]()
        self._has_begun = False

    def note_sweep(self, examples: int, weights: int) -> None:
        """Count the work of an ascent step on so many examples."""
        self._credit += _SWEEP + examples * (_VISIT + _VISIT_A_WEIGHT * min(weights, 256))

    def is_due(self, held: WorkingSet, dual: Dual, seen: float) -> bool:
        """Count a pass that saw this gap, and return whether it is time to `solve`."""
        support, slots = held.support.indices(), held.store.extents[:, SLOT_COUNT]
        self.note_sweep(2 * len(slots), len(support))
        self._credit += _PASS
        self._seen = [*self._seen[-PATIENT_PASSES:], seen]
        is_slow = len(self._seen) >= PATIENT_PASSES and seen > _SLOW_FALL * self._seen[-5]
        if not ((is_slow or self._has_begun) and dual.regulariser.is_quadratic and 0 < len(support) <= _MOST_WEIGHTS):
            return False
        held.note_cuts()
        support = held.support.indices()
        entries = int(slots[_with_cuts(held, dual)].sum()) * len(support)
        each = _ITERATION + _ENTRY * entries + _PRODUCT * (entries + 2 * len(support) ** 2) * len(support)
        cost = each * interior_point.ITERATIONS / 2
        if (
            not 0 < entries <= min(_MOST_ENTRIES, self._setup.budget / 32)
            or cost > self._credit
            or len(support) > _MOST_WEIGHTS
        ):
            return False
        self._credit, self._has_begun = self._credit - cost, True
        return True

    def solve(self, held: WorkingSet, dual: Dual) -> Floats | None:
        """Give the cuts their best α, and return the weights. If rounding prevents that, leave ascent to go on."""
        examples = _with_cuts(held, dual)
        store, support, prior = held.store, held.support.indices(), dual.regulariser.prior
        counts = store.extents[examples, SLOT_COUNT]
        records, normals = runs(store.extents[examples, RECORD_START], counts), np.zeros((counts.sum(), len(support)))
        w = np.zeros(held.places.count)
        _spell_out(store, held.rows, examples, run_starts(counts), support, held.scratch.steps, w, normals)
        centre = prior[support] if len(prior) else np.zeros(len(support))
        offsets = store.records[records] - np.einsum("ij,j", normals, centre)
        programme = interior_point.Programme(normals, offsets, counts, dual.penalties[examples], dual.squared)
        if (solution := interior_point.solve(programme, self._setup.must_stop)) is None:
            self._has_begun, self._seen = False, []
            return None
        w[support], store.records[records + np.repeat(counts, counts)] = centre + solution[0], solution[1]
        return w


def _with_cuts(held: WorkingSet, dual: Dual) -> Ints:
    return np.flatnonzero((held.store.extents[:, SLOT_COUNT] > 1) & (dual.penalties > 0))


@compiled
def _spell_out(
    store: Store,
    rows: Rows,
    examples: Ints,
    firsts: Ints,
    support: Indices,
    scales: Floats,
    zeros: Floats,
    normals: Floats,
) -> None:
    """Write each cut of the examples as a row of `normals`, which has a column for each weight of the support."""
    scales[:] = 0.0
    for index, example in enumerate(examples):
        held = cuts_of(store, example)
        for slot in range(1, len(held.alphas)):
            scales[slot] = 1.0
            add_cuts(rows, held, scales, zeros)
            scales[slot] = 0.0
            for column, at in enumerate(support):
                normals[firsts[index] + slot, column], zeros[at] = zeros[at], 0.0
