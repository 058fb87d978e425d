"""The best projective dependency tree with a single root (Eisner 1996). A piece is a labelled arc."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.forest import NONE, Forest, first_node, next_node, offer, price
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled

# A span is headed by its first word or by its last. An open one ends in a dependent of that head, which may yet
# take more words beyond it.
_OPEN_FIRST, _OPEN_LAST, _CLOSED_FIRST, _CLOSED_LAST = range(4)


class Arcs(NamedTuple):
    """The arcs of a sentence. Words count from 1, and 0 is the root."""

    scores: Floats
    """[head, dependent]: the score with the best relation that is not a hit."""

    pieces: Ints

    true_heads: Ints
    """For each word, the head of the arc that is a hit, or NONE. Its score and piece follow."""

    true_scores: Floats
    true_pieces: Ints


@compiled
def arc_score(arcs: Arcs, forest: Forest, head: int, word: int) -> float:
    """The best score of an arc, with the price."""
    if arcs.true_heads[word] != head:
        return arcs.scores[head, word]
    return max(arcs.scores[head, word], arcs.true_scores[word] + price(forest, 1, 0))


@compiled
def offer_arc(arcs: Arcs, forest: Forest, head: int, word: int, left: int, right: int, inside: float) -> None:
    """Offer an arc as a miss and, if it can be one, as a hit."""
    offer(forest, left, right, inside, arcs.scores[head, word], 0, 0, arcs.pieces[head, word])
    if arcs.true_heads[word] == head:
        offer(forest, left, right, inside, arcs.true_scores[word], 1, 0, arcs.true_pieces[word])


@compiled
def parse_projective(arcs: Arcs, best: Floats, forest: Forest) -> None:
    """Fill the chart `best`, which is flat with room for 4·(words + 1)², and offer its edges."""
    size = len(arcs.scores)
    _fill(arcs, best, forest)
    first_node(forest, 4 * size * size)
    for word in range(1, size):
        left, right = _node(size, 1, word, _CLOSED_LAST), _node(size, word, size - 1, _CLOSED_FIRST)
        offer_arc(arcs, forest, 0, word, left, right, best[left] + best[right])
    node = next_node(forest, best)
    while node != NONE:
        kind, (width, first) = node % 4, divmod(node // 4, size)
        last = first + width
        if width == 0:
            offer(forest, NONE, NONE, 0.0, 0.0, 0, 0, NONE)
        for split in range(first, last):
            left, right = _tails(size, first, split, last, kind)
            if kind == _OPEN_FIRST:
                offer_arc(arcs, forest, first, last, left, right, best[left] + best[right])
            elif kind == _OPEN_LAST:
                offer_arc(arcs, forest, last, first, left, right, best[left] + best[right])
            else:
                offer(forest, left, right, best[left] + best[right], 0.0, 0, 0, NONE)
        node = next_node(forest, best)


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
        highest = max(highest, best[left] + best[right])
    return highest


@compiled
def _fill(arcs: Arcs, best: Floats, forest: Forest) -> None:
    size = len(arcs.scores)
    best[: 4 * size] = 0.0
    for width in range(1, size - 1):
        for first in range(1, size - width):
            last = first + width
            at, inside = _node(size, first, last, 0), _best_split(best, size, first, last, _OPEN_FIRST)
            best[at + _OPEN_FIRST] = inside + arc_score(arcs, forest, first, last)
            best[at + _OPEN_LAST] = inside + arc_score(arcs, forest, last, first)
            best[at + _CLOSED_FIRST] = _best_split(best, size, first, last, _CLOSED_FIRST)
            best[at + _CLOSED_LAST] = _best_split(best, size, first, last, _CLOSED_LAST)
