"""`Graph`."""

from typing import Any

from margrave.errors import InputError
from margrave.parts.problem import structure_of
from margrave.runtime.arrays import Floats
from margrave.structures.built_in import BuiltIn
from margrave.structures.graph.structure import GraphStructure, flat_labels


class Graph(BuiltIn):
    """A label for each node of a graph, scored by the nodes' features and by the two labels along each edge.

    An input is (nodes, edges) or (nodes, edges, edge features). `nodes` and the edge features are matrices, dense or
    sparse, with a row for each; `edges` holds pairs of nodes, counted from 0. Its output is a list of labels. An input
    may also be an image as an array, which gets built-in features, and whose output is an array of (height, width).
    The loss counts the wrong nodes.

    The weights are two matrices, each flattened row by row. The first has a row for each feature of a node, then the
    intercept, and a column for each label. The second has a row for each feature of an edge, or one if edges have
    none, and a column for each pair of labels.

    Parameters
    ----------
    inference
        "max-product" is exact on forests. "graph-cut" is exact for two labels, and keeps every edge attractive.
        "heuristic" passes messages, and gives no certificate. "lp" gives a bound, and "ilp" is exact and slow. "auto"
        takes the first of these that applies.
    directed
        Whether the labels (a, b) along an edge have other weights than (b, a). By default they do if edges have
        features.
    labels
        Every label. By default, those in the data, sorted.
    intercept
        Whether each label has a bias.

    Attributes
    ----------
    labels_
        The labels, in the order of the columns.
    inference_
        The method that training took.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> star = [(0, 1), (0, 2)]
    >>> X, Y = [([[0], [1], [1]], star), ([[0], [-1], [-1]], star)], [["up"] * 3, ["down"] * 3]
    >>> StructuredSVM(Graph(), C=10, random_state=0).fit(X, Y).predict([([[0], [2]], [(0, 1)])])
    [['up', 'up']]
    """

    def __init__(
        self, *, inference: str = "auto", directed: bool | None = None, labels: Any = None, intercept: bool = True
    ) -> None:
        self.inference = inference
        self.directed = directed
        self.labels = labels
        self.intercept = intercept

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        true, found = flat_labels(y_true), flat_labels(y)
        if len(true) != len(found):
            raise InputError(f"cannot compare labellings of {len(true)} and {len(found)} nodes")
        return float(sum(a != b for a, b in zip(true, found, strict=True)))

    def weight_signs(self) -> Floats | None:
        return structure_of(self).attractive_signs()

    def _new_structure(self) -> GraphStructure:
        return GraphStructure(self)
