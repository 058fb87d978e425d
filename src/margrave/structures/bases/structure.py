"""What the estimator asks of a structure, beyond the plain methods of a `Problem`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from margrave.cuts import Oracle, Rescaling
from margrave.errors import InputError, NoExamples
from margrave.features.columns import column_names, refuse_collections
from margrave.features.labels import Labels, as_list
from margrave.features.matrices import Matrix, as_matrix
from margrave.features.statistics import Statistics
from margrave.problem import Problem
from margrave.runtime.arrays import Floats, Ints


class Table(NamedTuple):
    """A matrix with names for its rows and columns."""

    rows: Sequence[Any]
    columns: Sequence[Any]
    values: Floats


def count_confusions(labels: list[Any], true: list[Any], predicted: list[Any]) -> Table:
    """A confusion matrix, with further rows for true labels that are not among the model's `labels`."""
    rows = Labels(list(dict.fromkeys(labels + true)))
    counts = np.zeros((len(rows), len(labels)))
    np.add.at(counts, (rows.encode(true, str), rows.encode(predicted, str)), 1)
    return Table(rows.values, labels, counts)


class Structure(Problem, ABC):
    """A problem that also works on whole data sets at once. These methods are not public."""

    _adjustable: ClassVar[tuple[str, ...]] = ()
    """The parameters that a fitted copy heeds when they change. The others have shaped its weights."""

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name in sorted((params.keys() & known) - {*self._adjustable}) if vars(self).keys() - known else []:
            raise InputError(
                f"a fitted {type(self).__name__} keeps its {name}; set it on the estimator's problem, and fit again"
            )
        return super().set_params(**params)

    @property
    def problem(self) -> Problem:
        """The problem as its user knows it."""
        return self

    def __sklearn_clone__(self) -> Self:
        """Without what a fit has added."""
        return type(self)(**self.get_params())

    @abstractmethod
    def inputs(self, X: Any) -> Any:
        """Check X and put it in the form that the methods below take."""

    def columns(self, X: Any) -> list[str] | None:
        """The names of the features, if X has them."""
        return column_names(X)

    def count(self, inputs: Any) -> int:
        """The number of examples."""
        return len(inputs)

    def select(self, inputs: Any, indices: Ints) -> Any:
        """Some of the examples, in the same form."""
        return [inputs[index] for index in indices]

    def split(self, inputs: Any, Y: list[Any]) -> list[Any]:
        """Each example's x, as the plain methods take it when its true output is that in Y."""
        return list(inputs)

    @abstractmethod
    def statistics(self, inputs: Any, Y: list[Any], previous: Self | None) -> Statistics:
        """What `fitted_to` needs to know of some of the training data. There is at least one example."""

    @abstractmethod
    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        """A copy that knows the labels and features of the training data, and those of `previous` too."""

    def fitted(self, inputs: Any, Y: list[Any], previous: Self | None) -> Self:
        """The same, for data that is in one piece."""
        return self.fitted_to(self.statistics(inputs, Y, previous), previous)

    def targets(self, Y: list[Any]) -> list[Any]:
        """What training aims at: each true output or, if the decoder cannot give that, one like it that it can."""
        return Y

    @abstractmethod
    def oracle(self, inputs: Any, Y: list[Any], rescaling: Rescaling) -> Oracle:
        """The source of cuts for this data."""

    @abstractmethod
    def predict(self, inputs: Any, w: Floats) -> Any:
        """The best output for each example."""

    def k_best(self, inputs: Any, w: Floats, k: int) -> list[list[tuple[Any, float]]]:
        """The k best outputs for each example, with their scores."""
        raise self._lacks("k-best outputs")

    def max_marginals(self, inputs: Any, w: Floats) -> list[Floats]:
        """For each example, the best score with each label at each position, as (positions, labels)."""
        raise self._lacks("max-marginals")

    def confidences(self, inputs: Any, w: Floats) -> list[Floats]:
        """For each example and position, the score that is lost if the label there must change."""
        ranked = (np.sort(table, axis=1) for table in self.max_marginals(inputs, w))
        return [table[:, -1] - table[:, -2] for table in ranked]

    @abstractmethod
    def carry_over(self, previous: Self, w: Floats, size: int) -> Floats:
        """The weights of `previous`, moved to their places among this structure's `size` weights."""

    @abstractmethod
    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        """Δ for each example."""

    def pairs(self, X: Any, Y: Any) -> tuple[Any, list[Any]]:
        """Check inputs together with their true outputs."""
        refuse_collections(X, Y)
        outputs = as_list(Y, "Y")
        if not outputs and isinstance(X, list) and not X:  # It has no shape to check.
            raise NoExamples("there are no examples")
        inputs = self.inputs(X)
        if self.count(inputs) != len(outputs):
            raise InputError(f"X has {self.count(inputs)} examples, but Y has {len(outputs)}")
        if not outputs:
            raise NoExamples("there are no examples")
        return inputs, outputs

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        """One figure for model selection, where higher is better."""
        return -float(np.average(self.losses(Y, predictions), weights=sample_weight))

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        """The task's own metrics, as fractions, and perhaps tables of them by name."""
        return {}

    def evaluation(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        """The number of examples, their mean loss, and the metrics."""
        return {"examples": len(Y), "loss": float(self.losses(Y, predictions).mean())} | self.metrics(Y, predictions)

    def confusion(self, Y: list[Any], predictions: Any) -> Table:
        """How often each true label, in the rows, was predicted as each label."""
        raise self._lacks("confusion matrix")

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        """The weights by name, to be shown. Any "features" and "transitions" have a column for each label."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What `fitted` learned, for the model file."""

    @abstractmethod
    def restore(self, state: dict[str, Any], size: int) -> None:
        """Take back what `state` gave, and raise ValueError unless it agrees with `size` weights."""

    def _lacks(self, what: str) -> InputError:
        return InputError(f"{type(self.problem).__name__} gives no {what}")


class Tabular(Structure):
    """Its examples are the rows of one matrix."""

    def inputs(self, X: Any) -> Matrix:
        return as_matrix(X)

    def count(self, inputs: Matrix) -> int:
        return inputs.shape[0]

    def select(self, inputs: Matrix, indices: Ints) -> Matrix:
        return inputs[indices]

    def split(self, inputs: Matrix, Y: list[Any]) -> list[Any]:
        return [inputs[row : row + 1] for row in range(inputs.shape[0])]


def check_switches(structure: Structure, *names: str) -> None:
    """Refuse a parameter that is not True or False."""
    for name in names:
        if not isinstance(getattr(structure, name), bool | np.bool):
            raise InputError(f"{name} must be True or False, not {getattr(structure, name)!r:.60}")


def check_count(structure: Structure, name: str, least: int, most: int) -> None:
    """Refuse a parameter that is not a whole number in a range."""
    value = getattr(structure, name)
    if isinstance(value, bool) or not (isinstance(value, int | np.integer) and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r:.60}")


def check_choice(structure: Structure, name: str, *choices: str) -> None:
    """Refuse a parameter that is not one of some words."""
    value = getattr(structure, name)
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r:.60}")


def check_width(matrix: Matrix, width: int) -> None:
    """Refuse rows with another number of features than a model's."""
    if matrix.shape[0] and matrix.shape[1] != width:
        raise InputError(f"X has {matrix.shape[1]} features, but the model has {width}")


def check_classes(structure: Structure, labels: list[Any]) -> None:
    """Refuse to make a model that has nothing to choose between."""
    if len(labels) < 2:
        raise InputError(f"there is one class only, {labels!r:.60}; {type(structure).__name__} needs at least two")


def check_features(width: int) -> None:
    """Refuse to make a model of no features."""
    if width < 1:
        raise InputError("the data has no features")


def check_widening(width: int, before: int) -> None:
    """Refuse to continue a model on data that has lost some of its features."""
    if width < before:
        raise InputError(
            f"X has {width} features, but the model being continued has {before}; "
            "keep its columns, and add new ones at the end"
        )
