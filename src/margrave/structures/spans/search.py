"""The search of spans: from features to scores, and from spans to terms."""

from typing import NamedTuple

import numpy as np

from margrave.decoders.segments import APART, FIRST, INSIDE, LAST, TOUCHING, Bonuses, Lattice, segment
from margrave.errors import InputError
from margrave.metrics.counts import f1_loss
from margrave.oracles.charts import ChartSearch, Loss, begin, make_search, review
from margrave.oracles.lambda_search import loss_grid
from margrave.oracles.search import Found
from margrave.rows import Rows, row_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import LANES, load, spread, store
from margrave.runtime.records import NONE
from margrave.scoring import prefetch_scores, score_row
from margrave.sparse_vectors import SparseVectors, put, sort_entries
from margrave.sparse_weights import Weights, copy_run, run_of
from margrave.structures.expanding import ExpandingSearch

TOKEN_SCALE, SPAN_SCALE = 0.2, 0.4
"""The value of a feature of a token, and of one of a whole span. With these, C = 1 suits data of ordinary sizes."""

LENGTHS = 6
"""How many lengths of a span have weights. The last is for all longer spans too."""


class Texts(NamedTuple):
    """Text i is the tokens `starts[i]:starts[i + 1]`.

    The weights of a feature have a column for each label and then one that all labels share.
    """

    rows: Rows
    """A row for each token, whose weights have those columns for each role."""

    starts: Ints
    labels: int
    first_phrases: Ints
    """The known phrases whose last token is t − 1 are those from `first_phrases[t]` up to `first_phrases[t + 1]`."""

    phrase_lengths: Ints
    phrase_weights: Ints
    """For each phrase that was found, its tokens, and where its weights begin in w."""

    first_length: int
    first_transition: int
    """Where those weights begin in w."""

    scale: float
    """The value of a feature of a whole span."""


class _Buffers(NamedTuple):
    columns: Floats
    tokens: Floats
    phrases: Floats
    first_phrases: Ints
    truth: Ints
    best: Floats
    endings: Floats


