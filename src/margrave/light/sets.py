"""The best set of labels, for each of the exact searches."""

import numpy as np
from numpy.typing import NDArray

from margrave.oracles.subsets import subset_bits, subset_sums
from margrave.runtime.arrays import Floats, Ints


def enumerated_sets(scores: Floats, totals: Floats) -> NDArray[np.bool]:
    """Return the sets that `best_subsets` predicts, as a mask. `totals` is the result of `pair_totals`."""
    best = np.fromiter(((subset_sums(row) + totals).argmax() for row in scores), np.int64, len(scores))
    return subset_bits(best, scores.shape[1]) > 0


def tree_sets(scores: Floats, links: Ints, together: Floats) -> NDArray[np.bool]:
    """Return the sets that `max_product.label_tree` predicts, as a mask. `together` has the score of each link."""
    count, labels = scores.shape
    best, latest, joins = np.zeros((2 * labels - 1, 2, count)), list(range(labels)), []
    best[:labels, 1] = scores.T
    for link, (parent, child) in enumerate(links.tolist()):
        joins.append((latest[parent], latest[child]))
        above, (without, with_child), latest[parent] = best[latest[parent]], best[latest[child]], labels + link
        best[labels + link, 0] = above[0] + np.maximum(without, with_child)
        best[labels + link, 1] = above[1] + np.maximum(without, together[link] + with_child)

    # Each choice compares whole outputs, as `pruning.add_edge` does, so that it rounds alike.
    chosen, outside = np.zeros((len(best), count), bool), np.zeros((len(best), count))
    chosen[-1] = best[-1, 1] > best[-1, 0]
    for link, (above, below) in reversed(list(enumerate(joins))):
        is_on, rest = chosen[labels + link], outside[labels + link]
        own = np.where(is_on, best[above, 1], best[above, 0])
        without, with_child = rest + (own + best[below, 0]), rest + together[link] * is_on + (own + best[below, 1])
        through, chosen[above], chosen[below] = np.maximum(without, with_child), is_on, with_child > without
        outside[above], outside[below] = (
            through - own,
            through - np.where(chosen[below], best[below, 1], best[below, 0]),
        )
    return chosen[:labels].T
