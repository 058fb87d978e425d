"""The best label sequence under emission and transition scores (Viterbi 1967)."""

from typing import NamedTuple

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.compiling import kernel


class Transitions(NamedTuple):
    """The score of one label after another, stored both ways round so that every loop runs along memory."""

    out_of: Floats
    """out_of[previous, next]"""

    into: Floats
    """into[next, previous]"""


def make_transitions(scores: Floats) -> Transitions:
    """Transitions from a matrix indexed [previous, next]."""
    return Transitions(np.array(scores, order="C"), np.array(scores.T, order="C"))


@kernel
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


@kernel
def _step_back(scores: Floats, ahead: Floats, into: Floats, before: Floats) -> None:
    """before[k] = max over l of into[l, k] + scores[l] + ahead[l]."""
    labels = len(scores)
    before[:] = -np.inf
    # Four labels at a time, the last repeated if need be: the inner loop is too short to pay for its set-up.
    for a in range(0, labels, 4):
        b, c, d = min(a + 1, labels - 1), min(a + 2, labels - 1), min(a + 3, labels - 1)
        via_a, via_b = scores[a] + ahead[a], scores[b] + ahead[b]
        via_c, via_d = scores[c] + ahead[c], scores[d] + ahead[d]
        into_a, into_b, into_c, into_d = into[a], into[b], into[c], into[d]
        for k in range(labels):
            first = _larger(into_a[k] + via_a, into_b[k] + via_b)
            second = _larger(into_c[k] + via_c, into_d[k] + via_d)
            before[k] = _larger(before[k], _larger(first, second))


@kernel
def _larger(a: float, b: float) -> float:
    """Unlike `max`, this is exactly the processor's vector instruction."""
    return a if a > b else b


@kernel
def path_score(scores: Floats, transitions: Transitions, path: Ints) -> float:
    """The score of a given label sequence."""
    total = 0.0
    for position in range(len(path)):
        total += scores[position, path[position]]
        if position > 0:
            total += transitions.out_of[path[position - 1], path[position]]
    return total
