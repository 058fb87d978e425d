"""The structure behind `Graph`."""

import warnings
from collections.abc import Callable, Iterable
from itertools import chain, combinations_with_replacement, pairwise, product
from typing import Any, Self

import numpy as np

from margrave.decoders.topology import make_topology
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.columns import column_names
from margrave.features.encoder import Encoder
from margrave.features.graphs import Network, Networks, as_image, as_network, join_networks
from margrave.features.input_list import InputList
from margrave.features.labels import (
    Labels,
    as_labels,
    check_true_labels,
    chosen_labels,
    plain,
    used_labels,
    warn_if_split,
)
from margrave.features.pixels import MAX_CHANNELS, Colours, Pixels, bare_grid
from margrave.features.statistics import Same, Statistics
from margrave.metrics.counts import Counts, exact_match, share_right
from margrave.oracles.fields import GRAPH_CUT, HEURISTIC, LP, METHODS
from margrave.parameters import check_choice, check_switches
from margrave.parts.structure import PartsStructure
from margrave.rows import split_references, stack_rows
from margrave.runtime.arrays import Floats, runs
from margrave.sparse_vectors import SparseVectors
from margrave.sparse_weights import Weights
from margrave.structures.built_in import check_classes
from margrave.structures.graph import choice
from margrave.structures.graph.search import GraphSearch, Shapes
from margrave.weights.layout import Block, Table, WeightLayout, linear_blocks

MAX_SCORES = 2**27
"""The most scores that one graph may have, for its nodes' labels and its links' pairs of labels."""


