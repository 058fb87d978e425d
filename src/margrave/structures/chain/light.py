"""The light model of `Chain`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from margrave.calibration import Calibration
from margrave.errors import InputError
from margrave.features.expansion import as_columns
from margrave.features.labels import Place
from margrave.features.matrices import Entries, check_entries, join_entries, with_checked_values
from margrave.features.sequences import Sequences, given_sequences
from margrave.features.templates import parse_template
from margrave.features.tokens import read_tokens
from margrave.light.model import LightModel
from margrave.light.paths import ChainScores, best_path
from margrave.light.templates import TemplateFeatures
from margrave.light.weights import UNKNOWN, FeatureWeights, KnownNames, block_of, by_codes
from margrave.runtime.arrays import Floats
from margrave.structures.chain.constraints import check_totals
from margrave.vectors import Vector

_SURELY_SHORT = 2**14
"""So many tokens are within the limit on one sequence, however many labels there are."""


class LightChain(LightModel):
    """The twin of `ChainSearch`, which takes one sequence at a time."""

    def __init__(self, structure: Any, w: Vector) -> None:
        self._structure, self._weights = structure, FeatureWeights(structure.layout, w, "features", "intercept")
        self._steps = block_of(structure.layout, w, "transitions")
        self._no_limits = structure.limits(given_sequences([], None).outline)
        if structure.vocabulary:
            self._names = KnownNames(structure.vocabulary, self._weights, structure.composes_text)
            if (text := structure.problem.template) is not None:
                (template := parse_template(text)).check_width(structure.vocabulary.columns)
                self._template = TemplateFeatures(template, self._names, structure.composes_text)

    def predict(self, X: Any) -> list[list[Any]]:
        (outline, out_of, each), labels = self._scored(X), self._structure.labels.values
        paths = (_checked_path(outline, index, scores, out_of) for index, scores in enumerate(each))
        return [[labels[label] for label in path] for path in paths]

    def probabilities(self, X: Any, calibration: Calibration) -> list[Floats]:
        outline, out_of, each = self._scored(X)
        listed = list(each)
        for index, scores in enumerate(listed if np.isinf(out_of).any() or outline.allowed else []):
            _checked_path(outline, index, scores.copy(), out_of)
        tokens = np.concatenate([out_of[:0], *listed])
        return ChainScores(tokens, outline.starts, out_of).probabilities(calibration)

    def _scored(self, X: Any) -> tuple[Sequences, Floats, Iterator[Floats]]:
        """Check a user's sequences, and return their outline, the transition scores, and the scores of each."""
        structure = self._structure
        items, are_tokens, outline = given_sequences(X, structure.problem.template)
        is_free = not (structure.problem.scheme or outline.allowed) and outline.starts[-1] <= _SURELY_SHORT
        kinds, masks, steps = self._no_limits if is_free else structure.limits(outline)

        def each() -> Iterator[Floats]:
            has_new, has_known = False, False
            for item, start, end in zip(items, outline.starts.tolist(), outline.starts[1:].tolist(), strict=False):
                if start == end:
                    yield steps[:0]
                    continue
                place = partial(_shifted, outline.place, start)
                entries = self._of_tokens(item, place) if are_tokens else self._of_numbers(item, place)
                has_new, has_known = (
                    has_new or len(entries.rows) > 0,
                    has_known or entries.features.max(initial=-1) >= 0,
                )
                scores = self._weights.scores(self._with_intercepts(entries, end - start), end - start)
                scores = scores if structure.codes is None else by_codes(scores, structure.codes)
                yield scores + masks[kinds[start:end]] if not is_free else scores
            # Many features have no weights, so a few tokens may well have no other.
            if are_tokens and has_new and not has_known and (outline.origin or outline.starts[-1] >= 10):
                self._names.warn_of_none(outline.origin.name if outline.origin else "X")

        return outline, steps + self._steps if self._steps.size else steps, each()

    def _of_numbers(self, rows: Any, place: Place) -> Entries:
        return self._structure.encoder.entries(with_checked_values(rows, place))

    def _of_tokens(self, tokens: list[Any], place: Place) -> Entries:
        vocabulary, template = self._structure.vocabulary, self._structure.problem.template
        if not vocabulary:
            raise InputError("the features are strings, but the model was trained on numbers")
        if template is not None:
            return self._of_columns(tokens, place)
        entries, names, vectors = read_tokens(tokens, place).entries(self._structure.composes_text)
        check_entries(entries, place, names)
        vocabulary.check_tokens(vectors)
        entries = entries._replace(features=self._names.find(names)[entries.features])
        is_known = entries.features != UNKNOWN
        return Entries(*(each[is_known] for each in entries)).canonical() if vocabulary.vectors else entries

    def _of_columns(self, tokens: list[Any], place: Place) -> Entries:
        is_plain = set(map(type, tokens)) == {str}
        columns = [] if is_plain else [column.strings() for column in as_columns(tokens, place)]
        if (width := len(columns) or 1) != self._structure.vocabulary.columns:
            parse_template(self._structure.problem.template).check_width(width)
            self._structure.vocabulary.check_tokens({}, width)
        features = self._template.of(tokens if is_plain else list(zip(*columns, strict=True))).ravel()
        return Entries(np.arange(len(features)) % len(tokens), features, np.ones(len(features)))

    def _with_intercepts(self, entries: Entries, length: int) -> Entries:
        if not self._structure.problem.intercept:
            return entries
        rows, features = np.arange(length + 2), np.full(length + 2, self._structure.encoder.width)
        rows[length:] = 0, length - 1
        features[length:] += 1, 2
        return join_entries([entries, Entries(rows, features, np.ones(length + 2))])


def _shifted(place: Place, start: int, token: int) -> str:
    return place(start + token)


def _checked_path(outline: Sequences, index: int, scores: Floats, out_of: Floats) -> list[int]:
    path, total = best_path(scores, out_of) if len(scores) else ([], 0.0)
    if total == -np.inf:
        check_totals(outline, index, np.array([total]), "")
    return path
