"""What `Binary`, `Multiclass` and `Taxonomy` share."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from margrave.calibration import Calibration, best_calibration, log_shares, surprise
from margrave.examples import Examples
from margrave.features.encoder import Encoder, KernelSettings
from margrave.features.labels import as_labels, as_list, check_true_labels, used_labels, warn_if_split
from margrave.features.matrices import Matrix
from margrave.features.statistics import Statistics
from margrave.light.model import LightModel
from margrave.light.rows import LightRows
from margrave.light.weights import by_codes
from margrave.metrics.counts import Counts
from margrave.parts.problem import structure_of
from margrave.rows import Rows, split_references
from margrave.runtime.arrays import Floats
from margrave.sparse_vectors import SparseVectors
from margrave.sparse_weights import Weights
from margrave.structure import Rival
from margrave.structures.built_in import BuiltIn, check_linear
from margrave.structures.flat.search import ClassSearch, Codes
from margrave.structures.labelled import OneLabelEach, Tabular
from margrave.vectors import Vector, as_vector
from margrave.weights.layout import Table


class Flat(BuiltIn):
    """A problem with one class for each row of features."""

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        return structure_of(self).cost()(y_true, y)

    def outputs(self, x: Any) -> list[Any]:
        return list(structure_of(self).known_labels().values)


class FlatStructure(Tabular, OneLabelEach):
    """The structure with Ψ(x, y) = x ⊗ code(y)."""

    has_light = True

    @abstractmethod
    def code_rows(self) -> Rows:
        """Return the code of each class, which has a value for some columns of the weights."""

    def codes(self) -> Matrix:
        """Return the codes as a matrix of (classes, columns of the weights)."""
        rows, columns = self.code_rows(), len(self.layout.blocks["features"].columns)
        content = rows.all_values().copy(), rows.positions.astype(np.int64), rows.starts.astype(np.int64)
        return Matrix(content, (len(self.labels), columns))

    def cost_matrix(self) -> Floats:
        """Return Δ between the classes, or an empty matrix for the 0/1 loss."""
        return np.zeros((0, 0)) if self.labels.costs is None else self.labels.costs

    def list_outputs(self, Y: Any) -> list[Any]:
        warn_if_split(Y, "Y")
        labels = as_labels(Y, "Y")
        check_true_labels(labels, self.learned_labels, "example {}".format, takes_none=not self.learned_labels)
        if None in labels and hasattr(Y, "__array__") and self.problem.labels is None:
            warnings.warn(
                f"example {labels.index(None)}: the label is None, which is taken as a class; if it is missing, leave "
                "the example out, and otherwise name every class in labels=",
                stacklevel=1,
            )
        return labels

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        features = Encoder.statistics(
            examples.X, None, previous.encoder if previous else None, KernelSettings.of(self.problem)
        )
        return {"labels": used_labels(examples.Y, "example {}".format), "features": features}

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        self.learn_labels(statistics, previous)

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | self.table_attributes()

    def search(self, X: Matrix, Y: list[Any] | None = None) -> ClassSearch:
        return ClassSearch(
            self._rows(X), Codes(self.codes()), self.cost_matrix(), self.labels.encode(Y or [], "example {}".format)
        )

    def outputs_of(self, X: Matrix, parts: SparseVectors) -> list[Any]:
        codes, (starts, references, counts) = self.codes(), parts
        given = Matrix(
            (counts[: starts[-1]], split_references(references[: starts[-1]])[1], starts), (X.shape[0], codes.shape[1])
        )
        nearest = (2.0 * (given @ codes.T).toarray() - (codes * codes).sum(axis=1)).argmax(axis=1)
        return self.labels.decode(nearest).tolist()

    def scores_of(self, X: Matrix, w: Weights) -> Floats:
        return Codes(self.codes()).scores(self._rows(X), np.arange(X.shape[0]), w)

    def labels_of(self, y: Any) -> list[Any]:
        return [y]

    def label_scores(self, X: Matrix, w: Weights) -> Floats:
        scores = super().label_scores(X, w)
        return scores[:, 1] - scores[:, 0] if len(self.labels) == 2 else scores

    def predict(self, X: Matrix, w: Weights) -> NDArray[Any]:
        return self.labels.decode(np.concatenate([scores.argmax(axis=1) for scores in self.each_scored(X, w)]))

    def rivals(self, X: Matrix, w: Weights) -> Iterable[Rival]:
        (best, _), (second, _) = self.top_k(X, w, 2)[0]
        own, other = (self.features_of(each, each.truth) for each in (self.search(X, [y]) for y in (best, second)))
        return [Rival(best, second, as_vector(own - other))]

    def check_light(self) -> None:
        check_linear(self.problem)

    def light(self, w: Vector) -> LightModel:
        return _LightClasses(self, w)

    def calibration(self, examples: Examples, w: Weights) -> Calibration:
        gold = self.labels.held_out_numbers(examples.Y)
        scores, gold = self.all_scores(examples.X, w)[gold >= 0], gold[gold >= 0, None]
        return best_calibration(
            lambda calibration: surprise(np.take_along_axis(_log_probabilities(scores, calibration), gold, 1))
        )

    def probabilities_of(self, scores: Floats, calibration: Calibration) -> Floats:
        return np.exp(_log_probabilities(scores, calibration))

    def argmax(self, x: Any, w: Weights) -> Any:
        X = self.one_input(x)
        return self.ready_for(X).predict(X, w).tolist()[0]

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return 1.0 + super().score(Y, predictions, sample_weight)

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return np.fromiter(map(self.cost(), Y, as_list(predictions, "the predictions")), np.float64, len(Y))

    def metrics(self, counts: Counts) -> dict[str, Any]:
        return super().metrics(counts) | {"accuracy": counts["exact"] / counts["examples"]}

    def label_pairs(self, Y: list[Any], predictions: Any) -> Iterable[tuple[Any, Any]]:
        return zip(Y, as_list(predictions, "the predictions"), strict=True)

    def weight_tables(self, w: Weights) -> dict[str, Table]:
        names, _, values = self.layout.stacked(w, "features", "intercept")
        return {"features": Table(names, self.labels.values, values @ self.codes().T)}

    def _rows(self, X: Matrix) -> Rows:
        indicators = [np.arange(X.shape[0])] * self.problem.intercept
        return self.encoder.rows(
            self.encoder.translate(X, None), len(self.layout.blocks["features"].columns), indicators
        )


class _LightClasses(LightRows):
    def label_scores(self, by_column: Floats) -> Floats:
        return by_codes(by_column, self.structure.code_rows())

    def predict(self, X: Any) -> NDArray[Any]:
        best = [self.label_scores(scores).argmax(axis=1) for scores in self.each_scored(X)]
        return self.structure.labels.decode(np.concatenate(best))


def _log_probabilities(scores: Floats, calibration: Calibration) -> Floats:
    return log_shares(calibration.scale * scores + ([0.0, calibration.shift] if scores.shape[1] == 2 else 0.0))
