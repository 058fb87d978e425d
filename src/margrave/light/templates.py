"""Applying a template to one sequence, with little work for a token that has been seen before."""

from array import array
from itertools import chain
from typing import Any

import numpy as np

from margrave.features.feature_names import outside_names, view_named
from margrave.features.spelling import composed
from margrave.features.templates import Template
from margrave.light.weights import KnownNames
from margrave.runtime.arrays import Ints

Token = str | tuple[str, ...]

_MOST_KEPT, _LONGEST_KEPT = 2**14, 100


class TemplateFeatures:
    """The numbers of the features that `names_by_rule` names.

    Most rules have one macro, so a token settles their features for its neighbours. Those are kept for the tokens that
    were seen last, together with the values that the other rules join.
    """

    def __init__(self, template: Template, names: KnownNames, composes_text: bool) -> None:
        self._names, self._spell, self._reach = names, composed if composes_text else str, template.reach
        rules = template.rules
        views = list(dict.fromkeys((view, column) for rule in rules for view, _, column in rule.macros))
        self._views = [(view_named(view), column) for view, column in views]
        places = [[(views.index((view, column)), offset) for view, offset, column in rule.macros] for rule in rules]
        single, other = ([at for at, own in enumerate(places) if (len(own) == 1) == is_one] for is_one in (True, False))
        self._single = [(rules[at].texts[0], rules[at].texts[1], places[at][0][0]) for at in single]
        self._joined = [_pieces(rules[at].texts, places[at], self._reach) for at in other]
        self._order = np.argsort(single + other)
        self._reads = np.array([(self._reach + places[at][0][1]) * len(single) + k for k, at in enumerate(single)], int)
        self._before, self._after = (
            [self._described([name] * len(views)) for name in outside_names(side * self._reach)[::side]]
            for side in (-1, 1)
        )
        self._kept: dict[Token, tuple[Any, ...]] = {}

    def of(self, tokens: list[Token]) -> Ints:
        """Return the number of the feature that each rule gives to each token, as (rules, tokens)."""
        kept, length = self._kept.get, len(tokens)
        numbers, *values = zip(
            *self._before, *[kept(each) or self._new(each) for each in tokens], *self._after, strict=True
        )
        single = np.frombuffer(b"".join(numbers), np.int64)[
            self._reads[:, None] + len(self._single) * np.arange(length)
        ]
        names = (
            map(
                "".join,
                zip(*[values[view][at : at + length] if text is None else [text] * length for text, view, at in rule]),  # noqa: B905
            )
            for rule in self._joined
        )
        return np.concatenate([single, self._names.find(chain.from_iterable(names)).reshape(-1, length)])[self._order]

    def _new(self, token: Token) -> tuple[Any, ...]:
        columns = [self._spell(token)] if isinstance(token, str) else list(map(self._spell, token))
        described = self._described([view(columns[column]) for view, column in self._views])
        if len(self._kept) >= _MOST_KEPT:
            self._kept.clear()
        if sum(map(len, columns)) <= _LONGEST_KEPT:
            self._kept[token] = described
        return described

    def _described(self, values: list[str]) -> tuple[Any, ...]:
        """Return the features that a token's values give by the rules with one macro, as bytes; and then the values."""
        names = [f"{before}{values[view]}{after}" for before, after, view in self._single]
        return array("q", self._names.each(names)).tobytes(), *values


def _pieces(texts: tuple[str, ...], places: list[tuple[int, int]], reach: int) -> list[tuple[str | None, int, int]]:
    """Return the pieces of a rule's names in order. Each is a text, or else a view and where it is first read."""
    pieces: list[tuple[str | None, int, int]] = [(texts[0], 0, 0)]
    for (view, offset), text in zip(places, texts[1:], strict=True):
        pieces += [(None, view, reach + offset), *[(text, 0, 0)] * bool(text)]
    return pieces
