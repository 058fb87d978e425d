"""The best dependency tree with a single root, where arcs may cross (Chu and Liu 1965; Edmonds 1967).

This is no dynamic program, so it has no forest to prune. Where prices do not settle a search, it branches on
whether one word's arc is a hit.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.eisner import Arcs
from margrave.decoders.forest import NONE, Forest, Records, first_node, next_node, offer, price, records
from margrave.decoders.violation import Search, restart, review, settled
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled

MAX_BRANCHES = 256
_FREE, _HIT, _MISS = range(3)


class Contraction(NamedTuple):
    """Room for a sentence. Its first vertices are the root and the words, and the later ones contracted cycles."""

    incoming: Floats
    """[vertex, word]: the best score of an arc from that word into the vertex, less that of any arc it displaces."""

    targets: Ints
    """The dependent of that arc."""

    vertices: Records
    """The word that is a vertex's chosen `source`, the `cycle` that it became part of, and whether it is `entered`."""

    words: Records
    """A word's outermost `vertex`, its `head`, whether that is a `hit`, and whether it `must` be one or not."""

    branches: Ints


def make_contraction(size: int) -> Contraction:
    """Room for a root and size − 1 words."""
    return Contraction(
        np.empty((2 * size, size)),
        np.empty((2 * size, size), np.int64),
        records(2 * size, "", "source cycle entered"),
        records(size, "", "vertex head hit must"),
        np.empty(size, np.int64),
    )


@compiled
def search_trees(arcs: Arcs, work: Contraction, search: Search, max_branches: int) -> None:
    """Run a job that has been begun, depth first over the words whose hit is in doubt."""
    job, size, depth, bound = search.jobs[search.state.job], len(arcs.scores), 0, np.inf
    for word in range(size):
        work.words[word].must = _FREE
    for _ in range(max_branches):
        doubtful = _search_by_prices(arcs, work, search)
        if depth == 0:
            bound = job.bound
        # With no free word the loss is fixed, and one decode gave the best tree.
        if doubtful and not settled(search):
            work.branches[depth], work.words[doubtful].must, depth = doubtful, _HIT, depth + 1
            continue
        while depth and work.words[work.branches[depth - 1]].must == _MISS:
            work.words[work.branches[depth - 1]].must, depth = _FREE, depth - 1
        if depth == 0:
            job.bound = job.value
            return
        work.words[work.branches[depth - 1]].must = _MISS
    job.bound = max(bound, job.value)


@compiled
def _search_by_prices(arcs: Arcs, work: Contraction, search: Search) -> int:
    """Search the trees that the branches allow, and return a free word: the last to change, if any did."""
    least, most, doubtful = 0, search.state.tallies - 1, 0
    for word in range(1, len(arcs.scores)):
        must = work.words[word].must
        least, most, doubtful = least + (must == _MISS), most - (must == _HIT), word if must == _FREE else doubtful
    restart(search, least, most, False)
    while search.state.busy:
        changed = _decode(arcs, work, search.forest)
        if changed and search.state.decodes:
            doubtful = changed
        review(search)
    return doubtful


@compiled
def _decode(arcs: Arcs, work: Contraction, forest: Forest) -> int:
    """Offer the best tree as a row of arcs, and return a word whose hit differs from the last time, or 0."""
    size, changed = len(arcs.scores), 0
    for word in range(1, size):
        must, truth = work.words[word].must, arcs.true_heads[word]
        for head in range(size):
            work.incoming[word, head] = -np.inf if must == _HIT or head == word else arcs.scores[head, word]
            work.targets[word, head] = word
        if truth != NONE and must != _MISS:
            work.incoming[word, truth] = max(work.incoming[word, truth], arcs.true_scores[word] + price(forest, 1, 0))
    found = _find_heads(work, size)

    word = first_node(forest, size - 1)
    while word != NONE:
        chosen, tail = work.words[word], word - 1 if word > 1 else NONE
        if found:
            score, piece = arcs.scores[chosen.head, word], arcs.pieces[chosen.head, word]
            hit = int(chosen.head == arcs.true_heads[word] and chosen.must != _MISS)
            if hit and (chosen.must == _HIT or arcs.true_scores[word] + price(forest, 1, 0) > score):
                score, piece = arcs.true_scores[word], arcs.true_pieces[word]
            else:
                hit = 0
            offer(forest, tail, NONE, 0.0, score, hit, 0, piece)
            changed, chosen.hit = word if hit != chosen.hit else changed, hit
        # A backtrace of one edge for each node compares no scores, so any finite numbers serve as its chart.
        word = next_node(forest, arcs.true_scores)
    return changed


@compiled
def _find_heads(work: Contraction, size: int) -> bool:
    """Set each word's head from `incoming`, in quadratic time, and return whether there is a tree.

    An arc from the root is taken only where no other is left, as if it had a huge cost. That leaves as few of
    them as can be, and the best tree among those with so few (Gabow and Tarjan 1984).
    """
    vertices, words = work.vertices, work.words
    for word in range(size):
        words[word].vertex, vertices[word].cycle = word, NONE
    vertex, count = 1, size
    while vertex < count:
        scores, source, highest = work.incoming[vertex], 0, -np.inf
        for word in range(1, size):
            if scores[word] > highest and words[word].vertex != vertex:
                source, highest = word, scores[word]
        if scores[source] == -np.inf:
            return False
        vertices[vertex].source, vertices[vertex].entered = source, 0
        above = words[source].vertex
        while 0 < above < vertex:
            above = words[vertices[above].source].vertex
        if above == vertex:
            _contract(work, size, vertex, count)
            count += 1
        vertex += 1

    roots = 0
    for vertex in range(count - 1, 0, -1):
        if not vertices[vertex].entered:
            source = vertices[vertex].source
            inner = work.targets[vertex, source]
            words[inner].head, roots = source, roots + (source == 0)
            while inner != vertex:
                vertices[inner].entered, inner = 1, vertices[inner].cycle
    return roots == 1


@compiled
def _contract(work: Contraction, size: int, member: int, cycle: int) -> None:
    """Make the cycle through `member` one vertex."""
    vertices, words = work.vertices, work.words
    work.incoming[cycle, :size], vertices[cycle].cycle = -np.inf, NONE
    while vertices[member].cycle == NONE:
        scores, source = work.incoming[member], vertices[member].source
        for word in range(size):
            if scores[word] - scores[source] > work.incoming[cycle, word]:
                work.incoming[cycle, word] = scores[word] - scores[source]
                work.targets[cycle, word] = work.targets[member, word]
        vertices[member].cycle, member = cycle, words[source].vertex
    for word in range(1, size):
        if vertices[words[word].vertex].cycle == cycle:
            words[word].vertex = cycle
