"""The light model of a structure that gives a class or a set of labels to each row."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from margrave.calibration import Calibration
from margrave.features.matrices import Entries, as_checked_rows, join_entries
from margrave.light.model import LightModel
from margrave.light.weights import FeatureWeights
from margrave.runtime.arrays import Floats
from margrave.vectors import Vector


class LightRows(LightModel):
    """The twin of a `Tabular` structure, whose weights begin with the blocks "features" and "intercept"."""

    def __init__(self, structure: Any, w: Vector) -> None:
        self.structure, self._weights = structure, FeatureWeights(structure.layout, w, "features", "intercept")

    @abstractmethod
    def label_scores(self, by_column: Floats) -> Floats:
        """Return what the structure's `scores_of` does, from the scores of the weights' columns."""

    def probabilities(self, X: Any, calibration: Calibration) -> Floats:
        scores = np.concatenate(list(map(self.label_scores, self.each_scored(X))))
        return self.structure.probabilities_of(scores, calibration)

    def each_scored(self, X: Any) -> Iterator[Floats]:
        """Check a user's rows, and yield their scores under each column of the weights, a few rows at a time."""
        structure = self.structure
        for rows in structure.portions(structure.checked_rows(X, as_checked_rows)):
            having = np.arange(rows.shape[0] * structure.problem.intercept)
            intercept = Entries(having, np.full(len(having), structure.encoder.width), np.ones(len(having)))
            yield self._weights.scores(join_entries([structure.encoder.entries(rows), intercept]), rows.shape[0])
