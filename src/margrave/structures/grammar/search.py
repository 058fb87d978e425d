"""The search of grammars: from words to the scores of spans, and from rules over spans to terms."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.cky import FIRST, LAST, SPLIT, Chart, Rules, members, pair_space, parse, split_rule
from margrave.metrics.counts import f1_loss
from margrave.oracles.charts import ChartSearch, Loss, begin, make_search, review
from margrave.oracles.search import Found
from margrave.rows import Rows, row_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE
from margrave.scoring import score_row
from margrave.sparse_vectors import SparseVectors, put
from margrave.structures.expanding import ExpandingSearch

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
    true_stacks: Ints
    best: Floats
    lefts: Floats
    rights: Floats
    by_column: Floats


class GrammarSearch(ExpandingSearch):
    """A part is a rule or a stack over a span. `height` is the most brackets in a stack."""

    def __init__(self, sentences: Sentences, height: int, f1: bool) -> None:
        self._sentences, self._height, self.f1, self._lengths = sentences, height, f1, np.diff(sentences.starts)
        super().__init__(sentences.rows, len(self._lengths))
        self.efforts = self._lengths**3

    def find(self, batch: Ints, w: Floats, aim: int) -> Found:
        sentences, sizes = self._sentences, self._lengths[batch]
        side = int(sizes.max()) + 1
        lengths, cells = np.zeros((side, sentences.columns)), side * side * (len(sentences.rules.by_top.starts) - 1)
        if sentences.first_length != NONE:
            groups = w[sentences.first_length :].reshape(len(LENGTHS), sentences.columns)
            lengths = groups[np.searchsorted(LENGTHS, np.arange(side), side="right") - 1]
        words, true_stacks = np.zeros((side, 3, sentences.columns)), np.empty((side, side), np.int64)
        space = pair_space(sentences.rules)
        pairs = np.empty((side * (side - 1) // 2, space)), np.zeros((side, space))
        buffers = _Buffers(words, lengths, true_stacks, np.empty(2 * cells), *pairs, np.zeros(sentences.columns + 1))
        loss = Loss(self.true_amounts[batch], 2 * sizes * self._height, f1_loss if self.f1 else None)
        search = make_search(aim, 3 * sizes, 12 * sizes + 4, loss, self.true_scores(batch, w))
        _search(sentences, batch, w, self.truth, buffers, search)
        return search.found

    def count_terms(self, batch: Ints, parts: SparseVectors) -> int:
        return int(parts.starts[-1]) * (4 + 3 * self._height)

    def expand(self, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
        _expand(self._sentences, batch, parts, terms)

    def input_identity(self) -> tuple[object, ...]:
        rules, tags, starts, _, *numbers = self._sentences
        return rules.binary, rules.stacks, *rules.columns, rules.labels, tags, starts, *numbers


@compiled
def _search(
    sentences: Sentences, batch: Ints, w: Floats, truth: SparseVectors, buffers: _Buffers, search: ChartSearch
) -> None:
    rules = sentences.rules
    for index, example in enumerate(batch):
        first, end = sentences.starts[example], sentences.starts[example + 1]
        for word in range(end - first if sentences.first_length != NONE else 0):
            score_row(sentences.rows, first + word, w, buffers.words[word].reshape(3 * sentences.columns))
        buffers.true_stacks[: end - first, : end - first + 1] = NONE
        for part in truth.indices[truth.starts[example] : truth.starts[example + 1]]:
            start, _, stop, rule = split_rule(end - first, part)
            if rule >= len(rules.binary):
                buffers.true_stacks[start, stop] = rule - len(rules.binary)
        words, lengths, true_stacks, best, lefts, rights, by_column = buffers
        tags, weights = sentences.tags[first:end], w[sentences.first_rule :]
        chart = Chart(rules, tags, weights, words, lengths, true_stacks, best, lefts, rights, by_column)

        begin(search, index)
        while search.state.busy and first < end:
            parse(chart, search.graph)
            review(search)


@compiled
def _expand(sentences: Sentences, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
    rules, columns, end = sentences.rules, sentences.columns, 0
    for index, example in enumerate(batch):
        first, words = sentences.starts[example], sentences.starts[example + 1] - sentences.starts[example]
        for at in range(parts.starts[index], parts.starts[index + 1]):
            (start, split, stop, rule), sign = split_rule(words, parts.indices[at]), parts.values[at]
            end = put(terms, end, sentences.first_rule + rule, sign)
            if sentences.first_length == NONE:
                continue
            if rule < len(rules.binary):
                end = put(terms, end, row_reference(first + split, SPLIT * columns + rules.binary[rule, 3]), sign)
                continue
            group = -1
            for least in LENGTHS:
                group += least <= stop - start
            for column in members(rules.columns, rule - len(rules.binary)):
                end = put(terms, end, row_reference(first + start, FIRST * columns + column), sign)
                end = put(terms, end, row_reference(first + stop - 1, LAST * columns + column), sign)
                end = put(terms, end, sentences.first_length + group * columns + column, sign)
        terms.starts[index + 1] = end
