"""The weights that some cut has touched.

With string features they are a small part of w. The others are zero in every iterate, so whatever a solver
keeps or does for each weight, it does for these alone. A cut notes only the weights that are zero when it is added, so
whoever sets a weight in another way must note it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled

Indices = NDArray[np.uint32]


class Support(NamedTuple):
    """`listed[:length[0]]` are the weights that are `marked`, in the order that they were first touched."""

    marked: NDArray[np.bool]
    listed: Indices
    length: Ints

    def indices(self) -> Indices:
        """A view of the list as it is now. Later weights go after its end."""
        return self.listed[: self.length[0]]


def empty_support(size: int) -> Support:
    """No weight of `size`."""
    return Support(np.zeros(size, np.bool), np.empty(size, np.uint32), np.zeros(1, np.int64))


@compiled
def note_all(support: Support, indices: NDArray[np.integer[Any]]) -> None:
    """Add each of some weights."""
    for at in indices:
        note(support, np.uint64(at))


@compiled
def note(support: Support, at: np.uint64) -> None:
    """Add a weight, unless it is there."""
    if not support.marked[at]:
        support.marked[at], support.listed[support.length[0]] = True, at
        support.length[0] += 1
