"""The terms of arcs.

An arc has some sixty hashed features, and a sentence has too many arcs to keep a row for each. But its cuts use only a
few of them, again and again. So in training an arc gets a row the first time that a cut uses it.
"""

from typing import NamedTuple

import numpy as np

from margrave.features.arcs import Slots, arc_slots, between_slots, hash_word
from margrave.rows import Rows, row_reference, row_references, split_reference
from margrave.runtime.arrays import Ints, run_starts
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.records import NONE
from margrave.sparse_vectors import SparseVectors, put
from margrave.structures.dependency.scores import Buffers, Sentences, split_arc

_ENTRIES_A_WORD = 640
"""The space for the rows of a sentence. The operating system provides only the part of it that is written to."""

_MOST_ARCS_A_WORD = 128
"""Longer sentences get no rows, since even an arc that has none takes 16 bytes."""

_MOST_ROWS = 2**31 - 2


class ArcRows(NamedTuple):
    """The rows of the words, followed by those of the arcs.

    An arc's row has a number that follows from the arc alone, so saved cuts can name it. Rows lie in memory in the
    order in which they were made. So only every second row is used, and each has both of its ends to itself.
    """

    rows: Rows
    first_rows: Ints
    """For each sentence, the row of its first arc, or NONE."""

    space: Ints
    """For each sentence, how many more entries its rows may have. Last comes the end of all the entries so far."""


def no_arc_rows(sentences: Sentences) -> ArcRows:
    """Return a table in which no arc may have a row."""
    count = len(sentences.words.starts) - 1
    return ArcRows(sentences.rows, np.full(count, NONE), np.zeros(count + 1, np.int64))


def make_arc_rows(sentences: Sentences) -> ArcRows:
    """Return a table with space for the rows of arcs, though it has none yet."""
    (starts, positions, values, *_), words = sentences.rows, np.diff(sentences.words.starts) - 1
    words[words >= _MOST_ARCS_A_WORD] = 0
    counts, space = 2 * words * (words + 1), _ENTRIES_A_WORD * words
    if values.tolist() != [1.0] or len(starts) + counts.sum() > _MOST_ROWS:
        return no_arc_rows(sentences)
    try:
        rows = Rows(
            np.zeros(len(starts) + counts.sum(), np.uint64), np.zeros(len(positions) + space.sum(), np.uint32), values
        )
    except MemoryError:
        return no_arc_rows(sentences)
    rows.starts[: len(starts)], rows.positions[: len(positions)] = starts, positions
    return ArcRows(rows, np.where(words, len(starts) + run_starts(counts), NONE), np.append(space, len(positions)))


@compiled
def write_terms(
    sentences: Sentences, table: ArcRows, batch: Ints, parts: SparseVectors, buffers: Buffers, terms: SparseVectors
) -> None:
    """Write the terms of some arcs of each sentence of a batch. Only one thread may do so at a time."""
    words, relations, end = sentences.words, len(buffers.relations), 0
    shifted = len(words.templates) - words.arc_templates
    for index, example in enumerate(batch):
        first, size = words.starts[example], words.starts[example + 1] - words.starts[example]
        for at in range(parts.starts[index], parts.starts[index + 1]):
            (head, word, relation), sign = split_arc(size, parts.indices[at]), parts.values[at]
            slots = buffers.slots[0, : _find_slots(sentences, example, head, word, buffers)]
            row = _row_of(sentences, table, example, head, word, slots[shifted:])
            for number, slot in enumerate(slots[: len(slots) if row == NONE else shifted]):
                end = put(terms, end, sentences.first_slot + signed(slot) + relation * (number < shifted), sign)
            if row != NONE:
                end = put(terms, end, row_reference(row, 0), sign)
            end = put(terms, end, row_reference(first + word, (head < word) * relations + relation), sign)
            end = put(terms, end, row_reference(first + head, (2 + (head < word)) * relations + relation), sign)
        terms.starts[index + 1] = end


def remake_rows(sentences: Sentences, table: ArcRows, references: Ints, buffers: Buffers) -> bool:
    """Make the rows that some saved feature references name, and return whether they are all rows of arcs or words."""
    references = np.unique(references[references >= row_references(np.array(len(sentences.rows.starts) - 1), 0)])
    having = np.flatnonzero(table.first_rows != NONE)
    owners = np.searchsorted(row_references(table.first_rows[having], 0), references, "right") - 1
    return bool((owners >= 0).all()) and _remake(sentences, table, having[owners], references, buffers)


@compiled
def _remake(sentences: Sentences, table: ArcRows, examples: Ints, references: Ints, buffers: Buffers) -> bool:
    words = sentences.words
    for index, example in enumerate(examples):
        (row, shift), size = split_reference(references[index]), words.starts[example + 1] - words.starts[example]
        arc = (row - table.first_rows[example]) // 2
        head, word = arc % size, arc // size + 1
        if shift or word >= size:
            return False
        count = _find_slots(sentences, example, head, word, buffers)
        slots = buffers.slots[0, len(words.templates) - words.arc_templates : count]
        if _row_of(sentences, table, example, head, word, slots) != row:
            return False
    return True


@compiled
def _find_slots(sentences: Sentences, example: int, head: int, word: int, buffers: Buffers) -> int:
    """Write an arc's `arc_slots` and then its `between_slots` to `buffers.slots[0]`, and return how many."""
    words, heads, own, slots = sentences.words, buffers.hashes[0, 0], buffers.hashes[1, 0], buffers.slots[0]
    views, between = words.views[words.starts[example] : words.starts[example + 1]], abs(head - word) - 1
    hash_word(words, views, head, 0, heads)
    hash_word(words, views, word, 1, own)
    tags = buffers.tags[: max(between, 0) if head else 0]
    for index in range(len(tags)):
        tags[index] = views[min(head, word) + 1 + index, 0]
    count = arc_slots(words, head, word, heads, own, slots)
    return count + between_slots(words, views, head, word, tags, slots[count:])


@compiled
def _row_of(sentences: Sentences, table: ArcRows, example: int, head: int, word: int, slots: Slots) -> int:
    """Return an arc's row, and make it from `slots` if it is new. Return NONE if the sentence has no space for it."""
    if table.first_rows[example] == NONE:
        return NONE
    size, rows = sentences.words.starts[example + 1] - sentences.words.starts[example], table.rows
    row, start = table.first_rows[example] + 2 * ((word - 1) * size + head), table.space[-1]
    if rows.starts[row + 1] == 0:
        if len(slots) > table.space[example]:
            return NONE
        for entry, slot in enumerate(slots):
            rows.positions[start + entry] = sentences.first_slot + signed(slot)
        rows.starts[row], rows.starts[row + 1] = start, start + len(slots)
        table.space[example] -= len(slots)
        table.space[-1] += len(slots)
    return row
