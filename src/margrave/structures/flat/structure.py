"""What `Binary`, `Multiclass` and `Taxonomy` share."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import Oracle, Rescaling
from margrave.features.labels import used_labels
from margrave.features.matrices import Matrix, as_matrix, as_row
from margrave.features.statistics import Statistics, same_width, value_of
from margrave.rows import Rows, make_rows
from margrave.runtime.arrays import Floats, Ints, batches
from margrave.runtime.threads import in_threads
from margrave.structures.bases.labelled import Labelled
from margrave.structures.bases.structure import Table, Tabular, check_width, count_confusions
from margrave.structures.flat.cuts import Classes, FlatOracle, score_classes

_SCORES_AT_ONCE = 2**22


class Flat(Tabular, Labelled):
    """One class for each row of features, with Ψ(x, y) = x ⊗ code(y)."""

    @abstractmethod
    def _codes(self) -> Matrix:
        """The code of each class: (classes, columns of the weight matrix)."""

    def joint_feature(self, x: Any, y: Any) -> Any:
        matrix, codes = as_matrix(as_row(x)), self._codes()
        row = self._rows(matrix)
        (label,) = self._labels().encode([y], lambda _: "y")
        code = slice(codes.indptr[label], codes.indptr[label + 1])
        positions = np.add.outer(row.positions.astype(np.int64), codes.indices[code])
        values = np.outer(row.all_values(), codes.data[code])
        return self._vector(x, self._size(matrix.shape[1]), positions.ravel(), values.ravel())

    def loss(self, y_true: Any, y: Any) -> float:
        return self._cost()(y_true, y)

    def outputs(self, x: Any) -> list[Any]:
        return list(self._labels().values)

    def statistics(self, inputs: Matrix, Y: list[Any], previous: Self | None) -> Statistics:
        labels = used_labels(Y, _place)
        return {"width": same_width(inputs.shape[1]), "labels": labels, "sample": self._sample(inputs, None, previous)}

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        return self._fitted(value_of(statistics["width"], 0), statistics, None, previous)

    def oracle(self, inputs: Matrix, Y: list[Any], rescaling: Rescaling) -> Oracle:
        check_width(inputs, self.n_features_)
        labels, codes = self._labels(), self._codes()
        classes = Classes(make_rows(codes.indptr, codes.indices, codes.data), codes.shape[1], self._cost_matrix())
        size, gold = self._size(self.n_features_), labels.encode(Y, _place)
        return self._remarked(FlatOracle(size, self._rows(inputs), classes, gold, rescaling == "slack"))

    def class_scores(self, inputs: Matrix, w: Floats) -> Floats:
        """⟨w, Ψ(x, y)⟩ as (examples, classes)."""
        check_width(inputs, self.n_features_)
        codes = self._codes()
        scores = np.empty((inputs.shape[0], codes.shape[0]))
        code_rows = make_rows(codes.indptr, codes.indices, codes.data)
        w = self._check_weights(w, self.n_features_)
        score_classes(self._rows(inputs), code_rows, w, np.empty(codes.shape[1]), scores)
        return scores

    def predict(self, inputs: Matrix, w: Floats) -> NDArray[Any]:
        best = np.empty(inputs.shape[0], np.int64)

        def decode(share: Ints) -> None:
            for run in batches(share, min(_SCORES_AT_ONCE // len(self.labels_) + 1, self._portion())):
                best[run] = self.class_scores(inputs[run[0] : run[-1] + 1], w).argmax(axis=1)

        in_threads(decode, np.arange(len(best)))
        return self._labels().decode(best)

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return 1.0 + super().score(Y, predictions, sample_weight)

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return np.fromiter(map(self._cost(), Y, predictions.tolist()), np.float64, len(Y))

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, float]:
        return {"accuracy": float(np.mean(self.losses(Y, predictions) == 0))}

    def confusion(self, Y: list[Any], predictions: Any) -> Table:
        return count_confusions(self.labels_, Y, predictions.tolist())

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        codes, names = self._codes(), [*self._row_names(range(self.n_features_)), *["(intercept)"] * self.intercept]
        return {"features": Table(names, self.labels_, w.reshape(-1, codes.shape[1]) @ codes.T)}

    def _cost_matrix(self) -> Floats:
        """Δ between the classes, or an empty matrix for the 0/1 loss."""
        costs = self._labels().costs
        return np.zeros((0, 0)) if costs is None else costs

    def _size(self, width: int) -> int:
        return (self._depth(width) + self.intercept) * self._codes().shape[1]

    def _rows(self, matrix: Matrix) -> Rows:
        return self._laid_out(matrix, self._codes().shape[1], [np.arange(matrix.shape[0])] if self.intercept else [])


def _place(index: int) -> str:
    return f"example {index}"
