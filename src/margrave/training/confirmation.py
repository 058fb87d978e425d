"""Confirming the cuts of an earlier fit, where they came from a user's code that may have changed since.

No hash can show that code still does what it did, and a cut of another loss or feature map would make the dual false.
So a saved cut only tells where to look: the weights are moved until that cut should be the most violated one, and the
present oracle is asked there. Its answer takes the saved cut's place and its α. With unchanged code that is nearly
always the same cut, so the dual is kept, and with changed code it is a true cut of the new problem.
"""

import math
from functools import partial

import numpy as np

from margrave.cuts import Cuts, Oracle, join_cuts
from margrave.dense_rows import dense_places
from margrave.rows import Rows, place_of, places_of, split_reference
from margrave.runtime.activities import activity
from margrave.runtime.arrays import Floats, Ints, run_starts, runs
from margrave.runtime.compiling import compiled
from margrave.solvers.cut_store import MAX_SLOTS, Store, add_cuts, cuts_of, evaluate_cuts
from margrave.solvers.eviction import EvictionPolicy
from margrave.solvers.snapshot import SavedCuts, Snapshot, cold_start, no_planes
from margrave.solvers.sparse_places import make_places
from margrave.solvers.working_set import WorkingSet
from margrave.training.interrupts import Stopping
from margrave.vectors import Vector
from margrave.weights.regulariser import Regulariser
from margrave.weights.runs import Runs

_LEAD = 0.3
"""How far a saved cut is made to lead its example's zero cut, as a share of its loss."""

_TRIES = 4
"""The most answers for one cut. An answer that beats all the cuts held is one more rival for the next try."""

_SWEEPS = 30
_ROUNDING = 1e-9


def confirmed(snapshot: Snapshot, oracle: Oracle, w: Vector, signs: Runs, stopping: Stopping) -> Snapshot:
    """Return a snapshot that holds only answers of `oracle`, and is as like the saved one as they allow.

    `w` is the earlier fit's weights, and the oracle is asked only at weights with these `signs`. Cuts with α = 0 are
    dropped, and so are the planes and any cuts that a signal leaves unconfirmed. The time limit is put off by the time
    that this takes, or else a job that is resumed in short runs might never get past it.
    """
    saved = snapshot.cuts
    examples = np.repeat(np.arange(oracle.examples), saved.cut_counts)
    slots = 1 + np.arange(len(examples)) - run_starts(saved.cut_counts)[examples]
    # The 1-slack solver keeps its α on planes, so any of its cuts may matter.
    wanted = np.flatnonzero(saved.alphas) if saved.alphas.any() else np.arange(len(examples))
    if not len(wanted):
        return cold_start(oracle.examples)
    questioner, answers, started = _Questioner(oracle, saved, w, signs), list[Cuts](), stopping.seconds()
    with activity(lambda: f"Confirming the saved cuts: {len(answers):,} of {len(wanted):,}"):
        for example, slot in zip(examples[wanted].tolist(), slots[wanted].tolist(), strict=True):
            oracle.allow(stopping.time_limit)
            if not (answer := stopping.interrupts.breakable(partial(questioner.ask_for, example, slot))):
                break
            answers.append(answer)
    stopping.time_limit += stopping.seconds() - started
    if not answers:
        return cold_start(oracle.examples)
    done = wanted[: len(answers)]
    cuts = _as_saved(join_cuts(answers), examples[done], saved.alphas[done], oracle.examples)
    return Snapshot(snapshot.penalties, cuts, no_planes())


class _Questioner:
    """A source of the oracle's answers at weights that favour one saved cut."""

    def __init__(self, oracle: Oracle, saved: SavedCuts, w: Vector, signs: Runs) -> None:
        self._oracle, regulariser = oracle, Regulariser(signs=signs)
        self._places = places = make_places(oracle.rows, oracle.size, regulariser, oracle.chosen_sparsity())
        self._w, self._trial = places.spelled_out(w), places.spelled_out(w)
        self._rivals = WorkingSet(places, saved, EvictionPolicy(MAX_SLOTS, math.inf), math.inf)
        self._work, self._last, self._shown = np.zeros((3, MAX_SLOTS)), 0, places.readable(self._trial)

    def ask_for(self, example: int, slot: int) -> Cuts:
        """Return the oracle's cut at weights where the saved cut in this slot should be the most violated."""
        rivals, batch = self._rivals, np.array([example])
        for _ in range(_TRIES):
            arrays = self._w, self._places.regulariser.signs, self._trial, self._work
            best = _favour(rivals.store, rivals.rows, self._last, example, slot, *arrays)
            self._places.update(self._shown, self._trial, rivals.references(np.array([self._last, example])))
            answer, self._last = self._oracle.cuts(batch, self._shown), example
            if answer.values[0] <= best + _ROUNDING * (answer.offsets[0] + best):
                break
            rivals.offer(batch, answer, lambda: self._trial)
        return answer