class SpanSearch(ExpandingSearch):
    """A part is a transition between two labels or, numbered after those, a labelled span."""

    def __init__(self, texts: Texts, miss_cost: float, false_cost: float, f1: bool) -> None:
        self._texts, self._costs, self.f1, self._lengths = texts, (miss_cost, false_cost), f1, np.diff(texts.starts)
        super().__init__(texts.rows, len(self._lengths))
        self._phrases = np.diff(texts.first_phrases[texts.starts + 1])
        self.efforts = self._lengths

    def find(self, batch: Ints, w: Weights, aim: int) -> Found:
        texts, sizes, (miss_cost, false_cost) = self._texts, self._lengths[batch], self._costs
        places, labels, width = int(sizes.max()) + 2, texts.labels, -(-texts.labels // LANES) * LANES
        buffers = _Buffers(
            np.zeros(3 * (labels + 1) + LANES),
            np.empty((places, 3, width)),
            np.zeros((self._phrases[batch].max(), width)),
            np.empty(places, np.int64),
            np.empty((places, 2), np.int64),
            np.empty((places, 4, width)),
            np.empty((places, width)),
        )
        lengths, transitions = np.zeros((LENGTHS, width)), np.zeros((labels, 2, width))
        own = run_of(w, texts.first_length, texts.first_length + LENGTHS * (labels + 1)).reshape(LENGTHS, labels + 1)
        lengths[:, :labels] = texts.scale * (own[:, :-1] + own[:, -1:])
        transitions[..., :labels] = run_of(w, texts.first_transition, w.size).reshape(labels, 2, labels)
        true, grid = self.true_amounts[batch], loss_grid(np.array(self._costs))
        loss = Loss(true, sizes, f1_loss) if self.f1 else Loss(miss_cost * true, false_cost * sizes, None, *grid)
        search = make_search(aim, 2 * sizes, 3 * sizes + 4, loss, self.true_scores(batch, w))
        shared = lengths, transitions, miss_cost, false_cost
        if not _search(texts, batch, w, self.truth, *shared, buffers, search):
            raise InputError("the scores are too large to hold as numbers; scale the vectors down")
        return search.found

    def count_terms(self, batch: Ints, parts: SparseVectors) -> int:
        # The spans of the true output and of another each cover a token at most once.
        return 6 * int(parts.starts[-1]) + 4 * int(self._lengths[batch].sum() + self._phrases[batch].sum())

    def expand(self, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
        _expand(self._texts, batch, parts, terms)

    def input_identity(self) -> tuple[object, ...]:
        return *self._texts[1:], *self._costs


@compiled
def span_part(tokens: int, labels: int, start: int, end: int, label: int) -> int:
    """Return the part of a labelled span in a text of so many tokens."""
    return (2 * labels + start * (tokens + 1) + end) * labels + label


@compiled
def split_span(tokens: int, labels: int, part: int) -> tuple[int, int, int]:
    """Return the start, the end and the label of a span's part."""
    return (part // labels - 2 * labels) // (tokens + 1), (part // labels - 2 * labels) % (tokens + 1), part % labels


@compiled
def _search(
    texts: Texts,
    batch: Ints,
    w: Weights,
    truth: SparseVectors,
    lengths: Floats,
    transitions: Floats,
    miss_cost: float,
    false_cost: float,
    buffers: _Buffers,
    search: ChartSearch,
) -> bool:
    """Search a batch, unless some scores are so large that their sums could overflow. Return whether none is."""
    labels = texts.labels
    for index, example in enumerate(batch):
        first, count = texts.starts[example], texts.starts[example + 1] - texts.starts[example]
        if not _score_tokens(texts, first, count, w, buffers):
            return False
        for place in range(count + 1):
            buffers.truth[place, 0] = 0
        for part in truth.indices[truth.starts[example] : truth.starts[example + 1]]:
            if part >= 2 * labels * labels:
                start, end, label = split_span(count, labels, part)
                buffers.truth[end, 0], buffers.truth[end, 1] = end - start, label
        lattice = Lattice(
            buffers.tokens[:count],
            lengths,
            transitions,
            _score_phrases(texts, first, count, w, buffers),
            buffers.truth,
            miss_cost,
            false_cost,
            buffers.best,
            buffers.endings,
        )
        begin(search, index)
        while search.state.busy:
            segment(lattice, search.graph)
            review(search)
        _join_edges(count, labels, search.found.parts, index)
    return True


@compiled
def _score_tokens(texts: Texts, first: int, count: int, w: Weights, buffers: _Buffers) -> bool:
    """Score each token in each role under each label, and return whether the squares of the scores are finite."""
    columns, each, width, squares = buffers.columns, texts.labels + 1, buffers.tokens.shape[2], spread(0.0)
    for token in range(count):
        prefetch_scores(texts.rows, first + min(token + 2, count - 1), 3 * each, w)
        score_row(texts.rows, first + token, w, columns[: 3 * each])
        for role in range(3):
            for label in range(0, width, LANES):
                scores = load(columns, role * each + label) + spread(columns[role * each + texts.labels])
                store(buffers.tokens, (3 * token + role) * width + label, scores)
                squares = squares + scores * scores
    store(columns, 0, squares)
    total = 0.0
    for lane in range(LANES):
        total, columns[lane] = total + columns[lane], 0.0
    return total < np.inf


@compiled
def _score_phrases(texts: Texts, first: int, count: int, w: Weights, buffers: _Buffers) -> Bonuses:
    earlier = texts.first_phrases[first + 1]
    buffers.first_phrases[0] = 0
    for place in range(1, count + 2):
        buffers.first_phrases[place] = texts.first_phrases[first + place] - earlier
    for phrase in range(buffers.first_phrases[count + 1]):
        weights = buffers.columns[: texts.labels + 1]
        copy_run(w, texts.phrase_weights[earlier + phrase], weights)
        for label in range(texts.labels):
            buffers.phrases[phrase, label] = texts.scale * (weights[label] + weights[texts.labels])
    return Bonuses(buffers.first_phrases, texts.phrase_lengths[earlier:], buffers.phrases)


@compiled
def _join_edges(tokens: int, labels: int, parts: SparseVectors, index: int) -> None:
    """Replace the decoder's parts of one output, which are where spans open and close, by the search's."""
    at, last_end, last_label = parts.starts[index], NONE, 0
    sort_entries(parts, at, parts.starts[index + 1])
    for entry in range(at, parts.starts[index + 1], 2):
        start, end = parts.indices[entry] // (2 * labels), parts.indices[entry + 1] // (2 * labels)
        label = parts.indices[entry] % labels
        if last_end != NONE:
            at = put(parts, at, (2 * last_label + (APART if start > last_end else TOUCHING)) * labels + label, 1.0)
        at, last_end, last_label = put(parts, at, span_part(tokens, labels, start, end, label), 1.0), end, label
    parts.starts[index + 1] = at


@compiled
def _expand(texts: Texts, batch: Ints, parts: SparseVectors, terms: SparseVectors) -> None:
    labels, width, at = texts.labels, texts.labels + 1, 0
    for index, example in enumerate(batch):
        first, count = texts.starts[example], texts.starts[example + 1] - texts.starts[example]
        for entry in range(parts.starts[index], parts.starts[index + 1]):
            part, sign = parts.indices[entry], parts.values[entry]
            if part < 2 * labels * labels:
                at = put(terms, at, texts.first_transition + part, sign)
                continue
            start, end, label = split_span(count, labels, part)
            for column in (label, labels):
                length = texts.first_length + (min(end - start, LENGTHS) - 1) * width
                at = put(terms, at, length + column, sign * texts.scale)
                for phrase in range(texts.first_phrases[first + end], texts.first_phrases[first + end + 1]):
                    if texts.phrase_lengths[phrase] == end - start:
                        at = put(terms, at, texts.phrase_weights[phrase] + column, sign * texts.scale)
                at = put(terms, at, row_reference(first + start, FIRST * width + column), sign)
                for token in range(first + start, first + end):
                    at = put(terms, at, row_reference(token, INSIDE * width + column), sign)
                at = put(terms, at, row_reference(first + end - 1, LAST * width + column), sign)
        terms.starts[index + 1] = at
