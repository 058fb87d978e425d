"""Runs of up to 32 labels, as four vectors that a loop keeps in registers."""

from typing import Any

from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import LANES, load, spread, store

Tile = tuple[Any, Any, Any, Any]
"""Four vectors of sums, which stay in registers, or the places of the labels at which they begin."""


@compiled
def tile_at(first: int, width: int) -> Tile:
    """Return where each of four vectors begins. Near the end of `width` they overlap, so nothing needs padding."""
    last = width - LANES
    return min(first, last), min(first + LANES, last), min(first + 2 * LANES, last), min(first + 3 * LANES, last)


@compiled
def zero_tile() -> Tile:
    """Return sums of zero."""
    return spread(0.0), spread(0.0), spread(0.0), spread(0.0)


@compiled
def add_products(sums: Tile, value: float, array: Floats, at: int, places: Tile) -> Tile:
    """Return the sums plus `value` times a tile of the run of `array` that begins `at`."""
    (a, b, c, d), factor = sums, spread(value)
    a, b = a + factor * load(array, at + places[0]), b + factor * load(array, at + places[1])
    if places[2] > places[1]:
        c = c + factor * load(array, at + places[2])
        if places[3] > places[2]:
            d = d + factor * load(array, at + places[3])
    return a, b, c, d


@compiled
def store_tile(array: Floats, places: Tile, vectors: Tile) -> None:
    """Write the vectors of a tile. One that begins where the one before it does was never computed, and is covered."""
    for index in range(3, -1, -1):
        store(array, places[index], vectors[index])
