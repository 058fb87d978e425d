"""The scores of feature rows under every label at once, for weights of either form.

Against an array of weights, each score adds up its terms in the order of the features, so it is the same to the last
bit for dense and sparse rows. The weights are in the order of `coef_`, and never as a solver stores them.
"""

import numpy as np

from margrave.dense_rows import DenseRows
from margrave.rows import Rows, dot_reference, prefetch_row, prefetch_weights, row_reference, row_value
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import LANES, prefetch
from margrave.runtime.tiles import Tile, add_products, store_tile, tile_at, zero_tile
from margrave.sparse_scoring import dot_sparse, prefetch_sparse, score_sparse_row, score_sparse_rows
from margrave.sparse_weights import SparseWeights, Weights, if_dense, if_sparse

SCORES_AT_ONCE = 2**18
"""About how many scores a caller of `score_rows` should ask for, so that they stay in the processor's cache."""

_MANY_LABELS = 128


@compiled
def score_row(rows: Rows, row: int, w: Weights, scores: Floats) -> None:
    """Set scores[k] to ⟨w, row shifted by k⟩, for every column k of the row's block of weights."""
    _score_row(rows, row, if_dense(w), scores)
    score_sparse_row(rows, row, if_sparse(w), scores)


@compiled
def score_reference(rows: Rows, reference: int, w: Weights) -> float:
    """Return ⟨w, v⟩, where v is the vector that the feature reference stands for."""
    return _dot(rows, reference, if_dense(w)) + dot_sparse(rows, reference, if_sparse(w))


@compiled
def prefetch_scores(rows: Rows, row: int, width: int, w: Weights) -> None:
    """Start to fetch what `score_row` will read for a row."""
    _prefetch(rows, row, width, if_dense(w))
    prefetch_sparse(rows, row, if_sparse(w))


def score_rows(rows: Rows, numbers: Ints, w: Weights, width: int) -> Floats:
    """Return what `score_row` gives for each row in `numbers`, as (len(numbers), width)."""
    scores = np.empty((len(numbers), width))
    if isinstance(w, SparseWeights):
        score_sparse_rows(rows, numbers, w, scores)
    elif width >= _MANY_LABELS:
        _score_by_tiles(rows, numbers, w, scores)
    else:
        _score_rows(rows, numbers, w, scores)
    return scores


@compiled
def _dot(rows: Rows, reference: int, w: Floats | None) -> float:
    return 0.0 if w is None else dot_reference(rows, reference, w)


@compiled
def _prefetch(rows: Rows, row: int, width: int, w: Floats | None) -> None:
    if w is not None:
        prefetch_weights(rows, row_reference(row, 0), width, w)


@compiled
def _score_rows(rows: Rows, numbers: Ints, w: Floats, scores: Floats) -> None:
    last = len(numbers) - 1
    for index, row in enumerate(numbers):
        prefetch(rows.starts, numbers[min(index + 16, last)])
        prefetch_row(rows, numbers[min(index + 8, last)])
        _score_row(rows, row, w, scores[index])


@compiled
def _score_by_tiles(rows: Rows, numbers: Ints, w: Floats, scores: Floats) -> None:
    """Score every row against one tile of labels before the next, whose weights then stay in the cache."""
    for k in range(0, scores.shape[1], 4 * LANES):
        for index, row in enumerate(numbers):
            _score_tile(rows, row, w, tile_at(k, scores.shape[1]), scores[index])


@compiled
def _score_tile(rows: Rows, row: int, w: Floats, places: Tile, scores: Floats) -> None:
    sums = _dense_sums(rows.dense, row, w, places)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        sums = add_products(sums, row_value(rows, entry), w, signed(rows.positions[entry]), places)
    store_tile(scores, places, sums)


@compiled
def _score_row(rows: Rows, row: int, w: Floats | None, scores: Floats) -> None:
    if w is None:
        return
    width, first, end = len(scores), rows.starts[row], rows.starts[row + 1]
    if width < LANES:
        for k in range(width):
            total = _dense_sum(rows.dense, row, w, k)
            for entry in range(first, end):
                total += row_value(rows, entry) * w[rows.positions[entry] + np.uint64(k)]
            scores[k] = total
        return
    for k in range(0, width, 4 * LANES):
        _score_tile(rows, row, w, tile_at(k, width), scores)


@compiled
def _dense_sums(dense: DenseRows | None, row: int, w: Floats, places: Tile) -> Tile:
    sums = zero_tile()
    if dense is not None:
        for feature, value in enumerate(dense.values[row]):
            sums = add_products(sums, np.float64(value), w, dense.start + feature * dense.columns, places)
    return sums


@compiled
def _dense_sum(dense: DenseRows | None, row: int, w: Floats, column: int) -> float:
    total = 0.0
    if dense is not None:
        for feature, value in enumerate(dense.values[row]):
            total += value * w[np.uint64(dense.start + feature * dense.columns + column)]
    return total
