"""From a decoder of pieces, and the terms of each piece, to cuts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from margrave.cuts import Cuts, Oracle, close_cut, empty_cuts, put_term
from margrave.decoders.violation import PREDICTION, SLACK, Search, make_search
from margrave.rows import Rows, dot_reference
from margrave.runtime.arrays import Floats, Ints, runs
from margrave.runtime.compiling import compiled


class Decomposition(ABC):
    """Inputs as a structure's kernels take them. Sets of pieces travel as `Cuts`, with pieces for parts."""

    size: int
    rows: Rows

    most_pieces: Ints
    """For each example, the most pieces in an output."""

    most_terms: Ints
    """For each example, the most terms that one piece adds to Ψ."""

    most_extras: Ints

    efforts: Ints | Floats
    """For each example, about how many steps a decode takes."""

    @abstractmethod
    def search(self, examples: Ints, w: Floats, gold: Cuts, search: Search) -> None:
        """Run a job for each example. `gold` has their true pieces, or none in prediction."""

    @abstractmethod
    def expand(self, examples: Ints, pieces: Cuts, terms: Cuts) -> None:
        """Write the terms of each example's pieces, times their coefficients, in any order and with repeats."""

    @abstractmethod
    def identity(self) -> tuple[object, ...]:
        """Arrays and plain values that fix Ψ and the outputs."""

    def terms(self, examples: Ints, pieces: Cuts) -> Cuts:
        """What `expand` writes."""
        terms = empty_cuts(len(examples), int(np.diff(pieces.starts) @ self.most_terms[examples]))
        self.expand(examples, pieces, terms)
        return terms

    def best_pieces(self, examples: Ints, w: Floats) -> list[Ints | None]:
        """The best output of each example, or None where it has none."""
        nothing = np.zeros(len(examples), np.int64)
        search = make_search(PREDICTION, False, self.most_pieces[examples], nothing, self.most_extras[examples], 0.0)
        self.search(examples, w, empty_cuts(len(examples), 0), search)
        return found_pieces(search)


def piece_sets(pieces: Ints, counts: Ints) -> Cuts:
    """Sets of pieces that lie end to end."""
    sets = empty_cuts(len(counts), len(pieces))
    sets.starts[1:], sets.references[:], sets.coefficients[:] = np.cumsum(counts), pieces, 1.0
    return sets


def found_pieces(search: Search) -> list[Ints | None]:
    """The result of each job."""
    places = search.jobs[["first", "count"]].tolist()
    return [search.pieces[first : first + count] if count >= 0 else None for first, count in places]


@dataclass
class PieceOracle(Oracle):
    """Exact, unless a search outgrows its room; then its bounds are upper bounds."""

    data: Decomposition
    gold: Cuts
    truths: Ints
    """How many items of each true output the loss counts."""

    aim: int
    f1: bool
    parallel = "threads"

    def __post_init__(self) -> None:
        self.examples, self.size, self.rows = len(self.truths), self.data.size, self.data.rows
        self._counts, self.efforts = np.diff(self.gold.starts), self.data.efforts

    def search(self, examples: Ints, w: Floats) -> tuple[Cuts, Search]:
        """The true pieces of these examples, and the finished search."""
        data, counts, scores = self.data, self._counts[examples], np.empty(len(examples))
        gold = piece_sets(self.gold.references[runs(self.gold.starts[examples], counts)], counts)
        _score(self.rows, data.terms(examples, gold), w, scores)
        search = make_search(
            self.aim, self.f1, data.most_pieces[examples], self.truths[examples], data.most_extras[examples], scores
        )
        data.search(examples, w, gold, search)
        return gold, search

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        gold, search = self.search(examples, w)
        differences = empty_cuts(len(examples), len(gold.references) + len(search.pieces))
        _subtract(gold, search, differences)
        terms = self.data.terms(examples, differences)
        cuts = empty_cuts(len(examples), terms.starts[-1])
        _close(terms, search, cuts)
        return cuts

    def identity(self) -> tuple[object, ...]:
        return (*self.data.identity(), *self.rows, self.gold.starts, self.gold.references, self.aim, self.f1, self.size)


@compiled
def _score(rows: Rows, terms: Cuts, w: Floats, scores: Floats) -> None:
    for index in range(len(scores)):
        scores[index] = 0.0
        for term in range(terms.starts[index], terms.starts[index + 1]):
            scores[index] += terms.coefficients[term] * dot_reference(rows, terms.references[term], w)


@compiled
def _subtract(gold: Cuts, search: Search, differences: Cuts) -> None:
    """The true pieces less those found. Those in common cancel here, before they become many terms."""
    for index, job in enumerate(search.jobs):
        end = differences.starts[index]
        if job.count >= 0:
            for piece in gold.references[gold.starts[index] : gold.starts[index + 1]]:
                end = put_term(differences, end, piece, 1.0)
            for piece in search.pieces[job.first : job.first + job.count]:
                end = put_term(differences, end, piece, -1.0)
        close_cut(differences, index, end)


@compiled
def _close(terms: Cuts, search: Search, cuts: Cuts) -> None:
    for index, job in enumerate(search.jobs):
        end, scale = cuts.starts[index], job.loss if search.aim == SLACK else 1.0
        for term in range(terms.starts[index], terms.starts[index + 1]):
            end = put_term(cuts, end, terms.references[term], scale * terms.coefficients[term])
        close_cut(cuts, index, end)
        cuts.offsets[index], cuts.values[index], cuts.bounds[index] = job.loss, job.value, job.bound
