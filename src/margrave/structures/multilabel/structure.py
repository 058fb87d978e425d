"""The structure behind `Multilabel`."""

import warnings
from collections.abc import Iterable
from itertools import chain, pairwise
from numbers import Real
from typing import Any, Self

import numpy as np

from margrave.calibration import Calibration, best_calibration, surprise
from margrave.decoders.topology import tree_topology
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.columns import column_names, refuse_collections
from margrave.features.encoder import Encoder, KernelSettings
from margrave.features.label_sets import DENSE, FORMS, SETS, Marked, as_label_sets
from margrave.features.labels import Labels, as_labels, check_true_labels, chosen_labels, used_labels
from margrave.features.matrices import Matrix
from margrave.features.statistics import Same, Statistics
from margrave.light.model import LightModel, needs_load
from margrave.metrics.counts import (
    Counts,
    count_exact,
    count_labels,
    count_overlap,
    counted_labels,
    counted_overlap,
    exact_match,
    overlap,
)
from margrave.oracles.counted_sets import SetLoss
from margrave.oracles.fields import HEURISTIC, ILP, LP, MAX_PRODUCT
from margrave.oracles.subsets import MAX_ENUMERATED
from margrave.parameters import check_choice, check_switches
from margrave.parts.structure import best_outputs
from margrave.rows import Rows, split_references
from margrave.runtime.arrays import Floats, Ints, batches
from margrave.scoring import score_rows
from margrave.sparse_vectors import SparseVectors, join_vectors
from margrave.sparse_weights import Weights
from margrave.structure import Rival
from margrave.structures.built_in import check_features, check_linear
from margrave.structures.labelled import Tabular
from margrave.structures.multilabel.interactions import MAX_LABELS, Cooccurrence, chosen_interactions, label_pairs
from margrave.structures.multilabel.light import LightSets
from margrave.structures.multilabel.search import ENUMERATION, LabelField, SetSearch, set_losses
from margrave.vectors import Vector
from margrave.weights.layout import Block, Table, WeightLayout, linear_blocks


