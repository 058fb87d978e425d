"""What structures share that give labels to rows of numeric features."""

import copy
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse

from margrave.errors import InputError
from margrave.features.labels import Labels, chosen_labels
from margrave.features.statistics import Statistics
from margrave.features.vocabulary import Vocabulary
from margrave.rows import check_size
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.bases.kernelised import Kernelised
from margrave.structures.bases.structure import check_classes, check_features, check_switches, check_widening


class Labelled(Kernelised):
    """Its weights begin with a matrix: a row for each feature, then the intercept's rows."""

    labels: Any
    costs: Any = None
    intercept: bool

    labels_: list[Any]
    n_features_: int

    @abstractmethod
    def _size(self, width: int) -> int:
        """The number of weights for inputs with `width` features."""

    def _fitted(self, width: int, statistics: Statistics, vocabulary: Vocabulary | None, previous: Self | None) -> Self:
        """A copy for data with `width` features, and the survey's `labels` and `sample`."""
        labels = chosen_labels(self.labels, previous.labels_ if previous else [], statistics["labels"]).values
        check_widening(width, previous.n_features_ if previous else 0)
        if previous is not None and previous.intercept != self.intercept:
            raise InputError(f"the model being continued has intercept={previous.intercept}; keep it so")
        fitted = copy.copy(self)
        fitted._fit_map(statistics["sample"], width, vocabulary, previous)
        fitted._adopt(labels, width)
        # Its parameters go into the model file, so they are kept as a plain list and array.
        fitted.labels, fitted.costs = None if self.labels is None else fitted.labels_, fitted._table.costs
        return fitted

    def _adopt(self, labels: Any, width: int) -> None:
        check_switches(self, "intercept")
        self._table = Labels(labels, self.costs)
        self.labels_, self.n_features_ = self._table.values, width
        check_classes(self, self.labels_)
        check_features(width)
        check_size(self._size(width), f"{self._depth(width):,} features and {len(self.labels_):,} labels")

    def _labels(self) -> Labels:
        """The labels that were learned or, before any fit, given."""
        if hasattr(self, "_table"):
            return self._table
        if self.labels is None:
            raise InputError(
                f"this {type(self).__name__} does not know its labels yet; "
                "pass labels=, or use the fitted copy in the estimator's problem_"
            )
        return Labels(self.labels, self.costs)

    def _cost(self) -> Any:
        """The cost of one label for another, as a function. The default needs no list of labels."""
        return (Labels([]) if self.costs is None else self._labels()).cost

    def _check_weights(self, w: Any, width: int) -> Floats:
        """A caller's weights in the form that kernels take."""
        w = np.require(w, np.float64, ["C", "W"])
        if w.shape != (self._size(width),):
            raise InputError(f"w has shape {w.shape}, but {width} features need {self._size(width)} weights")
        return w

    def _vector(self, x: Any, size: int, positions: Ints, values: Floats) -> Any:
        """Ψ from its terms: sparse if x is."""
        vector = sparse.coo_array((values, (positions,)), shape=(size,))
        return vector.tocsr() if sparse.issparse(x) else vector.toarray()

    def _carry_matrix(self, previous: Self, old: Floats, columns: Ints, new: Floats) -> None:
        """Copy the `old` matrix's columns into `columns` of the `new` one, which may have more features."""
        kept, before = columns >= 0, previous._depth(previous.n_features_)
        new[:before, columns[kept]] = old[:before, kept]
        new[self._depth(self.n_features_) :, columns[kept]] = old[before:, kept]

    def _new_numbers(self, previous: Self) -> Ints:
        """The number here of each label of `previous`, or -1."""
        numbers = {label: number for number, label in enumerate(self.labels_)}
        return np.array([numbers.get(label, -1) for label in previous.labels_])

    def state(self) -> dict[str, Any]:
        return {"labels": self.labels_, "features": self.n_features_} | self._map_state()

    def restore(self, state: dict[str, Any], size: int) -> None:
        self._restore_map(state)
        self._adopt(state["labels"], int(state["features"]))
        if size != self._size(self.n_features_):
            raise ValueError(f"{size} weights for {self.n_features_} features and {len(self.labels_)} labels")
