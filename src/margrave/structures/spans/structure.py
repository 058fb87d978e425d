"""The structure behind `Spans`."""

import math
import sys
import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import pairwise, starmap
from numbers import Real
from typing import Any, Self

import numpy as np

from margrave.calibration import Calibration, best_calibration
from margrave.decoders.segments import APART, TOUCHING
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.documents import (
    VECTOR,
    Document,
    Documents,
    Tokenised,
    as_documents,
    as_phrase,
    count_coarse_tokens,
)
from margrave.features.encoder import Encoder
from margrave.features.input_list import InputList
from margrave.features.labels import Labels, check_true_labels, chosen_labels, used_labels
from margrave.features.matrices import Matrix
from margrave.features.phrases import Matches, Phrases
from margrave.features.spelling import warn_of_twins
from margrave.features.statistics import Same, Statistics
from margrave.features.vocabulary import Vocabulary
from margrave.light.model import LightModel
from margrave.light.segments import SpanScores, best_spans, log_totals
from margrave.metrics.counts import Counts, exact_match, f1_loss
from margrave.metrics.spans import overlap_by_type
from margrave.parameters import check_choice, check_count
from margrave.parts.by_hypergraph import MAX_LOSS_TABLE
from margrave.parts.listed import FEATURES, ListedStructure
from margrave.parts.listing import ListedInputs
from margrave.parts.search import MAX_COST_RATIO
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.scoring import score_rows
from margrave.sparse_weights import Weights, in_use
from margrave.structure import Rival
from margrave.structures.expanding import ExpandingStructure
from margrave.structures.spans.annotations import Annotation, Span, annotate, count_repairs, warn_of_repairs
from margrave.structures.spans.light import LightSpans, SpanScorer, span_probabilities
from margrave.structures.spans.search import LENGTHS, SPAN_SCALE, TOKEN_SCALE, SpanSearch, Texts, span_part, split_span
from margrave.vectors import Vector, as_vector
from margrave.weights.layout import Block, Table, WeightLayout

MAX_LABELS, MAX_CHART = 1000, 2**25
_SCORES_AT_ONCE = 2**20
_RULED_OUT = -1e12
ROLES = ("first token", "any token", "last token")
_TITLES = {"lengths": "length", "word lists": "list", "texts": "text"}
_SHARED, _NO_SPAN = "(any label)", "(no span)"


