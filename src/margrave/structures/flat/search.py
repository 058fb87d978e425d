"""The search of structures whose output is one class, with Ψ(x, y) = x ⊗ code(y). It tries every class."""

import numpy as np

from margrave.features.matrices import Matrix
from margrave.oracles.rescaling import SLACK, violation
from margrave.oracles.search import Found, Search, empty_found, join_found
from margrave.rows import Rows, dot_row, make_rows, row_reference, row_references
from margrave.runtime.arrays import Floats, Ints, batches
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import prefetch
from margrave.scoring import SCORES_AT_ONCE, score_rows
from margrave.sparse_vectors import make_vectors, put
from margrave.sparse_weights import Weights

_CLASSES_A_CUT, _MOST_CUTS = 32, 4
"""With many classes, an example gets several cuts a pass. More than so many save no further pass."""


class Codes:
    """The code of each class, which is a row of a (classes, columns of the weights) matrix."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.rows = matrix, make_rows(matrix.indptr, matrix.indices, matrix.data)
        self._is_identity = np.array_equal(matrix.indices, np.arange(matrix.shape[0])) and np.all(matrix.data == 1)

    def scores(self, rows: Rows, numbers: Ints, w: Weights) -> Floats:
        """Return ⟨w, Ψ(x, y)⟩ for some rows, as (rows, classes)."""
        by_column = score_rows(rows, numbers, w, self.matrix.shape[1])
        if self._is_identity and self.matrix.shape[0] == self.matrix.shape[1]:
            return by_column
        scores = np.empty((len(numbers), self.matrix.shape[0]))
        _decode_rows(self.rows, by_column, scores)
        return scores


class ClassSearch(Search):
    """A part is an example's row under one column of the code, and is its own feature reference."""

    labels_touched = 3.0

    def __init__(self, rows: Rows, codes: Codes, costs: Floats, gold: Ints) -> None:
        """Take the classes' codes, and the `costs` between them, which are empty for the 0/1 loss."""
        self.rows, self._codes, self._costs, self._gold = rows, codes, costs, gold
        self._longest_code, true = int(np.diff(codes.matrix.indptr).max()), codes.matrix[gold]
        lengths = np.diff(true.indptr)
        self.truth = make_vectors(
            lengths, row_references(np.arange(len(gold)).repeat(lengths), true.indices), true.data
        )

    def allow_more_outputs(self) -> None:
        self.outputs_each = min(max(self._codes.matrix.shape[0] // _CLASSES_A_CUT, 1), _MOST_CUTS)

    def find(self, batch: Ints, w: Weights, aim: int) -> Found:
        groups = batches(batch, SCORES_AT_ONCE // max(self._codes.matrix.shape) + 1)
        return join_found([self._find(group, w, aim) for group in groups])

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        return *self.rows.identity(), *self._codes.rows.identity(), self._costs, self._gold, aim == SLACK, size

    def _find(self, batch: Ints, w: Weights, aim: int) -> Found:
        count, scores = len(batch) * self.outputs_each, self._codes.scores(self.rows, batch, w)
        found, worst = empty_found(count, self._longest_code * count), np.empty(self.outputs_each, np.int64)
        _most_violating(self._codes.rows, self._costs, self._gold, aim, batch, scores, worst, found)
        return found


@compiled
def _most_violating(
    codes: Rows, costs: Floats, gold: Ints, aim: int, batch: Ints, scores: Floats, worst: Ints, found: Found
) -> None:
    """Write the classes that violate the margin most, as many for each example as `worst` has room for."""
    each, end = len(worst), 0
    for index, example in enumerate(batch):
        prefetch(gold, batch[min(index + 16, len(batch) - 1)])
        true, own, values = gold[example], scores[index], found.values[index * each : (index + 1) * each]
        worst[:], values[:], least = true, 0.0, 0.0
        for label in range(len(own)):
            value = violation(aim, _loss(costs, true, label), own[label] - own[true])
            if value > least:
                rank = each - 1
                while rank > 0 and value > values[rank - 1]:
                    worst[rank], values[rank], rank = worst[rank - 1], values[rank - 1], rank - 1
                worst[rank], values[rank] = label, value
                least = values[each - 1]
        for rank, label in enumerate(worst):
            for entry in range(codes.starts[label], codes.starts[label + 1]):
                end = put(found.parts, end, row_reference(example, signed(codes.positions[entry])), codes.values[entry])
            output = index * each + rank
            found.parts.starts[output + 1] = end
            found.losses[output], found.bounds[output] = _loss(costs, true, label), values[0]


@compiled
def _loss(costs: Floats, true: int, label: int) -> float:
    return costs[true, label] if costs.size else (0.0 if label == true else 1.0)


@compiled
def _decode_rows(codes: Rows, by_column: Floats, scores: Floats) -> None:
    for row in range(len(scores)):
        for label in range(scores.shape[1]):
            scores[row, label] = dot_row(codes, label, by_column[row])
