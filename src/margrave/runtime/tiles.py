"""Runs of up to 32 labels, as four vectors that a loop keeps in registers."""

from typing import Any

from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import LANES, store

Tile = tuple[Any, Any, Any, Any]
"""Four vectors of sums, which stay in registers, or the places of the labels at which they begin."""


@compiled
def tile_at(first: int, width: int) -> Tile:
    """Return where each of four vectors begins. Near the end of `width` they overlap, so nothing needs padding."""
    last = width - LANES
    return min(first, last), min(first + LANES, last), min(first + 2 * LANES, last), min(first + 3 * LANES, last)


@compiled
def store_tile(array: Floats, places: Tile, vectors: Tile) -> None:
    """Write the vectors of a tile. One that begins where the one before it does was never computed, and is covered."""
    for index in range(3, -1, -1):
        store(array, places[index], vectors[index])
