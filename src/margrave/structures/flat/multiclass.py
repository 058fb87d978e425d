"""The problem `Multiclass`: classification into one of many classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from margrave.rows import Rows, make_rows
from margrave.structures.flat.structure import Flat, FlatStructure
from margrave.weights.layout import Block, linear_blocks


class _MulticlassStructure(FlatStructure):
    def blocks(self) -> dict[str, Block]:
        return linear_blocks(self.encoder.names, self.labels.values, self.problem.intercept)

    def code_rows(self) -> Rows:
        return make_rows(np.arange(len(self.labels) + 1), np.arange(len(self.labels)), np.ones(1))


class Multiclass(Flat):
    """One class of many, with a weight for each feature and class (Crammer and Singer 2001).

    X is (examples, features), dense or sparse, or a table. The weights are a (features, classes) matrix flattened row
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
    column_types
        How to encode a table, such as a data frame: "auto", or a dict that gives some columns the type "number",
        "category", "text" or "ignore". The other columns are judged by their cells. By default a data frame that is
        all numbers is taken as a matrix, as it stands, and any other table as under "auto".

    Attributes
    ----------
    labels_
        The classes, in the order of the columns of the weights.
    column_types_
        The type of each column of a table that was encoded, and otherwise None.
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
        column_types: str | Mapping[str, str] | None = None,
    ) -> None:
        self.costs = costs
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components
        self.column_types = column_types

    def _new_structure(self) -> _MulticlassStructure:
        return _MulticlassStructure(self)