class SpansStructure(ExpandingStructure):
    """The structure whose parts are labelled spans, and transitions from each span to the next."""

    has_light = True

    labels: Labels
    encoder: Encoder
    known_texts: list[str]
    """The texts of the true spans in training, as phrases."""

    has_coarse_tokens: bool
    """Whether training had lists of tokens of which many would be split in a raw text, as Japanese words would."""

    @cached_property
    def word_lists(self) -> dict[str, list[str]]:
        """The problem's word lists, checked."""
        given = {} if self.problem.word_lists is None else self.problem.word_lists
        if not isinstance(given, Mapping):
            raise InputError(f"word_lists is {given!r:.60}; expected a dict from a name to a list of phrases")
        return {name: _checked_phrases(name, phrases) for name, phrases in given.items()}

    def costs(self) -> tuple[float, float]:
        """Return the cost of a missed span and of a false one, checked. Under the F1 loss, both count 1."""
        problem, costs = self.problem, (self.problem.miss_cost, self.problem.false_cost)
        check_choice(problem, "loss_type", "hamming", "f1")
        if not all(isinstance(cost, Real) and 0 < float(cost) < math.inf for cost in costs):
            raise InputError(f"miss_cost and false_cost must be positive numbers, not {costs!r:.80}")
        if max(costs) > MAX_COST_RATIO * min(costs):
            raise InputError(
                f"miss_cost and false_cost are {costs}, but the limit on their ratio is {MAX_COST_RATIO:.0e}"
            )
        if problem.loss_type == "f1" and costs != (type(problem)().miss_cost, type(problem)().false_cost):
            raise InputError("miss_cost and false_cost do not apply to the F1 loss")
        return (1.0, 1.0) if problem.loss_type == "f1" else (float(costs[0]), float(costs[1]))

    def check_inputs(self, X: Any) -> Documents:
        return X if isinstance(X, Documents) else as_documents(X, self.listed, list(self.word_lists))

    def check_output(self, x: Document, y: Any) -> Annotation:
        annotation = annotate(x, y)
        check_true_labels([label for *_, label in annotation], self.learned_labels, "span {}".format)
        return annotation

    def each_input(self, examples: Examples) -> list[Any]:
        return [document.given for document in examples.X]

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        X, Y, *_ = examples
        words = X.words.strings()
        spans = [(first, *span) for first, y in zip(X.starts.tolist(), Y, strict=False) for span in y.in_tokens]
        return {
            "labels": used_labels([label for y in Y for *_, label in y], "span {}".format),
            "features": Encoder.statistics(X.matrix, X.vocabulary),
            "vectors": Same(X.vocabulary.vectors.get(VECTOR, 0), "the size of a vector") if len(words) else None,
            "texts": Counter(" ".join(words[first + start : first + end]) for first, start, end, _ in spans),
            "repairs": count_repairs(X, Y),
            "tokens": len(words),
            "coarse tokens": count_coarse_tokens(X),
        }

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        problem = self.problem
        check_count(problem, "min_count", 1, sys.maxsize)
        warn_of_repairs(statistics["repairs"])
        warn_of_twins(statistics["labels"], "labels")
        if not (statistics["texts"] or previous):
            raise InputError("no example has a span, so there is nothing to learn")
        labels = chosen_labels(problem.labels, previous.labels.values if previous else [], statistics["labels"])
        encoder = Encoder.fitted(
            statistics["features"], previous.encoder if previous else None, None, int(problem.min_count)
        )
        self._lay_out(
            labels, encoder, [*dict.fromkeys([*(previous.known_texts if previous else []), *statistics["texts"]])]
        )
        self.has_coarse_tokens = 3 * statistics["coarse tokens"] > statistics["tokens"]
        # The parameters go into the model file, so they are kept as plain lists.
        problem.labels = None if problem.labels is None else labels.values
        problem.word_lists = self.word_lists or None

    def state(self) -> dict[str, Any]:
        return {
            "labels": self.labels.values,
            "texts": self.known_texts,
            "coarse_tokens": self.has_coarse_tokens,
        } | self.encoder.state()

    def recall(self, state: dict[str, Any]) -> None:
        self._lay_out(Labels(state["labels"]), Encoder.restore(state), _checked_phrases("texts", state["texts"]))
        self.has_coarse_tokens = bool(state["coarse_tokens"])

    def attributes(self) -> dict[str, Any]:
        return {"labels_": self.labels.values}

    def targets(self, Y: list[Any]) -> list[Any]:
        return [y.repaired() for y in Y]

    def labels_named(self, name: Any) -> list[Any]:
        return [self.labels.named(name)]

    def labels_in(self, y: Annotation) -> list[Any]:
        return [label for *_, label in y]

    def with_labels_added(self, examples: Examples, labels: list[Any], choices: list[Any], w: Weights) -> list[Any]:
        lengths = np.zeros((LENGTHS, len(self.labels) + 1))
        lengths[:, :-1] = [0.0 if label in choices else _RULED_OUT for label in self.labels.values]
        change = as_vector(lengths)._replace(size=self.layout.size)
        change = change._replace(indices=change.indices + self.layout.starts["lengths"])
        found = self.predict(examples.X, self.checked_weights(in_use(w).as_scipy() + change.as_scipy()))
        kept = ([span for span in spans if span[2] in labels] for spans in found)
        return [[*y, *_apart_from(y, spans)] for y, spans in zip(examples.Y, kept, strict=True)]

    def token_features(self, X: Documents) -> Matrix:
        """Return the features of every token, in the model's columns."""
        self.check_vectors(X.starts[-1], X.vocabulary.vectors)
        return self.encoder.translate(X.matrix, X.vocabulary)

    def check_vectors(self, tokens: int, vectors: dict[str, int]) -> None:
        """Refuse tokens that have vectors if those of training had none, and the other way round."""
        known = self.encoder.vocabulary and self.encoder.vocabulary.vectors.get(VECTOR)
        if tokens and bool(vectors.get(VECTOR)) != bool(known):
            raise InputError(
                f"the model was trained with {'a vector' if known else 'no vector'} for each token; give the same again"
            )

    def check_lengths(self, X: Tokenised) -> None:
        """Refuse a text whose chart would be too large."""
        labels, lengths = len(self.labels), np.diff(X.starts)
        for index in np.flatnonzero(lengths * labels > MAX_CHART)[:1]:
            raise InputError(
                f"{X.place(index)}: {lengths[index]:,} tokens times {labels:,} labels is past the limit of "
                f"{MAX_CHART:,} for one text; split it"
            )

    def phrases_in(self, X: Tokenised) -> Matches:
        """Return the spans that are in a word list, numbered by the list, and after those the known texts."""
        return Matches(*map(np.append, *(each.find(X.words, X.starts) for each in (self.listed, self._known))))

    def encode(self, X: Any) -> SpanSearch:
        labels, firsts = len(self.labels), self.layout.starts
        self.check_lengths(X)
        rows = self.encoder.rows(self.token_features(X), len(ROLES) * (labels + 1))
        starts, ends, numbers = self.phrases_in(X)
        order = np.argsort(ends, kind="stable")
        texts = Texts(
            rows._replace(values=TOKEN_SCALE * rows.values),
            X.starts,
            labels,
            np.searchsorted(ends[order], np.arange(X.starts[-1] + 2)),
            (ends - starts)[order],
            firsts["word lists"] + (labels + 1) * numbers[order],
            firsts["lengths"],
            firsts["transitions"],
            SPAN_SCALE,
        )
        return SpanSearch(texts, *self.costs(), self.problem.loss_type == "f1")

    def check_truth(self, examples: Examples, search: SpanSearch) -> None:
        cells = (search.true_amounts + 1) * (np.diff(examples.X.starts) + 1) * search.f1
        for index in np.flatnonzero(cells > MAX_LOSS_TABLE)[:1]:
            raise InputError(
                f"{examples.X.place(index)}: its spans times its tokens are past the limit of {MAX_LOSS_TABLE:,} for "
                "the F1 loss; split the text, or use the default loss"
            )

    def numbered(self, y: Annotation) -> list[tuple[int, int, int]]:
        """Return the spans that training aims at, by the numbers of their tokens and labels."""
        numbers = self.labels.encode([label for *_, label in y.in_tokens], "span {}".format).tolist()
        return [(start, end, number) for (start, end, _), number in zip(y.in_tokens, numbers, strict=True)]

    def named(self, x: Document, start: int, end: int, label: int) -> Span:
        """Return a span as the user counts and names it, from the numbers of its tokens and label."""
        return x.bounds.item(start, 0), x.bounds.item(end - 1, 1), self.labels.values[label]

    def to_parts(self, x: Document, y: Annotation) -> tuple[Ints, int]:
        spans, labels = self.numbered(y), len(self.labels)
        parts = [uncompiled(span_part)(len(x.bounds), labels, *span) for span in spans]
        for (_, end, before), (start, _, label) in pairwise(spans):
            parts.append((2 * before + (TOUCHING if end == start else APART)) * labels + label)
        return np.array(parts, np.int64), len(spans)

    def from_parts(self, x: Document, parts: Ints) -> list[Span]:
        labels = len(self.labels)
        spans = (part for part in parts.tolist() if part >= 2 * labels * labels)
        return [self.named(x, *uncompiled(split_span)(len(x.bounds), labels, part)) for part in spans]

    def warn_if_unlike_training(self, X: InputList) -> None:
        if self.has_coarse_tokens and any(isinstance(document.text, str) for document in X):
            warnings.warn(
                "the model was trained on longer tokens than a raw text is split into, so it will find few spans; "
                "give lists of tokens that are made as those were, or train on raw texts",
                stacklevel=1,
            )

    def k_best(self, X: Documents, w: Weights, k: int) -> list[list[tuple[Any, float]]]:
        return [listed.k_best(one, w, k)[0] for listed, one in self._each_listed(X)]

    def max_marginals(self, X: Documents, w: Weights) -> list[Any]:
        return [listed.max_marginals(one, w)[0] for listed, one in self._each_listed(X)]

    def with_parts_listed(self, X: Any, Y: Any) -> tuple[Any, Examples]:
        if self.problem.loss_type == "f1":
            raise InputError("the listed parts of Spans do not express the F1 loss; use the default loss_type")
        if hasattr(self, "layout"):
            return ListedStructure(self.problem).with_parts_listed(X, Y)
        if self.problem.labels is None:
            raise InputError("the scores have a column for each label, so name the labels, as in Spans(labels=[...])")
        featureless = type(self)(self.problem.__sklearn_clone__())
        featureless._lay_out(Labels(self.problem.labels), Encoder(0, Vocabulary.of([])), [])
        return featureless._attached().with_parts_listed(X, Y)

    def rivals(self, X: Documents, w: Weights) -> Iterable[Rival]:
        ((_, scores),), named = self._each_scored(X, self.checked_weights(w)), partial(self.named, X.items[0])
        best = best_spans(scores)
        others = ((named(*span), [*starmap(named, best_spans(scores.without(*span)))]) for span in best)
        return self.compared(X, [*starmap(named, best)], others)

    def weight_name(self, block: str, row: Any, column: Any) -> str:
        if block == "transitions":
            return f"{row} -> {column[1]}, {column[0]}"
        return f"{column[0]}: {row}" if block == "features" else f"whole span: {_TITLES[block]}={row}"

    def light(self, w: Vector) -> LightModel:
        return LightSpans(self, w)

    def calibration(self, examples: Examples, w: Weights) -> Calibration:
        if not any(examples.Y):
            raise InputError("no example has a span, so every span would get a probability near 0; give annotated ones")
        search, w = self.search(examples.X, self.targets(examples.Y)), self.checked_weights(w)
        true, spans = search.true_scores(np.arange(len(examples.Y)), w).sum(), search.true_amounts.sum()
        each = [scores for _, scores in self._each_scored(examples.X, w)]

        def misfit(calibration: Calibration) -> float:
            totals = sum(log_totals(scores.calibrated(calibration)).sum() for scores in each)
            return float(totals - calibration.scale * true - calibration.shift * spans)

        return best_calibration(misfit)

    def probabilities(self, X: Documents, w: Weights, calibration: Calibration) -> list[dict[Span, float]]:
        self.warn_if_unlike_training(X)
        each = self._each_scored(X, self.checked_weights(w))
        return [found for some, scores in each for found in span_probabilities(self, some, scores, calibration)]

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        (right, true, found), (miss_cost, false_cost) = _overlaps(Y, predictions), self.costs()
        if self.problem.loss_type == "f1":
            return f1_loss(true - right, found - right, true)
        return miss_cost * (true - right) + false_cost * (found - right)

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        right, true, found = _overlaps(Y, predictions) @ sample_weight
        return float(2 * right / (true + found)) if true + found else 1.0

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        kinds = {"right": [set(y) & set(found) for y, found in zip(Y, predictions, strict=True)]}
        kinds |= {"true": Y, "found": predictions}
        counts = Counter(("span", kind, label) for kind, outputs in kinds.items() for y in outputs for *_, label in y)
        unreachable = sum(len(set(y).difference(y.target)) for y in Y)
        return super().counts(Y, predictions) | counts | {"unreachable": unreachable}

    def metrics(self, counts: Counts) -> dict[str, Any]:
        by_type = (
            Counter({key[2]: count for key, count in counts.items() if key[:2] == ("span", kind)})
            for kind in ("right", "true", "found")
        )
        return (
            super().metrics(counts)
            | overlap_by_type(*by_type)
            | exact_match(counts)
            | {"unreachable": counts["unreachable"]}
        )

    def label_pairs(self, Y: list[Any], predictions: Any) -> Iterable[tuple[Any, Any]]:
        for y, predicted in zip(Y, predictions, strict=True):
            found, true = {span[:2]: span[2] for span in predicted}, {span[:2] for span in y}
            yield from ((label, found.get((start, end), _NO_SPAN)) for start, end, label in y)
            yield from ((_NO_SPAN, label) for place, label in found.items() if place not in true)

    def weight_tables(self, w: Weights) -> dict[str, Table]:
        labels, layout = self.labels.values, self.layout
        tokens, each = layout.stacked(w, "features").values, len(labels) + 1
        kinds = {role: (self.encoder.names, tokens[:, k * each : (k + 1) * each]) for k, role in enumerate(ROLES)}
        names = [f"{title}={row}" for block, title in _TITLES.items() for row in layout.blocks[block].rows]
        kinds["whole span"] = names, layout.stacked(w, *_TITLES).values
        steps = layout.matrix("transitions", w).reshape(len(labels), 2, len(labels))
        return {
            kind + FEATURES: Table(rows, labels, weights[:, :-1] + weights[:, [-1] * len(labels)])
            for kind, (rows, weights) in kinds.items()
        } | {
            "transitions between spans that touch": Table(labels, labels, steps[:, TOUCHING]),
            "transitions between spans that are apart": Table(labels, labels, steps[:, APART]),
        }

    @cached_property
    def listed(self) -> Phrases:
        """The phrases of the word lists, each with the number of its list."""
        lists = enumerate(self.word_lists.values())
        return Phrases((as_phrase(phrase), number) for number, phrases in lists for phrase in phrases)

    def _each_scored(self, X: Documents, w: Weights) -> Iterator[tuple[Documents, SpanScores]]:
        """Yield the documents with their scores, so few at a time that a step through them takes little memory."""
        self.check_lengths(X)
        scorer, columns = (
            SpanScorer(self, lambda name: self.layout.matrix(name, w)),
            len(ROLES) * (len(self.labels) + 1),
        )
        loads = (X.starts[:-1] + len(self.labels) * np.arange(len(X))) * len(self.labels) // _SCORES_AT_ONCE
        for batch in np.split(np.arange(len(X)), np.flatnonzero(np.diff(loads)) + 1):
            rows = self.encoder.rows(self.token_features(some := X.select(batch)), columns)
            rows = rows._replace(values=TOKEN_SCALE * rows.values)
            yield some, scorer.scores(some, score_rows(rows, np.arange(some.starts[-1]), w, columns))

    def _each_listed(self, X: Documents) -> Iterator[tuple[ListedStructure, ListedInputs]]:
        """Yield each input with its parts listed by the problem's public methods, and the structure that takes it."""
        widths = {"token": self.encoder.width, "span": LENGTHS + len(self.word_lists) + len(self.known_texts)}
        for index, document in enumerate(X):
            listed = ListedStructure(self.problem)
            one = listed.check_inputs(InputList([document.given], places=[X.place(index)]))
            kinds = {name: each.kind for name, each in one.kinds.items()}
            listed.lay_out(kinds, {name: Encoder(widths.get(name, 0)) for name in kinds})
            yield listed, one

    def _lay_out(self, labels: Labels, encoder: Encoder, known_texts: list[str]) -> None:
        self.costs()
        if not 0 < len(labels) <= MAX_LABELS:
            raise InputError(f"there are {len(labels):,} labels, but spans must have from 1 to {MAX_LABELS:,}")
        self.labels, self.encoder, self.known_texts = labels, encoder, known_texts
        self._known = Phrases((text, number) for number, text in enumerate(known_texts, len(self.word_lists)))
        columns = [*labels.values, _SHARED]
        blocks = {
            "features": Block(encoder.names, [(role, label) for role in ROLES for label in columns]),
            "lengths": Block([*map(str, range(1, LENGTHS)), f"{LENGTHS} or more"], columns),
            "word lists": Block(list(self.word_lists), columns),
            "texts": Block(known_texts, columns),
            "transitions": Block(
                labels.values, [(way, label) for way in ("touching", "apart") for label in labels.values]
            ),
        }
        self.layout = WeightLayout(blocks, f"{encoder.width:,} features and {len(labels):,} labels", may_be_sparse=True)


def _apart_from(annotation: Annotation, spans: list[Span]) -> list[Span]:
    """Return those of some spans that overlap none that training aims at."""
    starts, ends = [span[0] for span in annotation.target], [span[1] for span in annotation.target]
    return [span for span in spans if bisect_right(ends, span[0]) == bisect_left(starts, span[1])]


def _overlaps(Y: list[Any], predictions: Any) -> Ints:
    """Return three rows, with the numbers of right, true and predicted spans of each example."""
    return np.array([(len(set(y) & set(found)), len(y), len(found)) for y, found in zip(Y, predictions, strict=True)]).T


def _checked_phrases(name: Any, phrases: Any) -> list[str]:
    if not isinstance(name, str) or isinstance(phrases, str | bytes | Iterator) or not np.iterable(phrases):
        raise InputError(f"the word list {name!r:.60} is {phrases!r:.60}; expected a name, and a list of phrases")
    for phrase in [phrase for phrase in phrases if not isinstance(phrase, str)][:1]:
        raise InputError(f"the word list {name!r:.60} holds {phrase!r:.60}; expected words or phrases, as strings")
    return sorted(phrases) if isinstance(phrases, set | frozenset) else list(phrases)
