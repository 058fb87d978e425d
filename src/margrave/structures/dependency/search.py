"""The search of dependency trees."""

import threading

import numpy as np

from margrave.oracles.search import Found
from margrave.oracles.trees import Crossing, Projective, make_search, search_crossing, search_projective
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.sparse_vectors import SparseVectors
from margrave.structures.dependency.scores import Buffers, Sentences, make_buffers, score_arcs
from margrave.structures.dependency.terms import make_arc_rows, no_arc_rows, remake_rows, write_terms
from margrave.structures.expanding import ExpandingSearch


class DependencySearch(ExpandingSearch):
    """A part is a labelled arc."""

    def __init__(self, sentences: Sentences, projective: bool) -> None:
        self._sentences, self._projective, self._lengths = sentences, projective, np.diff(sentences.words.starts) - 1
        super().__init__(sentences.rows, len(self._lengths))
        self._most_terms = 2 * len(sentences.words.templates) + 3 + self._lengths
        self._arc_rows, self._writing = no_arc_rows(sentences), threading.Lock()
        self.efforts = self._lengths**2

    def find(self, batch: Ints, w: Floats, aim: int) -> Found:
        search = make_search(self._projective, aim, self._lengths[batch])
        decode = _projective if self._projective else _crossing
        decode(self._sentences, batch, w, self.truth, self._buffers(batch), search)
        return search.found

    def count_terms(self, batch: Ints, parts: SparseVectors) -> int:
        return int(np.diff(parts.starts) @ self._most_terms[batch])

    def expand(self, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
        with self._writing:
            write_terms(self._sentences, self._arc_rows, batch, parts, self._buffers(batch), terms)

    def allow_more_rows(self) -> None:
        if self.rows is self._sentences.rows:
            self._arc_rows = make_arc_rows(self._sentences)
            self.rows = self._arc_rows.rows

    def remake_rows(self, references: Ints) -> bool:
        buffers = make_buffers(self._sentences, int(self._lengths.max()))
        return remake_rows(self._sentences, self._arc_rows, references, buffers)

    def input_identity(self) -> tuple[object, ...]:
        return *self._sentences.words, self._sentences.first_slot, self._sentences.masks, self._projective

    def _buffers(self, batch: Ints) -> Buffers:
        return make_buffers(self._sentences, int(self._lengths[batch].max()))


@compiled
def _projective(
    sentences: Sentences, batch: Ints, w: Floats, truth: SparseVectors, buffers: Buffers, search: Projective
) -> None:
    for index, example in enumerate(batch):
        true_parts = truth.indices[truth.starts[example] : truth.starts[example + 1]]
        search_projective(score_arcs(sentences, example, w, true_parts, buffers), index, search)


@compiled
def _crossing(
    sentences: Sentences, batch: Ints, w: Floats, truth: SparseVectors, buffers: Buffers, search: Crossing
) -> None:
    for index, example in enumerate(batch):
        true_parts = truth.indices[truth.starts[example] : truth.starts[example + 1]]
        search_crossing(score_arcs(sentences, example, w, true_parts, buffers), index, search)
