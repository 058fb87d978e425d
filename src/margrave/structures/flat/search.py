"""The search of structures whose output is one class, with Ψ(x, y) = x ⊗ code(y). It tries every class."""

from typing import NamedTuple

import numpy as np

from margrave.features.matrices import Matrix
from margrave.oracles.rescaling import SLACK, violation
from margrave.oracles.search import Found, Search, empty_found
from margrave.rows import Rows, dot_row, make_rows, prefetch_row, row_reference, row_references
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import prefetch
from margrave.scoring import score_row
from margrave.sparse_vectors import make_vectors, put


class _Classes(NamedTuple):
    """Row k of `codes` is the code of class k. Empty `costs` stand for the 0/1 loss."""

    codes: Rows
    costs: Floats


class ClassSearch(Search):
    """A part is an example's row under one column of the code, and is its own feature reference."""

    def __init__(self, rows: Rows, codes: Matrix, costs: Floats, gold: Ints) -> None:
        self.rows, self._gold = rows, gold
        self._classes = _Classes(make_rows(codes.indptr, codes.indices, codes.data), costs)
        self._columns, self._longest_code, true = codes.shape[1], int(np.diff(codes.indptr).max()), codes[gold]
        lengths = np.diff(true.indptr)
        self.truth = make_vectors(
            lengths, row_references(np.arange(len(gold)).repeat(lengths), true.indices), true.data
        )

    def find(self, batch: Ints, w: Floats, aim: int) -> Found:
        found = empty_found(len(batch), self._longest_code * len(batch))
        _most_violating(self.rows, self._classes, self._gold, aim, batch, w, np.empty(self._columns), found)
        return found

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        return (
            *self.rows.identity(),
            *self._classes.codes.identity(),
            self._classes.costs,
            self._gold,
            aim == SLACK,
            size,
        )


def class_scores(rows: Rows, codes: Matrix, w: Floats) -> Floats:
    """Return ⟨w, Ψ(x, y)⟩ as (rows, classes)."""
    scores = np.empty((len(rows.starts) - 1, codes.shape[0]))
    _score_classes(rows, make_rows(codes.indptr, codes.indices, codes.data), w, np.empty(codes.shape[1]), scores)
    return scores


@compiled
def _most_violating(
    rows: Rows, classes: _Classes, gold: Ints, aim: int, batch: Ints, w: Floats, scores: Floats, found: Found
) -> None:
    codes, last, end = classes.codes, len(batch) - 1, 0
    for index, example in enumerate(batch):
        far, near = batch[min(index + 16, last)], batch[min(index + 8, last)]
        prefetch(rows.starts, far)
        prefetch(gold, far)
        prefetch_row(rows, near)
        score_row(rows, example, w, scores)
        true = gold[example]
        true_score = dot_row(codes, true, scores)
        worst, worst_loss, most = true, 0.0, 0.0
        for label in range(len(codes.starts) - 1):
            loss = classes.costs[true, label] if classes.costs.size else (0.0 if label == true else 1.0)
            value = violation(aim, loss, dot_row(codes, label, scores) - true_score)
            if value > most:
                worst, worst_loss, most = label, loss, value
        for entry in range(codes.starts[worst], codes.starts[worst + 1]):
            end = put(found.parts, end, row_reference(example, signed(codes.positions[entry])), codes.values[entry])
        found.parts.starts[index + 1] = end
        found.losses[index], found.values[index], found.bounds[index] = worst_loss, most, most


@compiled
def _score_classes(rows: Rows, codes: Rows, w: Floats, scores: Floats, out: Floats) -> None:
    """Set out[i, k] to the score of class k for row i. `scores` is a buffer with a place for each column."""
    for row in range(out.shape[0]):
        score_row(rows, row, w, scores)
        for label in range(out.shape[1]):
            out[row, label] = dot_row(codes, label, scores)
