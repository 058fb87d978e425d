"""The problem `Multiclass`: classification into one of many classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from margrave.features.matrices import Matrix
from margrave.structures.flat.structure import Flat, FlatStructure
from margrave.weights.layout import Block, linear_blocks


class _MulticlassStructure(FlatStructure):
    def blocks(self) -> dict[str, Block]:
        return linear_blocks(self.encoder.names, self.labels.values, self.problem.intercept)

    def codes(self) -> Matrix:
        count = len(self.labels)
        return Matrix((np.ones(count), np.arange(count), np.arange(count + 1)), shape=(count, count))


class Multiclass(Flat):
    """One class of many, with a weight for each feature and class (Crammer and Singer 2001).

    X is (examples, features), dense or sparse. The weights are a (features, classes) matrix flattened row
    by row, with the intercept as its last row.

    Parameters
    ----------
    costs
        Δ as a matrix indexed [true class, predicted class], in the order of `labels`. It is zero on the diagonal and
        positive elsewhere. By default every mistake costs 1.
    labels
        Every class. By default, those in the data, sorted.
    intercept
        Whether to add a feature that is always 1. Its weights are regularised like any other.
    kernel
        "poly" for (γ⟨x, x′⟩ + 1)^degree, "rbf" for exp(−γ‖x − x′‖²), or a function that gives the matrix of values
        between the rows of two matrices. Each row of X then stands for its Nyström features.
    degree, gamma
        The degree of "poly", and the kernel's scale γ. By default γ is 1 / (features × the variance of their values).
    components
        How many training rows become landmarks, and so how many features the kernel gives.
    """

    def __init__(
        self,
        *,
        costs: ArrayLike | None = None,
        labels: Any = None,
        intercept: bool = True,
        kernel: Any = None,
        degree: int = 3,
        gamma: float | None = None,
        components: int = 1000,
    ) -> None:
        self.costs = costs
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components

    def _new_structure(self) -> _MulticlassStructure:
        return _MulticlassStructure(self)
