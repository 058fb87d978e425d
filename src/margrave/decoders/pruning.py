"""The best output for each value of the loss, for any decoder that is a dynamic program over a hypergraph.

Against the true output, a part is a *true positive* or a *false positive*, each with an amount: 1 where parts are
counted, or the part's cost. An output's *loss count* is `stride · missed + false positives`, where `missed` is the true
amount less the true positives. With a stride of 1 that is the loss itself, and with a larger one it keeps both numbers.

A decoder fills its chart under scores to which *multipliers* for the two amounts are added. It then walks down from
the root, and calls `add_edge` for each edge into each node that `next_node` names. Either the best edge of each node
is kept, which is the usual backtrace; or every edge is kept that lies on an output above a threshold. On that pruned
hypergraph, `fill_items` runs the program once more, with the loss count added to its state.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE, Records, records

_STEPS_PER_ITEM = 32


class PrunedGraph(NamedTuple):
    """The nodes and edges that a walk has kept, in its order, so that a node comes before its tails."""

    state: Any
    """The settings of a walk, and its counters.

    `threshold` is +∞ for a backtrace. `must_fill` is 0 where the decoder's chart already has the present multipliers.
    `budget` is the most edges to keep. `resolution` times a loss count is a whole number, where the costs allow that.
    """

    nodes: Records
    """`outside` is the best score of the rest of an output. A node's edges lie together, and so do its items."""

    edges: Records
    tails: Ints
    """Two for each edge: the decoder's numbers for them until they are visited, and then their places in `nodes`."""

    waiting: Ints
    """A heap of places in `tails`, with the highest node first."""

    items: Records
    """An item is the best derivation of one node with one loss count: an edge, and an item for each of its tails."""

    item_of: Ints
    """A hash table that gives, for a loss count, the latest item that may have it."""


def make_pruned_graph(edges: int, counts: int) -> PrunedGraph:
    """Return space for so many edges and as many nodes, and for about so many different loss counts."""
    state = records(
        1,
        "miss_multiplier false_multiplier threshold stride true_amount resolution",
        "must_fill budget nodes edges waiting overflowed",
    )
    return PrunedGraph(
        state[0],
        records(edges + 2, "outside", "first_edge first_item end_item"),
        records(edges + 1, "score through count", "part"),
        np.empty(2 * edges + 2, np.int64),
        np.empty(2 * edges + 2, np.int64),
        records(2 * edges + 1, "score count", "edge left right"),
        np.zeros(1 << counts.bit_length(), np.int64),
    )


@compiled
def loss_bonus(graph: PrunedGraph, true_positives: float, false_positives: float) -> float:
    """Return what the multipliers add to the score of a part."""
    return graph.state.false_multiplier * false_positives - graph.state.miss_multiplier * true_positives


@compiled
def first_node(graph: PrunedGraph, root: int) -> int:
    """Begin a walk at the root. A decoder numbers its nodes so that each is higher than the tails of its edges."""
    state = graph.state
    state.nodes, state.edges, state.waiting, state.overflowed = 1, 0, 0, 0
    graph.nodes[0].outside, graph.nodes[0].first_edge = 0.0, 0
    return root


@compiled
def least_kept(graph: PrunedGraph, best: float) -> float:
    """Return the least score, tails included, of a useful edge into the current node, whose own score is `best`."""
    state = graph.state
    return best if state.threshold == np.inf else state.threshold - graph.nodes[state.nodes - 1].outside


@compiled
def add_edge(
    graph: PrunedGraph,
    left: int,
    right: int,
    inside: float,
    score: float,
    true_positives: float,
    false_positives: float,
    part: int,
) -> None:
    """Keep an edge into the current node, if it is good enough.

    `inside` adds up the chart at the two tails, and `score` is that of the part without its bonus. Any of `left`,
    `right` and `part` may be NONE.
    """
    state, node = graph.state, graph.nodes[graph.state.nodes - 1]
    score += loss_bonus(graph, true_positives, false_positives)
    through, at = node.outside + score + inside, state.edges
    if state.threshold < np.inf:
        if through <= state.threshold:
            return
    elif at > node.first_edge:
        at -= 1
        if through <= graph.edges[at].through:
            return
    elif through == -np.inf:
        return
    if at == state.budget:
        state.overflowed = 1
        return
    edge = graph.edges[at]
    edge.score, edge.through, edge.part = score, through, part
    edge.count = false_positives - state.stride * true_positives
    graph.tails[2 * at], graph.tails[2 * at + 1] = left, right
    state.edges = at + 1


