"""The task `matching`, on sentence pairs or on .npz files of features."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from margrave.cli.tasks.base import (
    Data,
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
from margrave.errors import InputError, NoExamples
from margrave.examples import Examples
from margrave.features.input_list import InputList
from margrave.formats.text import Text, open_text
from margrave.formats.word_links import SentencePair, links_line, read_sentence_pairs
from margrave.storage.model_file import Model
from margrave.structures import Matching
from margrave.structures.registry import as_structure

_KINDS = ["features", "links"]


class MatchingTask(Task):
    """The task `matching`: word alignment, and any other bipartite matching."""

    problem: Matching

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        if _is_archive(path, reading):
            archive = open_archive(path, reading, _KINDS)
            return Data(archived(archive, archive.each("features")), archive.each("links"), {"format": "npz"})
        text = _open(path, reading)
        pairs = list(read_sentence_pairs(text, labelled=True))
        if not any(pair.links for pair in pairs):
            raise InputError(f"{text.name} has no links; expected them after each pair of sentences, as in 0-0 1-2")
        structure = as_structure(self.problem)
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
