"""`Multilabel`."""

import copy
import warnings
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from margrave.cuts import Rescaling
from margrave.decoders.subsets import MAX_ENUMERATED
from margrave.errors import InputError
from margrave.features.columns import column_names, refuse_collections
from margrave.features.label_sets import DENSE, FORMS, SETS, Marked, as_label_sets
from margrave.features.labels import Labels, as_list, chosen_labels, used_labels
from margrave.features.matrices import Matrix, as_row
from margrave.features.statistics import Same, Statistics, same_width, value_of
from margrave.oracles.lambda_search import is_settled
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints, batches
from margrave.runtime.threads import in_threads
from margrave.structures.bases.blocked import Blocked, linear_blocks, require_settled
from margrave.structures.bases.gathering import sum_terms
from margrave.structures.bases.kernelised import Kernelised
from margrave.structures.bases.metrics import exact_match, overlap
from margrave.structures.bases.pairwise.inference import HEURISTIC, ILP, LP, MAX_PRODUCT
from margrave.structures.bases.structure import (
    Table,
    Tabular,
    check_choice,
    check_features,
    check_switches,
    check_widening,
    check_width,
)
from margrave.structures.multilabel.cuts import ENUMERATION, LabelField, MultilabelOracle, set_losses
from margrave.structures.multilabel.interactions import MAX_LABELS, Cooccurrence, chosen_interactions, label_pairs


