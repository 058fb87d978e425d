"""The best projective dependency tree with a single root (Eisner 1996). A part is a labelled arc."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.pruning import PrunedGraph, add_edge, first_node, loss_bonus, next_node
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import larger
from margrave.runtime.records import NONE

# A span is headed by its first word or by its last. An open one ends in a dependent of that head, which may yet
# take more words beyond it.
_OPEN_FIRST, _OPEN_LAST, _CLOSED_FIRST, _CLOSED_LAST = range(4)


class Arcs(NamedTuple):
    """The arcs of a sentence. Words count from 1, and 0 is the root."""

    scores: Floats
    """[head, dependent]: the score with the best relation that does not make the true arc."""

    parts: Ints

    true_heads: Ints
    """For each word, the head of its true arc, or NONE. That arc's score and part follow."""

    true_scores: Floats
    true_parts: Ints


@compiled
def _arc_score(arcs: Arcs, graph: PrunedGraph, head: int, word: int) -> float:
    """Return the best score of an arc, with its bonus."""
    if arcs.true_heads[word] != head:
        return arcs.scores[head, word]
    return max(arcs.scores[head, word], arcs.true_scores[word] + loss_bonus(graph, 1, 0))


@compiled
def _add_arc(arcs: Arcs, graph: PrunedGraph, head: int, word: int, left: int, right: int, inside: float) -> None:
    """Add the edge of an arc with a wrong relation and, if the head is the true one, that of the true arc."""
    add_edge(graph, left, right, inside, arcs.scores[head, word], 0, 0, arcs.parts[head, word])
    if arcs.true_heads[word] == head:
        add_edge(graph, left, right, inside, arcs.true_scores[word], 1, 0, arcs.true_parts[word])


@compiled
def parse_projective(arcs: Arcs, best: Floats, graph: PrunedGraph) -> None:
    """Fill the chart `best`, which is flat and holds 4·(words + 1)² scores, and walk down its edges."""
    size = len(arcs.scores)
    if graph.state.must_fill:
        _fill(arcs, best, graph)
    first_node(graph, 4 * size * size)
    for word in range(1, size):
        left, right = _node(size, 1, word, _CLOSED_LAST), _node(size, word, size - 1, _CLOSED_FIRST)
        _add_arc(arcs, graph, 0, word, left, right, best[left] + best[right])
    node = next_node(graph, best)
    while node != NONE:
        kind, (width, first) = node % 4, divmod(node // 4, size)
        last = first + width
        if width == 0:
            add_edge(graph, NONE, NONE, 0.0, 0.0, 0, 0, NONE)
        for split in range(first, last):
            left, right = _tails(size, first, split, last, kind)
            if kind == _OPEN_FIRST:
                _add_arc(arcs, graph, first, last, left, right, best[left] + best[right])
            elif kind == _OPEN_LAST:
                _add_arc(arcs, graph, last, first, left, right, best[left] + best[right])
            else:
                add_edge(graph, left, right, best[left] + best[right], 0.0, 0, 0, NONE)
        node = next_node(graph, best)


@compiled
def _node(size: int, first: int, last: int, kind: int) -> int:
    return ((last - first) * size + first) * 4 + kind


@compiled
def _tails(size: int, first: int, split: int, last: int, kind: int) -> tuple[int, int]:
    if kind == _CLOSED_FIRST:
        return _node(size, first, split + 1, _OPEN_FIRST), _node(size, split + 1, last, _CLOSED_FIRST)
    if kind == _CLOSED_LAST:
        return _node(size, first, split, _CLOSED_LAST), _node(size, split, last, _OPEN_LAST)
    return _node(size, first, split, _CLOSED_FIRST), _node(size, split + 1, last, _CLOSED_LAST)


@compiled
def _best_split(best: Floats, size: int, first: int, last: int, kind: int) -> float:
    highest = -np.inf
    for split in range(first, last):
        left, right = _tails(size, first, split, last, kind)
        highest = larger(best[np.uint64(left)] + best[np.uint64(right)], highest)
    return highest


@compiled
def _fill(arcs: Arcs, best: Floats, graph: PrunedGraph) -> None:
    size = len(arcs.scores)
    best[: 4 * size] = 0.0
    for width in range(1, size - 1):
        for first in range(1, size - width):
            last = first + width
            at, inside = _node(size, first, last, 0), _best_split(best, size, first, last, _OPEN_FIRST)
            best[at + _OPEN_FIRST] = inside + _arc_score(arcs, graph, first, last)
            best[at + _OPEN_LAST] = inside + _arc_score(arcs, graph, last, first)
            best[at + _CLOSED_FIRST] = _best_split(best, size, first, last, _CLOSED_FIRST)
            best[at + _CLOSED_LAST] = _best_split(best, size, first, last, _CLOSED_LAST)
