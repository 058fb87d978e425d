"""Writing a file of sequences back with the predicted labels."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from margrave.cli.tasks.base import Writing, written_probability
from margrave.cli.tasks.predicted import of_labels
from margrave.features.sequences import FromFile, Sequences
from margrave.formats.text import Text
from margrave.formats.tokens import Certainty, TokenFormat
from margrave.parameters import as_k
from margrave.runtime.arrays import Ints
from margrave.storage.model_file import Model


class Marker(NamedTuple):
    """A format's way to write lines: `mark` adds a label and any certainty to a token's, `keep` writes others."""

    mark: Callable[[str, str, Certainty | None], str]
    keep: Callable[[str], str]

    mark_copy: Callable[[str, int], str | None]
    """The way to write a line with no token in the copy of a sequence that has a given rank, from 2."""

    apart: Callable[[str], bool]
    """Whether a line with no token stands apart from the sequence beside it, and is not repeated with k copies."""

    @classmethod
    def of(cls, format: TokenFormat) -> "Marker":
        """Return the way in which a format with a token on each line writes."""
        return cls(format.mark, format.keep, format.mark_copy, format.separates)


class Labelling(NamedTuple):
    """One way to label a sequence, and any line to write above it."""

    heading: str | None
    labels: list[Any]
    certainties: list[Certainty] | list[None]


def predicted_lines(
    passage: Text, inputs: Sequences | FromFile, model: Model, marker: Marker, writing: Writing
) -> list[str]:
    """Return the lines to write for a passage, with the model's predictions for the `inputs` that were read from it."""
    labellings = _labellings(inputs, model, writing)
    if writing.labels_only:
        return [line for choices in labellings for choice in choices for line in _bare_lines(choice)]
    return marked_lines(passage, inputs.origin.lines if inputs.origin else np.zeros(0, np.int64), labellings, marker)


def marked_lines(passage: Text, tokens: Ints, labellings: Iterable[list[Labelling]], marker: Marker) -> list[str]:
    """Return a passage's lines with its sequences' labellings written in. `tokens` has each token's line number."""
    lines, numbers = dict(passage.lines), iter(tokens.tolist())
    written: list[str] = []
    done = min(lines, default=1)
    for choices in labellings:
        own = list(islice(numbers, len(choices[0].labels)))
        first, end = own[0], own[-1] + 1
        while first > done and not marker.apart(lines[first - 1]):
            first -= 1
        while end in lines and not marker.apart(lines[end]):
            end += 1
        written += (marker.keep(lines[number]) for number in range(done, first))
        for rank, (heading, labels, certainties) in enumerate(choices):
            marks = dict(zip(own, zip(map(str, labels), certainties, strict=True), strict=True))
            written += [""] * (rank > 0) + ([heading] if heading else [])
            for number in range(first, end):
                if number in marks:
                    written.append(marker.mark(lines[number], *marks[number]))
                elif not rank:
                    written.append(marker.keep(lines[number]))
                elif (copied := marker.mark_copy(lines[number], rank + 1)) is not None:
                    written.append(copied)
        done = end
    return written + [marker.keep(line) for number, line in lines.items() if number >= done]


def rank_heading(rank: int, score: float) -> str:
    """Return the line above one of the k best outputs."""
    return f"# rank = {rank}, score = {score:.6f}"


def _labellings(inputs: Sequences | FromFile, model: Model, writing: Writing) -> Iterator[list[Labelling]]:
    structure = model.structure
    if writing.k_best:
        for choices in structure.k_best(structure.check_inputs(inputs), model.weights, as_k(writing.k_best)):
            yield [
                Labelling(rank_heading(rank, score), labels, [None] * len(labels))
                for rank, (labels, score) in enumerate(choices, 1)
            ]
    elif writing.confidence:
        X, w = structure.check_inputs(inputs), model.weights
        for labels, confidences in zip(structure.predict(X, w), structure.confidences(X, w), strict=True):
            yield [Labelling(None, labels, [Certainty("confidence", f"{value:.4f}") for value in confidences.tolist()])]
    elif writing.probabilities:
        for labels, table in zip(model.predict(inputs), model.probabilities(inputs), strict=True):
            own = map(written_probability, of_labels(table, labels, structure.learned_labels))
            yield [Labelling(None, labels, [Certainty("probability", value) for value in own])]
    else:
        for labels in model.predict(inputs):
            yield [Labelling(None, labels, [None] * len(labels))]


def _bare_lines(labelling: Labelling) -> list[str]:
    heading, labels, certainties = labelling
    rows = (f"{label}\t{own.value}" if own else str(label) for label, own in zip(labels, certainties, strict=True))
    return [*([heading] if heading else []), *rows, ""]
