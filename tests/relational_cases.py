"""Graphs, label sets, rankings and matchings, written out by their definitions. Nothing here comes from margrave."""

from collections import namedtuple
from itertools import chain, combinations, combinations_with_replacement, permutations, product

import numpy as np

from reference import dense


def subsets(items):
    return chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))


def graph_features(x, y, labels, directed, intercept=True, widths=(3, 2)):
    pairs = list(product(labels, repeat=2) if directed else combinations_with_replacement(labels, 2))
    nodes, edges = np.zeros((widths[0] + intercept, len(labels))), np.zeros((widths[1] if x[2:] else 1, len(pairs)))
    for row, label in zip(dense(x[0]).reshape(len(y), widths[0]), y, strict=True):
        nodes[:, labels.index(label)] += np.append(row, [1] * intercept)
    for index, (tail, head) in enumerate(x[1]):
        pair = (y[tail], y[head]) if directed else tuple(sorted([y[tail], y[head]]))
        edges[:, pairs.index(pair)] += x[2][index] if x[2:] else 1
    return np.append(nodes, edges)


def wrong_nodes(y_true, y):
    return sum(a != b for a, b in zip(y_true, y, strict=True))


def set_features(x, y, labels, pairs, intercept=True):
    each = np.outer(np.append(dense(x), [1] * intercept), [label in y for label in labels])
    return np.append(each, [a in y and b in y for a, b in pairs])


def set_loss(y_true, y, f1, miss_cost=1):
    return len(y_true ^ y) / (len(y_true) + len(y) or 1) if f1 else miss_cost * len(y_true - y) + len(y - y_true)


Swapped = namedtuple("Swapped", "drops swapped loss")


def compared(grades, measure):
    """The pairs of a better and a worse item."""
    seen = [grade > 0 for grade in grades] if measure == "map" else grades
    return [(i, j) for i, j in permutations(range(len(grades)), 2) if seen[i] > seen[j]]


def ranking_loss(grades, order, measure, k):
    ranked, pairs = [grades[item] for item in order], compared(grades, measure)
    if not pairs:
        return 0.0
    if measure == "pairs":
        return np.mean([order.index(i) > order.index(j) for i, j in pairs])
    if measure == "map":
        return 1 - np.mean([np.mean(np.array(ranked[: at + 1]) > 0) for at, grade in enumerate(ranked) if grade > 0])

    def gain(grades):
        return sum((2**grade - 1) / np.log2(at + 2) for at, grade in enumerate(grades[:k]))

    return 1 - gain(ranked) / gain(sorted(ranked, reverse=True))


def swaps_of(grades, swapped, loss):
    drops = [sum((item == i) - (item == j) for i, j in swapped) for item in range(len(grades))]
    return Swapped(np.array(drops, int), len(swapped), loss)


def swaps_in(grades, order, measure, k):
    swapped = [(i, j) for i, j in compared(grades, measure) if order.index(i) > order.index(j)]
    return swaps_of(grades, swapped, ranking_loss(grades, order, measure, k))


def rankings(grades, measure, k):
    """Every order; or for the loss of pairs, every set of them."""
    pairs = compared(grades, measure)
    if measure == "pairs":
        return [swaps_of(grades, swapped, len(swapped) / (len(pairs) or 1)) for swapped in subsets(pairs)]
    return [swaps_in(grades, order, measure, k) for order in permutations(range(len(grades)))]


def as_swapped(grades, y, measure, k):
    """Scores, or the swaps that a decoder gives, which must be those of some output."""
    if not hasattr(y, "drops"):
        return swaps_in(grades, sorted(range(len(y)), key=lambda item: (-y[item], grades[item])), measure, k)
    return next(o for o in rankings(grades, measure, k) if (list(o.drops), o.swapped) == (list(y.drops), y.swapped))


def ranking_features(x, grades, drops, measure):
    pairs = compared(grades, measure)
    return (sum((x[i] - x[j]) / 2 for i, j in pairs) - drops @ x) / (len(pairs) or 1)


def matchings(x):
    height, width = x.shape[:2]
    for firsts in subsets(range(height)):
        for seconds in permutations(range(width), len(firsts)):
            yield list(zip(firsts, seconds, strict=True))


def matching_features(x, y):
    return sum((np.append(x[link], 1) for link in y), np.zeros(x.shape[2] + 1))
