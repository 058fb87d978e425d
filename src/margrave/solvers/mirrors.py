"""Keeping copies of a vector alike in two processes, by sending only what has changed.

A change is rounded to whole multiples of a step, which take few bytes. The sender's copy takes the same rounded change
as the receiver's, so the two stay equal to the last bit, and what one change leaves out is part of the next.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, inner, largest
from margrave.runtime.packing import pack_integers, unpack_integers

_FEW = 256
"""So few numbers are sent as they are, since the rest of a message takes as many bytes."""


class OutOfStep(Exception):
    """A change was meant for a copy that has had other changes before it."""


class Change(NamedTuple):
    """What turns version `before` of a vector into version `after`, of so many entries. Version 0 is empty."""

    before: int
    after: int
    length: int

    indices: bytes
    """The packed gaps between the indices of the entries that are new, which go after the others."""

    step: float
    amounts: bytes | Floats
    """How many steps each entry moves, packed; or else the new values themselves."""


class Mirror:
    """One of two copies of a sparse vector, whose `indices` are in the order in which they were first sent."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Make this copy empty, so that its next change rests on no earlier one."""
        self.indices, self.values, self.version = np.zeros(0, np.uint32), np.zeros(0), 0

    def move_to(
        self, indices: NDArray[np.integer[Any]], values: Floats, share: float, most: float = math.inf
    ) -> Change:
        """Bring this copy near to a vector, and return the change for the other copy.

        The distance that is left is about `share` times the present one, or `most` if that is less. With a share of
        0, the copy becomes the vector exactly.
        """
        if not np.array_equal(indices[: len(self.indices)], self.indices):
            self.clear()
        new, difference = (
            indices[len(self.indices) :],
            values - np.pad(self.values, (0, len(values) - len(self.values))),
        )
        allowed, amounts = min(share * math.sqrt(inner(difference, difference)), most), None
        # Rounding to a step leaves an error of that step over √12 in each entry, on average.
        step = allowed * math.sqrt(12.0 / max(len(values), 1)) if difference.any() else 1.0
        if len(values) > _FEW and largest(difference) < 2**40 * step:
            amounts = np.rint(difference / step)
        packed = values.copy() if amounts is None else pack_integers(amounts)
        change = Change(self.version, self.version + 1, len(values), _gaps(new), step, packed)
        self._take(change, new, values.copy() if amounts is None else self._moved(amounts, step))
        return change

    def whole(self) -> Change:
        """Return the change that makes any other copy equal to this one, for a receiver that is out of step."""
        return Change(0, self.version, len(self.values), _gaps(self.indices), 0.0, self.values)

    def apply(self, change: Change) -> int:
        """Take a change from the other copy, and return how many of the indices are as they were."""
        if change.before not in (0, self.version):
            raise OutOfStep
        if not change.before:
            self.clear()
        kept, amounts = len(self.indices), change.amounts
        new = np.cumsum(unpack_integers(change.indices, change.length - kept))
        if isinstance(amounts, bytes):
            amounts = self._moved(unpack_integers(amounts, change.length), change.step)
        self._take(change, new, amounts)
        return kept

    def _moved(self, amounts: NDArray[Any], step: float) -> Floats:
        values = amounts * step
        values[: len(self.values)] += self.values
        return values

    def _take(self, change: Change, new: NDArray[np.integer[Any]], values: Floats) -> None:
        self.indices = np.concatenate([self.indices, new.astype(np.uint32)]) if len(new) else self.indices
        self.values, self.version = values, change.after


def _gaps(indices: NDArray[np.integer[Any]]) -> bytes:
    return pack_integers(np.diff(indices.astype(np.int64), prepend=0))
