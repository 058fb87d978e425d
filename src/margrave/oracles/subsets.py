"""The best subset of a few labels, by trying them all. A subset is an integer with a bit for each label."""

import numpy as np

from margrave.oracles.rescaling import violation
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled

MAX_ENUMERATED = 16


def subset_bits(subsets: Ints, labels: int) -> Ints:
    """Return a (subsets, labels) matrix with 1 for the labels in each subset."""
    return subsets[:, None] >> np.arange(labels) & 1


def pair_totals(pairs: Floats) -> Floats:
    """Return, for every subset, the sum over its pairs of a matrix's entries below the diagonal."""
    totals = np.zeros(2 ** len(pairs))
    for label, row in enumerate(pairs):
        totals[2**label : 2 ** (label + 1)] = totals[: 2**label] + subset_sums(row[:label])
    return totals


def subset_sums(scores: Floats) -> Floats:
    """Return the sum of the scores of every subset."""
    sums = np.zeros(2 ** len(scores))
    for label, score in enumerate(scores):
        np.add(sums[: 2**label], score, sums[2**label : 2 ** (label + 1)])
    return sums


def best_subsets(unary: Floats, pairs: Floats, gold: Ints, losses: Floats, aim: int) -> tuple[Ints, Floats]:
    """Return, for each row of `unary`, the subset that most violates the margin of that in `gold`, and its value.

    `losses` is indexed [true labels, true positives, false positives].
    Where it is all zero, the result is the subset with the best score.
    """
    totals = pair_totals(pairs)
    found, values = np.empty(len(unary), np.int64), np.empty(len(unary))
    sizes = np.bitwise_count(np.arange(len(totals)))
    _search(unary, totals, sizes, gold, losses, aim, np.empty(len(totals)), found, values)
    return found, values


@compiled
def _add_up(scores: Floats, sums: Floats) -> None:
    sums[0] = 0.0
    for label, score in enumerate(scores):
        half = np.uint64(1 << label)
        for subset in range(half):
            sums[half + subset] = sums[subset] + score


@compiled
def _search(
    unary: Floats,
    totals: Floats,
    sizes: Ints,
    gold: Ints,
    losses: Floats,
    aim: int,
    sums: Floats,
    found: Ints,
    values: Floats,
) -> None:
    for row in range(len(unary)):
        _add_up(unary[row], sums)
        true = np.uint64(gold[row])
        true_score, table, best, most = sums[true] + totals[true], losses[sizes[true]], true, 0.0
        for subset in range(np.uint64(len(sums))):
            loss = table[sizes[subset & true], sizes[subset & ~true]]
            value = violation(aim, loss, sums[subset] + totals[subset] - true_score)
            if value > most:
                best, most = np.uint64(subset), value
        found[row], values[row] = best, most
