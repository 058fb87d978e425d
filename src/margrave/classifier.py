"""`Multiclass` in the shape of an ordinary scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.estimator import StructuredSVM
from margrave.parts.problem import structure_of
from margrave.runtime.arrays import Floats
from margrave.structures import Multiclass


class StructuredClassifier(ClassifierMixin, BaseEstimator):
    """A linear multiclass SVM, with optional costs, for tools that need a true scikit-learn classifier.

    `costs` and `intercept` are those of `Multiclass`, with classes in sorted order. The other parameters are
    those of `StructuredSVM`, which has the rest, sample weights included.

    Attributes
    ----------
    classes_
        The classes, sorted.
    coef_, intercept_
        The weights, as (classes, features) and (classes,). With two classes, the second's less the first's.
    svm_
        The fitted `StructuredSVM`, with its `coef_` and `report_`. Its labels are places in `classes_`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        costs: ArrayLike | None = None,
        intercept: bool = True,
        rescaling: Rescaling = "margin",
        tol: float = 0.01,
        max_passes: int | None = 1000,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.costs = costs
        self.intercept = intercept
        self.rescaling = rescaling
        self.tol = tol
        self.max_passes = max_passes
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from X, which is (examples, features), and a class for each row."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"there is one class only, {self.classes_.tolist()!r:.60}; at least two are needed")
        params = self.get_params()
        problem = Multiclass(costs=params.pop("costs"), intercept=params.pop("intercept"))
        self.svm_ = StructuredSVM(problem, **params).fit(X, numbers)
        weights = self.svm_.coef_.reshape(-1, len(self.classes_)).T
        weights = np.diff(weights, axis=0) if len(weights) == 2 else weights
        self.coef_, self.intercept_ = weights[:, : X.shape[1]], weights[:, X.shape[1] :].sum(axis=1)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The score of each class, as (examples, classes). With two, the second's less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the best score, for each row."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self, "svm_")
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        structure = structure_of(self.svm_.problem_)
        return structure.class_scores(structure.check_inputs(X), self.svm_.coef_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
