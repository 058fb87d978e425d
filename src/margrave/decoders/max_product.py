"""Max-product on trees, as a decoder of pieces. A piece is node·labels + label.

The fields' links are (parent, child), with those below a node before the one above it. The chart has a row for each
node alone, and then for each link: the parent's subtree as far as it is joined, with that child's added.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.fields import Field, Fields, field_score
from margrave.decoders.forest import NONE, Forest, first_node, next_node, offer, price
from margrave.decoders.violation import PREDICTION, Search, begin, review
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled


class Chart(NamedTuple):
    """Buffers. `best` is flat, (rows, labels) and then the root."""

    best: Floats
    latest: Ints
    """For each node, the row with the most of its subtree."""

    joins: Ints
    """For each link, the rows of the parent and of the child that it joins."""


def make_chart(nodes: int, labels: int) -> Chart:
    """Room for a tree of so many nodes."""
    return Chart(np.empty(2 * nodes * labels), np.empty(nodes, np.int64), np.empty((nodes, 2), np.int64))


@compiled
def search_trees(fields: Fields, gold: Ints, chart: Chart, search: Search, labels: Ints) -> None:
    """Run a job for each tree, and write its result over `labels`, which begins as a copy of `gold`."""
    joined, width = fields.joined, fields.joined.unary.shape[1]
    for index, job in enumerate(search.jobs):
        nodes = slice(fields.node_starts[index], fields.node_starts[index + 1])
        links = slice(fields.link_starts[index], fields.link_starts[index + 1])
        field, truth = Field(joined.unary[nodes], joined.links[links], joined.tables[links]), gold[nodes]
        if search.aim != PREDICTION:
            job.gold_score = field_score(field, truth)
        begin(search, index)
        while search.state.busy and len(truth):
            _fill(field, truth, search.f1, chart, search.forest)
            _offer_edges(field, truth, search.f1, chart, search.forest)
            review(search)
        for piece in search.pieces[job.first : job.first + max(job.count, 0)]:
            labels[nodes.start + piece // width] = piece % width


@compiled
def _counts(true: int, label: int, f1: bool) -> tuple[int, int]:
    """A node's hits and extras. F1 counts the nodes with label 1."""
    return (true & label, (1 - true) & label) if f1 else (int(true == label), 0)


@compiled
def _fill(field: Field, gold: Ints, f1: bool, chart: Chart, forest: Forest) -> None:
    (nodes, labels), best = field.unary.shape, chart.best
    for node in range(nodes):
        chart.latest[node] = node
        for label in range(labels):
            hits, extras = _counts(gold[node], label, f1)
            best[node * labels + label] = field.unary[node, label] + price(forest, hits, extras)
    for link in range(nodes - 1):
        above, below = chart.latest[field.links[link, 0]], chart.latest[field.links[link, 1]]
        chart.joins[link, 0], chart.joins[link, 1], chart.latest[field.links[link, 0]] = above, below, nodes + link
        for label in range(labels):
            message = -np.inf
            for other in range(labels):
                message = max(message, field.tables[link, label, other] + best[below * labels + other])
            best[(nodes + link) * labels + label] = best[above * labels + label] + message


@compiled
def _offer_edges(field: Field, gold: Ints, f1: bool, chart: Chart, forest: Forest) -> None:
    (nodes, labels), best = field.unary.shape, chart.best
    root = first_node(forest, (2 * nodes - 1) * labels)
    for tail in range(root - labels, root):
        offer(forest, tail, NONE, best[tail], 0.0, 0, 0, NONE)
    at = next_node(forest, best)
    while at != NONE:
        row, label = divmod(at, labels)
        if row < nodes:
            hits, extras = _counts(gold[row], label, f1)
            offer(forest, NONE, NONE, 0.0, field.unary[row, label], hits, extras, at)
        else:
            link = row - nodes
            left = chart.joins[link, 0] * labels + label
            for other in range(labels):
                right = chart.joins[link, 1] * labels + other
                offer(forest, left, right, best[left] + best[right], field.tables[link, label, other], 0, 0, NONE)
        at = next_node(forest, best)
