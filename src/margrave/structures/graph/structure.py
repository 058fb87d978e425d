"""`Graph`."""

import copy
import warnings
from collections.abc import Callable
from itertools import combinations_with_replacement, pairwise, product
from typing import Any, Self

import numpy as np

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.features.columns import column_names
from margrave.features.graphs import Network, Networks, as_image, as_network, join_networks
from margrave.features.labels import Labels, as_list, chosen_labels, used_labels
from margrave.features.listed import Listed
from margrave.features.matrices import lay_out
from margrave.features.pixels import MAX_CHANNELS, Colours, Pixels, bare_grid
from margrave.features.statistics import Same, Statistics, same_width, value_of
from margrave.oracles.lambda_search import is_settled
from margrave.rows import join_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.threads import in_threads
from margrave.structures.bases.blocked import Itemised, linear_blocks, require_settled
from margrave.structures.bases.gathering import sum_terms
from margrave.structures.bases.metrics import exact_match, share_right
from margrave.structures.bases.pairwise.inference import GRAPH_CUT, HEURISTIC, LP, MAX_SCORES, METHODS, Truth
from margrave.structures.bases.pairwise.topology import make_topology
from margrave.structures.bases.structure import (
    Table,
    check_choice,
    check_classes,
    check_switches,
    check_widening,
    count_confusions,
)
from margrave.structures.graph import choice
from margrave.structures.graph.cuts import GraphOracle, Graphs


