"""The search of alignments: from letters to scores, and from columns to terms."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.gotoh import FIRST_ALONE, PAIR, Gaps, Lattice, align, split_column
from margrave.oracles.charts import ChartSearch, Loss, begin, make_search, review
from margrave.oracles.search import Found
from margrave.rows import no_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, inlined
from margrave.sparse_vectors import SparseVectors, put
from margrave.structures.expanding import ExpandingSearch

ABSENT = -1


class Places(NamedTuple):
    """Where each kind of weight begins in w, or ABSENT. A pair of letters has one weight, above the diagonal."""

    pairs: int
    gaps: int
    identity: int
    intercept: int
    prior: int
    neighbours: int
    letters: int
    """Two for each letter: for standing against a gap, and for lying near the place where one opens."""


class Pairs(NamedTuple):
    """Sequences 2i and 2i + 1 are a pair. Letters that the model lacks are numbered from `alphabet` up."""

    letters: Ints
    starts: Ints
    alphabet: int
    prior: Floats
    context: int
    places: Places


class _Buffers(NamedTuple):
    pairs: Floats
    best: Floats
    letters: Floats
    places: Floats
    partners: Ints


class AlignmentSearch(ExpandingSearch):
    """A part is a column of an alignment."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self._lengths = pairs, np.diff(pairs.starts).reshape(-1, 2)
        super().__init__(no_rows(), len(self._lengths))
        self.efforts = self._lengths.prod(axis=1)

    def find(self, batch: Ints, w: Floats, aim: int) -> Found:
        sides, columns = self._lengths[batch] + 1, self._lengths[batch].sum(axis=1)
        cells, side = sides.prod(axis=1).max(), sides.max()
        buffers = _Buffers(
            np.empty(cells), np.empty(3 * cells), np.empty((2, side)), np.empty((2, side, 2)), np.empty(side, np.int64)
        )
        search = make_search(
            aim, columns, 4 * columns + 4, Loss(self.true_amounts[batch], 0), self.true_scores(batch, w)
        )
        _search(self._pairs, batch, w, self.truth, buffers, search)
        return search.found

    def count_terms(self, batch: Ints, parts: SparseVectors) -> int:
        return int(parts.starts[-1]) * (4 + 2 * self._pairs.context)

    def expand(self, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
        _expand(self._pairs, batch, parts, terms)

    def input_identity(self) -> tuple[object, ...]:
        return self._pairs


@inlined
def _sequence(pairs: Pairs, index: int) -> Ints:
    return pairs.letters[pairs.starts[index] : pairs.starts[index + 1]]


@compiled
def _pair(pairs: Pairs, a: int, b: int) -> int:
    """Return the place of two letters in a matrix, or ABSENT."""
    return min(a, b) * pairs.alphabet + max(a, b) if max(a, b) < pairs.alphabet else ABSENT


@compiled
def _gap(pairs: Pairs, other: Ints, place: int, extends: int) -> int:
    """Return the weight of a gap's column after `place` letters of the sequence that has the gap."""
    return pairs.places.gaps + 2 * (place == 0 or place == len(other)) + extends


@inlined
def _near(pairs: Pairs, other: Ints, place: int) -> Ints:
    return other[max(place - pairs.context, 0) : place + pairs.context]


@compiled
def _search(pairs: Pairs, batch: Ints, w: Floats, truth: SparseVectors, buffers: _Buffers, search: ChartSearch) -> None:
    for index, example in enumerate(batch):
        first, second = _sequence(pairs, 2 * example), _sequence(pairs, 2 * example + 1)
        height, width = len(first) + 1, len(second) + 1
        lattice = Lattice(
            buffers.pairs[: height * width].reshape(height, width),
            Gaps(buffers.letters[0], buffers.places[0]),
            Gaps(buffers.letters[1], buffers.places[1]),
            buffers.partners,
            buffers.best,
        )
        _score_pairs(pairs, first, second, w, lattice)
        _score_gaps(pairs, first, second, w, lattice.first)
        _score_gaps(pairs, second, first, w, lattice.second)
        lattice.partners[:height] = 0
        for part in truth.indices[truth.starts[example] : truth.starts[example + 1]]:
            i, j, holds, _ = split_column(part, width)
            if holds == PAIR:
                lattice.partners[i] = j

        begin(search, index)
        while search.state.busy:
            align(lattice, search.graph)
            review(search)


@compiled
def _score_pairs(pairs: Pairs, first: Ints, second: Ints, w: Floats, lattice: Lattice) -> None:
    places, width = pairs.places, len(second)
    intercept = 0.0 if places.intercept == ABSENT else w[places.intercept]
    # The chart is not yet in use, so it holds each pair's score as a neighbour.
    neighbours = lattice.best[: len(first) * width].reshape(len(first), width)
    for i, a in enumerate(first):
        scores = lattice.pairs[i + 1, 1:]
        for j, b in enumerate(second):
            pair, score, as_neighbour = _pair(pairs, a, b), intercept + (a == b) * w[places.identity], 0.0
            if pair != ABSENT:
                score += w[places.pairs + pair]
                if places.prior != ABSENT:
                    score += w[places.prior] * pairs.prior[pair]
                if pairs.context:
                    as_neighbour = w[places.neighbours + pair]
            scores[j], neighbours[i, j] = score, as_neighbour
    for i in range(len(first)):
        for step in range(max(-pairs.context, -i), min(pairs.context + 1, len(first) - i)):
            if step and abs(step) < width:
                scores, added = lattice.pairs[i + 1, 1 + max(-step, 0) :], neighbours[i + step, max(step, 0) :]
                for j in range(width - abs(step)):
                    scores[j] += added[j]


@compiled
def _score_gaps(pairs: Pairs, own: Ints, other: Ints, w: Floats, gaps: Gaps) -> None:
    gaps.letters[0] = 0.0
    for i, letter in enumerate(own):
        gaps.letters[i + 1] = w[pairs.places.letters + 2 * letter] if pairs.context and letter < pairs.alphabet else 0.0
    for place in range(len(other) + 1):
        for extends in range(2):
            gaps.places[place, extends] = w[_gap(pairs, other, place, extends)]
        for letter in _near(pairs, other, place):
            if letter < pairs.alphabet:
                gaps.places[place, 0] += w[pairs.places.letters + 2 * letter + 1]


@compiled
def _expand(pairs: Pairs, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
    end = 0
    for index, example in enumerate(batch):
        first, second = _sequence(pairs, 2 * example), _sequence(pairs, 2 * example + 1)
        for at in range(parts.starts[index], parts.starts[index + 1]):
            (i, j, holds, extends), sign = split_column(parts.indices[at], len(second) + 1), parts.values[at]
            if holds == PAIR:
                end = _put_pair(pairs, first, second, i - 1, j - 1, sign, terms, end)
            elif holds == FIRST_ALONE:
                end = _put_gap(pairs, first[i - 1], second, j, extends, sign, terms, end)
            else:
                end = _put_gap(pairs, second[j - 1], first, i, extends, sign, terms, end)
        terms.starts[index + 1] = end


@compiled
def _put_pair(
    pairs: Pairs, first: Ints, second: Ints, i: int, j: int, sign: float, terms: SparseVectors, end: int
) -> int:
    places = pairs.places
    if places.intercept != ABSENT:
        end = put(terms, end, places.intercept, sign)
    if first[i] == second[j]:
        end = put(terms, end, places.identity, sign)
    for step in range(-min(pairs.context, i, j), min(pairs.context + 1, len(first) - i, len(second) - j)):
        pair = _pair(pairs, first[i + step], second[j + step])
        if pair != ABSENT:
            end = put(terms, end, (places.neighbours if step else places.pairs) + pair, sign)
            if step == 0 and places.prior != ABSENT:
                end = put(terms, end, places.prior, sign * pairs.prior[pair])
    return end


@compiled
def _put_gap(
    pairs: Pairs, letter: int, other: Ints, place: int, extends: int, sign: float, terms: SparseVectors, end: int
) -> int:
    end = put(terms, end, _gap(pairs, other, place, extends), sign)
    if pairs.context and letter < pairs.alphabet:
        end = put(terms, end, pairs.places.letters + 2 * letter, sign)
    for near in _near(pairs, other, place):
        if not extends and near < pairs.alphabet:
            end = put(terms, end, pairs.places.letters + 2 * near + 1, sign)
    return end
