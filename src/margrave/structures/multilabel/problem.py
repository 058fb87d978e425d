"""`Multilabel`."""

from collections.abc import Mapping
from typing import Any

from margrave.parts.problem import structure_of
from margrave.structures.built_in import BuiltIn
from margrave.structures.multilabel.structure import MultilabelStructure


class Multilabel(BuiltIn):
    """Any number of labels for each row of features, with a score for each label and for pairs that occur together.

    X is (examples, features), dense or sparse, or a table. Y is a list with a set of labels for each example, or
    an (examples, labels) matrix of 0 and 1, dense or sparse. Predictions have the form that Y had in training.

    The weights are a (features, labels) matrix flattened row by row, with the intercept as its last row; and then one
    for each of `pairs_`.

    Parameters
    ----------
    interactions
        Which pairs of labels have a weight. "tree" is the spanning tree with the most mutual information; "full" is
        every pair, and "none" none. "auto" is "full" for up to 16 labels, and "tree" for up to 4,096.
    loss_type
        "hamming" counts the labels that are missed or false; "f1" is 1 − their F1.
    miss_cost
        What a missed label adds to the Hamming loss, where a false one adds 1. A higher cost gives more labels.
    inference
        "auto" is exact, except for "full" with more than 16 labels, where it is "heuristic". That, "lp" and "ilp" are
        as for `Graph`, and take only the plain Hamming loss.
    labels
        Every label, which also names the columns of a matrix. By default, those in the data, sorted.
    intercept
        Whether each label has a bias.
    kernel, degree, gamma, components, column_types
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

    def __init__(
        self,
        *,
        interactions: str = "auto",
        loss_type: str = "hamming",
        miss_cost: float = 1.0,
        inference: str = "auto",
        labels: Any = None,
        intercept: bool = True,
        kernel: Any = None,
        degree: int = 3,
        gamma: float | None = None,
        components: int = 1000,
        column_types: str | Mapping[str, str] | None = None,
    ) -> None:
        self.interactions = interactions
        self.loss_type = loss_type
        self.miss_cost = miss_cost
        self.inference = inference
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components
        self.column_types = column_types

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        structure = structure_of(self)
        return float(structure.losses(structure.label_sets([y_true]), [y])[0])

    def _new_structure(self) -> MultilabelStructure:
        return MultilabelStructure(self)
