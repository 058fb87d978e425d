"""Viterbi's algorithm on a shortlist of labels for each position, which is exact but fills in no table.

Going backwards, a label's value is its own score and the best of all that follows. A label leaves the shortlist if its
value with the best transition into it is no more than another's with the worst. Most labels fail that test on an upper
bound of their value, so theirs is never worked out.
"""

import numpy as np

from margrave.decoders.label_scans import best_label, next_above
from margrave.decoders.viterbi import HIGHEST_IN, HIGHEST_OUT, LOWEST_IN, Transitions
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import larger


def make_shortlists(length: int, labels: int) -> Ints:
    """Return a buffer with a row for each position: the length of its shortlist, and then the labels on it."""
    return np.empty((length, labels // 2 + 2), np.int64)


@compiled
def shortlisted_path(
    scores: Floats, transitions: Transitions, ranges: Floats | None, lists: Ints, values: Floats, path: Ints
) -> float:
    """Write a best label sequence and return its score; or NaN if a shortlist grows too long to be worth it.

    `ranges` are those of the transitions, and `values` is a buffer of the shape of `scores`. Unlike
    `best_path`, this may give any of several sequences that tie.
    """
    if ranges is None or not len(path):
        return np.nan
    following, top, out_of, onward = lists[0, :0], 0.0, transitions.out_of, ranges[HIGHEST_OUT]
    for position in range(len(path) - 1, -1, -1):
        later = values[min(position + 1, len(path) - 1)]
        lists[position, 1] = best_label(ranges[LOWEST_IN], scores[position], onward)
        if not _shortlist(scores[position], out_of, ranges, following, later, top, lists[position], values[position]):
            return np.nan
        following, top = lists[position, 1 : 1 + lists[position, 0]], -np.inf
        for entry in range(len(following)):
            if values[position, entry] > top:
                top, path[position] = values[position, entry], following[entry]
        onward = transitions.into[path[position]]
    for position in range(1, len(path)):
        steps, best = out_of[path[position - 1]], -np.inf
        for entry, label in enumerate(lists[position, 1 : 1 + lists[position, 0]]):
            if steps[label] + values[position, entry] > best:
                best, path[position] = steps[label] + values[position, entry], label
    return top


@compiled
def _best_step(steps: Floats, following: Ints, values: Floats) -> float:
    """Return the best sum of a transition and the value of a label that follows, or 0 at the end of the sequence."""
    best = -np.inf if len(following) else 0.0
    for entry in range(np.uint64(len(following))):
        best = larger(steps[np.uint64(following[entry])] + values[entry], best)
    return best


@compiled
def _shortlist(
    scores: Floats,
    out_of: Floats,
    ranges: Floats,
    following: Ints,
    later: Floats,
    top: float,
    own: Ints,
    values: Floats,
) -> bool:
    """Write one position's list and values, and return whether they fit.

    The list comes with a promising label as its first. `top` is the highest of the `later` values.
    """
    first = own[1]
    values[0] = scores[first] + _best_step(out_of[first], following, later)
    floor, count, label = values[0] + ranges[LOWEST_IN, first], 1, -1
    while floor > -np.inf:
        label = next_above(ranges[HIGHEST_IN], scores, ranges[HIGHEST_OUT], floor - top, label + 1)
        if label == len(scores) or count + 1 == len(own):
            break
        value = scores[label] + _best_step(out_of[label], following, later)
        if value + ranges[HIGHEST_IN, label] > floor and label != first:
            own[1 + count], values[count], count = label, value, count + 1
            floor = max(floor, value + ranges[LOWEST_IN, label])
    own[0] = 0
    for entry in range(count):  # The floor has risen since the first labels were taken.
        reach = values[entry] + ranges[HIGHEST_IN, own[1 + entry]]
        if reach >= floor:
            own[1 + own[0]], values[own[0]] = own[1 + entry], values[entry]
            own[0] += 1
    return label == len(scores)
