"""What the structures share whose parts are too many to list, so that a part gets its terms only once it is chosen."""

from abc import abstractmethod
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.oracles.search import Search
from margrave.parts.structure import PartsStructure
from margrave.rows import Rows
from margrave.runtime.arrays import MAX_MAGNITUDE, Floats, Ints, largest
from margrave.runtime.compiling import compiled
from margrave.scoring import score_reference
from margrave.sparse_vectors import SparseVectors, empty_vectors, from_lists, tidy
from margrave.sparse_weights import SparseWeights, Weights


class ExpandingSearch(Search):
    """A search that scores the parts as it decodes, and expands those that it has chosen into terms."""

    f1 = False
    """Whether the loss is 1 − F1. Otherwise it is the number of missed and false parts."""

    def __init__(self, rows: Rows, examples: int) -> None:
        self.rows, self.truth, self.true_amounts = rows, empty_vectors(examples, 0), np.zeros(examples, np.int64)
        self._given_rows = rows

    @abstractmethod
    def count_terms(self, batch: Ints, parts: SparseVectors) -> int:
        """Return the most terms that `expand` may write. Each example's parts are those of at most two outputs."""

    @abstractmethod
    def expand(self, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
        """Write the terms of each example's parts, times their counts, in any order and with repeats."""

    @abstractmethod
    def input_identity(self) -> tuple[object, ...]:
        """Return arrays and plain values that, with the rows, fix Ψ and the outputs."""

    def take_truth(self, parts: list[Ints], amounts: list[int]) -> None:
        """Take the parts of each true output, and how many of its items the loss counts."""
        given = from_lists(parts)
        self._as_given = given.starts.copy(), given.indices.copy()
        self.truth, self.true_amounts = tidy(given), np.array(amounts, np.int64)

    def terms(self, batch: Ints, parts: SparseVectors) -> SparseVectors:
        terms = empty_vectors(len(batch), self.count_terms(batch, parts))
        self.expand(batch, parts, terms)
        return terms

    def true_scores(self, batch: Ints, w: Weights) -> Floats:
        """Return the score of each true output."""
        scores = np.zeros(len(batch))
        _add_up(self.rows, self.terms(batch, self.truth.select(batch)), w, scores)
        return scores

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        return *self.input_identity(), *self._given_rows.identity(), *self._as_given, aim, self.f1, size


class ExpandingStructure(PartsStructure):
    """A structure with an `ExpandingSearch`, whose outputs are converted one at a time."""

    @abstractmethod
    def encode(self, X: InputList) -> ExpandingSearch:
        """Return the search of some inputs. One that is too large for the decoder is refused here."""

    @abstractmethod
    def to_parts(self, x: Any, y: Any) -> tuple[Ints, int]:
        """Return the parts of an output, and how many of its items the loss counts."""

    @abstractmethod
    def from_parts(self, x: Any, parts: Ints) -> Any:
        """Return the output that has these parts. Where the decoder found no output, there are none."""

    @abstractmethod
    def warn_if_unlike_training(self, X: InputList) -> None:
        """Warn of inputs for prediction whose tags or letters are mostly new."""

    def search(self, X: InputList, Y: list[Any] | None = None) -> ExpandingSearch:
        search = self.encode(X)
        if Y is None:
            self.warn_if_unlike_training(X)
        else:
            search.take_truth(*map(list, zip(*X.each(self.to_parts, Y), strict=True)))
        return search

    def outputs_of(self, X: InputList, parts: SparseVectors) -> list[Any]:
        return X.each(self.from_parts, map(parts.indices_of, range(len(X))))

    def checked_weights(self, w: Any) -> Any:
        w = super().checked_weights(w)
        if not largest(w.values if isinstance(w, SparseWeights) else w) <= MAX_MAGNITUDE:
            raise InputError(f"w must be {w.size} weights within ±{MAX_MAGNITUDE:g}")
        return w


@compiled
def _add_up(rows: Rows, terms: SparseVectors, w: Weights, scores: Floats) -> None:
    for index in range(len(scores)):
        for term in range(terms.starts[index], terms.starts[index + 1]):
            scores[index] += terms.values[term] * score_reference(rows, terms.indices[term], w)
