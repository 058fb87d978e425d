"""The scores of all the arcs of a sentence."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.eisner import Arcs
from margrave.features.arcs import Hashes, Slots, Words, arc_slots, between_slots, hash_word, note_tag
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import LANES, lane, larger, load, prefetch, spread, store
from margrave.runtime.records import NONE
from margrave.scoring import score_row

ROLES = ("dependent before its head", "dependent after its head", "head after its dependent", "head before it")


class Sentences(NamedTuple):
    """The weights of `rows` begin w, with a column for each role and relation. The hashed ones follow."""

    words: Words
    rows: Rows
    first_slot: int
    masks: Floats
    """[whether the head is a word, relation]: 0 where that is allowed, and otherwise −∞."""


class Buffers(NamedTuple):
    """Space for one sentence."""

    scores: Floats
    parts: Ints
    true_heads: Ints
    true_scores: Floats
    true_parts: Ints
    roles: Floats
    hashes: Hashes
    tags: Hashes
    slots: Slots
    """(2, the most slots of an arc)"""

    relations: Floats


def make_buffers(sentences: Sentences, words: int) -> Buffers:
    """Return space for sentences of up to so many words."""
    size, relations, templates = words + 1, sentences.masks.shape[1], len(sentences.words.templates)
    return Buffers(
        scores=np.empty(size * size),
        parts=np.empty(size * size, np.int64),
        true_heads=np.empty(size, np.int64),
        true_scores=np.zeros(size),
        true_parts=np.empty(size, np.int64),
        roles=np.empty((size, len(ROLES), relations)),
        hashes=np.empty((2, size, templates), np.uint64),
        tags=np.empty(size, np.uint64),
        slots=np.zeros((2, 2 * templates + size), np.uint32),
        relations=np.empty(relations),
    )


@compiled
def arc_part(size: int, head: int, word: int, relation: int) -> int:
    """Return the part for an arc, in a sentence of `size` words with the root."""
    return (relation * size + head) * size + word


@compiled
def split_arc(size: int, part: int) -> tuple[int, int, int]:
    """Return the head, dependent and relation of a part."""
    return part // size % size, part % size, part // (size * size)


@compiled
def score_arcs(sentences: Sentences, example: int, w: Floats, true_parts: Ints, buffers: Buffers) -> Arcs:
    """Return the arcs of a sentence, each with its best relation."""
    words, table = sentences.words, w[sentences.first_slot :]
    first, size = words.starts[example], words.starts[example + 1] - words.starts[example]
    views, cells = words.views[first : first + size], size * size
    scores, parts = buffers.scores[:cells].reshape(size, size), buffers.parts[:cells].reshape(size, size)
    arcs = Arcs(scores, parts, buffers.true_heads, buffers.true_scores, buffers.true_parts)
    for word in range(size):
        score_row(sentences.rows, first + word, w, buffers.roles[word].reshape(buffers.roles[word].size))
        for side in range(2):
            hash_word(words, views, word, side, buffers.hashes[side, word])
        arcs.true_heads[word] = NONE
    for part in true_parts:
        head, word, _ = split_arc(size, part)
        arcs.true_heads[word], arcs.true_parts[word] = head, part

    for word in range(1, size):
        _score_heads(sentences, table, views, word, buffers, arcs)
    return arcs


@compiled
def _score_heads(sentences: Sentences, table: Floats, views: Hashes, word: int, buffers: Buffers, arcs: Arcs) -> None:
    """Score the arcs into one word.

    Heads are taken outwards, to the left and then to the right, so that the tags between only grow. An arc is scored
    one turn after its slots are found. Meanwhile its weights are fetched, a few at a time, since the processor would
    stand still if it were asked for them all at once.
    """
    words, size = sentences.words, len(views)
    tags = last_head = last_count = 0
    for turn in range(size):
        head, slots, count = word - 1 - turn if turn < word else turn + 1, buffers.slots[turn % 2], 0
        if head < size:
            is_bare = head == 0 or abs(head - word) == 1
            tags = 0 if is_bare else note_tag(buffers.tags, tags, views[last_head, 0])
            count = arc_slots(words, head, word, buffers.hashes[0, head], buffers.hashes[1, word], slots)
            count += between_slots(words, views, head, word, buffers.tags[:tags], slots[count:])
        if turn:
            last_slots = buffers.slots[1 - turn % 2, :last_count]
            _score_arc(sentences, table, last_slots, slots, last_head, word, buffers, arcs)
        last_head, last_count = head, count


@compiled
def _score_arc(
    sentences: Sentences, table: Floats, slots: Slots, coming: Slots, head: int, word: int, buffers: Buffers, arcs: Arcs
) -> None:
    size, relations = len(arcs.scores), buffers.relations
    shifted, even, odd = len(sentences.words.templates) - sentences.words.arc_templates, 0.0, 0.0
    own, heads, mask = (
        buffers.roles[word, int(head < word)],
        buffers.roles[head, 2 + (head < word)],
        sentences.masks[int(head > 0)],
    )
    highest = _score_relations(own, heads, mask, table, slots[:shifted], coming, relations)
    pairs, coming = slots[shifted:], coming[shifted:]
    for pair in range(len(pairs) // 2):
        prefetch(table, signed(coming[2 * pair]))
        even, odd = even + table[pairs[2 * pair]], odd + table[pairs[2 * pair + 1]]
    shared = even + odd + (table[pairs[-1]] if len(pairs) % 2 else 0.0)
    if head == arcs.true_heads[word]:
        true = split_arc(size, arcs.true_parts[word])[2]
        arcs.true_scores[word], relations[true], highest = shared + relations[true], -np.inf, -np.inf
        for score in relations:
            highest = larger(score, highest)
    chosen = 0
    while chosen + 1 < len(relations) and relations[chosen] != highest:
        chosen += 1
    arcs.scores[head, word], arcs.parts[head, word] = shared + highest, arc_part(size, head, word, chosen)


@compiled
def _score_relations(
    own: Floats, heads: Floats, mask: Floats, table: Floats, slots: Slots, coming: Slots, scores: Floats
) -> float:
    """Write the score of each relation of an arc, and return the highest."""
    count, highest = len(scores), -np.inf
    if count < LANES:
        for relation in range(count):
            scores[relation] = own[relation] + heads[relation] + mask[relation]
            for slot in slots:
                scores[relation] += table[signed(slot) + relation]
            highest = larger(scores[relation], highest)
        return highest
    best = spread(-np.inf)
    for first in range(0, count, LANES):
        at = min(first, count - LANES)
        sums = load(own, at) + load(heads, at) + load(mask, at)
        for number in range(len(slots)):
            prefetch(table, signed(coming[number]) + first)
            sums = sums + load(table, signed(slots[number]) + at)
        store(scores, at, sums)
        best = larger(sums, best)
    for index in range(LANES):
        highest = larger(lane(best, index), highest)
    return highest
