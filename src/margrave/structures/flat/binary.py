"""`Binary`."""

from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.matrices import Matrix
from margrave.runtime.arrays import Floats
from margrave.structures.flat.structure import Flat


class Binary(Flat):
    """Two classes, with Ψ(x, y) = y·x for y in {−1, 1} and the 0/1 loss: the ordinary SVM.

    X is (examples, features), dense or sparse. The weights are one for each feature, then the intercept.
    The minimiser is half that of scikit-learn's `LinearSVC(loss="hinge")` with four times the C.

    Parameters
    ----------
    labels
        The label for y = −1, then that for y = 1. By default, the two in the data, sorted.
    intercept
        Whether to add a feature that is always 1. Its weight is regularised like any other.
    kernel, degree, gamma, components
        As for `Multiclass`.
    """

    def __init__(
        self,
        *,
        labels: Any = None,
        intercept: bool = True,
        kernel: Any = None,
        degree: int = 3,
        gamma: float | None = None,
        components: int = 1000,
    ) -> None:
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components

    def _codes(self) -> Matrix:
        labels = self._labels().values
        if len(labels) != 2:
            raise InputError(f"Binary needs two classes, but there are {len(labels)}: {labels!r:.200}; use Multiclass")
        return Matrix([[-1.0], [1.0]])

    def carry_over(self, previous: Self, w: Floats, size: int) -> Floats:
        carried = np.zeros((size, 1))
        self._carry_matrix(previous, w[:, None], np.zeros(1, np.int64), carried)
        swapped = previous.labels_ == self.labels_[::-1]
        return -carried.ravel() if swapped else carried.ravel()
