"""Sentences of tagged words, and features of each word in its context."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

from margrave.errors import InputError
from margrave.features.encoder import Encoder
from margrave.features.labels import are_plain_pairs, as_list, is_pair
from margrave.features.sequences import as_sequences
from margrave.features.statistics import First, Statistics
from margrave.features.vocabulary import FeatureCounts, Vocabulary
from margrave.rows import Rows

Sentence = list[tuple[str, str]]


def as_sentence(x: Any) -> Sentence:
    """Check a sentence given as a list of (word, tag), and return it as pairs of strings."""
    if isinstance(x, str):
        raise InputError(f"found the string {x!r:.60}; expected a list of (word, tag)")
    tokens = as_list(x, "the sentence")
    if are_plain_pairs(tokens, {str}, {str}) and all(chain.from_iterable(tokens)):
        return tokens
    for token in tokens:
        if not (is_pair(token) and all(isinstance(field, str) and field for field in token)):
            raise InputError(f"found {token!r:.60}; expected a word and its tag, as two strings")
    return [(str(word), str(tag)) for word, tag in tokens]


@dataclass(frozen=True)
class Contexts:
    """A template over words and tags, and the features that it made often enough in training."""

    template: str
    encoder: Encoder

    @classmethod
    def statistics(
        cls, template: str, sentences: list[Sentence], previous: Self | None, compose: bool
    ) -> Statistics | None:
        """Count the features that a template makes of the sentences, or return None if they have no words.

        A model that is continued keeps its own template.
        """
        if not any(sentences):
            return None
        template = previous.template if previous else template
        every, first = (_count_features(some, template, compose) for some in (sentences, [max(sentences, key=bool)]))
        return {"template": First(template), "features": every, "first": First(first)}

    @classmethod
    def fitted(cls, statistics: Statistics, previous: Self | None) -> Self:
        """Return the contexts with the features that occur at least twice, after those of any model being continued."""
        # The first sentence is counted twice, so that its features are frequent enough and at least one is kept.
        strings = {"strings": statistics["features"] + statistics["first"].value, "width": None, "sample": None}
        return cls(
            statistics["template"].value, Encoder.fitted(strings, previous.encoder if previous else None, min_count=2)
        )

    def rows(self, sentences: list[Sentence], stride: int, compose: bool) -> Rows:
        """Return a feature row for each word, for weights stored as a matrix of `stride` columns."""
        found = as_sequences(sentences, self.template, compose)
        if not compose and self.encoder.vocabulary and found.vocabulary:
            self.encoder.vocabulary.warn_if_spelled_otherwise(found.vocabulary)
        return self.encoder.rows(self.encoder.translate(found.matrix, found.vocabulary), stride)

    def state(self) -> dict[str, Any]:
        """Return the template and the vocabulary, for a model file."""
        return {"template": self.template, "vocabulary": self.encoder.state()["vocabulary"]}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Rebuild the contexts from what `state` returned."""
        return cls(str(state["template"]), Encoder.restore(state | {"features": len(state["vocabulary"]["names"])}))


def _count_features(sentences: list[Sentence], template: str, compose: bool) -> FeatureCounts:
    found = as_sequences(sentences, template, compose)
    return (found.vocabulary or Vocabulary.of([])).count_features(found.matrix)
