"""The light model of `Spans`, and the probabilities of spans."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from margrave.calibration import Calibration
from margrave.errors import InputError
from margrave.features.coded import Coded
from margrave.features.documents import VECTOR, Tokenised, tokenised, word_list_features
from margrave.features.feature_names import names_by_rule
from margrave.features.input_list import InputList
from margrave.features.matrices import Entries, entries_of, join_entries
from margrave.features.token_features import applications
from margrave.features.vocabulary import element_names
from margrave.light.model import LightModel
from margrave.light.segments import SpanScores, best_spans, likely_spans
from margrave.light.weights import FeatureWeights, KnownNames, block_of
from margrave.runtime.arrays import Floats
from margrave.structures.spans.annotations import Span
from margrave.structures.spans.search import SPAN_SCALE, TOKEN_SCALE
from margrave.vectors import Vector

LEAST_PROBABILITY = 0.001
"""Spans that are less likely are not listed, since their number grows with the square of a text's length."""


class SpanScorer:
    """The weights of whole spans and of transitions. `block` gives a block of the weights by its name."""

    def __init__(self, structure: Any, block: Callable[[str], Floats]) -> None:
        self._structure, self._labels = structure, len(structure.labels)
        self._lengths = SPAN_SCALE * _with_shared(block("lengths"))
        self._phrases = SPAN_SCALE * _with_shared(np.vstack([block("word lists"), block("texts")]))
        self._transitions = block("transitions").reshape(self._labels, 2, self._labels)

    def scores(self, X: Tokenised, by_column: Floats) -> SpanScores:
        """Return the scores of some documents, given those of their tokens under each column of the weights."""
        tokens = _with_shared(by_column.reshape(len(by_column), 3, self._labels + 1))
        with np.errstate(over="ignore"):
            if not np.square(tokens).sum() < np.inf:
                raise InputError("the scores are too large to hold as numbers; scale the vectors down")
        starts, ends, numbers = self._structure.phrases_in(X)
        order = np.argsort(ends, kind="stable")
        phrases = ends[order], (ends - starts)[order], self._phrases[numbers[order]]
        return SpanScores(X.starts, tokens, self._lengths, self._transitions, *phrases)


def span_probabilities(
    structure: Any, X: Tokenised, scores: SpanScores, calibration: Calibration
) -> list[dict[Span, float]]:
    """Return, for each document, the probability of each span that is not very unlikely, in the order of the text."""
    found: list[dict[Span, float]] = [{} for _ in X]
    for text, span, probability in sorted(likely_spans(scores.calibrated(calibration), LEAST_PROBABILITY)):
        found[text][structure.named(X.items[text], *span)] = probability
    return found


class LightSpans(LightModel):
    """The twin of `SpanSearch`, which takes one document at a time."""

    def __init__(self, structure: Any, w: Vector) -> None:
        self._structure, self._weights = structure, FeatureWeights(structure.layout, w, "features")
        self._names = KnownNames(structure.encoder.vocabulary, self._weights, composes_text=True)
        self._scorer = SpanScorer(structure, lambda name: block_of(structure.layout, w, name))

    def predict(self, X: Any) -> list[list[Span]]:
        named = self._structure.named
        return [[named(one.items[0], *span) for span in best_spans(scores)] for one, scores in self._each_scored(X)]

    def probabilities(self, X: Any, calibration: Calibration) -> list[dict[Span, float]]:
        return [span_probabilities(self._structure, *each, calibration)[0] for each in self._each_scored(X)]

    def _each_scored(self, X: Any) -> Iterator[tuple[Tokenised, SpanScores]]:
        inputs = InputList.of(X)
        for index, x in enumerate(inputs):
            one, tokens = tokenised(InputList([x], places=[inputs.place(index)]))
            self._structure.check_lengths(one)
            self._structure.warn_if_unlike_training(one)
            rows, features, values = join_entries(self._features(one, tokens) if one.starts[-1] else [])
            by_column = self._weights.scores(Entries(rows, features, TOKEN_SCALE * values), one.starts[-1])
            yield one, self._scorer.scores(one, by_column)

    def _features(self, one: Tokenised, tokens: Coded) -> Iterator[Entries]:
        """Yield the features that `as_documents` gives to one document, in the same order."""
        structure, vectors = self._structure, one.items[0].vectors
        sizes = {} if vectors is None else {VECTOR: vectors.shape[1]}
        structure.check_vectors(one.starts[-1], sizes)
        structure.encoder.vocabulary.check_tokens(sizes)
        for template, columns, _, rows in applications(tokens, one.words, one.starts):
            names = names_by_rule(template, [column.strings() for column in columns])
            features = self._names.find(chain.from_iterable(names))
            yield Entries(np.resize(rows, len(features)), features, np.ones(len(features)))
        if structure.word_lists:
            yield self._renumbered(*word_list_features(one, structure.listed, list(structure.word_lists)))
        if sizes:
            yield self._renumbered(entries_of(vectors), element_names(VECTOR, sizes[VECTOR]))

    def _renumbered(self, entries: Entries, names: list[str]) -> Entries:
        return entries._replace(features=self._names.find(names)[entries.features])


def _with_shared(scores: Floats) -> Floats:
    """Return each label's own score plus that in the last column, which all labels share."""
    return scores[..., :-1] + scores[..., -1:]
