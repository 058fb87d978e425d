"""The search of graphs: from features to the scores of a field, and from its labelling to parts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from margrave.decoders.fields import Field, Fields
from margrave.decoders.topology import Topology
from margrave.oracles.fields import SCORES_AT_ONCE, label_fields, qualify
from margrave.oracles.rescaling import SLACK
from margrave.oracles.search import Found, Search
from margrave.rows import Rows, row_reference
from margrave.runtime.arrays import Floats, Ints, run_starts, runs
from margrave.runtime.compiling import compiled
from margrave.scoring import score_rows
from margrave.sparse_vectors import SparseVectors, empty_vectors, put
from margrave.sparse_weights import Weights


class Shapes(NamedTuple):
    """Graphs end to end, with the nodes of all of them numbered in one run."""

    node_starts: Ints
    edge_starts: Ints
    edges: Ints
    cells: Ints
    """(labels, labels): the column of the edges' weights for each pair of labels."""


class GraphSearch(Search):
    """A part is a node's row under a label, or an edge's under a pair of them, and is its own feature reference.

    `rows` has those of all the nodes, and then those of all the edges. `methods` is the inference for each graph.
    """

    def __init__(self, rows: Rows, shapes: Shapes, topology: Topology, methods: list[str]) -> None:
        self.rows, self._shapes, self._topology, self._methods = rows, shapes, topology, methods
        self._nodes, self._edges, self._links = map(
            np.diff, (shapes.node_starts, shapes.edge_starts, topology.link_starts)
        )
        self.score_counts = self._nodes * len(shapes.cells) + np.maximum(self._links, self._edges) * shapes.cells.size
        self.efforts, self._gold = self.score_counts, np.zeros(shapes.node_starts[-1], np.int64)
        qualify(self, set(methods))

    def take_truth(self, gold: Ints) -> None:
        """Take the number of each node's true label."""
        self._gold, self.truth = gold, self._parts(np.arange(len(self._nodes)), gold)

    def find(self, batch: Ints, w: Weights, aim: int) -> Found:
        counts = self._nodes[batch]
        labels, figures = np.empty(counts.sum(), np.int64), np.empty((3, len(batch)))
        for method, places in self._groups(batch):
            nodes = runs(self._shapes.node_starts[batch[places]], counts[places])
            found, *figures[:, places] = label_fields(
                method, self._fields(batch[places], nodes, w), aim, self._gold[nodes]
            )
            labels[runs(run_starts(counts)[places], counts[places])] = found
        return Found(self._parts(batch, labels), *figures)

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        (node_starts, _, edges, cells), rows = self._shapes, self.rows.as_sparse()
        return (
            rows.starts,
            rows.positions,
            rows.all_values(),
            node_starts,
            edges,
            cells,
            self._gold,
            aim == SLACK,
            False,
            size,
        )

    def _parts(self, batch: Ints, labels: Ints) -> SparseVectors:
        parts = empty_vectors(len(batch), len(labels) + self._edges[batch].sum())
        _write_parts(self._shapes, batch, labels, parts)
        return parts

    def _groups(self, batch: Ints) -> Iterator[tuple[str, Ints]]:
        """Yield places in the batch that share a method, and whose scores take little more memory than one graph's."""
        methods = [self._methods[example] for example in batch.tolist()]
        for method in sorted(set(methods)):
            places = np.flatnonzero([each == method for each in methods])
            loads = np.cumsum(self.score_counts[batch[places]]) // SCORES_AT_ONCE
            for group in np.split(places, np.flatnonzero(np.diff(loads)) + 1):
                yield method, group

    def _fields(self, batch: Ints, nodes: Ints, w: Weights) -> Fields:
        topology, cells = self._topology, self._shapes.cells
        edges = runs(self._shapes.edge_starts[batch], self._edges[batch])
        node_starts, link_starts = (np.append(0, np.cumsum(counts[batch])) for counts in (self._nodes, self._links))
        links = topology.links.take(runs(topology.link_starts[batch], self._links[batch]), axis=0)
        arcs = topology.arcs[edges] + 2 * np.repeat(link_starts[:-1], self._edges[batch])
        tables = np.zeros((len(links), *cells.shape))
        _add_edges(score_rows(self.rows, len(self._gold) + edges, w, cells.max() + 1), arcs, cells, tables)
        return Fields(Field(score_rows(self.rows, nodes, w, len(cells)), links, tables), node_starts, link_starts)


@compiled
def _write_parts(shapes: Shapes, batch: Ints, labels: Ints, parts: SparseVectors) -> None:
    """Write the parts of labellings that lie end to end, with those of the nodes first."""
    end, done, first_edge_row = 0, 0, shapes.node_starts[-1]
    for index, example in enumerate(batch):
        first, last = shapes.node_starts[example], shapes.node_starts[example + 1]
        own, done = labels[done:], done + last - first
        for node in range(first, last):
            end = put(parts, end, row_reference(node, own[node - first]), 1.0)
        for edge in range(shapes.edge_starts[example], shapes.edge_starts[example + 1]):
            cell = shapes.cells[own[shapes.edges[edge, 0] - first], own[shapes.edges[edge, 1] - first]]
            end = put(parts, end, row_reference(first_edge_row + edge, cell), 1.0)
        parts.starts[index + 1] = end


@compiled
def _add_edges(scores: Floats, arcs: Ints, cells: Ints, tables: Floats) -> None:
    for edge, arc in enumerate(arcs):
        for first in range(len(cells)):
            for second in range(len(cells)):
                tables[arc >> 1, first, second] += scores[
                    edge, cells[second, first] if arc & 1 else cells[first, second]
                ]
