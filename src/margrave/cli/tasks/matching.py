"""The task `matching`, on sentence pairs or on .npz files of features."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from margrave.cli.tasks.base import (
    Data,
    Predicted,
    Reading,
    Source,
    Task,
    Writing,
    archived,
    counted,
    in_batches,
    listed,
    open_archive,
)
from margrave.cli.tasks.predicted import archived_predictions, at_lines
from margrave.cli.tasks.texts import TextTask
from margrave.errors import NoExamples
from margrave.examples import Examples
from margrave.features.input_list import InputList
from margrave.formats.text import Text, open_text
from margrave.formats.word_links import SentencePair, links_line, read_links, read_sentence_pairs
from margrave.storage.model_file import Model
from margrave.structures import Matching

_KINDS = ["features", "links"]


class MatchingTask(TextTask):
    """The task `matching`: word alignment, and any other bipartite matching."""

    problem: Matching
    passage_size = 2**15
    if_all_empty = "has no links; expected them after each pair of sentences, as in 0-0 1-2"

    def open(self, path: str, reading: Reading) -> Text:
        return _open(path, reading)

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        if not _is_archive(path, reading):
            return super().read(path, reading, known, training=training)
        archive = open_archive(path, reading, _KINDS)
        return Data(archived(archive, archive.each("features")), archive.each("links"), {"format": "npz"})

    def batches(self, path: str, reading: Reading, known: Source | None) -> Iterator[Data]:
        return (Task.batches if _is_archive(path, reading) else TextTask.batches)(self, path, reading, known)

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        if path.lower().endswith(".npz"):
            return archived_predictions(path, "links")
        text = open_text(path, reading.encoding)
        return at_lines(text, read_links(text))

    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        pairs, structure = list(read_sentence_pairs(text, labelled=True)), self.structure()
        if not pairs:
            raise NoExamples(f"{text.name} has no examples")
        X, Y, *_ = structure.check(Examples(_inputs(text, pairs), [pair.links for pair in pairs]))
        # Links between words are many-to-many by nature, so they are no fault in the file.
        self.problem.reduce_links = True
        links, kept = (sum(map(len, each)) for each in (Y, structure.targets(Y)))
        summary = f"Read {text.name}: {counted(len(Y), 'pair')}, {counted(links, 'link')}"
        return Data(
            X, Y, {"format": "links"}, summary + f", of which {kept:,} are one-to-one and trained on" * (kept < links)
        )

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only(for_what="the task matching")
        for X in _batches(path, reading):
            yield list(map(links_line, model.predict(X)))

    def arrays(self, path: str, reading: Reading, writing: Writing, model: Model) -> dict[str, Any]:
        if not _is_archive(path, reading):
            return super().arrays(path, reading, writing, model)
        writing.allow_only(for_what="the task matching")
        archive = open_archive(path, reading, _KINDS)
        found = model.predict(archived(archive, archive.each("features")))
        return archive.named("links", [np.array(links, np.int64).reshape(-1, 2) for links in found])


def _batches(path: str, reading: Reading) -> Iterator[InputList]:
    if _is_archive(path, reading):
        archive = open_archive(path, reading, _KINDS)
        yield archived(archive, archive.each("features"))
        return
    text = _open(path, reading)
    for pairs in in_batches(read_sentence_pairs(text, labelled=False)):
        yield _inputs(text, pairs)


def _is_archive(path: str, reading: Reading) -> bool:
    reading.require_format("links", "npz")
    return reading.format == "npz" if reading.format else path.lower().endswith(".npz")


def _open(path: str, reading: Reading) -> Text:
    reading.allow_only("format", "encoding", for_what="sentence pairs")
    text = open_text(path, reading.encoding)
    if not text.sample:
        raise NoExamples(f"{text.name} has no examples")
    return text


def _inputs(text: Text, pairs: list[SentencePair]) -> InputList:
    return listed(text, [(pair.line, pair.words) for pair in pairs])
