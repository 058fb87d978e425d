"""The best label sequence."""

from functools import lru_cache

import numpy as np

from margrave.runtime.arrays import Floats, Ints

_FEW_LABELS = 24
"""Up to so many labels, NumPy copies a row for each label more quickly than it sets up broadcasting."""


def best_path(scores: Floats, out_of: Floats) -> tuple[list[int], float]:
    """Return the labels and the score that `viterbi.best_path` gives. `out_of` is indexed [previous, next].

    `scores` is (length, labels), and is overwritten with the best score from each label to the end.
    """
    rows, choices, (repeated, row_starts) = list(scores), [], _indices(len(out_of))
    for after, before in zip(rows[:0:-1], rows[-2::-1], strict=True):
        sums = out_of + after[repeated]
        choices.append(best := sums.argmax(1))
        before += sums.ravel()[best + row_starts]
    path = [label := int(rows[0].argmax())]
    path += [label := best.item(label) for best in reversed(choices)]
    return path, rows[0][path[0]]


@lru_cache(8)
def _indices(labels: int) -> tuple[Ints | None, Ints]:
    """Return an index that repeats a row for each label, and where each row of a square table starts."""
    each = np.arange(labels)
    return np.tile(each, (labels, 1)) if labels <= _FEW_LABELS else None, labels * each
