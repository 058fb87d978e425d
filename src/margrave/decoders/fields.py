"""Pairwise fields: a score for each node's label, and for the two labels at the ends of each link."""

from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, inlined

END = -1


class Field(NamedTuple):
    """A pairwise field, in which no two links join the same nodes.

    `unary` is (nodes, labels), `links` is (links, 2), and `tables` is (links, first's label, second's label).
    """

    unary: Floats
    links: Ints
    tables: Floats


class Fields(NamedTuple):
    """Several fields end to end. Each numbers its own nodes from 0."""

    joined: Field
    node_starts: Ints
    link_starts: Ints

    def one(self, index: int) -> Field:
        """Return the field with this index, as views of the joined arrays."""
        nodes, links = (slice(*starts[index : index + 2]) for starts in (self.node_starts, self.link_starts))
        return Field(self.joined.unary[nodes], self.joined.links[links], self.joined.tables[links])


class Arcs(NamedTuple):
    """The directed arcs of a field's links, as adjacency lists.

    Link j is the arc 2j out of its first node, and 2j + 1 out of its second. So `arc ^ 1` runs the other way.

    The arcs out of a node are a list that begins at `first[node]`, goes on at `following[arc]`, and stops at END.
    """

    first: Ints
    following: Ints
    heads: Ints


def make_arcs(nodes: int, links: Ints) -> Arcs:
    """Return the two arcs of each link, in a graph of `nodes` nodes."""
    arcs = Arcs(np.full(nodes, END), np.empty(links.size, np.int64), links[:, ::-1].flatten())
    _thread(arcs)
    return arcs


@compiled
def _thread(arcs: Arcs) -> None:
    for arc in range(len(arcs.heads) - 1, -1, -1):
        tail = arcs.heads[arc ^ 1]
        arcs.following[arc], arcs.first[tail] = arcs.first[tail], arc


@inlined
def arc_score(field: Field, arc: int, at_tail: int, at_head: int) -> float:
    """Return the score of an arc's link, with these labels at its ends."""
    return field.tables[arc >> 1, at_head, at_tail] if arc & 1 else field.tables[arc >> 1, at_tail, at_head]


@compiled
def field_score(field: Field, labels: Ints) -> float:
    """Return the score of a labelling."""
    total = 0.0
    for node in range(len(labels)):
        total += field.unary[node, labels[node]]
    for link in range(len(field.links)):
        total += field.tables[link, labels[field.links[link, 0]], labels[field.links[link, 1]]]
    return total
