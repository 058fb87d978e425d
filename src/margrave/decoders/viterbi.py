"""The best label sequence under emission and transition scores (Viterbi 1967)."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.label_scans import best_label, next_above
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import LANES, lane, larger, load, smaller, spread, store
from margrave.runtime.tiles import store_tile, tile_at

LOWEST_IN, HIGHEST_IN, HIGHEST_OUT = range(3)

_FEWEST_TO_PRUNE = 48

_MOST_TAKEN = 0.3
"""If more than this share of the labels turn out to matter, it is quicker to take them all at once."""


class Transitions(NamedTuple):
    """The score of one label after another, stored both ways round so that every loop runs along memory."""

    out_of: Floats
    """The transition scores, indexed [previous, next]."""

    into: Floats
    """The transition scores, indexed [next, previous]."""

    ranges: Floats | None
    """Bounds on each label's transitions and 0, as (3, labels); None if the labels are too few to prune."""


def make_transitions(scores: Floats) -> Transitions:
    """Return the `Transitions` of a matrix of scores that is indexed [previous, next]."""
    ranges = None
    if len(scores) >= _FEWEST_TO_PRUNE:
        ranges = np.array([scores.min(0, initial=0.0), scores.max(0, initial=0.0), scores.max(1, initial=0.0)])
    return Transitions(np.array(scores, order="C"), np.array(scores.T, order="C"), ranges)


@compiled
def best_path(scores: Floats, transitions: Transitions, ahead: Floats, path: Ints) -> float:
    """Write the best label sequence into `path` and return its score.

    scores and ahead are (at least len(path), labels). ahead[t, k] is set to the best score of everything
    after position t, given label k there. Ties go to the lowest label, from the left.
    """
    length = len(path)
    if length == 0:
        return 0.0
    ahead[length - 1] = 0.0
    for position in range(length - 1, 0, -1):
        own, before = scores[position], ahead[position - 1]
        if not _pruned_step_back(own, ahead[position], transitions.into, transitions.ranges, before):
            _step_back(own, ahead[position], transitions.into, before)

    total, path[0] = -np.inf, 0
    for label in range(scores.shape[1]):
        if scores[0, label] + ahead[0, label] > total:
            total, path[0] = scores[0, label] + ahead[0, label], label
    for position in range(1, len(path)):
        steps = transitions.out_of[path[position - 1]]
        path[position] = _step_on(steps, scores[position], ahead[position], transitions.ranges)
    return total


@compiled
def _step_on(steps: Floats, scores: Floats, ahead: Floats, ranges: Floats | None) -> int:
    """Return the first label whose three scores have the highest sum."""
    if ranges is not None:
        return best_label(steps, scores, ahead)
    best, choice = -np.inf, 0
    for label in range(len(scores)):
        score = steps[label] + (scores[label] + ahead[label])
        if score > best:
            best, choice = score, label
    return choice


@compiled
def _pruned_step_back(scores: Floats, ahead: Floats, into: Floats, ranges: Floats | None, before: Floats) -> bool:
    """Do what `_step_back` does, to the last bit, unless too few labels can be ruled out. Return whether it is done.

    The label with the best worst transition is taken first. Another is ruled out if even its best transition leaves it
    no higher than the lowest entry of `before` so far.
    """
    if ranges is None:
        return False
    before[:], label = -np.inf, best_label(ranges[LOWEST_IN], scores, ahead)
    floor, label = _raise(before, into, label, scores[label] + ahead[label]), -1
    for _ in range(int(_MOST_TAKEN * len(scores)) if floor > -np.inf else 0):
        label = next_above(ranges[HIGHEST_IN], scores, ahead, floor, label + 1)
        if label == len(scores):
            return True
        floor = _raise(before, into, label, scores[label] + ahead[label])
    return False


@compiled
def _raise(before: Floats, into: Floats, label: int, via: float) -> float:
    """Raise each before[k] to into[label, k] + via if that is higher, and return the lowest of them."""
    labels, lowest = len(before), spread(np.inf)
    for first in range(0, labels, LANES):
        k = min(first, labels - LANES)
        best = larger(load(into, label * labels + k) + spread(via), load(before, k))
        store(before, k, best)
        lowest = smaller(best, lowest)
    floor = np.inf
    for index in range(LANES):
        floor = smaller(lane(lowest, index), floor)
    return floor


@compiled
def _step_back(scores: Floats, ahead: Floats, into: Floats, before: Floats) -> None:
    """Set before[k] to the maximum over l of into[l, k] + scores[l] + ahead[l]."""
    labels = len(scores)
    if labels < LANES:
        for k in range(labels):
            best = -np.inf
            for label in range(labels):
                best = larger(into[label, k] + (scores[label] + ahead[label]), best)
            before[k] = best
        return
    for k in range(0, labels, 4 * LANES):
        places = tile_at(k, labels)
        a = b = c = d = spread(-np.inf)
        for label in range(labels):
            row, via = label * labels, spread(scores[label] + ahead[label])
            a, b = larger(load(into, row + places[0]) + via, a), larger(load(into, row + places[1]) + via, b)
            if places[2] > places[1]:
                c = larger(load(into, row + places[2]) + via, c)
                if places[3] > places[2]:
                    d = larger(load(into, row + places[3]) + via, d)
        store_tile(before, places, (a, b, c, d))


@compiled
def path_score(scores: Floats, transitions: Transitions, path: Ints) -> float:
    """Return the score of a given label sequence."""
    total = 0.0
    for position in range(len(path)):
        total += scores[position, path[position]]
        if position > 0:
            total += transitions.out_of[path[position - 1], path[position]]
    return total
