"""`Taxonomy`."""

from functools import cache
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.hierarchy import Hierarchy
from margrave.features.labels import Labels, as_list, distinct_labels
from margrave.features.matrices import Matrix
from margrave.features.statistics import Statistics
from margrave.runtime.arrays import Floats
from margrave.structures.flat.structure import Flat

MAX_CLASSES = 2**13


class Taxonomy(Flat):
    """One class of many, where classes share the weights of their ancestors, and near misses cost less.

    X is (examples, features), dense or sparse. A class scores the sum of its own weights and its ancestors'. The
    loss is half the number of nodes that lie above, or are, one class and not the other: in a tree, half the
    length of the path between them. The weights are a (features, nodes) matrix flattened row by row, with the
    intercept as its last row.

    Parameters
    ----------
    edges
        (parent, child) pairs. A node may have several parents, there may be several roots, and any node may be a class.
    labels
        The classes to choose among. By default, those in the data, sorted.
    intercept
        Whether to add a feature that is always 1.
    kernel, degree, gamma, components
        As for `Multiclass`.

    Attributes
    ----------
    nodes_
        The nodes, in the order of the columns of the weights.

    Examples
    --------
    >>> animals = Taxonomy([("animal", "bird"), ("animal", "cat"), ("bird", "hen"), ("bird", "owl")])
    >>> animals.loss("hen", "owl"), animals.loss("hen", "cat")
    (1.0, 1.5)
    """

    nodes_: list[Any]

    def __init__(
        self,
        edges: Any = None,
        *,
        labels: Any = None,
        intercept: bool = True,
        kernel: Any = None,
        degree: int = 3,
        gamma: float | None = None,
        components: int = 1000,
    ) -> None:
        self.edges = edges
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components

    def pairs(self, X: Any, Y: Any) -> tuple[Matrix, list[Any]]:
        (inputs, outputs), hierarchy = super().pairs(X, Y), self._hierarchy()
        for label in distinct_labels(outputs, "example {}".format):
            if label not in hierarchy:
                raise InputError(f"example {outputs.index(label)}: the class {label!r:.60} is not in the taxonomy")
        return inputs, outputs

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted = super().fitted_to(statistics, previous)
        fitted.edges = fitted._known.edges
        return fitted

    def carry_over(self, previous: Self, w: Floats, size: int) -> Floats:
        carried, numbers = np.zeros(size).reshape(-1, len(self.nodes_)), self._numbers()
        columns = np.array([numbers.get(node, -1) for node in previous.nodes_])
        self._carry_matrix(previous, w.reshape(-1, len(previous.nodes_)), columns, carried)
        return carried.ravel()

    def _adopt(self, labels: Any, width: int) -> None:
        self._known = Hierarchy(self.edges)
        self.nodes_ = self._known.nodes
        self._class_codes = self._codes_of(as_list(labels, "labels"))
        super()._adopt(labels, width)

    def _hierarchy(self) -> Hierarchy:
        return self._known if hasattr(self, "nodes_") else Hierarchy(self.edges)

    def _numbers(self) -> dict[Any, int]:
        return {node: number for number, node in enumerate(self._hierarchy().nodes)}

    def _codes_of(self, labels: list[Any]) -> Matrix:
        if len(labels) > MAX_CLASSES:
            raise InputError(f"{len(labels):,} classes is past the limit of {MAX_CLASSES:,} for a taxonomy")
        hierarchy, numbers = self._hierarchy(), self._numbers()
        rows = [sorted(map(numbers.__getitem__, hierarchy.lineage(label))) for label in Labels(labels).values]
        columns = np.array([column for row in rows for column in row], np.int64)
        return Matrix((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), (len(rows), len(numbers)))

    def _codes(self) -> Matrix:
        return self._class_codes if hasattr(self, "nodes_") else self._codes_of(self._labels().values)

    def _cost(self) -> Any:
        lineage = cache(self._hierarchy().lineage)
        return lambda true, predicted: len(lineage(true) ^ lineage(predicted)) / 2

    def _cost_matrix(self) -> Floats:
        codes = self._codes()
        halves, costs = codes.sum(axis=1) / 2, np.empty((codes.shape[0],) * 2)
        for start in range(0, len(costs), 256):
            rows = slice(start, start + 256)
            costs[rows] = halves[rows, None] + halves - (codes[rows] @ codes.T).toarray()
        return costs