class Multilabel(Tabular, Blocked, Kernelised):
    """Any number of labels for each row of features, with a score for each label and for pairs that occur together.

    X is (examples, features), dense or sparse. Y is a list with a set of labels for each example, or an (examples,
    labels) matrix of 0 and 1, dense or sparse. Predictions have the form that Y had in training.

    The weights are a (features, labels) matrix flattened row by row, with the intercept as its last row; and then one
    for each of `pairs_`.

    Parameters
    ----------
    interactions
        Which pairs of labels have a weight. "tree" is the spanning tree with the most mutual information; "full" is
        every pair, and "none" none. "auto" is "full" for up to 16 labels, and "tree" for up to 4,096.
    loss_type
        "hamming" counts the labels that are missed or false; "f1" is 1 − their F1.
    inference
        "auto" is exact, except for "full" with more than 16 labels, where it is "heuristic". That, "lp" and "ilp" are
        as for `Graph`, and take only the Hamming loss.
    labels
        Every label, which also names the columns of a matrix. By default, those in the data, sorted.
    intercept
        Whether each label has a bias.
    kernel, degree, gamma, components
        As for `Multiclass`.

    Attributes
    ----------
    labels_
        The labels, in the order of the columns.
    pairs_
        The pairs of labels that have a weight.
    inference_
        The method taken: "max-product", "enumeration", "heuristic", "lp" or "ilp".

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = [[1, 0], [0, 1], [0, 0]], [{"sea", "sand"}, {"snow"}, set()]
    >>> sorted(StructuredSVM(Multilabel(), C=10, random_state=0).fit(X, Y).predict([[2, 0]])[0])
    ['sand', 'sea']
    """

    labels_: list[Any]
    n_features_: int
    _form: str | None = None

    def __init__(
        self,
        *,
        interactions: str = "auto",
        loss_type: str = "hamming",
        inference: str = "auto",
        labels: Any = None,
        intercept: bool = True,
        kernel: Any = None,
        degree: int = 3,
        gamma: float | None = None,
        components: int = 1000,
    ) -> None:
        self.interactions = interactions
        self.loss_type = loss_type
        self.inference = inference
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components

    def joint_feature(self, x: Any, y: Any) -> Any:
        inputs, Y = self.pairs(as_row(x), [y])
        rows, sets = self._rows(inputs), _indicators(Y, self._labels).toarray()
        return sum_terms(rows, self._size(), self._field.terms(np.zeros(1, np.int64), sets, 0 * sets))

    def loss(self, y_true: Any, y: Any) -> float:
        return float(self.losses(self._sets([y_true]), [y])[0])

    def argmax(self, x: Any, w: Floats) -> Any:
        return self.predict(self.inputs(as_row(x)), w)[0]

    def pairs(self, X: Any, Y: Any) -> tuple[Matrix, list[Any]]:
        refuse_collections(X, Y)
        return super().pairs(X, self._sets(Y))

    def statistics(self, inputs: Matrix, Y: list[Any], previous: Self | None) -> Statistics:
        labels = used_labels(list(set().union(*Y)), str)
        may_be_tree = self.interactions in ("auto", "tree") and len(labels) <= MAX_LABELS["tree"]
        return {
            "width": same_width(inputs.shape[1]),
            "form": Same(getattr(Y[0], "form", SETS), "the form of Y"),
            "columns": Same(getattr(Y[0], "columns", None), "the list of Y's columns"),
            "labels": labels,
            "sample": self._sample(inputs, None, previous),
            "company": Cooccurrence.of(list(labels), _indicators(Y, Labels(list(labels)))) if may_be_tree else None,
        }

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted, width = copy.copy(self), value_of(statistics["width"], 0)
        check_widening(width, previous.n_features_ if previous else 0)
        given = statistics["columns"].value if self.labels is None else self.labels
        fitted._labels = chosen_labels(given, previous.labels_ if previous else [], statistics["labels"])
        fitted.labels, fitted._form = None if self.labels is None else fitted._labels.values, statistics["form"].value
        fitted._fit_map(statistics["sample"], width, None, previous)
        fitted._adopt(width, label_pairs(fitted._interactions(), statistics["company"], fitted._labels.values), None)
        return fitted

    def oracle(self, inputs: Matrix, Y: list[Any], rescaling: Rescaling) -> MultilabelOracle:
        rows, gold = self._rows(inputs), _indicators(Y, self._labels)
        return self._remarked(MultilabelOracle(self._field, rows, gold, rescaling == "slack", self.loss_type == "f1"))

    def predict(self, inputs: Matrix, w: Floats) -> Any:
        w, found = self._check_weights(w), [Matrix((0, len(self.labels_)), dtype=np.int64)]

        def decode(share: Ints) -> list[Matrix]:
            return [Matrix(self._field.search(rows, group, w, None).labels) for group in self._field.groups(share)]

        for portion in batches(np.arange(inputs.shape[0]), min(self._portion(), inputs.shape[0] + 1)):
            rows = self._rows(inputs if len(portion) == inputs.shape[0] else inputs[portion])
            found += chain.from_iterable(in_threads(decode, np.arange(len(portion))))
        return self._outputs(sparse.vstack(found, format="csr"))

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return set_losses(self._counts(Y, predictions), self.loss_type == "f1")

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        labels = self._scored_labels(Y)
        return 1.0 + super().score(Y, predictions, sample_weight) / (1 if self.loss_type == "f1" else labels)

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        truths, hits, extras = counts = self._counts(Y, predictions)
        wrong = truths - hits + extras
        return {
            "hamming": float(wrong.mean()) / self._scored_labels(Y),
            **overlap(hits.sum(), truths.sum(), (hits + extras).sum()),
            "mean_f1": 1.0 - float(set_losses(counts, True).mean()),
        } | exact_match(wrong)

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        pairs = Table([f"{a} & {b}" for a, b in self.pairs_], *self._tables(w)["pairs"][1:])
        return {"features": self._feature_table(w)} | ({"pairs": pairs} if self.pairs_ else {})

    def state(self) -> dict[str, Any]:
        return {
            "labels": self.labels_,
            "features": self.n_features_,
            "pairs": self._field.pairs.ravel(),
            "form": self._form,
        } | self._map_state()

    def restore(self, state: dict[str, Any], size: int) -> None:
        self._labels, self._form = Labels(state["labels"]), FORMS[FORMS.index(state["form"])]
        pairs = np.array(state["pairs"], np.int64).reshape(-1, 2)
        if not np.all((pairs[:, 0] >= 0) & (pairs[:, 0] < pairs[:, 1]) & (pairs[:, 1] < len(self._labels))):
            raise ValueError("there is no such pair of labels")
        self._restore_map(state)
        self._adopt(int(state["features"]), pairs, size)

    def _adopt(self, width: int, pairs: Ints, size: int | None) -> None:
        check_switches(self, "intercept")
        check_features(width)
        self.labels_, self.n_features_, count = self._labels.values, width, len(self._labels)
        self.pairs_ = [(self.labels_[first], self.labels_[second]) for first, second in pairs.tolist()]
        names = self._row_names(range(width))
        blocks = linear_blocks(names, self.labels_, self.intercept) | {"pairs": (self.pairs_, ["together"])}
        self._lay_out(blocks, f"{len(names):,} features and {count:,} labels", size)
        self._field = LabelField(self._size(), count, pairs, self._method())
        if self._field.method == MAX_PRODUCT and not self._field.topology.forests[0]:
            raise ValueError("the pairs of labels have a cycle")
        self.inference_, self.heuristic = self._field.method, self._field.method in (HEURISTIC, LP)

    def _interactions(self) -> str:
        check_choice(self, "interactions", "auto", *MAX_LABELS)
        return chosen_interactions(self.interactions, len(self._labels))

    def _method(self) -> str:
        check_choice(self, "loss_type", "hamming", "f1")
        check_choice(self, "inference", "auto", HEURISTIC, LP, ILP)
        if self.inference == "auto" and self._interactions() != "full":
            return MAX_PRODUCT
        if self.inference == "auto" and len(self.labels_) <= MAX_ENUMERATED:
            return ENUMERATION
        if self.loss_type == "f1":
            raise InputError(
                f"the F1 loss needs an exact search, which takes all pairs of up to {MAX_ENUMERATED} labels; there are "
                f"{len(self.labels_):,}, so use the interactions 'tree'"
                if self.inference == "auto"
                else f"the F1 loss needs the inference 'auto', not {self.inference!r}"
            )
        return HEURISTIC if self.inference == "auto" else self.inference

    def _sets(self, Y: Any) -> list[frozenset[Any]]:
        given = None if self.labels is None else as_list(self.labels, "labels")
        sets = as_label_sets(Y, getattr(self, "labels_", given), self._form)
        by_place = sets and isinstance(sets[0], Marked) and not column_names(Y)
        if by_place and self._form == SETS and given is None and self.labels_ != list(range(len(self.labels_))):
            raise InputError(
                "Y is a matrix whose columns have no names, but the model was trained on sets, which have no order; "
                "give sets, or a data frame with the labels as its columns"
            )
        return sets

    def _scored_labels(self, Y: list[Any]) -> int:
        """How many labels the model and Y have between them. Y should be able to hold those of the model."""
        known, used = set(self.labels_), set().union(*Y)
        for label in sorted(known.difference(getattr(Y[0], "columns", known)), key=repr)[:1]:
            raise InputError(f"Y has no column for the model's label {label!r:.60}")
        if used and used.isdisjoint(known):
            warnings.warn(f"Y has none of the model's labels, which are {self.labels_!r:.100}", stacklevel=1)
        return len(known | used)

    def _counts(self, Y: list[Any], predictions: Any) -> Ints:
        """For each example: how many labels are true, how many of those are found, and how many others."""
        pairs = zip(Y, self._sets(predictions), strict=True)
        return np.array([(len(true), len(true & found), len(found - true)) for true, found in pairs]).T

    def _rows(self, inputs: Matrix) -> Rows:
        self._check_fitted()
        check_width(inputs, self.n_features_)
        return self._laid_out(inputs, len(self.labels_), [np.arange(inputs.shape[0])] * self.intercept)

    def _outputs(self, indicators: Matrix) -> Any:
        if self._form != SETS:
            return indicators.toarray() if self._form == DENSE else indicators
        labels = [self.labels_[number] for number in indicators.indices.tolist()]
        return [set(labels[start:end]) for start, end in pairwise(indicators.indptr.tolist())]

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> Any:
        oracle, only = self.oracle(*self.pairs(as_row(x), [y_true]), rescaling), np.zeros(1, np.int64)
        found, (_, values, bounds) = self._field.search(oracle.rows, only, self._check_weights(w), oracle.truth(only))
        require_settled(self.heuristic or is_settled(values[0], bounds[0]))
        return self._outputs(Matrix(found))[0]


def _indicators(Y: list[Any], labels: Labels) -> Matrix:
    starts = np.cumsum([0, *map(len, Y)])
    numbers = labels.encode(list(chain(*Y)), lambda at: f"example {np.searchsorted(starts, at, 'right') - 1}")
    # The order of a set differs between processes, and a checkpoint's hash of the data must not.
    return Matrix((np.ones_like(numbers), numbers, starts), shape=(len(Y), len(labels))).sorted_indices()
