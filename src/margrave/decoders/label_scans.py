"""Scans along many labels, each of which has three scores that add up. There must be `LANES` labels or more."""

from typing import Any

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import LANES, first_above, lane, larger, load, spread


@compiled
def _sums(steps: Floats, scores: Floats, ahead: Floats, first: int) -> Any:
    return load(steps, first) + (load(scores, first) + load(ahead, first))


@compiled
def next_above(steps: Floats, scores: Floats, ahead: Floats, floor: float, label: int) -> int:
    """Return the first label from this one on whose three scores add up to more than `floor`, or else their number."""
    while label < len(scores):
        first = min(label, len(scores) - LANES)
        found = first_above(_sums(steps, scores, ahead, first), spread(floor), label - first)
        if found < LANES:
            return first + found
        label += LANES
    return len(scores)


@compiled
def best_label(steps: Floats, scores: Floats, ahead: Floats) -> int:
    """Return the first label whose three scores have the highest sum."""
    highest, best = spread(-np.inf), -np.inf
    for first in range(0, len(scores), LANES):
        highest = larger(_sums(steps, scores, ahead, min(first, len(scores) - LANES)), highest)
    for index in range(LANES):
        best = larger(lane(highest, index), best)
    return next_above(steps, scores, ahead, np.nextafter(best, -np.inf), 0) % len(scores)