class GraphStructure(PartsStructure):
    """The structure whose parts are labelled nodes and labelled edges."""

    labels: Labels
    _pixels: Pixels | None
    _encoders: list[Encoder]
    """The encoder of a node's features, and that of an edge's."""

    _method: str | None = None

    def columns_of(self, x: Any) -> list[str] | None:
        frames = [*x[:1], *x[2:]] if isinstance(x, tuple | list) else []
        names = [column_names(frame) or [] for frame in frames]
        return [name for each in names for name in each] if names and names[0] else None

    def check_input(self, x: Any) -> Any:
        if not isinstance(x, np.ndarray) or x.dtype == object:
            return as_network(x)
        image = as_image(x)
        if image.shape[2] > MAX_CHANNELS:
            raise InputError(
                f"an image has at most {MAX_CHANNELS} channels; for {image.shape[2]} features, use grid_graph"
            )
        return image

    def check_output(self, x: Any, y: Any) -> Any:
        labels, given = flat_labels(y), self.problem.labels
        known = self.learned_labels or ([] if given is None else Labels(given).values)
        check_true_labels(labels, known, "node {}".format)
        if isinstance(x, Network):
            if len(labels) != x.nodes.shape[0]:
                raise InputError(f"there are {x.nodes.shape[0]} nodes but {len(labels)} labels")
            warn_if_split(y, "an output in Y")
            return labels
        mask = y if isinstance(y, np.ndarray) else np.array(plain(y), object)
        if mask.shape != x.shape[:2]:
            raise InputError(
                f"the image is {x.shape[0]} by {x.shape[1]}, but its labels have shape {mask.shape}"
                + "; an array is taken for an image, and a graph is (nodes, edges)" * (mask.ndim == 1)
            )
        return mask

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        images = bool(previous._pixels) if previous else not any(isinstance(x, Network) for x in examples.X)
        networks = _networks(examples.X, bare_grid if images else None)
        used = [label for y in examples.Y for label in flat_labels(y)]
        labels = used_labels(used, networks.place)
        return {
            "kind": Same("an image" if images else "a graph", "the kind of input"),
            "colours": Colours.of(examples.X.items) if images else None,
            "nodes": Encoder.statistics(networks.nodes, None),
            "edge features": Encoder.statistics(networks.edge_features[:0, : networks.edge_width], None),
            "labels": labels,
            "edges": choice.edge_statistics(networks, Labels(list(labels)).encode(used, networks.place)),
        }

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        problem, colours, known = self.problem, statistics["colours"], previous._pixels if previous else None
        if not statistics["labels"]:
            raise InputError("every graph is empty")
        self._pixels = colours and (known.extended(colours) if known else Pixels.fitted(colours))
        if self._pixels:
            self._encoders = [Encoder(len(names)) for names in self._pixels.names()]
        else:
            before = previous._encoders if previous else [None, None]
            self._encoders = list(map(Encoder.fitted, (statistics["nodes"], statistics["edge features"]), before))
        self.labels = chosen_labels(problem.labels, previous.labels.values if previous else [], statistics["labels"])
        problem.labels = None if problem.labels is None else self.labels.values
        check_choice(problem, "inference", "auto", *METHODS)
        self._lay_out(choice.for_training(problem.inference, statistics["edges"], len(self.labels)))

    def state(self) -> dict[str, Any]:
        widths, pixels = [encoder.width for encoder in self._encoders], self._pixels and vars(self._pixels)
        return {"labels": self.labels.values, "features": widths, "pixels": pixels, "inference": self._method}

    def recall(self, state: dict[str, Any]) -> None:
        self.labels, self._pixels = Labels(state["labels"]), state["pixels"] and Pixels.restore(state["pixels"])
        nodes, edges = map(len, self._pixels.names()) if self._pixels else state["features"]
        self._encoders = [Encoder.restore({"features": width}) for width in (nodes, edges)]
        if state["inference"] not in METHODS or (state["inference"] == GRAPH_CUT and len(self.labels) != 2):
            raise ValueError("there is no such inference")
        self._lay_out(state["inference"])

    def attributes(self) -> dict[str, Any]:
        return {"labels_": self.labels.values, "inference_": self._method, "heuristic": self._method in (HEURISTIC, LP)}

    def attractive_signs(self) -> Floats | None:
        """Return the signs of the weights that keep every edge attractive, if the inference is by graph cuts."""
        if self._method != GRAPH_CUT:
            return None
        signs = np.zeros(self.layout.size)
        self.layout.table("edges", signs).values[:, self._cells] = [[1, -1], [-1, 1]]
        return signs

    def search(self, X: InputList, Y: list[Any] | None = None) -> GraphSearch:
        networks, (nodes, edges) = _networks(X, self._pixels.network if self._pixels else None), self._encoders
        networks.check_widths(nodes.width, edges.width)
        rows = [
            nodes.rows(networks.nodes, len(self.labels), [np.arange(networks.nodes.shape[0])] * self.problem.intercept),
            edges.rows(
                networks.edge_features, len(self.layout.blocks["edges"].columns), [], self.layout.starts["edges"]
            ),
        ]
        topology = make_topology(networks.node_starts, networks.edges)
        methods = choice.for_each(self.problem.inference, str(self._method), networks, topology.forests)
        shapes = Shapes(networks.node_starts, networks.edge_starts, networks.edges, self._cells)
        search = GraphSearch(stack_rows(rows), shapes, topology, methods)
        for index in np.flatnonzero(search.score_counts > MAX_SCORES)[:1]:
            raise InputError(
                f"{X.place(index)}: its labels and pairs of labels have {search.score_counts[index]:,} scores, but the "
                f"limit for one graph is {MAX_SCORES:,}; split it"
            )
        if Y is not None:
            search.take_truth(
                np.concatenate(X.each(lambda _, y: self.labels.encode(flat_labels(y), "node {}".format), Y))
            )
        return search

    def outputs_of(self, X: InputList, parts: SparseVectors) -> list[Any]:
        shapes = [x.shape[:2] if self._pixels else x.nodes.shape[:1] for x in X]
        counts = np.array([np.prod(shape) for shape in shapes], np.int64)
        labels = self.labels.decode(split_references(parts.indices[runs(parts.starts[:-1], counts)])[1])
        each = zip((labels[start:end] for start, end in pairwise(np.cumsum([0, *counts]))), shapes, strict=True)
        return [own.reshape(shape) if self._pixels else own.tolist() for own, shape in each]

    def predict(self, X: InputList, w: Weights) -> list[Any]:
        outputs = super().predict(X, w)
        if self._pixels and 2 * sum(map(self._pixels.strangeness, X)) > len(X):
            warnings.warn("the images' colours are unlike those of training; are they on the same scale?", stacklevel=1)
        return outputs

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return share_right(self.losses(Y, predictions), map(np.size if self._pixels else len, Y), sample_weight)

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        nodes = sum(len(flat_labels(y)) for y in Y)
        return super().counts(Y, predictions) | {"nodes": nodes}

    def metrics(self, counts: Counts) -> dict[str, Any]:
        accuracy = 1.0 - counts["loss"] / (counts["nodes"] or 1)
        return super().metrics(counts) | {"accuracy": accuracy} | exact_match(counts)

    def label_pairs(self, Y: list[Any], predictions: Any) -> Iterable[tuple[Any, Any]]:
        return zip(*(chain.from_iterable(map(flat_labels, each)) for each in (Y, predictions)), strict=True)

    def weight_tables(self, w: Weights) -> dict[str, Table]:
        tables = {"features": self.layout.stacked(w, "features", "intercept")}
        if not self._encoders[1].width:
            steps = self.layout.matrix("edges", w)[0, self._cells]
            return tables | {"transitions": Table(self.labels.values, self.labels.values, steps)}
        rows, pairs, values = self.layout.stacked(w, "edges")
        return tables | {"edges": Table(rows, [f"{a} & {b}" for a, b in pairs], values)}

    def _lay_out(self, method: str) -> None:
        problem, labels, (nodes, edges) = self.problem, self.labels.values, (each.width for each in self._encoders)
        check_switches(problem, "intercept", *["directed"] * (problem.directed is not None))
        check_classes(problem, labels)
        if (count := len(labels)) > choice.MAX_LABELS:
            raise InputError(f"there are {count:,} labels, but the limit for a graph is {choice.MAX_LABELS:,}")
        directed = bool(edges) if problem.directed is None else problem.directed
        pairs = list(product(range(count), repeat=2) if directed else combinations_with_replacement(range(count), 2))
        self._method, self._cells, (firsts, seconds) = method, np.empty((count, count), np.int64), np.transpose(pairs)
        for at in ((seconds, firsts), (firsts, seconds)):
            self._cells[at] = np.arange(len(pairs))
        of_nodes, of_edges = self._pixels.names() if self._pixels else (range(nodes), range(edges) or ["any edge"])
        blocks = linear_blocks(of_nodes, labels, problem.intercept)
        blocks["edges"] = Block(of_edges, [(labels[first], labels[second]) for first, second in pairs])
        what = f"{nodes:,} features of nodes, {edges:,} of edges and {count:,} labels"
        self.layout = WeightLayout(blocks, what, may_be_sparse=True)


def _networks(X: InputList, of_image: Callable[[Any], Network] | None) -> Networks:
    """Return the inputs as graphs, end to end. They must be images exactly if there is a way to make a graph of one."""

    def network(x: Any) -> Network:
        if isinstance(x, Network) == bool(of_image):
            raise InputError(
                "the model is for images, not graphs"
                if of_image
                else "found an array, where the model takes (nodes, edges)"
            )
        return of_image(x) if of_image else x

    return join_networks(X.with_items(X.each(network)))


def flat_labels(y: Any) -> list[Any]:
    """Return the labels of a graph, or of an image row by row."""
    labels = as_labels(y.ravel() if isinstance(y, np.ndarray) else y, "the labelling")
    in_rows = labels and all(isinstance(row, list) for row in labels)
    return [label for row in labels for label in flat_labels(row)] if in_rows else labels
