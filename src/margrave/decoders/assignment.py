"""The best matching between two sides, in which an item may stay unmatched."""

import numpy as np

from margrave.runtime.arrays import Floats, Ints


def best_links(scores: Floats) -> tuple[Ints, Ints]:
    """Return the two ends of each link in the matching with the best total of (first side, second side) scores."""
    from scipy.optimize import linear_sum_assignment

    firsts, seconds = linear_sum_assignment(np.maximum(scores, 0.0), maximize=True)
    kept = scores[firsts, seconds] > 0.0
    return firsts[kept], seconds[kept]
