"""Global alignment with affine gaps (Gotoh 1982), and with scores of their own for gaps at the ends.

A part is one column of an alignment. It is named by how many letters of each sequence lie in or before it, and
by its kind.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.pruning import PrunedGraph, add_edge, first_node, loss_bonus, next_node
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import larger
from margrave.runtime.records import NONE

PAIR, FIRST_ALONE, SECOND_ALONE = range(3)
"""What a column holds: a letter of each sequence, or a letter of one against a gap."""


class Gaps(NamedTuple):
    """The scores of one sequence's letters against gaps."""

    letters: Floats
    """[i] is for letter i, counted from 1."""

    places: Floats
    """[j, extends] is for a gap after j letters of the other sequence: its first column, or a later one."""


class Lattice(NamedTuple):
    """Two sequences of n and m letters, to align."""

    pairs: Floats
    """(n + 1, m + 1): the score of pairing two letters, counted from 1."""

    first: Gaps
    second: Gaps

    partners: Ints
    """For each letter of the first, its true partner, or 0."""

    best: Floats
    """The chart, flat: (n + 1, m + 1, what the last column holds), and then the root."""


@compiled
def column_part(cell: int, holds: int, extends: int) -> int:
    """Return a column's part. `cell` is i·(m + 1) + j, and `extends` says whether the last column holds the same."""
    return (cell * 3 + holds) * 2 + extends


@compiled
def split_column(part: int, width: int) -> tuple[int, int, int, int]:
    """Return the i, j, `holds` and `extends` of a part, where `width` is m + 1."""
    return part // 6 // width, part // 6 % width, part // 2 % 3, part % 2


@compiled
def align(lattice: Lattice, graph: PrunedGraph) -> None:
    """Fill the chart, and walk down its edges."""
    if graph.state.must_fill:
        _fill(lattice, loss_bonus(graph, 1, 0))
    best, width = lattice.best, lattice.pairs.shape[1]
    root = first_node(graph, 3 * lattice.pairs.size)
    for tail in range(root - 3, root):
        add_edge(graph, tail, NONE, best[tail], 0.0, 0, 0, NONE)
    node = next_node(graph, best)
    while node != NONE:
        cell, holds = divmod(node, 3)
        i, j = divmod(cell, width)
        if cell == 0:
            add_edge(graph, NONE, NONE, 0.0, 0.0, 0, 0, NONE)
        before = cell - (width + 1 if holds == PAIR else width if holds == FIRST_ALONE else 1)
        for held in range(3 if cell else 0):
            extends, true_positives = int(held == holds and holds != PAIR), 0
            if holds == PAIR:
                score, true_positives = lattice.pairs[i, j], int(lattice.partners[i] == j)
            elif holds == FIRST_ALONE:
                score = lattice.first.letters[i] + lattice.first.places[j, extends]
            else:
                score = lattice.second.letters[j] + lattice.second.places[i, extends]
            tail = 3 * before + held
            add_edge(graph, tail, NONE, best[tail], score, true_positives, 0, column_part(cell, holds, extends))
        node = next_node(graph, best)


@compiled
def _fill(lattice: Lattice, true_bonus: float) -> None:
    height, width = lattice.pairs.shape
    best, down, across = lattice.best[: 3 * height * width].reshape(height, width, 3), lattice.first, lattice.second
    for i in range(height):
        here, above, pairs, partner = best[i], best[max(i - 1, 0)], lattice.pairs[i], lattice.partners[i]
        letter, opening, extension = down.letters[i], across.places[i, 0], across.places[i, 1]
        pair, first, second, diagonal = 0.0 if i == 0 else -np.inf, -np.inf, -np.inf, -np.inf
        for j in range(width):
            if j:
                second = across.letters[j] + larger(larger(pair, first) + opening, second + extension)
                pair = diagonal + pairs[j] + (true_bonus if j == partner else 0.0) if i else -np.inf
            if i:
                other, same = larger(above[j, PAIR], above[j, SECOND_ALONE]), above[j, FIRST_ALONE]
                first = letter + larger(other + down.places[j, 0], same + down.places[j, 1])
                diagonal = larger(other, same)
            here[j, PAIR], here[j, FIRST_ALONE], here[j, SECOND_ALONE] = pair, first, second
