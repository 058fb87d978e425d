"""The support: the weights that some cut with a positive α has touched, or whose prior is not zero.

With string features the support is a small fraction of w. The other weights are zero in every iterate, so a solver
keeps state and does work for the support alone. Code that sets a weight must call `note` for it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.rows import Rows, place_of, places_of, split_reference
from margrave.runtime.arrays import Floats, Ints, keep_entries
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import prefetch
from margrave.solvers.places import RELEASED, Indices, Places


class Support(NamedTuple):
    """A set of weights. `listed[:length[0]]` holds the `marked` ones, in the order that they were first touched."""

    marked: NDArray[np.bool]
    listed: Indices
    length: Ints

    def indices(self) -> Indices:
        """Return a view of the places listed so far. Weights that are added later go after its end."""
        return self.listed[: self.length[0]]

    def move(self, moved: Indices) -> NDArray[np.bool]:
        """Follow the result of `Places.release`, and return a mask of the entries of `listed` that have stayed."""
        self.marked[: len(moved)] = False
        translate(self.indices(), moved)
        self.length[0] = keep_entries(self.listed, stayed := self.indices() != RELEASED)
        mark(self.indices(), self.marked)
        return stayed


def empty_support(places: Places) -> Support:
    """Return an empty support among some places."""
    return Support(places.zeros(np.bool), places.zeros(np.uint32), np.zeros(1, np.int64))


@compiled
def exchange(stored: Floats, places: Indices, values: Floats) -> None:
    """Swap `stored[places]` with `values`, in place."""
    for entry, at in enumerate(places):
        prefetch(stored, places[min(entry + 32, len(places) - 1)])
        stored[at], values[entry] = values[entry], stored[at]


@compiled
def mark(places: Indices, marks: NDArray[np.bool]) -> None:
    """Do `marks[places] = True`, for which NumPy would make a wider copy of the places."""
    for at in places:
        marks[at] = True


@compiled
def translate(places: Indices, moved: Indices) -> None:
    """Replace each of `places` by its entry in `moved`."""
    for entry, at in enumerate(places):
        prefetch(moved, places[min(entry + 32, len(places) - 1)])
        places[entry] = moved[at]


@compiled
def note_all(support: Support, indices: NDArray[np.integer[Any]]) -> None:
    """Add the weights at `indices` to the support."""
    for at in indices:
        note(support, np.uint64(at))


@compiled
def note_reference(support: Support, rows: Rows, reference: int) -> None:
    """Add the weights that a feature reference touches, but for those of dense rows, which are there from the start."""
    row, shift = split_reference(reference)
    if row < 0:
        note(support, place_of(rows, shift))
        return
    places, offset, shift = places_of(rows, reference)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        note(support, places[entry + offset] + shift)


@compiled
def note(support: Support, at: np.uint64) -> None:
    """Add the weight at index `at` to the support, unless it is there already."""
    if not support.marked[at]:
        support.marked[at], support.listed[support.length[0]] = True, at
        support.length[0] += 1
