"""Graphs: from features to scores, to a labelling, to a cut."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from margrave.cuts import Cuts, Oracle
from margrave.decoders.fields import Field, Fields
from margrave.rows import Rows, row_references, score_rows
from margrave.runtime.arrays import Floats, Ints, runs
from margrave.runtime.compiling import compiled
from margrave.structures.bases.gathering import Outcomes, Terms, gather_cuts
from margrave.structures.bases.pairwise.inference import SCORES_AT_ONCE, Found, Truth, infer, qualify
from margrave.structures.bases.pairwise.topology import Topology


@dataclass
class Graphs:
    """Graphs end to end. `rows` has those of all the nodes, and then those of all the edges."""

    size: int
    rows: Rows
    node_starts: Ints
    edge_starts: Ints
    edges: Ints
    """With the nodes of all the graphs numbered in one run."""

    topology: Topology
    cells: Ints
    """(labels, labels): the column of the edges' weights for each pair of labels."""

    methods: list[str]
    """The inference for each graph."""

    def __post_init__(self) -> None:
        self._nodes, self._edges = np.diff(self.node_starts), np.diff(self.edge_starts)
        self._links = np.diff(self.topology.link_starts)
        self.scores = self._nodes * len(self.cells) + np.maximum(self._links, self._edges) * self.cells.size
        """How many scores each graph has."""

    def nodes_of(self, examples: Ints) -> Ints:
        """The nodes of some graphs, end to end."""
        return runs(self.node_starts[examples], self._nodes[examples])

    def search(self, examples: Ints, w: Floats, truth: Truth | None) -> Found:
        """`infer` for some graphs. `truth` is that of all."""
        starts = np.append(0, np.cumsum(self._nodes[examples]))
        labels, outcomes = np.empty(starts[-1], np.int64), np.empty((3, len(examples)))
        for method, places in self._groups(examples):
            own = truth and truth._replace(labels=truth.labels[self.nodes_of(examples[places])])
            found = infer(method, self._fields(examples[places], w), own)
            labels[runs(starts[places], np.diff(starts)[places])], outcomes[:, places] = found
        return Found(labels, Outcomes(*outcomes))

    def terms(self, examples: Ints, labels: Ints, other: Ints | None, sign: float) -> Iterator[Terms]:
        """Those of sign·Ψ for labellings that lie end to end, less any that `other` labellings have too."""
        counts, owners = self._nodes[examples], np.arange(len(examples))
        differs = np.ones(len(labels), bool) if other is None else labels != other
        references = row_references(self.nodes_of(examples)[differs], labels[differs])
        yield Terms(np.repeat(owners, counts)[differs], references, np.full(len(references), sign))

        edges, owners = self._edges_of(examples), np.repeat(owners, self._edges[examples])
        moves = (np.cumsum(counts) - self.node_starts[examples + 1])[owners]
        tails, heads = self.edges[edges, 0] + moves, self.edges[edges, 1] + moves
        kept = differs[tails] | differs[heads]
        references = row_references(
            self.node_starts[-1] + edges[kept], self.cells[labels[tails[kept]], labels[heads[kept]]]
        )
        yield Terms(owners[kept], references, np.full(len(references), sign))

    def _edges_of(self, examples: Ints) -> Ints:
        return runs(self.edge_starts[examples], self._edges[examples])

    def _groups(self, examples: Ints) -> Iterator[tuple[str, Ints]]:
        """Places in `examples` that share a method, and whose scores together take little more memory than one's."""
        methods = [self.methods[example] for example in examples.tolist()]
        for method in sorted(set(methods)):
            places = np.flatnonzero([each == method for each in methods])
            loads = np.cumsum(self.scores[examples[places]]) // SCORES_AT_ONCE
            for group in np.split(places, np.flatnonzero(np.diff(loads)) + 1):
                yield method, group

    def _fields(self, examples: Ints, w: Floats) -> Fields:
        topology, edges, labels = self.topology, self._edges_of(examples), len(self.cells)
        node_starts, link_starts = (np.append(0, np.cumsum(counts[examples])) for counts in (self._nodes, self._links))
        links = topology.links.take(runs(topology.link_starts[examples], self._links[examples]), axis=0)
        arcs = topology.arcs[edges] + 2 * np.repeat(link_starts[:-1], self._edges[examples])
        tables = np.zeros((len(links), labels, labels))
        _add_edges(
            score_rows(self.rows, self.node_starts[-1] + edges, w, self.cells.max() + 1), arcs, self.cells, tables
        )
        unary = score_rows(self.rows, self.nodes_of(examples), w, labels)
        return Fields(Field(unary, links, tables), node_starts, link_starts)


@dataclass
class GraphOracle(Oracle):
    """As exact as the weakest of the graphs' methods."""

    graphs: Graphs
    truth: Truth

    def __post_init__(self) -> None:
        self.examples, self.size, self.rows = len(self.graphs.methods), self.graphs.size, self.graphs.rows
        qualify(self, set(self.graphs.methods))

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        graphs = self.graphs
        (found, outcomes), gold = graphs.search(examples, w, self.truth), self.truth.labels[graphs.nodes_of(examples)]
        terms = *graphs.terms(examples, gold, found, 1.0), *graphs.terms(examples, found, gold, -1.0)
        return gather_cuts(self.rows, self.size, terms, outcomes, self.truth.slack)

    def identity(self) -> tuple[object, ...]:
        graphs = self.graphs
        return (*self.rows, graphs.node_starts, graphs.edges, graphs.cells, *self.truth, self.size)


@compiled
def _add_edges(scores: Floats, arcs: Ints, cells: Ints, tables: Floats) -> None:
    for edge, arc in enumerate(arcs):
        for first in range(len(cells)):
            for second in range(len(cells)):
                tables[arc >> 1, first, second] += scores[
                    edge, cells[second, first] if arc & 1 else cells[first, second]
                ]
