"""The best output for each value of the loss, for any decoder that is a dynamic program.

An output is a set of *pieces*: aligned columns, rules over spans, arcs. Against the true output it has *hits*,
which it shares with it, and *extras*, which count against it. Its *tally* is one integer that fixes its loss:
`stride · misses + extras`, where the misses are the true items less the hits.

A decoder fills its chart under scores to which prices for misses and extras are added. It then walks down from
the root, and `offer`s every edge into each node that `next_node` names. Either the best edge of each node is
kept, which is the usual backtrace; or every edge is that lies on an output above a threshold. On that pruned
forest, `fill_items` runs the program once more with the tally added to its state.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled

NONE = -1
"""In place of an edge's tail or piece, where it has none."""

_STEPS_PER_ITEM = 32

Records = NDArray[np.void]


def records(count: int, floats: str, ints: str) -> Records:
    """An array of records with the fields named. A kernel can change one of them in place, unlike a tuple."""
    return np.empty(count, _record_type(floats, ints))


@cache
def _record_type(floats: str, ints: str) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in floats.split()] + [(name, np.int64) for name in ints.split()])


class Forest(NamedTuple):
    """Nodes and edges in the order of the walk, so a node comes before its tails."""

    state: Any
    """The prices; `stride` and `truths`, the number of true items; `threshold`, which is +∞ for a backtrace."""

    nodes: Records
    """`outside` is the best score of the rest of an output. A node's edges, and its items, lie together."""

    edges: Records
    tails: Ints
    """Two for each edge: the decoder's numbers for them until they are visited, and then their places in `nodes`."""

    waiting: Ints
    """A heap of places in `tails`, with the highest node first."""

    items: Records
    """The best derivation of one node with one tally: an edge, and an item for each of its tails."""

    item_of: Ints
    """For each tally, the latest item that has it."""


def make_forest(edges: int, tallies: int) -> Forest:
    """Room for so many edges and as many nodes, and for tallies below `tallies`."""
    state = records(1, "miss_price extra_price threshold", "stride truths nodes edges waiting overflowed")
    return Forest(
        state[0],
        records(edges + 2, "outside", "first_edge first_item end_item"),
        records(edges + 1, "score through", "tally piece"),
        np.empty(2 * edges + 2, np.int64),
        np.empty(2 * edges + 2, np.int64),
        records(2 * edges + 1, "score", "tally edge left right"),
        np.zeros(tallies, np.int64),
    )


@compiled
def price(forest: Forest, hits: int, extras: int) -> float:
    """What a piece's hits and extras add to its score."""
    return forest.state.extra_price * extras - forest.state.miss_price * hits


@compiled
def first_node(forest: Forest, root: int) -> int:
    """Begin a walk. A decoder numbers its nodes so that each is higher than the tails of its edges."""
    state = forest.state
    state.nodes, state.edges, state.waiting, state.overflowed = 1, 0, 0, 0
    forest.nodes[0].outside, forest.nodes[0].first_edge = 0.0, 0
    return root


@compiled
def offer(
    forest: Forest, left: int, right: int, inside: float, score: float, hits: int, extras: int, piece: int
) -> None:
    """Offer an edge into the current node. `inside` adds up the chart at its tails, and `score` lacks the price."""
    state, node = forest.state, forest.nodes[forest.state.nodes - 1]
    score += price(forest, hits, extras)
    through, at = node.outside + score + inside, state.edges
    if state.threshold < np.inf:
        if through <= state.threshold:
            return
    elif at > node.first_edge:
        at -= 1
        if through <= forest.edges[at].through:
            return
    elif through == -np.inf:
        return
    if at + 1 == len(forest.edges):
        state.overflowed = 1
        return
    edge = forest.edges[at]
    edge.score, edge.through, edge.tally, edge.piece = score, through, extras - state.stride * hits, piece
    forest.tails[2 * at], forest.tails[2 * at + 1] = left, right
    state.edges = at + 1


@compiled
def next_node(forest: Forest, chart_at: Any) -> int:
    """The next node that a kept edge leads to, or NONE. `chart_at` holds the chart's score for each node."""
    state, tails = forest.state, forest.tails
    for place in range(2 * forest.nodes[state.nodes - 1].first_edge, 2 * state.edges):
        if tails[place] != NONE:
            _push(forest, place)
    node = forest.nodes[state.nodes]
    node.first_edge = state.edges
    if state.nodes + 1 == len(forest.nodes):
        state.overflowed = 1
    if state.waiting == 0 or state.overflowed:
        return NONE
    number, through = tails[forest.waiting[0]], -np.inf
    while state.waiting and tails[forest.waiting[0]] == number:
        place = _pop(forest)
        tails[place], through = state.nodes, max(through, forest.edges[place // 2].through)
    node.outside = through - chart_at[number]
    state.nodes += 1
    return number


@compiled
def _push(forest: Forest, place: int) -> None:
    heap, tails, at = forest.waiting, forest.tails, forest.state.waiting
    while at and tails[heap[(at - 1) // 2]] < tails[place]:
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at] = place
    forest.state.waiting += 1


@compiled
def _pop(forest: Forest) -> int:
    forest.state.waiting -= 1
    heap, tails, size = forest.waiting, forest.tails, forest.state.waiting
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
def fill_items(forest: Forest) -> bool:
    """Give each node its best derivation for each tally, and return whether there was room and time for all."""
    state, items = forest.state, forest.items
    if state.overflowed:
        return False
    # Item 0 stands for a tail that an edge lacks.
    items[0].score, items[0].tally = 0.0, 0
    end, steps, all_missed = 1, _STEPS_PER_ITEM * len(items), state.stride * state.truths
    for index in range(state.nodes - 1, -1, -1):
        node = forest.nodes[index]
        node.first_item = end
        floor = state.threshold - node.outside if state.threshold < np.inf else -np.inf
        for at in range(node.first_edge, forest.nodes[index + 1].first_edge):
            edge = forest.edges[at]
            lefts, rights = _items_of(forest, forest.tails[2 * at]), _items_of(forest, forest.tails[2 * at + 1])
            steps -= len(lefts) * len(rights)
            for left in lefts:
                for right in rights:
                    score = edge.score + items[left].score + items[right].score
                    if score <= floor:
                        continue
                    tally = edge.tally + items[left].tally + items[right].tally
                    slot = forest.item_of[all_missed + tally]
                    if not (node.first_item <= slot < end and items[slot].tally == tally):
                        if end == len(items):
                            return False
                        slot, end = end, end + 1
                        forest.item_of[all_missed + tally] = slot
                    elif score <= items[slot].score:
                        continue
                    item = items[slot]
                    item.score, item.tally, item.edge, item.left, item.right = score, tally, at, left, right
            if steps < 0:
                return False
        node.end_item = end
    return True


@compiled
def _items_of(forest: Forest, tail: int) -> range:
    return range(1) if tail == NONE else range(forest.nodes[tail].first_item, forest.nodes[tail].end_item)


@compiled
def write_pieces(forest: Forest, item: int, pieces: Ints) -> int:
    """Write the pieces of an item's derivation, in no particular order, and return how many."""
    stack, depth, count = forest.waiting, 1, 0
    stack[0] = item
    while depth:
        depth -= 1
        top = forest.items[stack[depth]]
        if forest.edges[top.edge].piece != NONE:
            pieces[count], count = forest.edges[top.edge].piece, count + 1
        for tail in (top.left, top.right):
            if tail:
                stack[depth], depth = tail, depth + 1
    return count
