"""The best label sequence under emission and transition scores (Viterbi 1967)."""

from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import LANES, larger, load, spread
from margrave.runtime.tiles import store_tile, tile_at


class Transitions(NamedTuple):
    """The score of one label after another, stored both ways round so that every loop runs along memory."""

    out_of: Floats
    """The transition scores, indexed [previous, next]."""

    into: Floats
    """The transition scores, indexed [next, previous]."""


def make_transitions(scores: Floats) -> Transitions:
    """Return the `Transitions` of a matrix of scores that is indexed [previous, next]."""
    return Transitions(np.array(scores, order="C"), np.array(scores.T, order="C"))


@compiled
def best_path(scores: Floats, transitions: Transitions, ahead: Floats, path: Ints) -> float:
    """Write the best label sequence into `path` and return its score.

    scores and ahead are (at least len(path), labels). ahead[t, k] is set to the best score of everything
    after position t, given label k there. Ties go to the lowest label, from the left.
    """
    length, labels = len(path), scores.shape[1]
    if length == 0:
        return 0.0
    ahead[length - 1] = 0.0
    for position in range(length - 1, 0, -1):
        _step_back(scores[position], ahead[position], transitions.into, ahead[position - 1])

    total = 0.0
    for position in range(length):
        best, choice = -np.inf, 0
        for label in range(labels):
            score = scores[position, label] + ahead[position, label]
            if position > 0:
                score += transitions.out_of[path[position - 1], label]
            if score > best:
                best, choice = score, label
        path[position] = choice
        if position == 0:
            total = best
    return total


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
