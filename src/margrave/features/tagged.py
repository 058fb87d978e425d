"""Sentences of tagged words, and features of each word in its context."""

from dataclasses import dataclass
from typing import Any, Self

from margrave.errors import InputError
from margrave.features.encoder import Encoder
from margrave.features.labels import as_list, is_pair
from margrave.features.sequences import as_sequences
from margrave.features.statistics import First, Statistics
from margrave.features.vocabulary import FeatureCounts, Vocabulary
from margrave.rows import Rows

Sentence = list[tuple[str, str]]


def as_sentence(x: Any) -> Sentence:
    """Check a list of (word, tag)."""
    if isinstance(x, str):
        raise InputError(f"found the string {x!r:.60}; expected a list of (word, tag)")
    tokens = as_list(x, "the sentence")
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
    def statistics(cls, template: str, sentences: list[Sentence], previous: Self | None) -> Statistics | None:
        """A model that is continued keeps its template."""
        if not any(sentences):
            return None
        template = previous.template if previous else template
        every, first = (_count_features(some, template) for some in (sentences, [max(sentences, key=bool)]))
        return {"template": First(template), "features": every, "first": First(first)}

    @classmethod
    def fitted(cls, statistics: Statistics, previous: Self | None) -> Self:
        """The features of a model that is continued come first."""
        # Twice over, the first sentence has every feature often enough, so that there is always one.
        strings = {"strings": statistics["features"] + statistics["first"].value, "width": None, "sample": None}
        return cls(
            statistics["template"].value, Encoder.fitted(strings, previous.encoder if previous else None, min_count=2)
        )

    def rows(self, sentences: list[Sentence], stride: int) -> Rows:
        """A row for each word, for weights stored as a matrix of `stride` columns."""
        found = as_sequences(sentences, self.template)
        return self.encoder.rows(self.encoder.translate(found.matrix, found.vocabulary), stride)

    def state(self) -> dict[str, Any]:
        """The fields, for a model file."""
        return {"template": self.template, "vocabulary": self.encoder.state()["vocabulary"]}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        return cls(str(state["template"]), Encoder.restore(state | {"features": len(state["vocabulary"]["names"])}))


def _count_features(sentences: list[Sentence], template: str) -> FeatureCounts:
    found = as_sequences(sentences, template)
    return (found.vocabulary or Vocabulary.of([])).count_features(found.matrix)
