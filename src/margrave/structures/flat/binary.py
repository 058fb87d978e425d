"""The problem `Binary`: classification into two classes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.rows import Rows, make_rows
from margrave.structures.flat.structure import Flat, FlatStructure
from margrave.vectors import Vector
from margrave.weights.layout import Block, linear_blocks


class _BinaryStructure(FlatStructure):
    def blocks(self) -> dict[str, Block]:
        if len(labels := self.labels.values) != 2:
            raise InputError(f"Binary needs two classes, but there are {len(labels)}: {labels!r:.200}; use Multiclass")
        return linear_blocks(self.encoder.names, ["second class"], self.problem.intercept)

    def code_rows(self) -> Rows:
        return make_rows(np.arange(3), np.zeros(2, np.int64), np.array([-1.0, 1.0]))

    def carry_over(self, previous: Self, w: Vector, size: int) -> Vector:
        swapped = previous.labels.values == self.labels.values[::-1]
        return super().carry_over(previous, w._replace(values=-w.values) if swapped else w, size)


class Binary(Flat):
    """Two classes, with Ψ(x, y) = y·x for y in {−1, 1} and the 0/1 loss: the ordinary SVM.

    X is (examples, features), dense or sparse, or a table. The weights are one for each feature, then the intercept.
    The minimiser is half that of scikit-learn's `LinearSVC(loss="hinge")` with four times the C.

    Parameters
    ----------
    labels
        The label for y = −1, then that for y = 1. By default, the two in the data, sorted.
    intercept
        Whether to add a feature that is always 1. Its weight is regularised like any other.
    kernel, degree, gamma, components, column_types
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
        column_types: str | Mapping[str, str] | None = None,
    ) -> None:
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components
        self.column_types = column_types

    def _new_structure(self) -> _BinaryStructure:
        return _BinaryStructure(self)
