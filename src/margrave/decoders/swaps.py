"""Counting the pairs that a ranking has the wrong way round, in n log n and without listing them.

A *level* is a grade's place among a query's grades, from 0 for the lowest.
"""

import numpy as np

from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled


def count_swaps(levels: Ints, reach: Ints | None = None) -> tuple[Ints, int]:
    """Return the drop of each item, and the number of swapped pairs.

    Item i is overtaken by the items of a lower level among the first `reach[i]`, which by default are those before it.
    Its drop is how many items overtake it, less how many it overtakes.
    """
    places, top = np.arange(len(levels)), levels.max(initial=0)
    reach = places if reach is None else reach
    (overtaken, overtakes), order = np.empty((2, len(levels)), np.int64), np.argsort(reach, kind="stable")
    _count(levels, reach, order, np.empty(top + 2, np.int64), overtaken, overtakes)
    return overtaken - overtakes, int(overtaken.sum())


@compiled
def _count(levels: Ints, reach: Ints, by_reach: Ints, tree: Ints, overtaken: Ints, overtakes: Ints) -> None:
    """Fill `overtaken` and `overtakes` for each item, using `tree` as a Fenwick tree over the levels."""
    tree[:], added, top = 0, 0, len(tree) - 2
    for item in by_reach:
        while added < reach[item]:
            _add(tree, levels[added])
            added += 1
        overtaken[item] = _below(tree, levels[item])
    tree[:], left = 0, len(levels)
    for item in range(len(levels) - 1, -1, -1):
        while left and reach[by_reach[left - 1]] > item:
            left -= 1
            _add(tree, top - levels[by_reach[left]])
        overtakes[item] = _below(tree, top - levels[item])


@compiled
def _add(tree: Ints, level: int) -> None:
    at = level + 1
    while at < len(tree):
        tree[at] += 1
        at += at & -at


@compiled
def _below(tree: Ints, level: int) -> int:
    count, at = 0, level
    while at:
        count += tree[at]
        at -= at & -at
    return count
