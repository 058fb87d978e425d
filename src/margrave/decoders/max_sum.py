"""The best derivations of a hypergraph: the max-sum pass, the outside pass, and the k best.

Every edge here has two tails, and parts are leaves of the graph. The *chart* has a score for each: first a zero, which
stands for a tail that an edge lacks; then the parts; and then the nodes, each after the tails of its edges.
"""

import heapq
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.pruning import PrunedGraph, add_edge, first_node, least_kept, loss_bonus, next_node
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import larger
from margrave.runtime.records import NONE

Places = NDArray[np.uint32]


class BinaryGraph(NamedTuple):
    """Node k is at `leaves + k` in the chart, and has the edges `starts[k]:starts[k + 1]`. The last node is the root.

    `left` and `right` are the places of an edge's tails. If either is a part, `right` is one.
    """

    leaves: int
    starts: Places
    left: Places
    right: Places

    @property
    def size(self) -> int:
        """The length of the chart."""
        return self.leaves + len(self.starts) - 1


@compiled
def fill_chart(graph: BinaryGraph, chart: Floats, edge_score: float) -> None:
    """Set each node's best score from those of the leaves. Every edge adds `edge_score`."""
    one, two, left, right = np.uint64(1), np.uint64(2), graph.left, graph.right
    for node in range(len(graph.starts) - 1):
        edge, end = np.uint64(graph.starts[node]), np.uint64(graph.starts[node + 1])
        # With two maxima, one comparison need not wait for the one before.
        even = odd = -np.inf
        while edge + one < end:
            even = larger(chart[left[edge]] + chart[right[edge]], even)
            odd = larger(chart[left[edge + one]] + chart[right[edge + one]], odd)
            edge += two
        if edge < end:
            even = larger(chart[left[edge]] + chart[right[edge]], even)
        chart[graph.leaves + node] = larger(even, odd) + edge_score


@compiled
def decode(graph: BinaryGraph, scores: Floats, gains: Floats, chart: Floats, pruned: PrunedGraph) -> None:
    """Fill the chart, and walk down its edges. A part's gain is its cost if it is false, and less its cost if true."""
    if pruned.state.must_fill:
        chart[0] = 0.0
        for part in range(len(scores)):
            chart[part + 1] = scores[part] + loss_bonus(pruned, larger(-gains[part], 0.0), larger(gains[part], 0.0))
        fill_chart(graph, chart, 0.0)
    node = first_node(pruned, graph.leaves + len(graph.starts) - 2)
    while node != NONE:
        if node < graph.leaves:
            _add_part(pruned, NONE, 0.0, node - 1, scores, gains)
        else:
            _add_edges(graph, node, scores, gains, chart, pruned)
        node = next_node(pruned, chart)


@compiled
def _add_edges(
    graph: BinaryGraph, node: int, scores: Floats, gains: Floats, chart: Floats, pruned: PrunedGraph
) -> None:
    least = least_kept(pruned, chart[node])
    for edge in range(graph.starts[node - graph.leaves], graph.starts[node - graph.leaves + 1]):
        inside = chart[graph.left[edge]] + chart[graph.right[edge]]
        if inside < least:
            continue
        left, right = signed(graph.left[edge]), signed(graph.right[edge])
        if 0 < right < graph.leaves:
            _add_part(pruned, left if left else NONE, chart[left], right - 1, scores, gains)
        else:
            add_edge(pruned, left if left else NONE, right if right else NONE, inside, 0.0, 0.0, 0.0, NONE)
        if pruned.state.threshold == np.inf:
            return


@compiled
def _add_part(pruned: PrunedGraph, tail: int, inside: float, part: int, scores: Floats, gains: Floats) -> None:
    add_edge(pruned, tail, NONE, inside, scores[part], larger(-gains[part], 0.0), larger(gains[part], 0.0), part)


def inside_scores(graph: BinaryGraph, scores: Floats, edge_score: float = 0.0) -> Floats:
    """Return the filled chart for these scores of the parts."""
    chart = np.zeros(graph.size)
    chart[1 : graph.leaves] = scores
    fill_chart(graph, chart, edge_score)
    return chart


def max_marginals(graph: BinaryGraph, scores: Floats) -> Floats:
    """Return, for each part, the best score of a derivation that has it, or −∞ if none has."""
    chart, outside = inside_scores(graph, scores), np.full(graph.size, -np.inf)
    outside[-1] = 0.0
    _fill_outside(graph, chart, outside)
    return outside[1 : graph.leaves] + scores


