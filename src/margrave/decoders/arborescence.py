"""The best dependency tree with a single root, where arcs may cross (Chu and Liu 1965; Edmonds 1967)."""

from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE, Records, records


class Contraction(NamedTuple):
    """The buffers for a sentence. The root and the words are the first vertices, and contracted cycles follow."""

    incoming: Floats
    """[vertex, word]: the best score of an arc from that word into the vertex, less that of any arc it displaces."""

    targets: Ints
    """The dependent of that arc."""

    vertices: Records
    """The word that is a vertex's chosen `source`, the `cycle` that it became part of, and whether it is `entered`."""

    words: Records
    """A word's outermost `vertex`, and its `head`."""


def make_contraction(size: int) -> Contraction:
    """Return buffers for a root and size − 1 words."""
    return Contraction(
        np.empty((2 * size, size)),
        np.empty((2 * size, size), np.int64),
        records(2 * size, "", "source cycle entered"),
        records(size, "", "vertex head"),
    )


@compiled
def find_heads(work: Contraction, size: int) -> bool:
    """Set each word's head from the words' rows of `incoming`, in quadratic time, and return whether there is a tree.

    An arc from the root is taken only where no other is left, as if it had a huge cost. That leaves as few of
    them as can be, and the best tree among those with so few (Gabow and Tarjan 1984).
    """
    vertices, words = work.vertices, work.words
    for word in range(size):
        words[word].vertex, vertices[word].cycle = word, NONE
        work.targets[word, :size] = word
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
