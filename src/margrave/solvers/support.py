"""The support: the weights that some cut has touched, or whose prior is not zero.

With string features the support is a small fraction of w. The other weights are zero in every iterate, so a solver
keeps state and does work for the support alone. A new cut adds only those of its weights that are zero at the time, so
code that sets a weight in another way must call `note` for it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled

Indices = NDArray[np.uint32]


class Support(NamedTuple):
    """A set of weights. `listed[:length[0]]` holds the `marked` ones, in the order that they were first touched."""

    marked: NDArray[np.bool]
    listed: Indices
    length: Ints

    def indices(self) -> Indices:
        """Return a view of the indices listed so far. Weights that are added later go after its end."""
        return self.listed[: self.length[0]]


def empty_support(size: int) -> Support:
    """Return an empty support for a weight vector of length `size`."""
    return Support(np.zeros(size, np.bool), np.empty(size, np.uint32), np.zeros(1, np.int64))


@compiled
def note_all(support: Support, indices: NDArray[np.integer[Any]]) -> None:
    """Add the weights at `indices` to the support."""
    for at in indices:
        note(support, np.uint64(at))


@compiled
def note(support: Support, at: np.uint64) -> None:
    """Add the weight at index `at` to the support, unless it is there already."""
    if not support.marked[at]:
        support.marked[at], support.listed[support.length[0]] = True, at
        support.length[0] += 1