@compiled
def _fill_outside(graph: BinaryGraph, chart: Floats, outside: Floats) -> None:
    for node in range(len(graph.starts) - 2, -1, -1):
        rest = outside[graph.leaves + node]
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            left, right = graph.left[edge], graph.right[edge]
            outside[left] = larger(rest + chart[right], outside[left])
            outside[right] = larger(rest + chart[left], outside[right])


def best_derivations(graph: BinaryGraph, scores: Floats) -> Iterator[Ints]:
    """Yield the parts of every derivation, the best first.

    A derivation's *regret* is how far it falls below the best one, and is the sum of the regrets of its edges within
    their nodes. So a derivation is finished by best edges, and at each node the next best edge is put in a queue.
    """
    chart, ties = inside_scores(graph, scores), count()

    @cache
    def ranked(node: int) -> list[tuple[float, int, int]]:
        edges = slice(*graph.starts[node - graph.leaves :][:2])
        left, right = graph.left[edges], graph.right[edges]
        regrets = chart[node] - (chart[left] + chart[right])
        order = np.argsort(regrets, kind="stable")[: np.count_nonzero(regrets < np.inf)]
        return list(zip(regrets[order].tolist(), left[order].tolist(), right[order].tolist(), strict=True))

    # The nodes still to be derived, and the parts so far, are linked lists that entries of the queue share.
    queue: list[tuple[float, int, int, Any, Any]] = [(0.0, next(ties), 0, (graph.size - 1, None), None)]
    while queue and chart[-1] > -np.inf:
        regret, _, rank, pending, parts = heapq.heappop(queue)
        while pending:
            node, rest = pending
            if node < graph.leaves:
                pending, parts = rest, (node - 1, parts) if node else parts
                continue
            (own, left, right), *runner_up = ranked(node)[rank : rank + 2]
            for other, _, _ in runner_up:
                heapq.heappush(queue, (regret - own + other, next(ties), rank + 1, pending, parts))
            pending, rank = (left, (right, rest)), 0
        listed = []
        while parts:
            part, parts = parts
            listed.append(part)
        yield np.array(listed, np.int64)


def sort_graph(leaves: int, root: int, nodes: int, heads: Ints, left: Ints, right: Ints) -> BinaryGraph | int:
    """Return the graph of the edges that the root can reach or, if they have a cycle, the number of a node on it.

    `root` and `heads` count nodes from 0. The tails are places in a chart that has the nodes in that order.
    """
    order = np.argsort(heads, kind="stable")
    starts, tails = np.searchsorted(heads[order], np.arange(nodes + 1)), np.column_stack([left, right])[order].ravel()
    places, stack = np.full(nodes, NONE), np.empty((nodes, 2), np.int64)
    if (on_cycle := _number_depth_first(root, 2 * starts, tails - leaves, stack, places)) != NONE:
        return on_cycle
    reached = np.flatnonzero(places[heads] >= 0)
    reached = reached[np.argsort(places[heads[reached]], kind="stable")]
    renumbered = np.append(np.arange(leaves), leaves + places).astype(np.uint32)
    one, other = renumbered[left[reached]], renumbered[right[reached]]
    high, low = np.maximum(one, other), np.minimum(one, other)
    lone_part = (low == 0) & (high < leaves)
    firsts = np.searchsorted(places[heads[reached]], np.arange(places[root] + 2)).astype(np.uint32)
    return BinaryGraph(leaves, firsts, np.where(lone_part, low, high), np.where(lone_part, high, low))


@compiled
def _number_depth_first(root: int, starts: Ints, tails: Ints, stack: Ints, places: Ints) -> int:
    """Number the nodes below the root so that tails come first, and return a node that is its own tail, or NONE."""
    opened, depth, numbered = NONE - 1, 1, 0
    stack[0, 0], stack[0, 1], places[root] = root, starts[root], opened
    while depth:
        node, at = stack[depth - 1, 0], stack[depth - 1, 1]
        if at == starts[node + 1]:
            places[node], numbered, depth = numbered, numbered + 1, depth - 1
            continue
        tail, stack[depth - 1, 1] = tails[at], at + 1
        if tail >= 0 and places[tail] == opened:
            return tail
        if tail >= 0 and places[tail] == NONE:
            stack[depth, 0], stack[depth, 1], places[tail], depth = tail, starts[tail], opened, depth + 1
    return NONE
