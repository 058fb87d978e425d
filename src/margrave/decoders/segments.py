"""The best set of labelled spans that do not overlap: a semi-Markov model (Sarawagi and Cohen 2004).

Spans may have any length, and yet time is linear. Past a few tokens, a span's score is a sum over its tokens, which a
node that *grows* carries forward. Only short spans, and those with a score or a cost of their own, get an edge each.

A *place* is a gap between tokens, from 0 to n. The decoder's parts say that a span opens or closes at a place.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.pruning import PrunedGraph, add_edge, first_node, loss_bonus, next_node
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import LANES, larger, load, spread, store
from margrave.runtime.records import NONE

FIRST, INSIDE, LAST = range(3)
"""The roles of a token in a span. Every token of a span is inside it, the first and the last too."""

GROWS, CLOSES, FREE, OPENS = range(4)
"""The nodes at a place, for each label: a span is under way; one has just ended; the last one ended earlier; and one
is about to begin."""

TOUCHING, APART = range(2)
"""The ways in which a span can follow another: with no token between them, or with some."""


class Bonuses(NamedTuple):
    """Further scores of single spans. Those of the spans that end at place p are in `firsts[p]:firsts[p + 1]`."""

    firsts: Ints
    lengths: Ints
    scores: Floats
    """(bonuses, labels)."""


class Lattice(NamedTuple):
    """A text of n tokens to decode. The last axis of every array of scores is the labels, padded to whole lanes."""

    tokens: Floats
    """(n, roles, labels)."""

    lengths: Floats
    """(lengths, labels): the score of a span of 1, 2, ... tokens. The last row is for all longer spans too."""

    transitions: Floats
    """[label, TOUCHING or APART, next label]: the score of one span after another."""

    bonuses: Bonuses
    truth: Ints
    """(n + 1, 2): the length and the label of the true span that ends at each place. The length is 0 if none does."""

    miss_cost: float
    false_cost: float
    best: Floats
    """The chart: (n + 2, the four kinds of node, labels). The root is the first node past the last place."""

    endings: Floats
    """A buffer of (n + 1, labels)."""


@compiled
def edge_part(place: int, opens: int, label: int, labels: int) -> int:
    """Return the part for a span that opens or closes. In ascending order, the parts of an output alternate."""
    return (2 * place + opens) * labels + label


@compiled
def segment(lattice: Lattice, graph: PrunedGraph) -> None:
    """Fill the chart, and walk down its edges."""
    if graph.state.must_fill:
        _fill(lattice, loss_bonus(graph, lattice.miss_cost, 0.0), loss_bonus(graph, 0.0, lattice.false_cost))
    best, labels, width = lattice.best.reshape(lattice.best.size), len(lattice.transitions), lattice.best.shape[2]
    first_node(graph, _node(lattice, len(lattice.tokens) + 1, 0, 0))
    add_edge(graph, NONE, NONE, 0.0, 0.0, 0.0, 0.0, NONE)
    for kind in range(CLOSES, FREE + 1):
        for label in range(labels):
            tail = _node(lattice, len(lattice.tokens), kind, label)
            add_edge(graph, tail, NONE, best[tail], 0.0, 0.0, 0.0, NONE)
    node = next_node(graph, best)
    while node != NONE:
        place, kind, label = node // (4 * width), node // width % 4, node % width
        if kind == CLOSES:
            _add_spans(lattice, place, label, graph)
        elif kind == OPENS:
            score, part = lattice.tokens[place, FIRST, label], edge_part(place, 1, label, labels)
            add_edge(graph, NONE, NONE, 0.0, score, 0.0, 0.0, part)
            for way in range(2):
                for before in range(labels):
                    tail = _node(lattice, place, CLOSES + way, before)
                    add_edge(
                        graph, tail, NONE, best[tail], score + lattice.transitions[before, way, label], 0.0, 0.0, part
                    )
        else:
            score, other = (lattice.tokens[place - 1, INSIDE, label], OPENS) if kind == GROWS else (0.0, CLOSES)
            for tail in (_node(lattice, place - 1, kind, label), _node(lattice, place - 1, other, label)):
                add_edge(graph, tail, NONE, best[tail], score, 0.0, 0.0, NONE)
        node = next_node(graph, best)


@compiled
def _node(lattice: Lattice, place: int, kind: int, label: int) -> int:
    return (4 * place + kind) * lattice.best.shape[2] + label


@compiled
def _add_spans(lattice: Lattice, end: int, label: int, graph: PrunedGraph) -> None:
    """Add an edge for each span with this label that ends at a place."""
    reach, part = _score_endings(lattice, end), edge_part(end, 0, label, len(lattice.transitions))
    for row in range(reach + 1):
        start, kind = (end - reach, GROWS) if row == reach else (end - row - 1, OPENS)
        is_true = lattice.truth[end, 0] == row + 1 and lattice.truth[end, 1] == label
        add_edge(
            graph,
            _node(lattice, start, kind, label),
            NONE,
            lattice.best[start, kind, label],
            lattice.endings[row, label],
            is_true * lattice.miss_cost,
            (not is_true) * lattice.false_cost,
            part,
        )


@compiled
def _score_endings(lattice: Lattice, end: int) -> int:
    """Score the spans that end at a place, but for the role FIRST, and return the most tokens in one that is listed.

    Row r of `endings` is for the span of r + 1 tokens. The next row is for what those tokens add to a longer span.
    """
    endings, lengths, bonuses, width = lattice.endings, lattice.lengths, lattice.bonuses, lattice.best.shape[2]
    longest = len(lengths) - 1
    reach = max(min(longest, end), lattice.truth[end, 0])
    for bonus in range(bonuses.firsts[end], bonuses.firsts[end + 1]):
        reach = max(reach, bonuses.lengths[bonus])
    for label in range(0, width, LANES):
        total = load(lattice.tokens, (3 * (end - 1) + LAST) * width + label)
        for row in range(reach):
            total = total + load(lattice.tokens, (3 * (end - row - 1) + INSIDE) * width + label)
            store(endings, row * width + label, total + load(lengths, min(row, longest) * width + label))
        store(endings, reach * width + label, total + load(lengths, longest * width + label))
        for bonus in range(bonuses.firsts[end], bonuses.firsts[end + 1]):
            at = (bonuses.lengths[bonus] - 1) * width + label
            store(endings, at, load(endings, at) + load(bonuses.scores, bonus * width + label))
    return reach


@compiled
def _fill(lattice: Lattice, true_bonus: float, false_bonus: float) -> None:
    best, tokens, endings, width = lattice.best, lattice.tokens, lattice.endings, lattice.best.shape[2]
    for label in range(width):
        best[0, GROWS, label] = best[0, CLOSES, label] = best[0, FREE, label] = -np.inf
    for start in range(len(tokens)):
        end, reach = start + 1, _score_endings(lattice, start + 1)
        if lattice.truth[end, 0]:
            endings[lattice.truth[end, 0] - 1, lattice.truth[end, 1]] += true_bonus - false_bonus
        for label in range(0, width, LANES):
            opens = spread(0.0)
            for before in range(len(lattice.transitions)):
                touching = load(lattice.transitions, (2 * before + TOUCHING) * width + label)
                apart = load(lattice.transitions, (2 * before + APART) * width + label)
                after = larger(
                    spread(best[start, CLOSES, before]) + touching, spread(best[start, FREE, before]) + apart
                )
                opens = larger(after, opens)
            opens = opens + load(tokens, (3 * start + FIRST) * width + label)
            store(best, _node(lattice, start, OPENS, label), opens)

            grows = larger(load(best, _node(lattice, start, GROWS, label)), opens)
            store(best, _node(lattice, end, GROWS, label), grows + load(tokens, (3 * start + INSIDE) * width + label))
            free = larger(
                load(best, _node(lattice, start, FREE, label)), load(best, _node(lattice, start, CLOSES, label))
            )
            store(best, _node(lattice, end, FREE, label), free)

            closes = load(best, _node(lattice, end - reach, GROWS, label)) + load(endings, reach * width + label)
            for row in range(reach):
                listed = load(best, _node(lattice, start - row, OPENS, label)) + load(endings, row * width + label)
                closes = larger(listed, closes)
            store(best, _node(lattice, end, CLOSES, label), closes + spread(false_bonus))
