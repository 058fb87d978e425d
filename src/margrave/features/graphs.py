"""Graphs as users give them, and the grid of an image."""

from typing import Any, NamedTuple

import numpy as np

from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.features.matrices import Matrix, as_finite_rows, stack
from margrave.runtime.arrays import Floats, Ints

_STEPS = [(0, 1), (1, 0), (1, 1), (1, -1)]
_EDGE_FEATURES = ("direction", "contrast", None)


class Network(NamedTuple):
    """One graph: the features of its nodes, its edges as pairs of nodes, and their features or None."""

    nodes: Any
    edges: Ints
    edge_features: Any = None


class Networks(NamedTuple):
    """Graphs end to end, with their nodes numbered in one run. Edges with no features have the one feature 1."""

    given: InputList
    nodes: Matrix
    node_starts: Ints
    edges: Ints
    edge_starts: Ints
    edge_features: Matrix
    edge_width: int
    """The number of features that the user gave each edge."""

    def place(self, node: int) -> str:
        """Describe where a node is, for an error message."""
        return self._place(self.node_starts, node, "node")

    def edge_place(self, edge: int) -> str:
        """Describe where an edge is, for an error message."""
        return self._place(self.edge_starts, edge, "edge")

    def check_widths(self, of_nodes: int, of_edges: int) -> None:
        """Raise InputError unless the nodes and the edges have the numbers of features that a model expects."""
        if self.nodes.shape[0] and self.nodes.shape[1] != of_nodes:
            raise InputError(f"{self.place(0)} has {self.nodes.shape[1]} features, but the model has {of_nodes}")
        if len(self.edges) and self.edge_width != of_edges:
            raise InputError(f"{self.edge_place(0)} has {self.edge_width} features, but the model has {of_edges}")

    def _place(self, starts: Ints, item: int, kind: str) -> str:
        index = int(np.searchsorted(starts, item, side="right")) - 1
        return f"{self.given.place(index)}, {kind} {item - starts[index]}"


def join_networks(given: InputList) -> Networks:
    """Put checked graphs end to end."""
    node_starts = np.cumsum([0, *(x.nodes.shape[0] for x in given)])
    edge_starts = np.cumsum([0, *(len(x.edges) for x in given)])
    edges = np.concatenate([np.zeros((0, 2), np.int64), *(x.edges for x in given)])
    edges += np.repeat(node_starts[:-1], np.diff(edge_starts))[:, None]
    matrices = [np.zeros((len(x.edges), 0)) if x.edge_features is None else x.edge_features for x in given]
    features = stack(matrices, lambda index: f"each edge of {given.place(index)}")
    width = features.shape[1]
    nodes = stack([x.nodes for x in given], lambda index: f"each node of {given.place(index)}")
    features = features if width else Matrix(np.ones((len(edges), 1)))
    return Networks(given, nodes, node_starts, edges, edge_starts, features, width)


def as_network(x: Any) -> Network:
    """Check a graph given as (nodes, edges) or (nodes, edges, edge features), and return it as a `Network`."""
    if not isinstance(x, tuple | list) or len(x) not in (2, 3):
        raise InputError(
            f"found {x!r:.60}; expected (nodes, edges), (nodes, edges, edge features), or an image as an array"
        )
    nodes = as_finite_rows(x[0], "the matrix of nodes", "node")
    edges = as_index_pairs(x[1], "edge", (nodes.shape[0],) * 2, f"the graph has {nodes.shape[0]} nodes")
    for node, _ in edges[edges[:, 0] == edges[:, 1]][:1]:
        raise InputError(f"the edge ({node}, {node}) joins a node to itself; leave it out")
    features = None if len(x) == 2 or x[2] is None else as_finite_rows(x[2], "the matrix of edge features", "edge")
    if features is not None and features.shape[0] != len(edges):
        raise InputError(f"there are {len(edges)} edges, but {features.shape[0]} rows of edge features")
    return Network(nodes, edges, features)


