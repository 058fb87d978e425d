"""Where a solver keeps its weights if it does not keep them all, for compiled code.

The rows of the commonest features come first, spelled out, since most of their weights come to be used. Any other
weight gets the next free place when a cut first touches it. Each row reference that a cut has used also gets a list of
the places of its weights, so a step costs one look into a hash table for each reference, and none for each weight.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.blocks import NOT_SPELLED, cell_of
from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.key_table import KeyTable, number_of


class Placement(NamedTuple):
    """The places of a solver's weights."""

    blocks: Ints

    spelled_at: NDArray[np.uint32]
    """For each row of the blocks, the place of its first weight, or `NOT_SPELLED`."""

    spelled: int
    """How many places those rows take. The place of any other weight is this plus its number in `weights`."""

    weights: KeyTable
    references: KeyTable

    firsts: Ints
    """By the number of a row reference, where the places of its weights begin in `lists`."""

    lists: NDArray[np.uint32]


@compiled
def spelled_place(placement: Placement, index: int) -> int:
    """Return the place of a weight whose row is spelled out, or else −1."""
    row, column = cell_of(placement.blocks, index)
    return -1 if placement.spelled_at[row] == NOT_SPELLED else signed(placement.spelled_at[row]) + column


@compiled
def find_place(placement: Placement, index: int) -> int:
    """Return the place of a weight, or −1 if it has none."""
    place = spelled_place(placement, index)
    if place >= 0:
        return place
    number = number_of(placement.weights, index)
    return placement.spelled + number if number >= 0 else -1


@compiled
def list_start(placement: Placement, reference: int) -> int:
    """Return where in `lists` the places of a row reference begin. It must have been given some."""
    return placement.firsts[number_of(placement.references, reference)]
