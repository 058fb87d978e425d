"""Maximum flow with real capacities (Boykov and Kolmogorov 2004), and the best labelling with two labels from it.

A tree grows from the source and one from the sink. Where they touch, flow is pushed along the path. The nodes that
this cuts off, the orphans, look for new parents, so neither tree is ever built again.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.fields import END, Arcs, Field
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled

_TERMINAL, _ORPHAN = -2, -3
_FAR = 2**62


class _Queue(NamedTuple):
    """A circular queue that holds each node at most once. `ends` counts the nodes taken out and those put in."""

    ring: Ints
    holds: Ints
    ends: Ints


class _Network(NamedTuple):
    arcs: Arcs
    capacity: Floats
    surplus: Floats
    side: Ints
    """The tree of each node: 1 for the source's, −1 for the sink's, and 0 for neither."""

    parent: Ints
    """The arc from a node to its parent."""

    checked: Ints
    depth: Ints
    """A node's distance from its terminal, as it was after push number `checked`."""

    active: _Queue
    orphans: _Queue


def max_flow(arcs: Arcs, capacity: Floats, surplus: Floats) -> Ints:
    """Push a maximum flow, and return 1 for each node that the source can still reach, and 0 for the others.

    `capacity` has an entry for each arc. `surplus` is each node's capacity from the source or, if negative, to the
    sink. Both are overwritten with the residual capacities.
    """
    side, parent, checked, depth, *rings = np.zeros((8, len(surplus)), np.int64)
    active, orphans = (_Queue(rings[at], rings[at + 1], np.zeros(2, np.int64)) for at in (0, 2))
    _saturate(_Network(arcs, capacity, surplus, side, parent, checked, depth, active, orphans))
    return (side > 0).astype(np.int64)


def attraction(tables: Floats) -> Floats:
    """Return how much each link prefers two equal labels. A graph cut needs none of these to be negative."""
    return (tables[:, 0, 0] - tables[:, 0, 1]) + (tables[:, 1, 1] - tables[:, 1, 0])


def best_cut(field: Field, arcs: Arcs) -> Ints:
    """Return the best labelling of a field with two labels and no negative `attraction` (Kolmogorov and Zabih 2004)."""
    tables, nodes, half = field.tables, len(field.unary), 0.5 * attraction(field.tables)
    # A table is a gain for label 1 at each end, less half its attraction if the two labels differ.
    gains = np.column_stack([tables[:, 1, 0], tables[:, 0, 1]]) + (half - tables[:, 0, 0])[:, None]
    surplus = field.unary[:, 1] - field.unary[:, 0] + np.bincount(field.links.ravel(), gains.ravel(), nodes)
    return max_flow(arcs, np.repeat(half, 2), surplus)


@compiled
def _put(queue: _Queue, node: int) -> None:
    if not queue.holds[node]:
        queue.ring[queue.ends[1] % len(queue.ring)], queue.holds[node] = node, 1
        queue.ends[1] += 1


@compiled
def _front(queue: _Queue) -> int:
    return queue.ring[queue.ends[0] % len(queue.ring)] if queue.ends[0] < queue.ends[1] else END


@compiled
def _drop_front(queue: _Queue) -> None:
    queue.holds[_front(queue)] = 0
    queue.ends[0] += 1


@compiled
def _with_flow(arc: int, side: int) -> int:
    """Return the arc that carries flow in the tree `side`: `arc`, which runs from parent to child, or its reverse."""
    return arc if side > 0 else arc ^ 1


@compiled
def _saturate(net: _Network) -> None:
    for node, surplus in enumerate(net.surplus):
        if surplus != 0.0:
            net.side[node], net.parent[node], net.depth[node] = 1 if surplus > 0.0 else -1, _TERMINAL, 1
            _put(net.active, node)
    pushes = 0
    while _front(net.active) != END:
        bridge = _grow(net, _front(net.active))
        if bridge == END:
            _drop_front(net.active)
            continue
        pushes += 1
        _push(net, bridge)
        while _front(net.orphans) != END:
            orphan = _front(net.orphans)
            _drop_front(net.orphans)
            _adopt(net, orphan, pushes)


