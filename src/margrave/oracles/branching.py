"""The most violating output under either rescaling, from a margin decoder that can be confined to a box.

An output is a vector of integer *choices*, and a box gives each choice a range. Where the search over λ leaves its
bound above the best output, the maximum lies between two corners. The box is then split at a choice in which they
differ, and each half is searched (branch and bound).
"""

import heapq
from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np

from margrave.oracles.lambda_search import Corner, climb, is_settled, product
from margrave.runtime.arrays import Ints

_WORK = 2**12
"""A search stops branching once its decodes, times the size of the example, have passed this."""


class Box(NamedTuple):
    """The least and the most that each choice may be."""

    least: Ints
    most: Ints


class Boxed(ABC):
    """One example at fixed weights."""

    size: int
    """The work of one decode, in parts of the example."""

    step: float = 0.0
    """If it is not zero, every loss is a multiple of it."""

    slope: float = 1.0
    """A guess at h / d of the best output."""

    @abstractmethod
    def whole(self) -> Box:
        """The box that holds every output."""

    @abstractmethod
    def decode(self, box: Box | None, slope: float) -> Corner:
        """The choices in the box, which is never empty, that maximise h + slope·d."""


class Violator(NamedTuple):
    """An output's choices, or None for the true output; its loss and value; and a bound on any output's value."""

    choices: Ints | None
    loss: float
    value: float
    bound: float


def most_violating(example: Boxed, slack: bool) -> Violator:
    """It is exact, unless the decoder has a shortfall or the branches outgrow their budget."""
    if slack:
        best, bound = _branch(example)
        value = product(best)
    else:
        best = example.decode(None, 1.0)
        value = best.loss + best.height - 1.0
        bound = value + best.shortfall
    if value <= 0.0:
        return Violator(None, 0.0, 0.0, max(bound, 0.0))
    return Violator(best.output, best.loss, value, max(bound, value))


def _branch(example: Boxed) -> tuple[Corner, float]:
    first = climb(partial(example.decode, None), example.slope, 0.0, example.step)
    best, decodes = first.best, first.decodes
    # The count of decodes breaks ties, so that boxes are never compared.
    waiting = [(-first.bound, decodes, example.whole(), first)]
    while not is_settled(max(product(best), 0.0), -waiting[0][0]) and decodes * example.size < _WORK:
        _, _, box, found = waiting[0]
        if not (found.left and found.right) or np.array_equal(found.left.output, found.right.output):
            break
        heapq.heappop(waiting)
        for half in _halves(box, found.left.output, found.right.output):
            slope = 0.5 * (found.left.slope + found.right.slope)
            inner = climb(partial(example.decode, half), slope, max(product(best), 0.0), example.step)
            best, decodes = max(best, inner.best, key=product), decodes + inner.decodes
            heapq.heappush(waiting, (-inner.bound, decodes, half, inner))
    return best, min(-waiting[0][0], first.bound)


def _halves(box: Box, one: Ints, other: Ints) -> tuple[Box, Box]:
    """Two boxes that share out `box`, with one of the outputs in each."""
    at = np.abs(one - other).argmax()
    least, most = box.least.copy(), box.most.copy()
    most[at] = (one[at] + other[at]) // 2
    least[at] = most[at] + 1
    return Box(box.least, most), Box(least, box.most)
