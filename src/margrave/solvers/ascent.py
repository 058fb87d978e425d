"""Block-coordinate ascent on the dual, over the cuts that a working set holds.

The dual is Σ α·b − R*(Σ α·a), as `weights/regulariser.py` explains; by default R* is half the squared norm. Each
example's α sum to its penalty C·s_i, counting the zero cut. With squared slacks the sum is free instead, and the dual
loses (Σ α)² / (4·C·s_i) for each example.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import Cuts
from margrave.dense_rows import dense_places
from margrave.rows import Rows, place_of, places_of, split_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import prefetch
from margrave.solvers.base import Objective
from margrave.solvers.cut_store import ExampleCuts, Store, add_cuts, cuts_of, evaluate_cuts, prefetch_cuts
from margrave.solvers.eviction import EvictionPolicy, Scratch, drop_idle, offer_cuts
from margrave.solvers.places import Indices, Places
from margrave.solvers.simplex import shift_mass
from margrave.solvers.support import Support, note_reference
from margrave.weights.regulariser import RegulariserTable, prior_of, shrunk


class Dual(NamedTuple):
    """The dual problem and its current iterate. Under a quadratic regulariser, `w` and `raw` are one array.

    The weights are at the places where `rows` says that they are stored.
    """

    rows: Rows
    penalties: Floats
    squared: bool
    regulariser: RegulariserTable
    raw: Floats
    """The weights before the regulariser shrinks and clips them."""

    w: Floats
    step_size: float
    """The step size of the proximal loop in `momentum`. At 1, the weights follow from Σ α·a alone."""

    share: float
    """The share of a cluster's work that these examples are, as `shared_dual` explains; on one machine, 1."""

    gaps: Floats
    """Each example's share of the duality gap when it was last visited, over the cuts that it holds."""

    earned: Floats
    """Each example's share of the dual objective, without the term of the regulariser."""


def at_zero(places: Places, objective: Objective, step_size: float) -> Dual:
    """Return an iterate where every α is zero. Its weights are zero too, until `start_weights` has set them."""
    penalties, regulariser = objective.penalties, places.regulariser
    raw, (gaps, earned) = places.zeros(), np.zeros((2, len(penalties)))
    w = raw if regulariser.is_quadratic else places.zeros()
    return Dual(places.rows, penalties, objective.squared, regulariser, raw, w, step_size, 1.0, gaps, earned)


@compiled
def rate(dual: Dual) -> float:
    """Return the factor by which a change in Σ α·a is multiplied to give the change in the raw weights."""
    return dual.step_size / (dual.share * (1.0 - dual.regulariser.l1_ratio))


@compiled
def threshold(dual: Dual) -> float:
    """Return how far the regulariser shrinks each raw weight."""
    return dual.step_size * dual.regulariser.l1_ratio / (1.0 - dual.regulariser.l1_ratio)


@compiled
def set_weight(dual: Dual, at: np.uint32, raw: float) -> None:
    """Set one raw weight, and the weight that follows from it."""
    dual.raw[at] = raw
    dual.w[at] = shrunk(dual.regulariser, at, raw, threshold(dual))


@compiled
def set_weights(dual: Dual, indices: NDArray[np.integer[Any]], raw: Floats) -> None:
    """Set some raw weights, and the weights that follow from them."""
    for entry, at in enumerate(indices):
        set_weight(dual, at, raw[entry])


@compiled
def start_weights(dual: Dual, support: Indices) -> None:
    """Set the weights of the support from Σ α·a, which `dual.raw` holds, and from the prior."""
    for at in support:
        set_weight(dual, at, prior_of(dual.regulariser, at) + rate(dual) * dual.raw[at])


@compiled
def ascend(
    store: Store, dual: Dual, policy: EvictionPolicy, scratch: Scratch, examples: Ints, cuts: Cuts, margin: float
) -> int:
    """Offer each example its new cuts, take an ascent step on its α, and return the number of cuts added.

    A cut is added if its value exceeds those of the example's other cuts by more than `margin`. A sweep has no cuts.
    """
    added = 0
    for index, example in enumerate(examples):
        _prefetch(store, dual, examples[index:])
        if dual.penalties[example] > 0.0:
            evaluate_cuts(dual.rows, cuts_of(store, example), dual.w, scratch.values)
            if len(cuts.offsets):
                added += offer_cuts(store, dual.rows, scratch, examples, index, cuts, dual.w, margin)
            _step(store, dual, policy, scratch, example, cuts_of(store, example))
    return added


@compiled
def _prefetch(store: Store, dual: Dual, coming: Ints) -> None:
    prefetch_cuts(store, dual.rows, coming, dual.w)
    if len(coming) > 8:
        prefetch(dual.penalties, coming[8])
        prefetch(dual.gaps, coming[8])
        prefetch(dual.earned, coming[8])


