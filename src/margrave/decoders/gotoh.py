"""Global alignment with affine gaps (Gotoh 1982), and with scores of their own for gaps at the ends.

A piece is one column of an alignment. It is named by how many letters of each sequence lie in or before it, and
by its kind.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.forest import NONE, Forest, first_node, next_node, offer, price
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import larger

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
    """For each letter of the first, its true partner, or 0. That pair is a hit."""

    best: Floats
    """The chart, flat: (n + 1, m + 1, what the last column holds), and then the root."""


@compiled
def column_piece(cell: int, holds: int, extends: int) -> int:
    """The piece for a column. `cell` is i·(m + 1) + j, and `extends` says whether the one before holds the same."""
    return (cell * 3 + holds) * 2 + extends


@compiled
def split_column(piece: int, width: int) -> tuple[int, int, int, int]:
    """The i, j, `holds` and `extends` of a piece, where `width` is m + 1."""
    return piece // 6 // width, piece // 6 % width, piece // 2 % 3, piece % 2


@compiled
def align(lattice: Lattice, forest: Forest) -> None:
    """Fill the chart, and offer its edges."""
    _fill(lattice, price(forest, 1, 0))
    best, width = lattice.best, lattice.pairs.shape[1]
    root = first_node(forest, 3 * lattice.pairs.size)
    for tail in range(root - 3, root):
        offer(forest, tail, NONE, best[tail], 0.0, 0, 0, NONE)
    node = next_node(forest, best)
    while node != NONE:
        cell, holds = divmod(node, 3)
        i, j = divmod(cell, width)
        if cell == 0:
            offer(forest, NONE, NONE, 0.0, 0.0, 0, 0, NONE)
        before = cell - (width + 1 if holds == PAIR else width if holds == FIRST_ALONE else 1)
        for held in range(3 if cell else 0):
            extends, hits = int(held == holds and holds != PAIR), 0
            if holds == PAIR:
                score, hits = lattice.pairs[i, j], int(lattice.partners[i] == j)
            elif holds == FIRST_ALONE:
                score = lattice.first.letters[i] + lattice.first.places[j, extends]
            else:
                score = lattice.second.letters[j] + lattice.second.places[i, extends]
            tail = 3 * before + held
            offer(forest, tail, NONE, best[tail], score, hits, 0, column_piece(cell, holds, extends))
        node = next_node(forest, best)


@compiled
def _fill(lattice: Lattice, hit_price: float) -> None:
    height, width = lattice.pairs.shape
    best, down, across = lattice.best[: 3 * height * width].reshape(height, width, 3), lattice.first, lattice.second
    for i in range(height):
        here, above, pairs, partner = best[i], best[max(i - 1, 0)], lattice.pairs[i], lattice.partners[i]
        letter, opening, extension = down.letters[i], across.places[i, 0], across.places[i, 1]
        pair, first, second, diagonal = 0.0 if i == 0 else -np.inf, -np.inf, -np.inf, -np.inf
        for j in range(width):
            if j:
                second = across.letters[j] + larger(larger(pair, first) + opening, second + extension)
                pair = diagonal + pairs[j] + (hit_price if j == partner else 0.0) if i else -np.inf
            if i:
                other, same = larger(above[j, PAIR], above[j, SECOND_ALONE]), above[j, FIRST_ALONE]
                first = letter + larger(other + down.places[j, 0], same + down.places[j, 1])
                diagonal = larger(other, same)
            here[j, PAIR], here[j, FIRST_ALONE], here[j, SECOND_ALONE] = pair, first, second