@compiled
def _grow(net: _Network, node: int) -> int:
    """Add a node's free neighbours to its tree, and return an arc from the source's tree to the sink's, or END."""
    side, arc = net.side[node], net.arcs.first[node]
    while side and arc != END:
        other = net.arcs.heads[arc]
        if net.capacity[_with_flow(arc, side)] > 0.0:
            if net.side[other] == -side:
                return _with_flow(arc, side)
            if net.side[other] == 0:
                net.side[other], net.parent[other] = side, arc ^ 1
                net.checked[other], net.depth[other] = net.checked[node], net.depth[node] + 1
                _put(net.active, other)
        arc = net.arcs.following[arc]
    return END


@compiled
def _push(net: _Network, bridge: int) -> None:
    """Saturate the path through `bridge`. Its narrowest arc is left with exactly no capacity, whatever the rounding."""
    heads, amount = net.arcs.heads, net.capacity[bridge]
    ends = (heads[bridge ^ 1], heads[bridge])
    for node in ends:
        while net.parent[node] != _TERMINAL:
            amount = min(amount, net.capacity[_with_flow(net.parent[node] ^ 1, net.side[node])])
            node = heads[net.parent[node]]
        amount = min(amount, abs(net.surplus[node]))

    net.capacity[bridge] -= amount
    net.capacity[bridge ^ 1] += amount
    for node in ends:
        while net.parent[node] != _TERMINAL:
            up = net.parent[node]
            arc = _with_flow(up ^ 1, net.side[node])
            net.capacity[arc] -= amount
            net.capacity[arc ^ 1] += amount
            if net.capacity[arc] == 0.0:
                _orphan(net, node)
            node = heads[up]
        net.surplus[node] -= net.side[node] * amount
        if net.surplus[node] == 0.0:
            _orphan(net, node)


@compiled
def _orphan(net: _Network, node: int) -> None:
    net.parent[node] = _ORPHAN
    _put(net.orphans, node)


@compiled
def _adopt(net: _Network, orphan: int, now: int) -> None:
    """Give an orphan the parent nearest to its terminal or, if there is none, take it out of its tree."""
    arcs, side, nearest = net.arcs, net.side[orphan], _FAR
    arc = arcs.first[orphan]
    chosen = END
    while arc != END:
        if net.side[arcs.heads[arc]] == side and net.capacity[_with_flow(arc ^ 1, side)] > 0.0:
            depth = _depth(net, arcs.heads[arc], now)
            if depth < nearest:
                chosen, nearest = arc, depth
        arc = arcs.following[arc]
    if chosen != END:
        net.parent[orphan], net.checked[orphan], net.depth[orphan] = chosen, now, nearest + 1
        return

    net.side[orphan], arc = 0, arcs.first[orphan]
    while arc != END:
        other = arcs.heads[arc]
        if net.side[other] == side:
            if net.capacity[_with_flow(arc ^ 1, side)] > 0.0:
                _put(net.active, other)
            if net.parent[other] == arc ^ 1:
                _orphan(net, other)
        arc = arcs.following[arc]


@compiled
def _depth(net: _Network, start: int, now: int) -> int:
    """Return a node's distance from its terminal, or _FAR if it hangs from an orphan.

    If the terminal is reached, the distances of the nodes on the way are recorded too.
    """
    node, steps = start, 0
    while net.checked[node] != now:
        if net.parent[node] == _ORPHAN:
            return _FAR
        if net.parent[node] == _TERMINAL:
            net.checked[node], net.depth[node] = now, 1
        else:
            node, steps = net.arcs.heads[net.parent[node]], steps + 1
    depth, node = net.depth[node] + steps, start
    for step in range(steps):
        net.checked[node], net.depth[node] = now, depth - step
        node = net.arcs.heads[net.parent[node]]
    return depth