class MultilabelStructure(Tabular):
    """The structure whose parts are labels, and pairs of labels that occur together."""

    has_light = True

    labels: Labels
    encoder: Encoder
    _form: str | None = None
    """The form that Y had in training, which predictions get too."""

    @property
    def remark(self) -> str:
        return self.encoder.remark

    def check(self, examples: Examples) -> Examples:
        refuse_collections(examples.X, examples.Y)
        Y = self.label_sets(examples.Y)
        if hasattr(self, "labels"):
            owners = [index for index, y in enumerate(Y) for _ in y]
            check_true_labels(list(chain(*Y)), self.labels.values, lambda at: f"example {owners[at]}")
        return super().check(examples._replace(Y=Y))

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        Y, kernel = examples.Y, KernelSettings.of(self.problem)
        labels = used_labels(list(set().union(*Y)), str)
        may_be_tree = self.problem.interactions in ("auto", "tree") and len(labels) <= MAX_LABELS["tree"]
        return {
            "features": Encoder.statistics(examples.X, None, previous.encoder if previous else None, kernel),
            "form": Same(getattr(Y[0], "form", SETS), "the form of Y"),
            "columns": Same(getattr(Y[0], "columns", None), "the list of Y's columns"),
            "labels": labels,
            "together": Cooccurrence.of(list(labels), _indicators(Y, Labels(list(labels)))) if may_be_tree else None,
        }

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        problem = self.problem
        given = statistics["columns"].value if problem.labels is None else problem.labels
        self.labels = chosen_labels(given, previous.labels.values if previous else [], statistics["labels"])
        problem.labels, self._form = None if problem.labels is None else self.labels.values, statistics["form"].value
        self.encoder = Encoder.fitted(
            statistics["features"], previous.encoder if previous else None, KernelSettings.of(problem)
        )
        self._lay_out(label_pairs(self._interactions(), statistics["together"], self.labels.values))

    def state(self) -> dict[str, Any]:
        return {
            "labels": self.labels.values,
            "pairs": self._field.pairs.ravel(),
            "form": self._form,
        } | self.encoder.state()

    def recall(self, state: dict[str, Any]) -> None:
        self.labels, self._form = Labels(state["labels"]), FORMS[FORMS.index(state["form"])]
        pairs = np.array(state["pairs"], np.int64).reshape(-1, 2)
        if not np.all((pairs[:, 0] >= 0) & (pairs[:, 0] < pairs[:, 1]) & (pairs[:, 1] < len(self.labels))):
            raise ValueError("there is no such pair of labels")
        self.encoder = Encoder.restore(state, KernelSettings.of(self.problem))
        self._lay_out(pairs)

    def attributes(self) -> dict[str, Any]:
        method = self._field.method
        learned = {"labels_": self.labels.values, "n_features_": self.encoder.width, "inference_": method}
        return (
            learned
            | self.table_attributes()
            | {"pairs_": self.layout.blocks["pairs"].rows, "heuristic": method in (HEURISTIC, LP)}
        )

    def labels_named(self, name: Any) -> list[Any]:
        return [self.labels.named(name)]

    def with_labels_added(self, examples: Examples, labels: list[Any], choices: list[Any], w: Weights) -> list[Any]:
        found = self.label_sets(self.predict(examples.X, w))
        return [{*y, *own.intersection(labels)} for y, own in zip(examples.Y, found, strict=True)]

    def search(self, X: Matrix, Y: list[Any] | None = None) -> SetSearch:
        return SetSearch(self._field, self._rows(X), None if Y is None else _indicators(Y, self.labels))

    def outputs_of(self, X: Matrix, parts: SparseVectors) -> Any:
        rows, numbers = split_references(parts.indices[: parts.starts[-1]])
        numbers, starts = numbers[rows >= 0], np.append(0, np.cumsum(rows >= 0))[parts.starts]
        return self.in_form_of_training(numbers, starts)

    def in_form_of_training(self, numbers: Ints, starts: Ints) -> Any:
        """Return sets in the form that Y had. Set i has the labels with the numbers `starts[i]:starts[i + 1]`."""
        shape = len(starts) - 1, len(self.labels)
        if self._form == SETS:
            labels = self.labels.as_objects()[numbers].tolist()
            return [set(labels[start:end]) for start, end in pairwise(starts.tolist())]
        if self._form != DENSE:
            return Matrix((np.ones_like(numbers), numbers, starts), shape)
        indicators = np.zeros(shape, np.int64)
        indicators[np.arange(shape[0]).repeat(np.diff(starts)), numbers] = 1
        return indicators

    def rivals(self, X: Matrix, w: Weights) -> Iterable[Rival]:
        (best,), search, labels = self.label_sets(self.predict(X, w)), self.search(X), self.labels.as_objects()
        own = [(number, label) for number, label in enumerate(labels) if label in best]
        return self.compared(
            X, best, ((label, set(labels[search.best_without(number, w) > 0])) for number, label in own)
        )

    def check_light(self) -> None:
        check_linear(self.problem)
        if self._field.method not in (MAX_PRODUCT, ENUMERATION):
            raise needs_load(f"the inference {self._field.method!r}")

    def light(self, w: Vector) -> LightModel:
        return LightSets(self, self._field, w)

    def calibration(self, examples: Examples, w: Weights) -> Calibration:
        self._check_columns(examples.Y)
        self.labels.held_out_numbers(list(chain(*examples.Y)), fewest=1)
        known, scores = set(self.labels.values), self.all_scores(examples.X, w)
        signs = 2.0 * _indicators([y & known for y in examples.Y], self.labels).toarray() - 1.0
        return best_calibration(lambda fit: surprise(-np.logaddexp(0.0, -signs * (fit.scale * scores + fit.shift))))

    def probabilities_of(self, scores: Floats, calibration: Calibration) -> Floats:
        return np.exp(-np.logaddexp(0.0, -(calibration.scale * scores + calibration.shift)))

    def predict(self, X: Matrix, w: Weights) -> Any:
        w, portions = self.checked_weights(w), batches(np.arange(X.shape[0]), self.encoder.portion)
        searches = ((self.search(X if len(portions) == 1 else X[portion]), len(portion)) for portion in portions)
        return self.outputs_of(X, join_vectors([best_outputs(*each, w).parts for each in searches]))

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return set_losses(self._counts(Y, predictions), self._loss())

    def labels_of(self, y: frozenset[Any]) -> frozenset[Any]:
        return y

    def scores_of(self, X: Matrix, w: Weights) -> Floats:
        count = len(self.labels)
        own = score_rows(self._rows(X), np.arange(X.shape[0]), w, count)
        together = Matrix((self.layout.matrix("pairs", w).ravel(), tuple(self._field.pairs.T)), shape=(count, count))
        if not together.nnz:
            return own
        return own + (_indicators(self.label_sets(self.predict(X, w)), self.labels) @ (together + together.T)).toarray()

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        self._check_columns(Y)
        labels = self._scored_labels(set().union(*Y))
        return 1.0 + super().score(Y, predictions, sample_weight) / (1 if self._field.loss.f1 else labels)

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        self._check_columns(Y)
        true, right, false = counts = self._counts(Y, predictions)
        wrong = set_losses(counts, SetLoss())
        return (
            super().counts(Y, predictions)
            | {"wrong": float(wrong.sum()), "f1_loss": float(set_losses(counts, SetLoss(f1=True)).sum())}
            | count_overlap(np.column_stack([right, true, right + false]))
            | count_exact(wrong)
            | count_labels(chain(*Y, self._unknown_in(predictions)))
        )

    def metrics(self, counts: Counts) -> dict[str, Any]:
        examples, labels = counts["examples"], self._scored_labels(set(counted_labels(counts)))
        return (
            super().metrics(counts)
            | {"hamming": counts["wrong"] / examples / labels}
            | overlap(*counted_overlap(counts))
            | {"mean_f1": 1.0 - counts["f1_loss"] / examples}
            | exact_match(counts)
        )

    def weight_tables(self, w: Weights) -> dict[str, Table]:
        pairs, tables = self.layout.table("pairs", w), {"features": self.layout.stacked(w, "features", "intercept")}
        return tables | ({"pairs": pairs._replace(rows=[f"{a} & {b}" for a, b in pairs.rows])} if pairs.rows else {})

    def label_sets(self, Y: Any) -> list[frozenset[Any]]:
        """Check outputs in any of their forms, and return them as sets."""
        given = None if self.problem.labels is None else as_labels(self.problem.labels, "labels")
        labels = self.labels.values if hasattr(self, "labels") else given
        sets = as_label_sets(Y, labels, self._form)
        by_place = sets and isinstance(sets[0], Marked) and not column_names(Y)
        if by_place and self._form == SETS and given is None and labels != list(range(len(self.labels))):
            raise InputError(
                "Y is a matrix whose columns have no names, but the model was trained on sets, which have no order; "
                "give sets, or a data frame with the labels as its columns"
            )
        return sets

    def _lay_out(self, pairs: Ints) -> None:
        check_switches(self.problem, "intercept")
        check_features(self.encoder.width)
        names, labels = self.encoder.names, self.labels.values
        blocks = linear_blocks(names, labels, self.problem.intercept)
        blocks["pairs"] = Block([(labels[first], labels[second]) for first, second in pairs.tolist()], ["together"])
        self.layout = WeightLayout(blocks, f"{len(names):,} features and {len(labels):,} labels", may_be_sparse=True)
        self._field = LabelField(self.layout.size, len(labels), pairs, self._method(), self._loss())
        if self._field.method == MAX_PRODUCT and len(pairs):
            tree_topology(len(labels), pairs)  # This refuses the pairs of a damaged file.

    def _interactions(self) -> str:
        check_choice(self.problem, "interactions", "auto", *MAX_LABELS)
        return chosen_interactions(self.problem.interactions, len(self.labels))

    def _loss(self) -> SetLoss:
        check_choice(self.problem, "loss_type", "hamming", "f1")
        f1, cost = self.problem.loss_type == "f1", self.problem.miss_cost
        if isinstance(cost, bool) or not (isinstance(cost, Real) and 1e-4 <= float(cost) <= 1e4):
            raise InputError(f"miss_cost must be a number from 0.0001 to 10,000, not {cost!r:.60}")
        if f1 and float(cost) != 1.0:
            raise InputError("miss_cost is for the Hamming loss; the F1 loss has no costs")
        return SetLoss(f1, float(cost))

    def _method(self) -> str:
        loss = self._loss()
        check_choice(self.problem, "inference", "auto", HEURISTIC, LP, ILP)
        if self.problem.inference == "auto" and self._interactions() != "full":
            return MAX_PRODUCT
        if self.problem.inference == "auto" and len(self.labels) <= MAX_ENUMERATED:
            return ENUMERATION
        if loss != SetLoss():
            what = "the F1 loss" if loss.f1 else "miss_cost"
            raise InputError(
                f"{what} needs an exact search, which takes all pairs of up to {MAX_ENUMERATED} labels; there are "
                f"{len(self.labels):,}, so use the interactions 'tree'"
                if self.problem.inference == "auto"
                else f"{what} needs the inference 'auto', not {self.problem.inference!r}"
            )
        return HEURISTIC if self.problem.inference == "auto" else self.problem.inference

    def _rows(self, X: Matrix) -> Rows:
        indicators = [np.arange(X.shape[0])] * self.problem.intercept
        return self.encoder.rows(self.encoder.translate(X, None), len(self.labels), indicators)

    def _unknown_in(self, predictions: Any) -> set[Any]:
        """Return the predicted labels that the model lacks, as those of another tool may be."""
        return set().union(*self.label_sets(predictions)).difference(self.learned_labels)

    def _check_columns(self, Y: list[Any]) -> None:
        """Refuse a Y that is a matrix in which some label of the model has no column."""
        known = set(self.learned_labels)
        for label in sorted(known.difference(getattr(Y[0], "columns", known)), key=repr)[:1]:
            raise InputError(f"Y has no column for the model's label {label!r:.60}")

    def _scored_labels(self, used: set[Any]) -> int:
        """Return how many labels there are between the model and those that are `used` in Y."""
        known = self.learned_labels or list(used)
        if used and used.isdisjoint(known):
            warnings.warn(f"Y has none of the model's labels, which are {known!r:.100}", stacklevel=1)
        return len(used.union(known)) or 1

    def _counts(self, Y: list[Any], predictions: Any) -> Ints:
        """Return, for each example, how many labels are true, how many of those are found, and how many others."""
        pairs = zip(Y, self.label_sets(predictions), strict=True)
        return np.array([(len(true), len(true & found), len(found - true)) for true, found in pairs]).T


def _indicators(Y: list[Any], labels: Labels) -> Matrix:
    starts = np.cumsum([0, *map(len, Y)])
    numbers = labels.encode(list(chain(*Y)), lambda at: f"example {np.searchsorted(starts, at, 'right') - 1}")
    # The order of a set differs between processes, and a checkpoint's hash of the data must not.
    return Matrix((np.ones_like(numbers), numbers, starts), shape=(len(Y), len(labels))).sorted_indices()