def _as_saved(cuts: Cuts, examples: Ints, alphas: Floats, count: int) -> SavedCuts:
    """Return cuts in the form of a snapshot of `count` examples, less any zero cuts. `examples` is ascending."""
    kept = np.flatnonzero(cuts.offsets > 0)
    examples, lengths = examples[kept], np.diff(cuts.starts)[kept]
    cut_counts = np.bincount(examples, minlength=count)
    slots = np.repeat(1 + np.arange(len(kept)) - run_starts(cut_counts)[examples], lengths).astype(np.uint8)
    terms, owners = runs(cuts.starts[kept], lengths), np.repeat(examples, lengths)
    order = np.lexsort((cuts.references[terms], owners))
    by_term = cuts.references[terms[order]], cuts.coefficients[terms[order]], slots[order]
    return SavedCuts(np.bincount(owners, minlength=count), cut_counts, *by_term, cuts.offsets[kept], alphas[kept])


@compiled
def _favour(
    store: Store, rows: Rows, last: int, example: int, slot: int, w: Floats, signs: Floats, trial: Floats, work: Floats
) -> float:
    """Set `trial` to the weights nearest `w` at which one cut leads its example's others, and return the best value.

    Before the call, `trial` differs from `w` only where the cuts of the example `last` touch it. The nearest point is
    found by Hildreth's method: coordinate ascent with a multiplier for each rival.
    """
    _put_back(rows, cuts_of(store, last).references, w, signs, trial, True)
    held, values, steps, multipliers = cuts_of(store, example), work[0], work[1], work[2]
    count, gram = len(held.alphas), held.gram
    slot = min(slot, count - 1)  # An example with every slot in use loses one when it is offered a rival.
    evaluate_cuts(rows, held, w, values)
    steps[:count], multipliers[:count], own = 0.0, 0.0, gram[slot * count + slot]
    for turn in range(_SWEEPS * count):
        rival = turn % count
        distance = own - 2.0 * gram[slot * count + rival] + gram[rival * count + rival]
        if distance > _ROUNDING * own:
            lead = _LEAD * held.offsets[slot] * (math.sqrt(distance / own) if own > 0.0 else 1.0)
            change = max((lead - values[slot] + values[rival]) / distance, -multipliers[rival])
            multipliers[rival] += change
            steps[rival] += change
            steps[slot] -= change
            for other in range(count):
                values[other] += change * (gram[slot * count + other] - gram[rival * count + other])
    add_cuts(rows, held, steps, trial)
    _put_back(rows, held.references, w, signs, trial, False)
    return values[evaluate_cuts(rows, held, trial, values)]


@compiled
def _put_back(rows: Rows, references: Ints, w: Floats, signs: Floats, trial: Floats, every: bool) -> None:
    """Copy from `w` to `trial` the weights that the references touch: every one, or those with the wrong sign."""
    for reference in references:
        row, shift = split_reference(reference)
        if row < 0:
            _put_one_back(place_of(rows, shift), w, signs, trial, every)
            continue
        first, end, step = dense_places(rows.dense, shift)
        for place in range(first, end, step):
            _put_one_back(np.uint64(place), w, signs, trial, every)
        places, offset, shift = places_of(rows, reference)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            _put_one_back(places[entry + offset] + shift, w, signs, trial, every)


@compiled
def _put_one_back(at: np.uint64, w: Floats, signs: Floats, trial: Floats, always: bool) -> None:
    if always or (len(signs) and trial[at] * signs[at] < 0.0):
        trial[at] = w[at]
