"""Max-product on a tree. A part is a node with a label, and is numbered node·labels + label.

The fields' links are (parent, child), with those below a node before the one above it. The chart has a row for each
node alone, and then for each link: the parent's subtree as far as it is joined, with that child's added.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.fields import Field
from margrave.decoders.pruning import PrunedGraph, add_edge, first_node, loss_bonus, next_node
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE


class Chart(NamedTuple):
    """The buffers of max-product. `best` is flat: (rows, labels), and then the root."""

    best: Floats
    latest: Ints
    """For each node, the row with the most of its subtree."""

    joins: Ints
    """For each link, the rows of the parent and of the child that it joins."""


def make_chart(nodes: int, labels: int) -> Chart:
    """Return buffers for a tree of so many nodes."""
    return Chart(np.empty(2 * nodes * labels), np.empty(nodes, np.int64), np.empty((nodes, 2), np.int64))


@compiled
def label_tree(field: Field, gold: Ints, sets: bool, chart: Chart, graph: PrunedGraph) -> None:
    """Fill the chart, and walk down its edges. With `sets`, only the nodes that have label 1 count as positives."""
    if graph.state.must_fill:
        _fill(field, gold, sets, chart, graph)
    _add_edges(field, gold, sets, chart, graph)


@compiled
def _counts(true: int, label: int, sets: bool) -> tuple[int, int]:
    """Return the true and the false positives of a node's label."""
    return (true & label, (1 - true) & label) if sets else (int(true == label), 0)


@compiled
def _fill(field: Field, gold: Ints, sets: bool, chart: Chart, graph: PrunedGraph) -> None:
    (nodes, labels), best = field.unary.shape, chart.best
    for node in range(nodes):
        chart.latest[node] = node
        for label in range(labels):
            true_positives, false_positives = _counts(gold[node], label, sets)
            best[node * labels + label] = field.unary[node, label] + loss_bonus(graph, true_positives, false_positives)
    for link in range(nodes - 1):
        above, below = chart.latest[field.links[link, 0]], chart.latest[field.links[link, 1]]
        chart.joins[link, 0], chart.joins[link, 1], chart.latest[field.links[link, 0]] = above, below, nodes + link
        for label in range(labels):
            message = -np.inf
            for other in range(labels):
                message = max(message, field.tables[link, label, other] + best[below * labels + other])
            best[(nodes + link) * labels + label] = best[above * labels + label] + message


@compiled
def _add_edges(field: Field, gold: Ints, sets: bool, chart: Chart, graph: PrunedGraph) -> None:
    (nodes, labels), best = field.unary.shape, chart.best
    root = first_node(graph, (2 * nodes - 1) * labels)
    for tail in range(root - labels, root):
        add_edge(graph, tail, NONE, best[tail], 0.0, 0, 0, NONE)
    at = next_node(graph, best)
    while at != NONE:
        row, label = divmod(at, labels)
        if row < nodes:
            true_positives, false_positives = _counts(gold[row], label, sets)
            add_edge(graph, NONE, NONE, 0.0, field.unary[row, label], true_positives, false_positives, at)
        else:
            link = row - nodes
            left = chart.joins[link, 0] * labels + label
            for other in range(labels):
                right = chart.joins[link, 1] * labels + other
                add_edge(graph, left, right, best[left] + best[right], field.tables[link, label, other], 0, 0, NONE)
        at = next_node(graph, best)