@compiled
def next_node(graph: PrunedGraph, chart: Any) -> int:
    """Return the next node that a kept edge leads to, or NONE. `chart` holds the best score of each node."""
    state, tails = graph.state, graph.tails
    for place in range(2 * graph.nodes[state.nodes - 1].first_edge, 2 * state.edges):
        if tails[place] != NONE:
            _push(graph, place)
    node = graph.nodes[state.nodes]
    node.first_edge = state.edges
    if state.nodes + 1 == len(graph.nodes):
        state.overflowed = 1
    if state.waiting == 0 or state.overflowed:
        return NONE
    number, through = tails[graph.waiting[0]], -np.inf
    while state.waiting and tails[graph.waiting[0]] == number:
        place = _pop(graph)
        tails[place], through = state.nodes, max(through, graph.edges[place // 2].through)
    node.outside = through - chart[number]
    state.nodes += 1
    return number


@compiled
def _push(graph: PrunedGraph, place: int) -> None:
    heap, tails, at = graph.waiting, graph.tails, graph.state.waiting
    while at and tails[heap[(at - 1) // 2]] < tails[place]:
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at] = place
    graph.state.waiting += 1


@compiled
def _pop(graph: PrunedGraph) -> int:
    graph.state.waiting -= 1
    heap, tails, size = graph.waiting, graph.tails, graph.state.waiting
    top, last, at = heap[0], heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and tails[heap[child + 1]] > tails[heap[child]]:
            child += 1
        if tails[heap[child]] <= tails[last]:
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return top


@compiled
def fill_items(graph: PrunedGraph, additive: bool) -> bool:
    """Give each node its best derivation for each loss count, and return whether that kept within the budget.

    Where the loss is `additive`, a derivation is dropped if another has as much loss and as high a score.
    """
    state, items = graph.state, graph.items
    if state.overflowed:
        return False
    # Item 0 stands for a tail that an edge lacks.
    items[0].score, items[0].count = 0.0, 0.0
    end, most, mask = 1, 2 * state.budget + 1, len(graph.item_of) - 1
    steps = _STEPS_PER_ITEM * most
    for index in range(state.nodes - 1, -1, -1):
        node = graph.nodes[index]
        node.first_item = end
        floor = state.threshold - node.outside if state.threshold < np.inf else -np.inf
        for at in range(node.first_edge, graph.nodes[index + 1].first_edge):
            edge = graph.edges[at]
            lefts, rights = _items_of(graph, graph.tails[2 * at]), _items_of(graph, graph.tails[2 * at + 1])
            steps -= len(lefts) * len(rights)
            for left in lefts:
                for right in rights:
                    score = edge.score + items[left].score + items[right].score
                    if score <= floor:
                        continue
                    count = edge.count + items[left].count + items[right].count
                    key = int(count * state.resolution) & mask
                    slot = graph.item_of[key]
                    if not (node.first_item <= slot < end and items[slot].count == count):
                        if end == most:
                            return False
                        slot, end = end, end + 1
                        graph.item_of[key] = slot
                    elif score <= items[slot].score:
                        continue
                    item = items[slot]
                    item.score, item.count, item.edge, item.left, item.right = score, count, at, left, right
            if steps < 0:
                return False
        if additive and end - node.first_item > 1:
            end, moves = _keep_undominated(graph, node.first_item, end)
            steps -= moves
        node.end_item = end
    return True


@compiled
def _items_of(graph: PrunedGraph, tail: int) -> range:
    return range(1) if tail == NONE else range(graph.nodes[tail].first_item, graph.nodes[tail].end_item)


@compiled
def _keep_undominated(graph: PrunedGraph, first: int, end: int) -> tuple[int, int]:
    """Leave a run of items in order of falling loss and rising score. Return its new end, and the work that it took."""
    items, multiplier, kept, moves = graph.items, graph.state.false_multiplier, first + 1, 0
    for source in range(first + 1, end):
        item = items[source]
        score, count, edge, left, right = item.score, item.count, item.edge, item.left, item.right
        plain, place = score - multiplier * count, kept
        while place > first and items[place - 1].count < count:
            place -= 1
        if place > first and items[place - 1].score - multiplier * items[place - 1].count >= plain:
            continue
        place -= place > first and items[place - 1].count == count
        beaten = place
        while beaten < kept and items[beaten].score - multiplier * items[beaten].count <= plain:
            beaten += 1
        moves, shift = moves + kept - place, place + 1 - beaten
        for at in range(kept - 1, beaten - 1, -1) if shift > 0 else range(beaten, kept, 1):
            items[at + shift] = items[at]
        item, kept = items[place], kept + shift
        item.score, item.count, item.edge, item.left, item.right = score, count, edge, left, right
    return kept, moves


@compiled
def write_parts(graph: PrunedGraph, item: int, parts: Ints) -> int:
    """Write the parts of an item's derivation, in no particular order, and return how many there are."""
    stack, depth, count = graph.waiting, 1, 0
    stack[0] = item
    while depth:
        depth -= 1
        top = graph.items[stack[depth]]
        if graph.edges[top.edge].part != NONE:
            parts[count], count = graph.edges[top.edge].part, count + 1
        for tail in (top.left, top.right):
            if tail:
                stack[depth], depth = tail, depth + 1
    return count
