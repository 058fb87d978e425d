"""The problem `Taxonomy`: classification into classes that form a hierarchy."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.hierarchy import Hierarchy
from margrave.features.labels import distinct_labels
from margrave.features.statistics import Statistics
from margrave.rows import Rows, make_rows
from margrave.runtime.arrays import Floats
from margrave.structures.flat.structure import Flat, FlatStructure
from margrave.weights.layout import Block, linear_blocks

MAX_CLASSES = 2**13


class _TaxonomyStructure(FlatStructure):
    """The structure of `Taxonomy`, in which the code of a class marks the class and its ancestors."""

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.problem.edges)

    def check(self, examples: Examples) -> Examples:
        examples = super().check(examples)
        for label in distinct_labels(examples.Y, "example {}".format):
            if label not in self.hierarchy:
                raise InputError(f"example {examples.Y.index(label)}: the class {label!r:.60} is not in the taxonomy")
        return examples

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        super().learn(statistics, previous)
        self.problem.edges = self.hierarchy.edges

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"nodes_": self.hierarchy.nodes}

    def blocks(self) -> dict[str, Block]:
        if len(self.labels) > MAX_CLASSES:
            raise InputError(f"{len(self.labels):,} classes is past the limit of {MAX_CLASSES:,} for a taxonomy")
        numbers = {node: number for number, node in enumerate(self.hierarchy.nodes)}
        rows = [sorted(map(numbers.__getitem__, self.hierarchy.lineage(label))) for label in self.labels.values]
        columns = np.array([column for row in rows for column in row], np.int64)
        starts = np.cumsum([0, *map(len, rows)])
        self._codes = make_rows(starts, columns, np.ones(1))
        return linear_blocks(self.encoder.names, self.hierarchy.nodes, self.problem.intercept)

    def code_rows(self) -> Rows:
        return self._codes

    def cost(self) -> Any:
        lineage = cache(self.hierarchy.lineage)
        return lambda true, predicted: len(lineage(true) ^ lineage(predicted)) / 2

    def cost_matrix(self) -> Floats:
        codes = self.codes()
        halves, costs = codes.sum(axis=1) / 2, np.empty((len(self.labels),) * 2)
        for start in range(0, len(costs), 256):
            rows = slice(start, start + 256)
            costs[rows] = halves[rows, None] + halves - (codes[rows] @ codes.T).toarray()
        return costs


class Taxonomy(Flat):
    """One class of many, where classes share the weights of their ancestors, and near misses cost less.

    X is (examples, features), dense or sparse, or a table. A class scores the sum of its own weights and its
    ancestors'. The loss is half the number of nodes that lie above, or are, one class and not the other: in a tree,
    half the length of the path between them. The weights are a (features, nodes) matrix flattened row by row, with the
    intercept as its last row.

    Parameters
    ----------
    edges
        (parent, child) pairs. A node may have several parents, there may be several roots, and any node may be a class.
    labels
        The classes to choose among. By default, those in the data, sorted.
    intercept
        Whether to add a feature that is always 1.
    kernel, degree, gamma, components, column_types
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
        column_types: str | Mapping[str, str] | None = None,
    ) -> None:
        self.edges = edges
        self.labels = labels
        self.intercept = intercept
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components
        self.column_types = column_types

    def _new_structure(self) -> _TaxonomyStructure:
        return _TaxonomyStructure(self)
