"""The features of one column, for each type of column.

Each encoder has `count`, whose results add up over shards; `fitted`, which takes their sum, and keeps whatever a model
that is being continued has; `names`; and `entries`. Its fields are what a model file holds.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from margrave.features.matrices import Entries
from margrave.features.spelling import composed, simplified
from margrave.features.tables.frame import CATEGORY, MAX_NUMBER, NUMBER, TEXT, Frame
from margrave.features.tables.ngrams import WORDS, count_texts, find_ngrams, known_in
from margrave.features.tables.numbers import EXACT_INTEGERS, parse_numbers, write_number
from margrave.runtime.arrays import Floats, Ints, run_starts, runs

MAX_NGRAMS = 2**18
_SCALE, _TEXT_SCALE = 0.5, 0.7
"""The size of the features of numbers and categories, and the length of those of texts. They make C = 1 about right."""

_USUAL_DISTANCE, _MOST_DEVIATIONS = 0.8, 1e6
"""How many standard deviations a normal variable is from its mean on average, and the most that count."""


@dataclass(frozen=True)
class Moments:
    """How many numbers there are, their mean, and the sum of their squared distances from it."""

    count: int
    mean: float
    squares: float

    def __add__(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        step, share = other.mean - self.mean, other.count / (self.count + other.count)
        squares = self.squares + other.squares + step * step * self.count * share
        return type(self)(self.count + other.count, self.mean + step * share, squares)


@dataclass(frozen=True)
class Numbers:
    """A number in standard deviations from its mean; its absolute value, for a bend; and whether it is missing.

    A column that was constant in training has a `deviation` of 0, and only the last of these.
    """

    mean: float
    deviation: float

    def __post_init__(self) -> None:
        if not (abs(self.mean) <= 2 * MAX_NUMBER and 0 <= self.deviation <= 2 * MAX_NUMBER):
            raise ValueError("there is no such scale")

    @staticmethod
    def count(frame: Frame, name: str) -> Moments:
        numbers = frame.numbers(name)
        if not len(numbers := numbers[~np.isnan(numbers)]):
            return Moments(0, 0.0, 0.0)
        mean = numbers[0] + (numbers - numbers[0]).mean()  # That of a constant column is then exact.
        return Moments(len(numbers), float(mean), float(np.square(numbers - mean).sum()))

    @classmethod
    def fitted(cls, moments: Moments, previous: Self | None) -> Self:
        if previous and previous.deviation:
            return previous
        return cls(moments.mean, math.sqrt(moments.squares / max(moments.count, 1)))

    def names(self, column: str) -> list[str]:
        return [column, f"{column} is far from its mean", f"{column} is missing"]

    def entries(self, frame: Frame, name: str) -> Iterator[Entries]:
        numbers = frame.numbers(name)
        missing, rows = np.flatnonzero(np.isnan(numbers)), np.flatnonzero(~np.isnan(numbers))
        if self.deviation:
            scaled = ((numbers[rows] - self.mean) / self.deviation).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
            yield Entries(rows, np.zeros_like(rows), _SCALE * scaled)
            yield Entries(rows, np.ones_like(rows), _SCALE / 2 * (np.abs(scaled) - _USUAL_DISTANCE))
        yield Entries(missing, np.full_like(missing, 2), np.full(len(missing), _SCALE))


@dataclass(frozen=True)
class Categories:
    """One feature for each value that training saw. A missing value is the empty one, and a new value has none."""

    values: list[str]

    def __post_init__(self) -> None:
        if not set(map(type, self.values)) <= {str}:
            raise ValueError("a category is not a string")

    @staticmethod
    def count(frame: Frame, name: str) -> Counter[str]:
        return Counter(map(composed, frame.strings(name).values))

    @classmethod
    def fitted(cls, values: Counter[str], previous: Self | None) -> Self:
        return cls(list(dict.fromkeys([*(previous.values if previous else []), *sorted(values)])))

    def names(self, column: str) -> list[str]:
        return [f"{column} = {value}" if value else f"{column} is missing" for value in self.values]

    def entries(self, frame: Frame, name: str) -> Iterator[Entries]:
        codes, cells = frame.strings(name)
        spellings = zip(map(composed, cells), _plain_forms(cells), strict=True)
        numbers = [self._numbers.get(cell, self._numbers_by_plain_form.get(plain, -1)) for cell, plain in spellings]
        features = np.array(numbers, np.int64)[codes]
        rows = np.flatnonzero(features >= 0)
        yield Entries(rows, features[rows], np.full(len(rows), _SCALE))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values)}

    @cached_property
    def _numbers_by_plain_form(self) -> dict[str, int]:
        """The values that no other is like, by which TRUE is found for True, and 7.0 for 7."""
        forms = _plain_forms(self.values)
        uses = Counter(forms)
        return {form: number for number, form in enumerate(forms) if uses[form] == 1}


@dataclass(frozen=True)
class Texts:
    """N-grams weighted by tf-idf, with 1 + log(count) as tf. The words and the characters are each normalised."""

    ngrams: list[str]
    weights: Floats

    def __post_init__(self) -> None:
        are_weights = self.weights.shape == (len(self.ngrams),) and ((self.weights >= 1) & (self.weights < 1e3)).all()
        if not (are_weights and set(map(type, self.ngrams)) <= {str}):
            raise ValueError("the n-grams and their weights do not agree")

    @staticmethod
    def count(frame: Frame, name: str) -> dict[str, Any]:
        codes, texts = frame.strings(name)
        return {"texts": len(codes), "having": count_texts(texts, np.bincount(codes))}

    @classmethod
    def fitted(cls, counts: dict[str, Any], previous: Self | None) -> Self:
        having, known = counts["having"], previous or cls([], np.zeros(0))
        useful = (
            name for name, texts in having.items() if texts > 1 or (name.startswith(WORDS) and name.count(" ") == 1)
        )
        commonest = sorted(useful, key=lambda name: (-having[name], name))[:MAX_NGRAMS]
        new = sorted(set(commonest).difference(known.ngrams))
        weights = 1.0 + np.log((1 + counts["texts"]) / (1.0 + np.array([having[name] for name in new])))
        return cls(known.ngrams + new, np.append(known.weights, weights))

    def names(self, column: str) -> list[str]:
        return [f"{column} has the {ngram}" for ngram in self.ngrams]

    def entries(self, frame: Frame, name: str) -> Iterator[Entries]:
        codes, texts = frame.strings(name)
        order, repeats = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(texts))
        for owners, ngrams, counts in find_ngrams(texts, known_in(self._numbers)):
            values, groups = (1.0 + np.log(counts)) * self.weights[ngrams], 2 * owners + self._are_words[ngrams]
            values *= _TEXT_SCALE / np.sqrt(np.bincount(groups, values * values)[groups])
            rows = order[runs(run_starts(repeats)[owners], repeats[owners])]
            yield Entries(rows, ngrams.repeat(repeats[owners]), values.repeat(repeats[owners]))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {ngram: number for number, ngram in enumerate(self.ngrams)}

    @cached_property
    def _are_words(self) -> Ints:
        return np.array([ngram.startswith(WORDS) for ngram in self.ngrams], np.int64)


ENCODERS: dict[str, Any] = {NUMBER: Numbers, CATEGORY: Categories, TEXT: Texts}


def _plain_forms(cells: list[str]) -> list[str]:
    numbers = parse_numbers(cells).tolist()
    pairs = zip(cells, numbers, strict=True)
    return [simplified(cell) if abs(number) >= EXACT_INTEGERS else write_number(number) for cell, number in pairs]
