"""`Multiclass` in the shape of an ordinary scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.estimator import StructuredSVM
from margrave.runtime.arrays import Floats
from margrave.sparse_weights import MAX_WEIGHTS
from margrave.structures import Multiclass


class StructuredClassifier(ClassifierMixin, BaseEstimator):
    """A linear multiclass SVM, with optional costs, for tools that need a true scikit-learn classifier.

    For further options, use `StructuredSVM` with the problem `Multiclass`.

    Parameters
    ----------
    C
        The weight of the examples' losses against the regulariser. A larger value fits the training data more closely.
    costs
        The cost of each mistake, as [true class, predicted class], with the classes in sorted order. By default every
        mistake costs 1.
    intercept
        Whether each class has an intercept, as in `Multiclass`.
    rescaling
        How the cost of a mistake enters the objective: "margin" or "slack".
    tol
        The relative duality gap at which training stops.
    max_passes
        The most passes over the data, or None for no limit.
    random_state
        The seed for the order of the examples: None, an integer, or one of NumPy's random generators.

    Attributes
    ----------
    classes_
        The classes, sorted.
    coef_, intercept_
        The weights, as (classes, features) and (classes,). With two classes there is one row: the weights of the second
        class minus those of the first. Predictions are made from these two, so they follow any change to them.
    svm_
        The fitted `StructuredSVM`, with its `coef_` and `report_`. Its labels are indices into `classes_`.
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

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the weights from examples and their classes.

        Parameters
        ----------
        X
            The features, as a dense or sparse matrix of shape (examples, features).
        y
            The class of each example. There must be at least two different classes.
        sample_weight
            The weight of each example's loss. By default each is 1.

        Returns
        -------
        StructuredClassifier
            This classifier, now fitted.
        """
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"there is one class only, {self.classes_.tolist()!r:.60}; at least two are needed")
        if (size := (X.shape[1] + 1) * len(self.classes_)) > MAX_WEIGHTS:
            raise InputError(
                f"coef_ would be an array of {size:,} weights, but the limit is {MAX_WEIGHTS:,}; use "
                "StructuredSVM(Multiclass()), which stores only the weights in use"
            )
        params = self.get_params()
        problem = Multiclass(costs=params.pop("costs"), intercept=params.pop("intercept"))
        self.svm_ = StructuredSVM(problem, **params).fit(X, numbers, sample_weight)
        weights = self.svm_.coef_.reshape(-1, len(self.classes_)).T
        weights = np.diff(weights, axis=0) if len(weights) == 2 else weights
        self.coef_, self.intercept_ = weights[:, : X.shape[1]].copy(), weights[:, X.shape[1] :].sum(axis=1)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return the score of each class for each example.

        Parameters
        ----------
        X
            The features, as a dense or sparse matrix of shape (examples, features).

        Returns
        -------
        ndarray of shape (examples, classes) or (examples,)
            The scores, in the order of `classes_`. With two classes there is one number for each example: the score of
            the second class minus that of the first.
        """
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        scores = safe_sparse_dot(X, self.coef_.T, dense_output=True) + self.intercept_
        return scores.ravel() if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the best score for each example.

        Parameters
        ----------
        X
            The features, as a dense or sparse matrix of shape (examples, features).

        Returns
        -------
        ndarray of shape (examples,)
            The predicted classes, taken from `classes_`.
        """
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.int64)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
