"""The scores of a feature row under every label at once.

Each score adds up its terms in the order of the features, so it is the same to the last bit for dense and sparse rows.
The weights are in the order of `coef_`, and never stored by column.
"""

import numpy as np

from margrave.dense_rows import DenseRows
from margrave.rows import Rows, row_value
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import LANES, load, spread
from margrave.runtime.tiles import Tile, store_tile, tile_at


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
