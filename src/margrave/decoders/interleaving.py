"""The ranking that best trades score against average precision, or against NDCG.

Items of one level keep the order of their scores, so a ranking is an interleaving of the levels. Its score is the
sum, over its swapped pairs, of the lower item's score less the higher's.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled


@compiled
def best_slots(relevant: Floats, others: Floats, multiplier: float, least: Ints, most: Ints, slots: Ints) -> None:
    """Write into `slots` how many relevant items precede each irrelevant one, where score − multiplier·AP is highest.

    Scores descend, and the limits on the slots ascend. Each item's share of the loss depends on its own slot alone
    (Yue, Finley, Radlinski and Joachims 2007), and the best slots ascend. So the middle item's slot splits the search
    of the rest, which makes it n log n (Mohapatra, Rolínek, Jawahar, Kolmogorov and Kumar 2018).
    """
    count, stride = len(others), 1
    while 2 * stride <= count:
        stride *= 2
    while stride:
        for item in range(stride - 1, count, 2 * stride):
            low = max(least[item], slots[item - stride] if item >= stride else 0)
            high = min(most[item], slots[item + stride] if item + stride < count else len(relevant))
            slots[item], gain, best = high, 0.0, 0.0
            for rank in range(high, low, -1):
                lost = rank / (len(relevant) * (rank + item) * (rank + item + 1.0))
                gain += multiplier * lost + others[item] - relevant[rank - 1]
                if gain > best:
                    slots[item], best = rank - 1, gain
        stride //= 2


class Prefixes(NamedTuple):
    """The possible beginnings of a ranking, each as its number of items of each level, with shorter ones first."""

    counts: Ints
    longer: Ints
    """The index of the prefix with one more item of a level, as (prefixes, levels). Full-length ones have no row."""


@lru_cache(32)
def make_prefixes(levels: int, depth: int) -> Prefixes:
    """Return all prefixes of up to `depth` items, for this number of levels."""
    layers, longer, total = [np.zeros((1, levels), np.int64)], [], 1
    for _ in range(depth):
        grown = (layers[-1][:, None] + np.eye(levels, dtype=np.int64)).reshape(-1, levels)
        layer, places = np.unique(grown, axis=0, return_inverse=True)
        layers.append(layer)
        longer.append(total + places.reshape(-1, levels))
        total += len(layer)
    return Prefixes(np.vstack(layers), np.vstack(longer))


class Tops(NamedTuple):
    """The items that can reach the first places: those of each level with the best scores, as (levels, depth)."""

    sizes: Ints
    scores: Floats
    deficits: Floats
    """The deficit of each item: the sum of the margins by which other items of the query outscore it."""

    gains: Floats
    """The gain in NDCG from an item of each level at each place, as (depth, levels)."""


def best_top(tops: Tops, multiplier: float, least: Ints, most: Ints) -> Ints:
    """Return the level at each of the first places, from `least` to `most`, where score − multiplier·NDCG is highest.

    The other items follow in the order of their scores.
    """
    prefixes = make_prefixes(*tops.scores.shape)
    best, steps = np.full(len(prefixes.counts), -np.inf), np.empty((len(prefixes.counts), 2), np.int64)
    levels = np.empty(len(least), np.int64)
    _best_top(prefixes, tops, multiplier, least, most, best, steps, levels)
    return levels


@compiled
def _best_top(
    prefixes: Prefixes, tops: Tops, multiplier: float, least: Ints, most: Ints, best: Floats, steps: Ints, levels: Ints
) -> None:
    best[0] = 0.0
    for prefix in range(len(prefixes.longer)):
        if best[prefix] == -np.inf:
            continue
        counts, place = prefixes.counts[prefix], 0
        for count in counts:
            place += count
        for level in range(least[place], most[place] + 1):
            if counts[level] == tops.sizes[level]:
                continue
            # Against the order of the scores, an item loses its deficit to each item that is still to come.
            score = tops.scores[level, counts[level]]
            total = best[prefix] - multiplier * tops.gains[place, level] - tops.deficits[level, counts[level]]
            for other, count in enumerate(counts):
                for placed in range(count):
                    total += max(tops.scores[other, placed] - score, 0.0)
            longer = prefixes.longer[prefix, level]
            if total > best[longer]:
                best[longer], steps[longer, 0], steps[longer, 1] = total, prefix, level
    last = len(prefixes.longer)
    for prefix in range(last, len(best)):
        last = prefix if best[prefix] > best[last] else last
    for place in range(len(levels) - 1, -1, -1):
        levels[place], last = steps[last, 1], steps[last, 0]
