"""Turning the edges that users give into the links that graph decoders take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Ints
from margrave.runtime.lazy_scipy import sparse


class Topology(NamedTuple):
    """The links of several graphs, end to end. Edges between the same two nodes share a link.

    The links of a forest make one tree, in the order that `decoders.max_product` needs. Those that join its components
    have no edge.
    """

    links: Ints
    link_starts: Ints
    forests: NDArray[np.bool]
    """For each graph, whether it has no cycle."""

    arcs: Ints
    """For each edge, twice the number of its link within its graph, plus 1 if it runs against the link."""


def make_topology(node_starts: Ints, edges: Ints) -> Topology:
    """Return the links of several graphs. `edges` is (edges, 2), with the nodes of all graphs numbered in one run."""
    from scipy.sparse import csgraph

    nodes, sizes = int(node_starts[-1]), np.diff(node_starts)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    distinct, pair_of_edge = np.unique(_keys(edges, nodes), return_inverse=True)
    pairs = np.column_stack(np.divmod(distinct, max(nodes, 1)))
    components = csgraph.connected_components(_adjacency(pairs, nodes + 1), directed=False)[1][:nodes]
    leaders = np.unique(components, return_index=True)[1]
    forests = np.bincount(owners[np.append(pairs[:, 0], leaders)], minlength=len(sizes)) == sizes

    # One walk covers every forest, from an extra node that is joined to the first node of each.
    leaders, in_forest = leaders[forests[owners[leaders]]], forests[owners[pairs[:, 0]]]
    firsts = node_starts[owners[leaders]]
    joins = np.column_stack([np.where(leaders == firsts, nodes, firsts), leaders])
    walked = _adjacency(np.vstack([pairs[in_forest], joins]), nodes + 1)
    order, parents = csgraph.breadth_first_order(walked, nodes, directed=False)
    children = order[:0:-1][parents[order[:0:-1]] != nodes]

    links = np.vstack([np.column_stack([parents[children], children]), pairs[~in_forest]]).astype(np.int64)
    links = links[np.argsort(owners[links[:, 0]], kind="stable")]
    link_owners = owners[links[:, 0]]
    link_starts, keys = np.searchsorted(link_owners, np.arange(len(node_starts))), _keys(links, nodes)
    by_key = np.argsort(keys)
    found = by_key[np.searchsorted(keys[by_key], distinct)][pair_of_edge]
    arcs = 2 * (found - link_starts[link_owners[found]]) + (edges[:, 0] != links[found, 0])
    return Topology(links - node_starts[link_owners, None], link_starts, forests, arcs)


def tree_topology(nodes: int, edges: Ints) -> Topology:
    """Return what `make_topology` does for one tree, without SciPy. Raise ValueError unless the edges are a tree."""
    neighbours: list[list[tuple[bool, int, int]]] = [[] for _ in range(nodes)]
    for edge, (one, other) in enumerate(edges.tolist()):
        neighbours[one].append((other < one, other, edge))
        neighbours[other].append((one < other, one, edge))
    walked, seen = [(0, 0, 0)], {0}
    for _, parent, _ in walked:  # The list grows, so this is a breadth-first walk.
        for _, child, edge in sorted(neighbours[parent]):
            if child not in seen:
                walked.append((parent, child, edge))
                seen.add(child)
    if not len(walked) == nodes == len(edges) + 1:
        raise ValueError("the edges are not a tree")
    links = np.array(walked[:0:-1], np.int64).reshape(-1, 3)
    found = np.argsort(links[:, 2])
    arcs = 2 * found + (edges[:, 0] != links[found, 0])
    return Topology(links[:, :2].copy(), np.array([0, len(links)]), np.ones(1, bool), arcs)


def _keys(edges: Ints, nodes: int) -> Ints:
    return np.minimum(*edges.T) * nodes + np.maximum(*edges.T)


def _adjacency(pairs: Ints, nodes: int) -> Any:
    return sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T.astype(np.int32))), shape=(nodes, nodes))
