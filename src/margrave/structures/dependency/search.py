"""The search of dependency trees: from words to the scores of arcs, and from arcs to terms."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.eisner import Arcs
from margrave.features.arcs import Hashes, Words, arc_slots, hash_word
from margrave.oracles.search import Found
from margrave.oracles.trees import Crossing, Projective, make_search, search_crossing, search_projective
from margrave.rows import Rows, row_reference, score_row
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE
from margrave.sparse_vectors import SparseVectors, put
from margrave.structures.expanding import ExpandingSearch

ROLES = ("dependent before its head", "dependent after its head", "head after its dependent", "head before it")


class Sentences(NamedTuple):
    """The weights of `rows` begin w, with a column for each role and relation. The hashed ones follow."""

    words: Words
    rows: Rows
    first_slot: int
    masks: Floats
    """[whether the head is a word, relation]: 0 where that is allowed, and otherwise −∞."""


class _Buffers(NamedTuple):
    scores: Floats
    parts: Ints
    true_heads: Ints
    true_scores: Floats
    true_parts: Ints
    roles: Floats
    hashes: Hashes
    slots: Ints
    relations: Floats


class DependencySearch(ExpandingSearch):
    """A part is a labelled arc."""

    def __init__(self, sentences: Sentences, projective: bool) -> None:
        self._sentences, self._projective, self._lengths = sentences, projective, np.diff(sentences.words.starts) - 1
        super().__init__(sentences.rows, len(self._lengths))
        self._most_terms = 2 * len(sentences.words.templates) + 2 + self._lengths
        self.efforts = self._lengths**2

    def find(self, batch: Ints, w: Floats, aim: int) -> Found:
        search = make_search(self._projective, aim, self._lengths[batch])
        decode = _projective if self._projective else _crossing
        decode(self._sentences, batch, w, self.truth, self._buffers(batch), search)
        return search.found

    def count_terms(self, batch: Ints, parts: SparseVectors) -> int:
        return int(np.diff(parts.starts) @ self._most_terms[batch])

    def expand(self, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
        _expand(self._sentences, batch, parts, self._buffers(batch), terms)

    def input_identity(self) -> tuple[object, ...]:
        return *self._sentences.words, self._sentences.first_slot, self._sentences.masks, self._projective

    def _buffers(self, batch: Ints) -> _Buffers:
        size, relations = int(self._lengths[batch].max()) + 1, self._sentences.masks.shape[1]
        return _Buffers(
            scores=np.empty(size * size),
            parts=np.empty(size * size, np.int64),
            true_heads=np.empty(size, np.int64),
            true_scores=np.zeros(size),
            true_parts=np.empty(size, np.int64),
            roles=np.empty((size, len(ROLES), relations)),
            hashes=np.empty((2, size, len(self._sentences.words.templates)), np.uint64),
            slots=np.empty(self._most_terms[batch].max(), np.int64),
            relations=np.empty(relations),
        )


@compiled
def arc_part(size: int, head: int, word: int, relation: int) -> int:
    """Return the part for an arc, in a sentence of `size` words with the root."""
    return (relation * size + head) * size + word


@compiled
def split_arc(size: int, part: int) -> tuple[int, int, int]:
    """Return the head, dependent and relation of a part."""
    return part // size % size, part % size, part // size**2


@compiled
def _projective(
    sentences: Sentences, batch: Ints, w: Floats, truth: SparseVectors, buffers: _Buffers, search: Projective
) -> None:
    for index, example in enumerate(batch):
        search_projective(_score_arcs(sentences, example, w, truth, buffers), index, search)


@compiled
def _crossing(
    sentences: Sentences, batch: Ints, w: Floats, truth: SparseVectors, buffers: _Buffers, search: Crossing
) -> None:
    for index, example in enumerate(batch):
        search_crossing(_score_arcs(sentences, example, w, truth, buffers), index, search)


@compiled
def _score_arcs(sentences: Sentences, example: int, w: Floats, truth: SparseVectors, buffers: _Buffers) -> Arcs:
    words, hashes, slots, relations = sentences.words, buffers.hashes, buffers.slots, buffers.relations
    first, size = words.starts[example], words.starts[example + 1] - words.starts[example]
    views = words.views[first : first + size]
    table = w[sentences.first_slot :]
    shifted = len(hashes[0, 0]) - words.arc_templates
    scores, parts = buffers.scores[: size**2].reshape(size, size), buffers.parts[: size**2].reshape(size, size)
    arcs = Arcs(scores, parts, buffers.true_heads, buffers.true_scores, buffers.true_parts)
    for word in range(size):
        score_row(sentences.rows, first + word, w, buffers.roles[word].reshape(buffers.roles[word].size))
        for side in range(2):
            hash_word(words, views, word, side, hashes[side, word])
        arcs.true_heads[word] = NONE
    for part in truth.indices[truth.starts[example] : truth.starts[example + 1]]:
        head, word, _ = split_arc(size, part)
        arcs.true_heads[word], arcs.true_parts[word] = head, part

    for word in range(1, size):
        for head in range(size):
            if head == word:
                continue
            count, shared = arc_slots(words, views, head, word, hashes[0, head], hashes[1, word], slots), 0.0
            for slot in slots[shifted:count]:
                shared += table[np.uint64(slot)]
            own, heads = buffers.roles[word, int(head < word)], buffers.roles[head, 2 + (head < word)]
            mask = sentences.masks[int(head > 0)]
            for relation in range(len(relations)):
                relations[relation] = own[relation] + heads[relation] + mask[relation]
            for slot in slots[:shifted]:
                added = table[slot:]
                for relation in range(len(relations)):
                    relations[relation] += added[relation]
            if head == arcs.true_heads[word]:
                relation = split_arc(size, arcs.true_parts[word])[2]
                arcs.true_scores[word], relations[relation] = shared + relations[relation], -np.inf
            chosen, highest = 0, -np.inf
            for relation in range(len(relations)):
                if relations[relation] > highest:
                    chosen, highest = relation, relations[relation]
            scores[head, word], parts[head, word] = shared + highest, arc_part(size, head, word, chosen)
    return arcs


@compiled
def _expand(sentences: Sentences, batch: Ints, parts: SparseVectors, buffers: _Buffers, terms: SparseVectors) -> None:
    words, heads, own, slots = sentences.words, buffers.hashes[0, 0], buffers.hashes[1, 0], buffers.slots
    relations, shifted, end = len(buffers.relations), len(own) - words.arc_templates, 0
    for index, example in enumerate(batch):
        first = words.starts[example]
        views = words.views[first : words.starts[example + 1]]
        for at in range(parts.starts[index], parts.starts[index + 1]):
            (head, word, relation), sign = split_arc(len(views), parts.indices[at]), parts.values[at]
            hash_word(words, views, head, 0, heads)
            hash_word(words, views, word, 1, own)
            for slot in range(arc_slots(words, views, head, word, heads, own, slots)):
                end = put(terms, end, sentences.first_slot + slots[slot] + relation * (slot < shifted), sign)
            end = put(terms, end, row_reference(first + word, (head < word) * relations + relation), sign)
            end = put(terms, end, row_reference(first + head, (2 + (head < word)) * relations + relation), sign)
        terms.starts[index + 1] = end
