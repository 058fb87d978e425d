"""The search of label sets, which travel as matrices of 0 and 1, a group of examples at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.fields import Field, Fields
from margrave.decoders.topology import Topology, make_topology, tree_topology
from margrave.features.matrices import Matrix
from margrave.oracles.counted_sets import SetLoss, best_sets
from margrave.oracles.fields import MAX_PRODUCT, SCORES_AT_ONCE, Labelling, label_fields, qualify
from margrave.oracles.rescaling import PREDICTION, SLACK
from margrave.oracles.search import Found, Search, check_scores, join_found
from margrave.oracles.subsets import best_subsets, subset_bits
from margrave.rows import Rows, row_references
from margrave.runtime.arrays import Floats, Ints, batches, runs
from margrave.scoring import score_rows
from margrave.sparse_vectors import SparseVectors, join_vectors, make_vectors
from margrave.sparse_weights import Weights, run_of

ENUMERATION = "enumeration"


@dataclass
class LabelField:
    """A model's labels, as the nodes of a field. The last of the `size` weights are one for each of the `pairs`."""

    size: int
    labels: int
    pairs: Ints
    method: str
    loss: SetLoss

    @cached_property
    def topology(self) -> Topology:
        """The links of one example's field."""
        if self.method == MAX_PRODUCT:
            return tree_topology(self.labels, self.pairs)
        return make_topology(np.array([0, self.labels]), self.pairs)

    def pair_matrix(self, pair_scores: Floats) -> Floats:
        """Return the scores of the pairs below the diagonal of a matrix."""
        matrix = np.zeros((self.labels,) * 2)
        matrix[self.pairs[:, 1], self.pairs[:, 0]] = pair_scores
        return matrix


def set_losses(counts: Ints, loss: SetLoss) -> Floats:
    """Return Δ from three counts: how many labels are true, how many of those are found, and how many others are."""
    true, right, false = counts
    return loss(true - right, false, true)


class SetSearch(Search):
    """A part is an example's row under a label, or a pair of labels, and is its own feature reference."""

    def __init__(self, field: LabelField, rows: Rows, gold: Matrix | None) -> None:
        self.rows, self._field, self._gold = rows, field, gold
        qualify(self, {field.method})
        # Under the Hamming loss, every label that is within its own margin enters a cut.
        self.labels_touched = field.labels / (8 if field.loss.f1 else 1)
        if gold is not None:
            self.truth = join_vectors(
                [self._parts(group, _marks(gold, group)) for group in self._groups(np.arange(gold.shape[0]))]
            )

    def find(self, batch: Ints, w: Weights, aim: int) -> Found:
        return join_found([self._find(group, w, aim) for group in self._groups(batch)])

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        gold = (self._gold.indptr, self._gold.indices) if self._gold is not None else ()
        (f1, miss_cost), pairs = self._field.loss, self._field.pairs
        return *self.rows.identity(), *gold, pairs, aim == SLACK, f1, size, *[miss_cost] * (miss_cost != 1.0)

    def _groups(self, batch: Ints) -> list[Ints]:
        """Return the examples, so many at a time that their scores take little memory."""
        return batches(batch, SCORES_AT_ONCE // (6 * self._field.labels + 4 * len(self._field.pairs)) + 1)

    def best_without(self, label: int, w: Weights) -> NDArray[Any]:
        """Return the best set for the first example that lacks a label, as a mask."""
        scores, pair_scores = self._scores(np.zeros(1, np.int64), w)
        scores[0, label] = -1.0 - 2.0 * (np.abs(scores).sum() + np.abs(pair_scores).sum())
        return self._best(scores, pair_scores, np.zeros(scores.shape, bool), PREDICTION).labels.ravel()

    def _find(self, batch: Ints, w: Weights, aim: int) -> Found:
        scores, pair_scores = self._scores(batch, w)
        gold = np.zeros(scores.shape, bool) if self._gold is None or aim == PREDICTION else _marks(self._gold, batch)
        sets, *figures = self._best(scores, pair_scores, gold, aim)
        return Found(self._parts(batch, sets.reshape(scores.shape)), *figures)

    def _scores(self, batch: Ints, w: Weights) -> tuple[Floats, Floats]:
        field = self._field
        return score_rows(self.rows, batch, w, field.labels), run_of(w, field.size - len(field.pairs), field.size)

    def _best(self, scores: Floats, pair_scores: Floats, gold: NDArray[np.bool], aim: int) -> Labelling:
        if self._field.method == MAX_PRODUCT and not len(pair_scores):
            return self._count(scores, gold, aim)
        search = self._enumerate if self._field.method == ENUMERATION else self._infer
        return search(scores, pair_scores, gold.astype(np.int64), aim)

    def _count(self, scores: Floats, gold: NDArray[np.bool], aim: int) -> Labelling:
        check_scores(scores)
        if aim == PREDICTION:
            values = np.maximum(scores, 0.0).sum(axis=1)
            return Labelling((scores > 0), np.zeros(len(scores)), values, values)
        sets, losses, values = best_sets(scores, gold, self._field.loss, aim)
        return Labelling(sets, losses, values, values.copy())

    def _infer(self, scores: Floats, pair_scores: Floats, gold: Ints, aim: int) -> Labelling:
        (count, labels), (links, _, _, arcs) = scores.shape, self._field.topology
        unary, tables = np.zeros((scores.size, 2)), np.zeros((count, len(links), 2, 2))
        unary[:, 1], tables[:, arcs // 2, 1, 1] = scores.ravel(), pair_scores
        joined, starts = Field(unary, np.tile(links, (count, 1)), tables.reshape(-1, 2, 2)), np.arange(count + 1)
        fields = Fields(joined, starts * labels, starts * len(links))
        loss: Any = None if self._field.loss == SetLoss() else self._field.loss
        return label_fields(self._field.method, fields, aim, gold.ravel(), loss)

    def _enumerate(self, scores: Floats, pair_scores: Floats, gold: Ints, aim: int) -> Labelling:
        check_scores(scores)
        field, matrix = self._field, self._field.pair_matrix(pair_scores)
        losses = set_losses(np.indices((field.labels + 1,) * 3), field.loss) * (aim != PREDICTION)
        best, values = best_subsets(scores, matrix, gold @ (1 << np.arange(field.labels)), losses, aim)
        found = subset_bits(best, field.labels)
        return Labelling(
            found,
            losses[gold.sum(axis=1), (found & gold).sum(axis=1), (found > gold).sum(axis=1)],
            values,
            values.copy(),
        )

    def _parts(self, batch: Ints, sets: NDArray[Any]) -> SparseVectors:
        (first, second), pairs, on = self._field.pairs.T, len(self._field.pairs), sets.astype(bool, copy=False)
        on = np.hstack([on[:, first] & on[:, second], on]) if pairs else on
        owners, columns = np.divmod(np.flatnonzero(on), on.shape[1])
        parts = np.where(
            columns < pairs, self._field.size - pairs + columns, row_references(batch[owners], columns - pairs)
        )
        return make_vectors(np.bincount(owners, minlength=len(batch)), parts)


def _marks(gold: Matrix, batch: Ints) -> NDArray[np.bool]:
    """Return some rows of a matrix of 0 and 1 as a mask, in a small part of the time that SciPy takes."""
    marks, counts = np.zeros((len(batch), gold.shape[1]), bool), gold.indptr[batch + 1] - gold.indptr[batch]
    marks[np.arange(len(batch)).repeat(counts), gold.indices[runs(gold.indptr[batch], counts)]] = True
    return marks
