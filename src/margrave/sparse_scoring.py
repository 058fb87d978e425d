"""What `scoring` does, for sparse weights. A function that is given None for the weights does nothing.

A row's score adds up its features that are spelled out, and then the others, each in the row's order. `light.weights`
does the same, and so rounds alike.
"""

import numpy as np

from margrave.blocks import NOT_SPELLED, cell_of
from margrave.dense_rows import DenseRows
from margrave.rows import Rows, row_value, split_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import LANES, load, prefetch, spread, store
from margrave.runtime.tiles import add_products, store_tile, tile_at, zero_tile
from margrave.sparse_vectors import SparseVectors, empty_vectors, put
from margrave.sparse_weights import FIRST_ENTRY, SPELLED_AT, SparseWeights, sparse_weight

_AHEAD = 6


@compiled
def score_sparse_row(rows: Rows, row: int, w: SparseWeights | None, scores: Floats) -> None:
    """Do what `score_row` does."""
    if w is not None:
        scores[:] = 0.0
        _add_spelled_rows(rows, row, w, scores)
        _add_listed_rows(rows, row, w, scores)


def score_sparse_rows(rows: Rows, numbers: Ints, w: SparseWeights, scores: Floats) -> None:
    """Do what `score_row` does for many rows, several times as fast.

    The spelled-out weights are too many for the processor's cache. So they are taken a tile of labels at a time, and
    every row is scored against that tile before the next is fetched.
    """
    if rows.dense or scores.shape[1] < LANES:
        return _score_each(rows, numbers, w, scores)
    entries = int((rows.starts[numbers + 1] - rows.starts[numbers]).sum())
    _score_by_tiles(rows, numbers, w, empty_vectors(len(numbers), entries), scores)


@compiled
def dot_sparse(rows: Rows, reference: int, w: SparseWeights | None) -> float:
    """Do what `score_reference` does."""
    if w is None:
        return 0.0
    row, shift = split_reference(reference)
    if row < 0:
        return sparse_weight(w, signed(shift))
    total = _dot_dense_row(rows.dense, row, signed(shift), w)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += row_value(rows, entry) * sparse_weight(w, signed(rows.positions[entry] + shift))
    return total


@compiled
def prefetch_sparse(rows: Rows, row: int, w: SparseWeights | None) -> None:
    """Do what `prefetch_scores` does."""
    if w is not None:
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            first = signed(w.rows[cell_of(w.blocks, signed(rows.positions[entry]))[0], FIRST_ENTRY])
            prefetch(w.indices, first)
            prefetch(w.values, first)


@compiled
def _score_by_tiles(rows: Rows, numbers: Ints, w: SparseWeights, spelled: SparseVectors, scores: Floats) -> None:
    """Score some rows. `spelled` is a buffer for where their features' weights are spelled out, with their values."""
    width, end = scores.shape[1], 0
    for index, row in enumerate(numbers):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            at = w.rows[cell_of(w.blocks, signed(rows.positions[entry]))[0], SPELLED_AT]
            if at != NOT_SPELLED:
                end = put(spelled, end, at, row_value(rows, entry))
        spelled.starts[index + 1] = end
    for k in range(0, width, 4 * LANES):
        places = tile_at(k, width)
        for index in range(len(numbers)):
            sums = zero_tile()
            for term in range(np.uint64(spelled.starts[index]), np.uint64(spelled.starts[index + 1])):
                coming = spelled.indices[min(signed(term) + _AHEAD, end - 1)]
                for place in places:
                    prefetch(w.spelled, coming + place)
                sums = add_products(sums, spelled.values[term], w.spelled, spelled.indices[term], places)
            store_tile(scores[index], places, sums)
    for index, row in enumerate(numbers):
        prefetch_sparse(rows, numbers[min(index + 1, len(numbers) - 1)], w)
        _add_listed_rows(rows, row, w, scores[index])


@compiled
def _score_each(rows: Rows, numbers: Ints, w: SparseWeights, scores: Floats) -> None:
    for index, row in enumerate(numbers):
        score_sparse_row(rows, row, w, scores[index])


@compiled
def _add_spelled_rows(rows: Rows, row: int, w: SparseWeights, scores: Floats) -> None:
    """Add the products of a row's features with those weights that are spelled out, four features at a time."""
    _add_dense_row(rows.dense, row, w, scores, True)
    places, values, waiting = (0, 0, 0, 0), (0.0, 0.0, 0.0, 0.0), 0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        at = signed(w.rows[cell_of(w.blocks, signed(rows.positions[entry]))[0], SPELLED_AT])
        if at != NOT_SPELLED:
            places = places[1], places[2], places[3], at
            values = values[1], values[2], values[3], row_value(rows, entry)
            waiting += 1
            if waiting == len(places):
                _add_spelled(w.spelled, places, values, scores)
                waiting = 0
    for index in range(len(places) - waiting, len(places)):
        _add_spelled(w.spelled, (places[index],), (values[index],), scores)


@compiled
def _add_listed_rows(rows: Rows, row: int, w: SparseWeights, scores: Floats) -> None:
    _add_dense_row(rows.dense, row, w, scores, False)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        _add_listed(w, signed(rows.positions[entry]), row_value(rows, entry), scores)


@compiled
def _add_listed(w: SparseWeights, position: int, value: float, scores: Floats) -> None:
    """Add the weights that begin at `position` times `value`, unless they are spelled out."""
    row = cell_of(w.blocks, position)[0]
    if w.rows[row, SPELLED_AT] == NOT_SPELLED:
        for entry in range(np.uint64(w.rows[row, FIRST_ENTRY]), np.uint64(w.rows[row + 1, FIRST_ENTRY])):
            scores[w.indices[entry] - np.uint64(position)] += value * w.values[entry]


@compiled
def _add_spelled(spelled: Floats, places: tuple[int, ...], values: tuple[float, ...], scores: Floats) -> None:
    whole = len(scores) - len(scores) % LANES
    for k in range(0, whole, LANES):
        sums = load(scores, k)
        for index in range(len(places)):
            sums = sums + spread(values[index]) * load(spelled, places[index] + k)
        store(scores, k, sums)
    for k in range(whole, len(scores)):
        for index in range(len(places)):
            scores[k] += values[index] * spelled[places[index] + k]


@compiled
def _add_dense_row(dense: DenseRows | None, row: int, w: SparseWeights, scores: Floats, spelled: bool) -> None:
    if dense is not None:
        for feature, value in enumerate(dense.values[row]):
            position = dense.start + feature * dense.columns
            at = signed(w.rows[cell_of(w.blocks, position)[0], SPELLED_AT])
            if not spelled:
                _add_listed(w, position, np.float64(value), scores)
            elif at != NOT_SPELLED:
                _add_spelled(w.spelled, (at,), (np.float64(value),), scores)


@compiled
def _dot_dense_row(dense: DenseRows | None, row: int, column: int, w: SparseWeights) -> float:
    total = 0.0
    if dense is not None:
        for feature, value in enumerate(dense.values[row]):
            total += value * sparse_weight(w, dense.start + feature * dense.columns + column)
    return total
