"""The light model of `Chain`."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from margrave.calibration import Calibration
from margrave.errors import InputError
from margrave.features.expansion import as_columns
from margrave.features.labels import Place
from margrave.features.matrices import Entries, check_entries, join_entries, with_checked_values
from margrave.features.sequences import GivenSequences, Sequences, given_sequences
from margrave.features.templates import parse_template
from margrave.features.tokens import read_tokens
from margrave.light.marginals import ChainScores
from margrave.light.model import LightModel
from margrave.light.paths import best_path
from margrave.light.templates import TemplateFeatures
from margrave.light.weights import UNKNOWN, FeatureWeights, KnownNames, block_of, by_codes
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.chain.constraints import check_totals
from margrave.vectors import Vector

_SURELY_SHORT = 2**14
"""So many tokens are within the limit on one sequence, however many labels there are."""


class LightChain(LightModel):
    """The twin of `ChainSearch`, which takes one sequence at a time."""

    def __init__(self, structure: Any, w: Vector) -> None:
        self._structure, self._weights = structure, FeatureWeights(structure.layout, w, "features", "intercept")
        steps, weights = (
            structure.limits(given_sequences([], None).outline).steps,
            block_of(structure.layout, w, "transitions"),
        )
        self._out_of = steps + weights if weights.size else steps
        if structure.vocabulary:
            self._names = KnownNames(structure.vocabulary, self._weights, structure.composes_text)
            if (text := structure.problem.template) is not None:
                (template := parse_template(text)).check_width(structure.vocabulary.columns)
                self._template = TemplateFeatures(template, self._names, structure.composes_text)

    def predict(self, X: Any) -> list[list[Any]]:
        given, labels = given_sequences(X, self._structure.problem.template), self._structure.labels.values
        outline, each = given.outline, self._each_scored(given)
        if self._structure.problem.scheme or outline.allowed or outline.starts[-1] > _SURELY_SHORT:
            kinds, masks, _ = self._structure.limits(outline)
            rows = pairwise(outline.starts.tolist())
            each = (scores + masks[kinds[slice(*next(rows))]] for scores in each)
        return [[labels[label] for label in self._path(outline, *pair)] for pair in enumerate(each)]

    def probabilities(self, X: Any, calibration: Calibration) -> list[Floats]:
        outline = (given := given_sequences(X, self._structure.problem.template)).outline
        kinds, masks, _ = self._structure.limits(outline)
        scores = ChainScores(
            np.concatenate([masks[:0], *self._each_scored(given)]), masks[kinds], outline.starts, self._out_of
        )
        if np.isinf(self._out_of).any() or outline.allowed:
            for index, (start, end) in enumerate(pairwise(outline.starts.tolist())):
                self._path(outline, index, scores.masks[start:end].copy())  # This refuses a sequence that has none.
        return scores.probabilities(calibration)

    def _path(self, outline: Sequences, index: int, scores: Floats) -> list[int]:
        path, total = best_path(scores, self._out_of) if len(scores) else ([], 0.0)
        if total == -np.inf:
            check_totals(outline, index, np.array([total]), "")
        return path

    def _each_scored(self, given: GivenSequences) -> Iterator[Floats]:
        """Check each sequence in turn, and yield its scores without the constraints."""
        (items, are_tokens, outline), codes, has_new, has_known = given, self._structure.codes, False, False
        for item, (start, end) in zip(items, pairwise(outline.starts.tolist()), strict=True):
            if start == end:
                yield self._out_of[:0]
                continue
            place = partial(_shifted, outline.place, start)
            if are_tokens and not self._structure.vocabulary:
                raise InputError("the features are strings, but the model was trained on numbers")
            if are_tokens and self._structure.problem.template is not None:
                features = self._of_columns(item, place)
                scores = self._weights.scores_of_indicators(self._with_intercept_rows(features))
            else:
                entries = self._of_tokens(item, place) if are_tokens else self._of_numbers(item, place)
                features, scores = (
                    entries.features,
                    self._weights.scores(self._with_intercepts(entries, end - start), end - start),
                )
            has_new, has_known = has_new or features.size > 0, has_known or features.max(initial=-1) >= 0
            yield scores if codes is None else by_codes(scores, codes)
        # Many features have no weights, so a few tokens may well have no other.
        is_telling = outline.starts[-1] > 0 if outline.origin else has_new and outline.starts[-1] >= 10
        if self._structure.vocabulary and is_telling and not has_known:
            self._names.warn_of_none(outline.origin.name if outline.origin else "X")

    def _of_numbers(self, rows: Any, place: Place) -> Entries:
        return self._structure.encoder.entries(with_checked_values(rows, place))

    def _of_tokens(self, tokens: list[Any], place: Place) -> Entries:
        vocabulary = self._structure.vocabulary
        entries, names, vectors = read_tokens(tokens, place).entries(self._structure.composes_text)
        check_entries(entries, place, names)
        vocabulary.check_tokens(vectors)
        entries = entries._replace(features=self._names.find(names)[entries.features])
        is_known = entries.features != UNKNOWN
        return Entries(*(each[is_known] for each in entries)).canonical() if vocabulary.vectors else entries

    def _of_columns(self, tokens: list[Any], place: Place) -> Ints:
        is_plain = set(map(type, tokens)) == {str}
        columns = [] if is_plain else [column.strings() for column in as_columns(tokens, place)]
        if (width := len(columns) or 1) != self._structure.vocabulary.columns:
            parse_template(self._structure.problem.template).check_width(width)
            self._structure.vocabulary.check_tokens({}, width)
        return self._template.of(tokens if is_plain else list(zip(*columns, strict=True)))

    def _with_intercept_rows(self, features: Ints) -> Ints:
        if not self._structure.problem.intercept:
            return features
        more, first = np.full((3, features.shape[1]), UNKNOWN), self._structure.encoder.width
        more[0], more[1, 0], more[2, -1] = first, first + 1, first + 2
        return np.concatenate([features, more])

    def _with_intercepts(self, entries: Entries, length: int) -> Entries:
        if not self._structure.problem.intercept:
            return entries
        rows, features = np.arange(length + 2), np.full(length + 2, self._structure.encoder.width)
        rows[length:] = 0, length - 1
        features[length:] += 1, 2
        return join_entries([entries, Entries(rows, features, np.ones(length + 2))])


def _shifted(place: Place, start: int, token: int) -> str:
    return place(start + token)