class Graph(Itemised):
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

    labels_: list[Any]
    inference_: str
    _pixels: Pixels | None
    _widths: list[int]
    """How many features a node has, and an edge."""

    def __init__(
        self, *, inference: str = "auto", directed: bool | None = None, labels: Any = None, intercept: bool = True
    ) -> None:
        self.inference = inference
        self.directed = directed
        self.labels = labels
        self.intercept = intercept

    def joint_feature(self, x: Any, y: Any) -> Any:
        inputs, Y = self.pairs([x], [y])
        graphs = self._graphs(inputs)
        terms = graphs.terms(np.zeros(1, np.int64), self._encode(inputs, Y), None, 1.0)
        return sum_terms(graphs.rows, graphs.size, terms)

    def loss(self, y_true: Any, y: Any) -> float:
        true, found = _flat(y_true), _flat(y)
        if len(true) != len(found):
            raise InputError(f"cannot compare labellings of {len(true)} and {len(found)} nodes")
        return float(sum(a != b for a, b in zip(true, found, strict=True)))

    def weight_signs(self) -> Floats | None:
        if getattr(self, "inference_", None) != GRAPH_CUT:
            return None
        signs = np.zeros(self._size())
        self._tables(signs)["edges"].values[:, self._cells] = [[1, -1], [-1, 1]]
        return signs

    def statistics(self, inputs: Listed, Y: list[Any], previous: Self | None) -> Statistics:
        images = bool(previous._pixels) if previous else not any(isinstance(x, Network) for x in inputs)
        networks = _networks(inputs, bare_grid if images else None)
        used = [label for y in Y for label in _flat(y)]
        labels = used_labels(used, networks.place)
        return {
            "kind": Same("an image" if images else "a graph", "the kind of input"),
            "colours": Colours.of(inputs.items) if images else None,
            "widths": {"nodes": same_width(networks.nodes.shape[1]), "edges": same_width(networks.edge_width)},
            "labels": labels,
            "edges": choice.edge_statistics(networks, Labels(list(labels)).encode(used, networks.place)),
        }

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted, colours, known = copy.copy(self), statistics["colours"], previous._pixels if previous else None
        if not statistics["labels"]:
            raise InputError("every graph is empty")
        fitted._pixels = colours and (known.extended(colours) if known else Pixels.fitted(colours))
        given = [value_of(width, 0) for width in statistics["widths"].values()]
        fitted._widths = list(map(len, fitted._pixels.names())) if fitted._pixels else given
        for width, before in zip(fitted._widths, previous._widths if previous and not known else [], strict=False):
            check_widening(width, before)
        fitted._labels = chosen_labels(self.labels, previous.labels_ if previous else [], statistics["labels"])
        fitted.labels = None if self.labels is None else fitted._labels.values
        check_choice(self, "inference", "auto", *METHODS)
        fitted._adopt(choice.for_training(self.inference, statistics["edges"], len(fitted._labels)), None)
        return fitted

    def oracle(self, inputs: Listed, Y: list[Any], rescaling: Rescaling) -> GraphOracle:
        return GraphOracle(self._graphs(inputs), Truth(self._encode(inputs, Y), rescaling == "slack"))

    def predict(self, inputs: Listed, w: Floats) -> list[Any]:
        graphs = self._graphs(inputs)
        if self._pixels and 2 * sum(map(self._pixels.strangeness, inputs)) > len(inputs):
            warnings.warn("the images' colours are unlike those of training; are they on the same scale?", stacklevel=1)
        w = self._check_weights(w)
        found = in_threads(lambda share: graphs.search(share, w, None).labels, np.arange(len(inputs)), graphs.scores)
        return self._outputs(inputs, np.concatenate([np.zeros(0, np.int64), *found]))

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return share_right(self.losses(Y, predictions), map(np.size if self._pixels else len, Y), sample_weight)

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        return {"accuracy": self.score(Y, predictions, np.ones(len(Y)))} | exact_match(self.losses(Y, predictions))

    def confusion(self, Y: list[Any], predictions: Any) -> Table:
        return count_confusions(
            self.labels_, *([label for y in each for label in _flat(y)] for each in (Y, predictions))
        )

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        rows, pairs, values = self._tables(w)["edges"]
        if not self._widths[1]:
            return {
                "features": self._feature_table(w),
                "transitions": Table(self.labels_, self.labels_, values[0, self._cells]),
            }
        return {"features": self._feature_table(w), "edges": Table(rows, [f"{a} & {b}" for a, b in pairs], values)}

    def state(self) -> dict[str, Any]:
        pixels = self._pixels and vars(self._pixels)
        return {"labels": self.labels_, "features": self._widths, "pixels": pixels, "inference": self.inference_}

    def restore(self, state: dict[str, Any], size: int) -> None:
        self._labels, self._pixels = Labels(state["labels"]), state["pixels"] and Pixels.restore(state["pixels"])
        nodes, edges = map(len, self._pixels.names()) if self._pixels else state["features"]
        self._widths = [int(nodes), int(edges)]
        if state["inference"] not in METHODS or (state["inference"] == GRAPH_CUT and len(self._labels) != 2):
            raise ValueError("there is no such inference")
        self._adopt(state["inference"], size)

    def _adopt(self, method: str, size: int | None) -> None:
        check_switches(self, "intercept", *["directed"] * (self.directed is not None))
        self.labels_, self.inference_, self.heuristic = self._labels.values, method, method in (HEURISTIC, LP)
        (nodes, edges), count = self._widths, len(self.labels_)
        check_classes(self, self.labels_)
        if count > choice.MAX_LABELS:
            raise InputError(f"there are {count:,} labels, but the limit for a graph is {choice.MAX_LABELS:,}")
        directed = bool(edges) if self.directed is None else self.directed
        pairs = list(product(range(count), repeat=2) if directed else combinations_with_replacement(range(count), 2))
        self._cells, (firsts, seconds) = np.empty((count, count), np.int64), np.transpose(pairs)
        for at in ((seconds, firsts), (firsts, seconds)):
            self._cells[at] = np.arange(len(pairs))
        of_nodes, of_edges = self._pixels.names() if self._pixels else (range(nodes), range(edges) or ["any edge"])
        blocks = linear_blocks(of_nodes, self.labels_, self.intercept)
        blocks["edges"] = of_edges, [(self.labels_[first], self.labels_[second]) for first, second in pairs]
        self._lay_out(blocks, f"{nodes:,} features of nodes, {edges:,} of edges and {count:,} labels", size)

    def _columns(self, x: Any) -> list[str] | None:
        frames = [*x[:1], *x[2:]] if isinstance(x, tuple | list) else []
        names = [column_names(frame) or [] for frame in frames]
        return [name for each in names for name in each] if names and names[0] else None

    def _input(self, x: Any) -> Any:
        if not isinstance(x, np.ndarray) or x.dtype == object:
            return as_network(x)
        image = as_image(x)
        if image.shape[2] > MAX_CHANNELS:
            raise InputError(
                f"an image has at most {MAX_CHANNELS} channels; for {image.shape[2]} features, use grid_graph"
            )
        return image

    def _truth(self, x: Any, y: Any) -> Any:
        if isinstance(x, Network):
            labels = _flat(y)
            if len(labels) != x.nodes.shape[0]:
                raise InputError(f"there are {x.nodes.shape[0]} nodes but {len(labels)} labels")
            return labels
        mask = y if isinstance(y, np.ndarray) else np.array(y, object)
        if mask.shape != x.shape[:2]:
            raise InputError(
                f"the image is {x.shape[0]} by {x.shape[1]}, but its labels have shape {mask.shape}"
                + "; an array is taken for an image, and a graph is (nodes, edges)" * (mask.ndim == 1)
            )
        return mask

    def _graphs(self, inputs: Listed) -> Graphs:
        self._check_fitted()
        networks, labels = _networks(inputs, self._pixels.network if self._pixels else None), len(self.labels_)
        networks.check_widths(*self._widths)
        nodes = lay_out(networks.nodes, labels, [np.arange(networks.nodes.shape[0])] * self.intercept)
        rows = join_rows(
            nodes, lay_out(networks.edge_features, len(self._blocks["edges"][1]), []), self._starts()["edges"]
        )
        topology = make_topology(networks.node_starts, networks.edges)
        methods = choice.for_each(self.inference, self.inference_, networks, topology.forests)
        graphs = Graphs(
            self._size(),
            rows,
            networks.node_starts,
            networks.edge_starts,
            networks.edges,
            topology,
            self._cells,
            methods,
        )
        for index in np.flatnonzero(graphs.scores > MAX_SCORES)[:1]:
            raise InputError(
                f"{inputs.place(index)}: its labels and pairs of labels have {graphs.scores[index]:,} scores, but the "
                f"limit for one graph is {MAX_SCORES:,}; split it"
            )
        return graphs

    def _encode(self, inputs: Listed, Y: list[Any]) -> Ints:
        return np.concatenate(inputs.each(lambda _, y: self._labels.encode(_flat(y), "node {}".format), Y))

    def _outputs(self, inputs: Listed, numbers: Ints) -> list[Any]:
        labels = self._labels.decode(numbers)
        shapes = [x.shape[:2] if self._pixels else x.nodes.shape[:1] for x in inputs]
        parts = (labels[start:end] for start, end in pairwise(np.cumsum([0, *map(np.prod, shapes)])))
        return [
            part.reshape(shape) if self._pixels else part.tolist() for part, shape in zip(parts, shapes, strict=True)
        ]

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> Any:
        inputs, Y = self.pairs([x], [y_true])
        oracle = self.oracle(inputs, Y, rescaling)
        labels, (_, values, bounds) = oracle.graphs.search(np.zeros(1, np.int64), self._check_weights(w), oracle.truth)
        require_settled(self.heuristic or is_settled(values[0], bounds[0]))
        return self._outputs(inputs, labels)[0]


def _networks(inputs: Listed, of_image: Callable[[Any], Network] | None) -> Networks:
    """The inputs are images if there is a way to make a graph of one."""

    def network(x: Any) -> Network:
        if isinstance(x, Network) == bool(of_image):
            raise InputError(
                "the model is for images, not graphs"
                if of_image
                else "found an array, where the model takes (nodes, edges)"
            )
        return of_image(x) if of_image else x

    return join_networks(inputs.with_items(inputs.each(network)))


def _flat(y: Any) -> list[Any]:
    """The labels of a graph, or of an image row by row."""
    labels = as_list(y.ravel() if isinstance(y, np.ndarray) else y, "the labelling")
    in_rows = labels and all(isinstance(row, list | np.ndarray) for row in labels)
    return [label for row in labels for label in _flat(row)] if in_rows else labels
