"""Kernels for dependency trees: from words to the scores of arcs, and from arcs to terms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from margrave.cuts import Cuts, put_term
from margrave.decoders import arborescence
from margrave.decoders.arborescence import Contraction, make_contraction, search_trees
from margrave.decoders.eisner import Arcs, parse_projective
from margrave.decoders.forest import NONE
from margrave.decoders.violation import Search, begin, review
from margrave.rows import Rows, row_reference, score_row
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.structures.bases.pieced.cuts import Decomposition
from margrave.structures.dependency.features import Hashes, Words, arc_slots, hash_word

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
    pieces: Ints
    true_heads: Ints
    true_scores: Floats
    true_pieces: Ints
    roles: Floats
    hashes: Hashes
    slots: Ints
    relations: Floats


@dataclass
class DependencyData(Decomposition):
    """Tagged sentences."""

    size: int
    sentences: Sentences
    projective: bool

    def __post_init__(self) -> None:
        words = self.sentences.words
        self.rows, self.most_pieces = self.sentences.rows, np.diff(words.starts) - 1
        self.most_terms = 2 * len(words.templates) + 2 + self.most_pieces
        self.most_extras, self.efforts = np.zeros(len(self.most_pieces), np.int64), self.most_pieces**2

    def search(self, examples: Ints, w: Floats, gold: Cuts, search: Search) -> None:
        buffers = self._buffers(examples)
        size = len(buffers.true_heads)
        if self.projective:
            _search_projective(self.sentences, examples, w, gold, buffers, np.empty(4 * size * size), search)
        else:
            work = make_contraction(size)
            _search_any(self.sentences, examples, w, gold, buffers, work, arborescence.MAX_BRANCHES, search)

    def expand(self, examples: Ints, pieces: Cuts, terms: Cuts) -> None:
        _expand(self.sentences, examples, pieces, self._buffers(examples), terms)

    def identity(self) -> tuple[object, ...]:
        return *self.sentences.words, self.sentences.first_slot, self.sentences.masks, self.projective

    def _buffers(self, examples: Ints) -> _Buffers:
        size, relations = int(self.most_pieces[examples].max()) + 1, self.sentences.masks.shape[1]
        return _Buffers(
            scores=np.empty(size * size),
            pieces=np.empty(size * size, np.int64),
            true_heads=np.empty(size, np.int64),
            true_scores=np.zeros(size),
            true_pieces=np.empty(size, np.int64),
            roles=np.empty((size, len(ROLES), relations)),
            hashes=np.empty((2, size, len(self.sentences.words.templates)), np.uint64),
            slots=np.empty(self.most_terms[examples].max(), np.int64),
            relations=np.empty(relations),
        )


@compiled
def arc_piece(size: int, head: int, word: int, relation: int) -> int:
    """The piece for an arc, in a sentence of `size` words with the root."""
    return (relation * size + head) * size + word


@compiled
def split_arc(size: int, piece: int) -> tuple[int, int, int]:
    """The head, dependent and relation of a piece."""
    return piece // size % size, piece % size, piece // size**2


@compiled
def _search_projective(
    sentences: Sentences, examples: Ints, w: Floats, gold: Cuts, buffers: _Buffers, best: Floats, search: Search
) -> None:
    for index, example in enumerate(examples):
        arcs = _score_arcs(sentences, example, w, gold.references[gold.starts[index] : gold.starts[index + 1]], buffers)
        begin(search, index)
        while search.state.busy:
            parse_projective(arcs, best, search.forest)
            review(search)


@compiled
def _search_any(
    sentences: Sentences,
    examples: Ints,
    w: Floats,
    gold: Cuts,
    buffers: _Buffers,
    work: Contraction,
    max_branches: int,
    search: Search,
) -> None:
    for index, example in enumerate(examples):
        arcs = _score_arcs(sentences, example, w, gold.references[gold.starts[index] : gold.starts[index + 1]], buffers)
        begin(search, index)
        if len(arcs.scores) > 1:
            search_trees(arcs, work, search, max_branches)


@compiled
def _score_arcs(sentences: Sentences, example: int, w: Floats, gold: Ints, buffers: _Buffers) -> Arcs:
    words, hashes, slots, relations = sentences.words, buffers.hashes, buffers.slots, buffers.relations
    first, size = words.starts[example], words.starts[example + 1] - words.starts[example]
    views, table, shifted = (
        words.views[first : first + size],
        w[sentences.first_slot :],
        len(hashes[0, 0]) - words.arc_templates,
    )
    scores, pieces = buffers.scores[: size**2].reshape(size, size), buffers.pieces[: size**2].reshape(size, size)
    arcs = Arcs(scores, pieces, buffers.true_heads, buffers.true_scores, buffers.true_pieces)
    for word in range(size):
        score_row(sentences.rows, first + word, w, buffers.roles[word].reshape(buffers.roles[word].size))
        for side in range(2):
            hash_word(words, views, word, side, hashes[side, word])
        arcs.true_heads[word] = NONE
    for piece in gold:
        head, word, _ = split_arc(size, piece)
        arcs.true_heads[word], arcs.true_pieces[word] = head, piece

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
                relation = split_arc(size, arcs.true_pieces[word])[2]
                arcs.true_scores[word], relations[relation] = shared + relations[relation], -np.inf
            chosen, highest = 0, -np.inf
            for relation in range(len(relations)):
                if relations[relation] > highest:
                    chosen, highest = relation, relations[relation]
            scores[head, word], pieces[head, word] = shared + highest, arc_piece(size, head, word, chosen)
    return arcs


@compiled
def _expand(sentences: Sentences, examples: Ints, pieces: Cuts, buffers: _Buffers, terms: Cuts) -> None:
    words, heads, own, slots = sentences.words, buffers.hashes[0, 0], buffers.hashes[1, 0], buffers.slots
    relations, shifted, end = len(buffers.relations), len(own) - words.arc_templates, 0
    for index, example in enumerate(examples):
        first = words.starts[example]
        views = words.views[first : words.starts[example + 1]]
        for at in range(pieces.starts[index], pieces.starts[index + 1]):
            (head, word, relation), sign = split_arc(len(views), pieces.references[at]), pieces.coefficients[at]
            hash_word(words, views, head, 0, heads)
            hash_word(words, views, word, 1, own)
            for slot in range(arc_slots(words, views, head, word, heads, own, slots)):
                end = put_term(terms, end, sentences.first_slot + slots[slot] + relation * (slot < shifted), sign)
            end = put_term(terms, end, row_reference(first + word, (head < word) * relations + relation), sign)
            end = put_term(terms, end, row_reference(first + head, (2 + (head < word)) * relations + relation), sign)
        terms.starts[index + 1] = end
