"""What the structures share that give labels to rows of features."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from margrave.calibration import Calibration
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.columns import column_names
from margrave.features.encoder import Encoder, KernelSettings
from margrave.features.labels import Labels, chosen_labels
from margrave.features.matrices import Features, as_features, as_row, as_sparse
from margrave.features.statistics import Statistics
from margrave.features.tables.column_types import column_types, in_python
from margrave.features.tables.frame import Frame, as_frame, categorical_columns, is_matrix, is_table
from margrave.metrics.counts import Counts
from margrave.metrics.top_k import Ranked, count_top_k, top_columns
from margrave.parameters import check_switches
from margrave.parts.structure import PartsStructure
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.lazy_scipy import sparse
from margrave.runtime.threads import ahead
from margrave.sparse_weights import Weights
from margrave.structures.built_in import check_classes, check_features
from margrave.weights.layout import Block, WeightLayout

_SCORES_AT_ONCE = 2**20


class TakesTables(PartsStructure):
    """A structure whose rows of features are numbers, or a table that it encodes. Its problem has `column_types`."""

    encoder: Encoder
    _continues_table = False

    def continue_from(self, earlier: Any) -> None:
        super().continue_from(earlier)
        self._continues_table = isinstance(earlier, TakesTables) and earlier.encoder.table is not None

    def encodes(self, X: Any) -> bool:
        """Return whether X is a table to encode. A data frame of numbers is a matrix, unless it is asked to be one."""
        types = self.problem.column_types
        if types is not None and not is_table(X) and not (isinstance(X, list) and not X):
            if table := hasattr(self, "encoder") and self.encoder.table:
                raise InputError(
                    f"the model was trained on a table with the columns {[*table.encoders]!r:.200}; give a data frame, "
                    "or a list with a dict for each row"
                )
            raise InputError("column_types is for a table with named columns, such as a data frame, but X has none")
        is_asked = (
            self.encoder.table is not None if hasattr(self, "encoder") else types is not None or self._continues_table
        )
        return is_table(X) and (is_asked or not is_matrix(X))

    def checked_rows(self, X: Any, as_numbers: Callable[[Any], Any]) -> Any:
        """Return some rows as a `Frame` if they are to be encoded, and otherwise as `as_numbers` checks them."""
        if self.encodes(X):
            return as_frame(X, self.problem.column_types)
        if not is_table(X) or hasattr(self, "encoder"):
            return as_numbers(X)
        advice = "a data frame that is all numbers is taken as a matrix, unless column_types='auto' is given"
        for name in categorical_columns(X)[:1]:
            warnings.warn(f"the categories of the column {name!r:.60} are used as numbers; {advice}", stacklevel=1)
        try:
            return as_numbers(X)
        except InputError as error:
            raise InputError(f"{error}; {advice}") from None

    def columns(self, X: Any) -> list[str] | None:
        names = column_names(X)
        return None if names and self.encodes(X[0] if isinstance(X, list | tuple) else X) else names

    def input_width(self) -> int | None:
        return None if self.encoder.table else super().input_width()

    def table_attributes(self) -> dict[str, Any]:
        """Return the attribute of a fitted problem that says how it reads a table."""
        return {"column_types_": self.encoder.table and dict(self.encoder.table.types)}


class Tabular(TakesTables):
    """A structure that gives a class or a set of labels to each row of one matrix or table."""

    labels: Labels

    @abstractmethod
    def scores_of(self, X: Features | Frame, w: Weights) -> Floats:
        """Return the score of each label for a few rows, as (rows, labels)."""

    @abstractmethod
    def labels_of(self, y: Any) -> Collection[Any]:
        """Return the labels of one output."""

    @abstractmethod
    def probabilities_of(self, scores: Floats, calibration: Calibration) -> Floats:
        """Return the probability of each label of some rows, from their scores."""

    def portions(self, X: Features | Frame) -> list[Features | Frame]:
        """Return the rows in order, so few at a time that their scores take little memory."""
        step = min(_SCORES_AT_ONCE // len(self.labels) + 1, self.encoder.portion)
        return [X[first : first + step] for first in range(0, X.shape[0], step)] if X.shape[0] > step else [X]

    def each_scored(self, X: Features | Frame, w: Any) -> Iterator[Floats]:
        """Yield the scores of each of the `portions`."""
        return ahead(partial(self.scores_of, w=self.checked_weights(w)), self.portions(X))

    def all_scores(self, X: Features | Frame, w: Any) -> Floats:
        """Return the score of each label for every row."""
        return np.concatenate(list(self.each_scored(X, w)))

    def probabilities(self, X: Features | Frame, w: Any, calibration: Calibration) -> Floats:
        return self.probabilities_of(self.all_scores(X, w), calibration)

    def label_scores(self, X: Features | Frame, w: Any) -> Floats:
        return self.all_scores(X, w)

    def top_k(self, X: Features | Frame, w: Any, k: int) -> list[Ranked]:
        ranked, labels = list[Ranked](), self.labels.as_objects()
        for scores in self.each_scored(X, w):
            best = top_columns(scores, k)
            ranked += map(list, map(zip, labels[best].tolist(), np.take_along_axis(scores, best, 1).tolist()))
        return ranked

    def top_k_counts(self, examples: Examples, w: Any, ks: list[int]) -> Counts:
        return count_top_k(list(map(self.labels_of, examples.Y)), self.top_k(examples.X, w, max(ks)), ks)

    def check_inputs(self, X: Any) -> Features | Frame:
        return self.checked_rows(X, as_features)

    def select(self, X: Features | Frame, indices: Ints) -> Features | Frame:
        if isinstance(X, Frame) and not hasattr(
            self, "encoder"
        ):  # Every fold is to read a column as the whole table shows it.
            X = replace(X, types=column_types(X, {}, in_python, lambda _: "."))
        return X[indices]

    def batch_of(self, x: Any) -> Any:
        return x if len(getattr(x, "shape", ())) == 2 and x.shape[0] == 1 else as_row(x)

    def each_input(self, examples: Examples) -> list[Any]:
        X = examples.X if isinstance(examples.X, Frame) else as_sparse(examples.X)
        return [X[row : row + 1] for row in range(len(examples.Y))]


class OneLabelEach(PartsStructure):
    """A structure that gives each row of features one label. Its problem has `labels`, `intercept` and a kernel."""

    labels: Labels
    encoder: Encoder

    @abstractmethod
    def blocks(self) -> dict[str, Block]:
        """Return the blocks of weights for the labels and the encoder."""

    def learn_labels(self, statistics: Statistics, previous: Self | None, min_count: int = 1) -> None:
        """Settle the encoder and the labels from the statistics "features" and "labels"."""
        problem, kernel = self.problem, KernelSettings.of(self.problem)
        labels = chosen_labels(problem.labels, previous.labels.values if previous else [], statistics["labels"]).values
        if previous and previous.problem.intercept != problem.intercept:
            raise InputError(f"the model being continued has intercept={previous.problem.intercept}; keep it so")
        self._settle(
            labels, Encoder.fitted(statistics["features"], previous.encoder if previous else None, kernel, min_count)
        )
        # The parameters go into the model file, so they are kept as a plain list and array.
        problem.labels = None if problem.labels is None else self.labels.values
        if self.labels.costs is not None:
            problem.costs = self.labels.costs

    def state(self) -> dict[str, Any]:
        return {"labels": self.labels.values} | self.encoder.state()

    def recall(self, state: dict[str, Any]) -> None:
        self._settle(state["labels"], Encoder.restore(state, KernelSettings.of(self.problem)))

    def attributes(self) -> dict[str, Any]:
        return {"labels_": self.labels.values, "n_features_": self.encoder.width}

    @property
    def remark(self) -> str:
        return self.encoder.remark

    def ready_for(self, X: Any) -> Self:
        """Return this structure if it is fitted, and otherwise one for the labels that the problem was given."""
        if hasattr(self, "layout"):
            return self
        name, ready = type(self.problem).__name__, type(self)(self.problem)
        if self.problem.kernel is not None or getattr(X, "vocabulary", None) or isinstance(X, Frame):
            what = "such features" if self.problem.kernel is None else f"kernel={self.problem.kernel!r:.60}"
            raise InputError(f"this {name} has not been fitted with {what}; fit an estimator, and use its problem_")
        ready.lay_out(self.known_labels().values, Encoder(getattr(X, "matrix", X).shape[1]))
        return ready

    def joint_feature(self, x: Any, y: Any) -> Any:
        """Return Ψ(x, y), which is dense if x is a dense array."""
        features = super().joint_feature(x, y)
        has_strings = hasattr(self, "encoder") and self.encoder.vocabulary
        return features if has_strings or sparse.issparse(getattr(x, "tokens", x)) else features.toarray()

    def known_labels(self) -> Labels:
        """Return the labels that were learned or, before any fit, given."""
        if hasattr(self, "labels"):
            return self.labels
        if self.problem.labels is None:
            raise InputError(
                f"this {type(self.problem).__name__} does not know its labels yet; "
                "pass labels=, or use the fitted copy in the estimator's problem_"
            )
        return Labels(self.problem.labels, getattr(self.problem, "costs", None))

    def cost(self) -> Any:
        """Return the cost of one label for another, as a function. The default needs no list of labels."""
        return (Labels([]) if getattr(self.problem, "costs", None) is None else self.known_labels()).cost

    def lay_out(self, labels: Any, encoder: Encoder) -> None:
        """Take the labels and the encoder, and make the layout for them."""
        check_switches(self.problem, "intercept")
        self.labels, self.encoder = Labels(labels, getattr(self.problem, "costs", None)), encoder
        what = f"{len(encoder.names):,} features and {len(self.labels):,} labels"
        self.layout = WeightLayout(self.blocks(), what, may_be_sparse=True)

    def _settle(self, labels: Any, encoder: Encoder) -> None:
        check_classes(self.problem, labels)
        check_features(encoder.width)
        self.lay_out(labels, encoder)
