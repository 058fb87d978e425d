"""The best label sequence."""

import numpy as np

from margrave.runtime.arrays import Floats

_SUMS_AT_ONCE = 2**14


def best_path(scores: Floats, out_of: Floats) -> tuple[list[int], float]:
    """Return the labels and the score that `viterbi.best_path` gives. `out_of` is indexed [previous, next].

    `scores` is (length, labels), and is overwritten with the best score from each label to the end.
    """
    rows, add, highest = list(scores), np.add, np.maximum.reduce
    for after, before in zip(rows[:0:-1], rows[-2::-1], strict=True):
        add(before, highest(out_of + after, 1), before)
    path = [int(rows[0].argmax())]
    if scores.size * len(out_of) <= _SUMS_AT_ONCE:
        for choices in (out_of + scores[1:, None]).argmax(2).tolist():
            path.append(choices[path[-1]])
    else:
        for row in rows[1:]:
            path.append(int((out_of[path[-1]] + row).argmax()))
    return path, rows[0][path[0]]
