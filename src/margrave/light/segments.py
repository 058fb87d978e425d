"""The best spans of a text, and the probabilities of spans, on the chart that `decoders.segments` describes."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from margrave.calibration import Calibration
from margrave.decoders.segments import CLOSES, FIRST, FREE, GROWS, INSIDE, LAST, OPENS
from margrave.runtime.arrays import Floats, Ints

Found = tuple[int, int, int]
"""The first token of a span, the token after its last, and the number of its label."""


class SpanScores(NamedTuple):
    """The scores of some texts, as in a `Lattice` but with no padding. Text i has the tokens from `starts[i]` on."""

    starts: Ints
    tokens: Floats
    lengths: Floats
    transitions: Floats

    phrase_ends: Ints
    phrase_lengths: Ints
    phrases: Floats
    """For each span with further scores: the token after its last, in ascending order; its tokens; those scores."""

    def calibrated(self, calibration: Calibration) -> "SpanScores":
        """Return the scores whose exp is proportional to the probability of an output."""
        scaled = {name: calibration.scale * getattr(self, name) for name in ("tokens", "transitions", "phrases")}
        return self._replace(lengths=calibration.scale * self.lengths + calibration.shift, **scaled)

    def without(self, start: int, end: int, label: int) -> "SpanScores":
        """Return these scores with one labelled span ruled out."""
        at, scores = self.phrase_ends.searchsorted(end), np.where(np.arange(len(self.transitions)) == label, -np.inf, 0)
        return self._replace(
            phrase_ends=np.insert(self.phrase_ends, at, end),
            phrase_lengths=np.insert(self.phrase_lengths, at, end - start),
            phrases=np.insert(self.phrases, at, scores, axis=0),
        )


class _Step(NamedTuple):
    """One token of each text that is long enough. A text has a row of the chart for each token, and one more."""

    texts: Ints
    tokens: Ints
    places: Ints

    endings: Floats
    """(texts, reach + 1, labels): what `_score_endings` gives for the spans that end with these tokens."""

    def tails(self) -> tuple[Ints, Ints]:
        """Return the places and the kinds of the nodes from which each row of `endings` goes on."""
        reach = self.endings.shape[1] - 1
        back = np.arange(reach + 1)
        return self.places[:, None] - np.minimum(back, reach - 1), np.where(back < reach, OPENS, GROWS)


class _Steps:
    """The steps through several texts at once."""

    def __init__(self, scores: SpanScores) -> None:
        self._scores, sizes = scores, np.diff(scores.starts)
        self._order = np.argsort(-sizes, kind="stable")
        self.count = int(sizes.max(initial=0))
        self._reaching = np.searchsorted(-sizes[self._order], -np.arange(self.count))
        texts = scores.starts.searchsorted(scores.phrase_ends) - 1
        self._slots, steps = np.argsort(self._order)[texts], scores.phrase_ends - scores.starts[texts] - 1
        self._phrases = np.argsort(steps, kind="stable")
        self._first_phrases = steps[self._phrases].searchsorted(np.arange(self.count + 1))

    def __getitem__(self, step: int) -> _Step:
        scores, texts = self._scores, self._order[: self._reaching[step]]
        tokens, longest = scores.starts[texts] + step, len(scores.lengths) - 1
        own = self._phrases[self._first_phrases[step] : self._first_phrases[step + 1]]
        reach = int(scores.phrase_lengths[own].max(initial=min(longest, step + 1)))
        rows = np.arange(reach + 1)
        terms = scores.tokens[tokens[:, None] - np.minimum(rows, reach - 1), INSIDE]
        terms[:, 0] += scores.tokens[tokens, LAST]
        terms[:, reach] = 0.0
        endings = terms.cumsum(axis=1) + scores.lengths[np.where(rows < reach, np.minimum(rows, longest), longest)]
        if len(own):
            np.add.at(endings, (self._slots[own], scores.phrase_lengths[own] - 1), scores.phrases[own])
        return _Step(texts, tokens, tokens + texts, endings)


def _fill(scores: SpanScores, steps: _Steps, either: Any) -> Floats:
    """Return the chart, as (places, kinds of node, labels). `either` is the maximum, or the log of a sum of exps."""
    labels = len(scores.transitions)
    chart = np.full((len(scores.tokens) + len(scores.starts) - 1, 4, labels), -np.inf)
    for number in range(steps.count):
        _, tokens, places, endings = step = steps[number]
        here = chart[places]
        after = _before(here)[..., None] + scores.transitions
        opens = either(either.reduce(after.reshape(len(here), -1, labels), 1), 0.0) + scores.tokens[tokens, FIRST]
        chart[places, OPENS] = opens
        chart[places + 1, GROWS] = either(here[:, GROWS], opens) + scores.tokens[tokens, INSIDE]
        chart[places + 1, FREE] = either(here[:, FREE], here[:, CLOSES])
        chart[places + 1, CLOSES] = either.reduce(chart[step.tails()] + endings, 1)
    return chart


def _before(nodes: Floats) -> Floats:
    """Return the nodes that a span may follow, as [..., label, TOUCHING or APART]."""
    return nodes[..., CLOSES : FREE + 1, :].swapaxes(-1, -2)


def best_spans(scores: SpanScores) -> list[Found]:
    """Return the spans that `segments.segment` gives for one text, by the same walk down its edges."""
    steps, labels, found = _Steps(scores), len(scores.transitions), list[Found]()
    chart, place = _fill(scores, steps, np.maximum), steps.count
    outside, added = 0.0, np.zeros(2 * labels + 1)
    while True:
        # The first edge has no tail, and says that no span comes before.
        edge, outside = _best_edge(outside, added, np.append(0.0, chart[place, CLOSES : FREE + 1]))
        if not edge:
            return found[::-1]
        kind, label = CLOSES + (edge - 1) // labels, (edge - 1) % labels
        while kind == FREE:
            edge, outside = _best_edge(outside, 0.0, chart[place - 1, [FREE, CLOSES], label])
            place, kind = place - 1, (FREE, CLOSES)[edge]
        step, end = steps[place - 1], place
        (places,), kinds = step.tails()
        edge, outside = _best_edge(outside, step.endings[0, :, label], chart[places, kinds, label])
        place, kind = int(places[edge]), kinds[edge]
        while kind == GROWS:
            inside = scores.tokens[place - 1, INSIDE, label]
            edge, outside = _best_edge(outside, inside, chart[place - 1, [GROWS, OPENS], label])
            place, kind = place - 1, (GROWS, OPENS)[edge]
        found.append((place, end, label))
        added = scores.tokens[place, FIRST, label] + np.append(0.0, scores.transitions[:, :, label].T)


def _best_edge(outside: float, scores: Any, insides: Floats) -> tuple[int, float]:
    """Return the edge that `pruning.add_edge` keeps, and the score outside its tail, with the same rounding."""
    through = outside + scores + insides
    return (edge := int(through.argmax())), through[edge] - insides[edge]


def log_totals(scores: SpanScores) -> Floats:
    """Return, for each text, the log of the sum over its outputs of exp of their scores."""
    return _log_totals(scores, _fill(scores, _Steps(scores), np.logaddexp))


def _last_places(scores: SpanScores) -> Ints:
    return scores.starts[1:] + np.arange(len(scores.starts) - 1)


def _log_totals(scores: SpanScores, chart: Floats) -> Floats:
    return np.logaddexp(np.logaddexp.reduce(chart[_last_places(scores), CLOSES : FREE + 1], (1, 2)), 0.0)


def likely_spans(scores: SpanScores, least: float) -> Iterator[tuple[int, Found, float]]:
    """Yield the text, the span and the probability of every span whose probability is at least `least`."""
    steps, floor, either = _Steps(scores), math.log(least), np.logaddexp
    chart = _fill(scores, steps, either)
    outside = np.full_like(chart, -np.inf)
    outside[_last_places(scores), CLOSES : FREE + 1] = -_log_totals(scores, chart)[:, None, None]
    for number in reversed(range(steps.count)):
        texts, tokens, places, endings = step = steps[number]
        later, tails = outside[places + 1], step.tails()
        rests = later[:, None, CLOSES] + endings
        outside[tails] = either(outside[tails], rests)
        growing = later[:, GROWS] + scores.tokens[tokens, INSIDE]
        outside[places, GROWS] = either(outside[places, GROWS], growing)
        opening = either(outside[places, OPENS], growing) + scores.tokens[tokens, FIRST]
        following = either.reduce(opening[:, None, None] + scores.transitions, 3).swapaxes(1, 2)
        outside[places, CLOSES : FREE + 1] = either(following, later[:, None, FREE])

        logs = chart[tails] + rests
        for slot, row, label in np.argwhere(logs >= floor).tolist():
            text, place, rest = int(texts[slot]), int(tails[0][slot, row]), rests[slot, row, label]
            first = int(scores.starts[text]) + text
            if tails[1][row] == OPENS:
                yield text, (place - first, number + 1, label), min(math.exp(logs[slot, row, label]), 1.0)
            while tails[1][row] == GROWS and chart[place, GROWS, label] + rest >= floor:
                place, rest = place - 1, rest + scores.tokens[place - 1 - text, INSIDE, label]
                if (log := chart[place, OPENS, label] + rest) >= floor:
                    yield text, (place - first, number + 1, label), min(math.exp(log), 1.0)
