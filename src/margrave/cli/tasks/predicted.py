"""Reading back the files that `predict` writes, so that `evaluate` can score them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from margrave.cli.tasks.base import Data, Predicted, Source
from margrave.formats.npz import read_archive
from margrave.formats.text import Text
from margrave.formats.written_labels import parse_label, spellings_of


def at_lines(text: Text, items: Iterable[tuple[Any, ...]]) -> Iterator[Predicted]:
    """Return the items of a text of predictions, from each one's line, its output and any tokens."""
    return (Predicted(f"{text.name}, line {line}", *rest) for line, *rest in items)


def single_fields(text: Text, what: str) -> Iterator[Predicted]:
    """Yield the one field of each line that is neither blank nor a comment. `what` names the field."""
    for number, line in text.lines:
        field, *rest = line.split(maxsplit=2) or ["#"]
        if field[0] == "#":
            continue
        if rest and rest[0][0] != "#":
            raise text.error(number, f"found {line!r:.40}; expected {what} alone")
        yield from at_lines(text, [(number, field)])


def archived_predictions(path: str, kind: str) -> Iterator[Predicted]:
    """Return the arrays of one kind from an .npz file of predictions."""
    archive = read_archive(path, [kind])
    return map(Predicted, map(archive.place, archive.examples), archive.each(kind))


def label_reader(data: Data, known: Source | None) -> Callable[[str], Any]:
    """Return a function from a predicted label, as it is written, to the label of the model or the data that it is."""
    labels = [*(known or {}).get("labels", []), *data.labels]
    exact, numeric = {str(label): label for label in labels}, spellings_of(labels)
    return lambda written: exact[written] if written in exact else numeric.get(label := parse_label(written), label)


def of_labels(probabilities: Iterable[Any], chosen: Iterable[Any], labels: list[Any]) -> list[float]:
    """Return the probability of one chosen label from each row, whose columns are `labels`."""
    numbers = {label: number for number, label in enumerate(labels)}
    return [float(row[numbers[label]]) for row, label in zip(probabilities, chosen, strict=True)]