@compiled
def _step(store: Store, dual: Dual, policy: EvictionPolicy, scratch: Scratch, example: int, held: ExampleCuts) -> None:
    """Improve one example's α, given the values of its cuts in scratch.values, and update w once."""
    count, penalty, values = len(held.alphas), dual.penalties[example], scratch.values
    slack, mass, paid = 0.0, 0.0, 0.0
    for slot in range(1, count):
        slack = max(slack, values[slot])
        mass += held.alphas[slot]
        paid += held.alphas[slot] * values[slot]
    if count == 1:
        dual.gaps[example] = 0.0
        return

    factor = rate(dual)
    if dual.squared:
        # The dual's extra term acts as a zero cut with unlimited mass, whose value rises as it gives mass away.
        held.alphas[0], held.gram[0], values[0] = np.inf, 0.5 / (penalty * factor), 0.5 * mass / penalty
        dual.gaps[example] = penalty * slack * slack - paid + 0.25 * mass * mass / penalty
    else:
        dual.gaps[example] = penalty * slack - paid

    if dual.gaps[example] > 0.0:
        enough = 0.1 * dual.gaps[example] / (mass + 2.0 * penalty * slack if dual.squared else penalty)
        for slot in range(count):
            values[slot] /= factor
        shift_mass(held.gram, values, held.alphas, scratch.steps, 2 * count, enough / factor)
        for slot in range(count):
            if slot > 0 and held.idle[slot] != 0.0 and held.alphas[slot] > 0.0:
                _note_cut(scratch.support, dual.rows, held, slot)
            scratch.steps[slot] *= factor
        dual.earned[example] = _earned(held, penalty, dual.squared)
        add_cuts(dual.rows, held, scratch.steps, dual.raw)
        if dual.regulariser.l1_ratio or len(dual.regulariser.fixed) or len(dual.regulariser.signs):
            _shrink_touched(dual, held.references)

    longest_idle = 0.0
    for slot in range(1, count):
        held.idle[slot] = 0.0 if held.alphas[slot] > 0.0 else held.idle[slot] + 1.0
        longest_idle = max(longest_idle, held.idle[slot])
    if longest_idle > policy.patience:
        drop_idle(store, example, policy.patience, scratch.new_slots)


@compiled
def _note_cut(support: Support, rows: Rows, held: ExampleCuts, slot: int) -> None:
    for term in range(len(held.references) if support.length[0] < len(support.listed) else 0):
        if held.slots[term] == slot:
            note_reference(support, rows, held.references[term])


@compiled
def _shrink_touched(dual: Dual, references: Ints) -> None:
    """Recompute from the raw weights every weight that some feature references touch. Equal ones lie together."""
    rows, amount, last = dual.rows, threshold(dual), -1
    for reference in references:
        row, shift = split_reference(reference)
        if row < 0:
            at = place_of(rows, shift)
            dual.w[at] = shrunk(dual.regulariser, at, dual.raw[at], amount)
        elif reference != last:
            first, end, step = dense_places(rows.dense, shift)
            for place in range(first, end, step):
                at = np.uint64(place)
                dual.w[at] = shrunk(dual.regulariser, at, dual.raw[at], amount)
            places, offset, shift = places_of(rows, reference)
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                at = places[entry + offset] + shift
                dual.w[at] = shrunk(dual.regulariser, at, dual.raw[at], amount)
        last = reference


@compiled
def _earned(held: ExampleCuts, penalty: float, squared: bool) -> float:
    total, mass = 0.0, 0.0
    for slot in range(1, len(held.alphas)):
        total += held.alphas[slot] * held.offsets[slot]
        mass += held.alphas[slot]
    return total - 0.25 * mass * mass / penalty if squared and mass > 0.0 else total


@compiled
def own_norms(store: Store) -> float:
    """Return the sum over examples of ‖Σ α·a‖².

    If the examples shared no weight, this would equal the squared norm of the sum over all their cuts.
    """
    total = 0.0
    for example in range(len(store.extents)):
        held = cuts_of(store, example)
        count = len(held.alphas)
        for slot in range(1, count):
            for other in range(1, count):
                total += held.alphas[slot] * held.alphas[other] * held.gram[slot * count + other]
    return total


@compiled
def rescale(store: Store, dual: Dual, factors: Floats, v: Floats) -> None:
    """Multiply each example's α by its factor, make them feasible, and add Σ α·a to `v`."""
    for example, penalty in enumerate(dual.penalties):
        held, mass = cuts_of(store, example), 0.0
        for slot in range(1, len(held.alphas)):
            mass += held.alphas[slot]
        factor = factors[example] if penalty > 0.0 else 0.0
        if not dual.squared and factor * mass > penalty:
            factor = penalty / mass
        for slot in range(1, len(held.alphas)):
            held.alphas[slot] *= factor
        held.alphas[0], held.gram[0] = max(penalty - factor * mass, 0.0), 0.0
        dual.earned[example] = _earned(held, penalty, dual.squared)
        add_cuts(dual.rows, held, held.alphas, v)
