"""The light model of `Multilabel`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.light.rows import LightRows
from margrave.light.sets import enumerated_sets, tree_sets
from margrave.light.weights import block_of
from margrave.oracles.search import check_scores
from margrave.oracles.subsets import pair_totals
from margrave.runtime.arrays import Floats
from margrave.structures.multilabel.search import ENUMERATION, LabelField
from margrave.vectors import Vector


class LightSets(LightRows):
    """The twin of `SetSearch`, for the searches that need no solver."""

    def __init__(self, structure: Any, field: LabelField, w: Vector) -> None:
        super().__init__(structure, w)
        self._field, self._together = field, block_of(structure.layout, w, "pairs").ravel()
        if field.method == ENUMERATION:
            self._totals = pair_totals(field.pair_matrix(self._together))

    def predict(self, X: Any) -> Any:
        numbers, counts = [], [np.zeros(1, np.int64)]
        for sets in map(self._best_sets, self.each_scored(X)):
            numbers.append(sets.nonzero()[1])
            counts.append(sets.sum(axis=1))
        return self.structure.in_form_of_training(np.concatenate(numbers), np.concatenate(counts).cumsum())

    def label_scores(self, by_column: Floats) -> Floats:
        sets, scores = self._best_sets(by_column), by_column.copy()
        for label, other in (self._field.pairs.T, self._field.pairs.T[::-1]):
            np.add.at(scores.T, label, (sets[:, other] * self._together).T)
        return scores

    def _best_sets(self, scores: Floats) -> NDArray[np.bool]:
        check_scores(scores)
        if self._field.method == ENUMERATION:
            return enumerated_sets(scores, self._totals)
        if not len(self._together):
            return scores > 0
        links, _, _, arcs = self._field.topology
        return tree_sets(scores, links, self._together[np.argsort(arcs)])
