"""Kernels for grammars: from words to the scores of spans, and from rules over spans to terms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from margrave.cuts import Cuts, put_term
from margrave.decoders.cky import FIRST, LAST, SPLIT, Chart, Rules, members, parse, split_rule
from margrave.decoders.forest import NONE
from margrave.decoders.violation import Search, begin, review
from margrave.rows import Rows, row_reference, score_row
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.structures.bases.pieced.cuts import Decomposition

LENGTHS = (1, 2, 3, 4, 5, 7, 11, 21)
"""The least length of a span in each group that shares a weight."""


class Sentences(NamedTuple):
    """Sentence i is the words `starts[i]:starts[i + 1]`. One that is left out has none."""

    rules: Rules
    tags: Ints
    starts: Ints
    rows: Rows
    """A row for each word, whose weights begin w, and have a column for each role and column of the grammar."""

    columns: int
    first_rule: int
    first_length: int
    """Where these weights begin in w. The second is NONE without span features."""


class _Buffers(NamedTuple):
    words: Floats
    lengths: Floats
    truths: Ints
    best: Floats
    live: Ints


@dataclass
class GrammarData(Decomposition):
    """Tagged sentences. `height` is the most brackets in a stack."""

    size: int
    sentences: Sentences
    height: int

    def __post_init__(self) -> None:
        self._lengths, self.rows = np.diff(self.sentences.starts), self.sentences.rows
        self.most_pieces, self.most_extras = 3 * self._lengths, 2 * self._lengths * self.height
        self.most_terms, self.efforts = np.full(len(self._lengths), 4 + 3 * self.height), self._lengths**3

    def search(self, examples: Ints, w: Floats, gold: Cuts, search: Search) -> None:
        sentences, side = self.sentences, int(self._lengths[examples].max()) + 1
        lengths, cells = np.zeros((side, sentences.columns)), side * side * (len(sentences.rules.by_top.starts) - 1)
        if sentences.first_length != NONE:
            groups = w[sentences.first_length :].reshape(len(LENGTHS), sentences.columns)
            lengths = groups[np.searchsorted(LENGTHS, np.arange(side), side="right") - 1]
        words, truths = np.zeros((side, 3, sentences.columns)), np.empty((side, side), np.int64)
        buffers = _Buffers(words, lengths, truths, np.empty(2 * cells), np.empty(cells, np.int64))
        _search(sentences, examples, w, gold, buffers, search)

    def expand(self, examples: Ints, pieces: Cuts, terms: Cuts) -> None:
        _expand(self.sentences, examples, pieces, terms)

    def identity(self) -> tuple[object, ...]:
        rules, tags, starts, _, *numbers = self.sentences
        return rules.binary, rules.stacks, *rules.columns, rules.labels, tags, starts, *numbers


@compiled
def _search(sentences: Sentences, examples: Ints, w: Floats, gold: Cuts, buffers: _Buffers, search: Search) -> None:
    rules = sentences.rules
    for index, example in enumerate(examples):
        first, end = sentences.starts[example], sentences.starts[example + 1]
        for word in range(end - first if sentences.first_length != NONE else 0):
            score_row(sentences.rows, first + word, w, buffers.words[word].reshape(3 * sentences.columns))
        buffers.truths[: end - first, : end - first + 1] = NONE
        for piece in gold.references[gold.starts[index] : gold.starts[index + 1]]:
            start, _, stop, rule = split_rule(end - first, piece)
            if rule >= len(rules.binary):
                buffers.truths[start, stop] = rule - len(rules.binary)
        words, lengths, truths, best, live = buffers
        chart = Chart(rules, sentences.tags[first:end], w[sentences.first_rule :], words, lengths, truths, best, live)

        begin(search, index)
        while search.state.busy and first < end:
            parse(chart, search.forest)
            review(search)


@compiled
def _expand(sentences: Sentences, examples: Ints, pieces: Cuts, terms: Cuts) -> None:
    rules, columns, end = sentences.rules, sentences.columns, 0
    for index, example in enumerate(examples):
        first, words = sentences.starts[example], sentences.starts[example + 1] - sentences.starts[example]
        for at in range(pieces.starts[index], pieces.starts[index + 1]):
            (start, split, stop, rule), sign = split_rule(words, pieces.references[at]), pieces.coefficients[at]
            end = put_term(terms, end, sentences.first_rule + rule, sign)
            if sentences.first_length == NONE:
                continue
            if rule < len(rules.binary):
                end = put_term(terms, end, row_reference(first + split, SPLIT * columns + rules.binary[rule, 3]), sign)
                continue
            group = -1
            for least in LENGTHS:
                group += least <= stop - start
            for column in members(rules.columns, rule - len(rules.binary)):
                end = put_term(terms, end, row_reference(first + start, FIRST * columns + column), sign)
                end = put_term(terms, end, row_reference(first + stop - 1, LAST * columns + column), sign)
                end = put_term(terms, end, sentences.first_length + group * columns + column, sign)
        terms.starts[index + 1] = end