def as_index_pairs(given: Any, name: str, sizes: tuple[int, int], having: str) -> Ints:
    """Check pairs of numbers that count from 0, each below its side's size. `having` gives the sizes in words."""
    try:
        pairs = np.asarray(sorted(given) if isinstance(given, set | frozenset) else given)
    except (ValueError, TypeError):
        pairs = np.array(None)
    if pairs.ndim and not pairs.size:
        return np.zeros((0, 2), np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iuf":
        found = f"have shape {pairs.shape}" if pairs.ndim and pairs.dtype.kind in "iuf" else f"are {given!r:.60}"
        raise InputError(f"the {name}s {found}; expected one pair of numbers for each, as ({name}s, 2)")
    for pair in pairs[~((pairs >= 0) & (pairs < sizes) & (pairs == np.floor(pairs))).all(axis=1)][:1]:
        raise InputError(f"the {name} {tuple(pair.tolist())} is out of range: {having}, numbered from 0")
    return pairs.astype(np.int64, order="C", copy=False)


def grid_edges(height: int, width: int, diagonals: bool = False) -> tuple[Ints, Ints]:
    """Return the edges between neighbouring cells, numbered row by row, and the index of each edge's direction."""
    cells = np.pad(np.arange(height * width).reshape(height, width), 1, constant_values=-1)
    steps = _STEPS[: 4 if diagonals else 2]
    heads = np.array([cells[1 + down :, 1 + right :][:height, :width].ravel() for down, right in steps])
    directions, tails = np.nonzero(heads >= 0)
    return np.column_stack([tails, heads[directions, tails]]), directions


def likeness(cells: Floats, edges: Ints) -> Floats:
    """Return exp(−d / 2m) for each edge, where d is the squared distance between its cells, and m the mean of d."""
    distances = np.square(cells[edges[:, 0]] - cells[edges[:, 1]]).sum(axis=1)
    return np.exp(-0.5 * len(edges) * distances / (distances.sum() or 1.0))


def grid_graph(cells: Any, *, edge_features: str | None = "direction", diagonals: bool = False) -> tuple[Any, ...]:
    """Return the graph of an image whose cells have features of your own, in the form that `Graph` takes.

    Nodes are numbered row by row. Edges run to the right and down and, with `diagonals`, down to each side.

    Parameters
    ----------
    cells
        An array of (height, width, features), or of (height, width) for one feature.
    edge_features
        "direction" gives each direction its own weights. "contrast" gives an edge the features 1 and exp(−d / 2m),
        where d is the squared distance between its cells and m the image's mean of d. None gives none.
    diagonals
        Whether a cell has eight neighbours, rather than four.

    Returns
    -------
    nodes : ndarray of shape (height * width, features)
        The features of each cell.
    edges : ndarray of shape (edges, 2)
        The two nodes of each edge.
    features : ndarray of shape (edges, 2) or (edges, 4)
        The features of each edge. There are four only for "direction" with `diagonals`. If `edge_features` is None,
        this array is left out and the result is a pair.

    Examples
    --------
    >>> nodes, edges, features = grid_graph([[0.1, 0.9], [0.2, 0.7]])
    >>> edges.tolist(), features.tolist()
    ([[0, 1], [2, 3], [0, 2], [1, 3]], [[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])
    """
    if edge_features not in _EDGE_FEATURES:
        raise InputError(f"edge_features must be one of {_EDGE_FEATURES}, not {edge_features!r:.60}")
    image = as_image(cells)
    height, width, depth = image.shape
    nodes = image.reshape(height * width, depth).astype(np.float64)
    edges, directions = grid_edges(height, width, diagonals)
    if edge_features == "direction":
        return nodes, edges, np.eye(4 if diagonals else 2)[directions]
    return (
        (nodes, edges, np.column_stack([np.ones(len(edges)), likeness(nodes, edges)]))
        if edge_features
        else (nodes, edges)
    )


def as_image(given: Any) -> Any:
    """Check an image, and return it as (height, width, channels), keeping its dtype."""
    try:
        image = np.asarray(given)
    except ValueError:
        raise InputError("the rows of the image differ in length") from None
    if image.ndim not in (2, 3) or image.dtype.kind not in "biuf" or not image.size:
        raise InputError(
            f"found an array of {image.dtype.name} with shape {image.shape}; "
            "expected an image of numbers, as (height, width) or (height, width, channels)"
        )
    for place in np.argwhere(~np.isfinite(image))[:1]:
        raise InputError(f"row {place[0]}, column {place[1]} is {image[tuple(place)]}; replace NaN and infinity")
    return np.atleast_3d(image)
