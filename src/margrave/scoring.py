"""The scores of a feature row under every label at once.

Each score adds up its terms in the order of the features, so it is the same to the last bit for dense and sparse rows.
"""

from typing import Any

import numpy as np

from margrave.dense_rows import DenseRows
from margrave.rows import Rows, row_value
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import LANES, load, spread, store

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


@compiled
def score_row(rows: Rows, row: int, w: Floats, scores: Floats) -> None:
    """Set scores[k] to ⟨w, row shifted by k⟩, for every k at once."""
    width, first, end = len(scores), rows.starts[row], rows.starts[row + 1]
    if width < LANES:
        for k in range(width):
            total = _dense_sum(rows.dense, row, w, k)
            for entry in range(first, end):
                total += row_value(rows, entry) * w[rows.positions[entry] + np.uint64(k)]
            scores[k] = total
        return
    for k in range(0, width, 4 * LANES):
        places = tile_at(k, width)
        sums = _dense_sums(rows.dense, row, w, places)
        for entry in range(first, end):
            sums = _add_products(sums, row_value(rows, entry), w, signed(rows.positions[entry]), places)
        store_tile(scores, places, sums)


@compiled
def _add_products(sums: Tile, value: float, w: Floats, at: int, places: Tile) -> Tile:
    (a, b, c, d), factor = sums, spread(value)
    a, b = a + factor * load(w, at + places[0]), b + factor * load(w, at + places[1])
    if places[2] > places[1]:
        c = c + factor * load(w, at + places[2])
        if places[3] > places[2]:
            d = d + factor * load(w, at + places[3])
    return a, b, c, d


@compiled
def _dense_sums(dense: DenseRows | None, row: int, w: Floats, places: Tile) -> Tile:
    sums = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
    if dense is not None:
        for feature, value in enumerate(dense.values[row]):
            sums = _add_products(sums, np.float64(value), w, dense.start + feature * dense.columns, places)
    return sums


@compiled
def _dense_sum(dense: DenseRows | None, row: int, w: Floats, column: int) -> float:
    total = 0.0
    if dense is not None:
        for feature, value in enumerate(dense.values[row]):
            total += value * w[np.uint64(dense.start + feature * dense.columns + column)]
    return total


def score_rows(rows: Rows, numbers: Ints, w: Floats, width: int) -> Floats:
    """Return ⟨w, row shifted by k⟩ for each row in `numbers` and each k below `width`, as (len(numbers), width)."""
    scores = np.empty((len(numbers), width))
    _score_rows(rows, numbers, w, scores)
    return scores


@compiled
def _score_rows(rows: Rows, numbers: Ints, w: Floats, scores: Floats) -> None:
    for index, row in enumerate(numbers):
        score_row(rows, row, w, scores[index])
