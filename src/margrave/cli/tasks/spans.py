"""The task `spans`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from margrave.cli import pages
from margrave.cli.tasks.base import (
    Data,
    Decision,
    Inputs,
    Output,
    OutputFile,
    Predicted,
    Reading,
    Shown,
    Source,
    Task,
    Writing,
    counted,
    known_source,
)
from margrave.cli.tasks.span_files import open_spans
from margrave.cli.tasks.warnings import warn_of_unknown_labels
from margrave.errors import InputError, NoExamples
from margrave.features.input_list import InputList
from margrave.formats.spans.base import Entry, Span, SpanFile, Tally
from margrave.formats.spans.brat import brat_files
from margrave.formats.spans.offsets import Offsets
from margrave.formats.text import PASSAGE, open_text
from margrave.storage.model_file import Model
from margrave.structures import Spans

_AT_ONCE = PASSAGE // 4
"""The characters of text in a batch. A character of Chinese is a token, with some forty features."""


class SpansTask(Task):
    """The task `spans`: finding labelled spans in texts."""

    problem: Spans
    has_pages = True

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        if training:
            earlier = (known or {}).get("word_lists") or {}
            self.problem.word_lists = earlier | _read_word_lists(reading) or None
        (data,) = self._labelled(path, reading, known, lambda entries: iter([list(entries)]))
        if not training:
            warn_of_unknown_labels(path, data.labels, (known or {}).get("labels", []))
        return data

    def batches(self, path: str, reading: Reading, known: Source | None) -> Iterator[Data]:
        labels = set[Any]()
        for data in self._labelled(path, reading, known, _in_batches):
            labels.update(data.labels)
            yield data
        warn_of_unknown_labels(path, labels, (known or {}).get("labels", []))

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[Output]:
        writing.allow_only("html", "probabilities", for_what="the task spans")
        known, tally = known_source(model), Tally()
        file = open_spans(path, reading, known, labelled=False)
        _check_destination(file, path, writing)
        offsets = Offsets(reading.offsets, known.get("offsets") if file.format in ("jsonl", "text") else None, tally)
        for entries in _in_batches(entry._replace(left_out="") for entry in file.entries()):
            offsets.take_evidence(entries)
            found = model.predict(_inputs(entries))
            marked = [(entry, offsets.as_counted(entry, y)) for entry, y in zip(entries, found, strict=True)]
            if writing.probabilities:
                each = zip(marked, found, model.probabilities(_inputs(entries)), strict=True)
                written = [file.lines_with(*own, [likely.get(span, 0.0) for span in y]) for own, y, likely in each]
            else:
                written = [file.lines(*own) for own in marked]
            if writing.into_folder:
                for entry, lines in zip(entries, written, strict=True):
                    yield from _brat_files(path, entry, lines)
            else:
                yield [line for lines in written for line in lines]
            if writing.html:
                yield self.page_sections(_inputs(entries), None, found)
        if (closing := file.closing()) and writing.one_of_many:
            raise InputError("the JSON arrays of several files cannot go into one; predict for one at a time")
        yield closing
        tally.warn()

    def inputs(self, path: str, reading: Reading, model: Model) -> Iterator[Inputs]:
        file = open_spans(path, reading, known_source(model), labelled=False)
        for entries in _in_batches(entry._replace(left_out="") for entry in file.entries()):
            yield Inputs(_inputs(entries), [entry.place for entry in entries], [entry.text for entry in entries])

    def decisions(self, *, y: Any, probabilities: Any) -> Iterable[Decision]:
        others = (Decision(1.0 - own, span, False) for span, own in probabilities.items() if span not in y)
        return [*(Decision(probabilities.get(span, 0.0), span) for span in y), *others]

    def part_text(self, shown: Shown, part: Any) -> str:
        covered = shown[part[0] : part[1]]
        return f"{covered if isinstance(covered, str) else ' '.join(covered)!r:.80} at {part[0]} as {part[2]}"

    def rival_text(self, shown: Shown, *, y: Any, rival: Any) -> str:
        return ", ".join(self.part_text(shown, span) for span in rival if span not in y) or "no span"

    def files_behind(self, path: str) -> list[str]:
        return brat_files(path) if path != "-" else []

    def page_sections(self, X: Any, Y: list[Any] | None, predictions: list[Any]) -> pages.Sections:
        return pages.sections(map(X.place, range(len(X))), X, Y, predictions)

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        # In columns, the prediction is the last, wherever the true file has its tag.
        file = open_spans(path, replace(reading, format=None, label_column=()), None, labelled=True)
        offsets = Offsets(reading.offsets, None, tally := Tally())
        for entries in _in_batches(file.entries()):
            for entry, spans in zip(entries, offsets.in_characters(entries), strict=True):
                yield Predicted(entry.place, spans, entry.text)
        tally.warn()

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        pairs = list(zip(data.for_matching, take(len(data.for_matching)), strict=True))
        for entry, item in pairs:
            if item.tokens != entry.text:
                raise InputError(f"{item.place}: the text is not that of {entry.place}; keep the texts and their order")
        return [_respelled(item.output, known) for entry, item in pairs if not entry.left_out]

    def labels_in(self, outputs: list[Any]) -> Iterable[Any]:
        return (label for y in outputs for *_, label in y)

    def _labelled(
        self,
        path: str,
        reading: Reading,
        known: Source | None,
        split: Callable[[Iterator[Entry]], Iterator[list[Entry]]],
    ) -> Iterator[Data]:
        """Yield the examples of each batch of entries that `split` makes. All the entries are `for_matching`."""
        file = open_spans(path, reading, known, labelled=True)
        offsets, has_examples = Offsets(reading.offsets, None, file.tally), False
        for entries in split(file.entries()):
            for entry in entries:
                file.tally.add(entry.left_out, entry.place, bool(entry.left_out))
            if kept := [entry for entry in entries if not entry.left_out]:
                Y, has_examples = [_respelled(y, known) for y in offsets.in_characters(kept)], True
                labels = list(dict.fromkeys(self.labels_in(Y)))
                counts = map(counted, (len(Y), sum(map(len, Y)), len(labels)), ("text", "span", "label"))
                source = file.source() | ({"offsets": "utf-16"} if offsets.counting.utf16 else {})
                yield Data(
                    _inputs(kept), Y, source, f"Read {file.name} as {file.format}: {', '.join(counts)}", labels, entries
                )
        file.tally.warn()
        if not has_examples:
            raise NoExamples(f"{file.name} has no examples")


def _inputs(entries: list[Entry]) -> InputList:
    return InputList([entry.text for entry in entries], places=[entry.place for entry in entries])


def _in_batches(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    """Yield entries a few at a time. Any that are left out go with an example, so that no batch is without one."""
    batch, size, has_example = list[Entry](), 0, False
    for entry in entries:
        if size >= _AT_ONCE and has_example and not entry.left_out:
            yield batch
            batch, size, has_example = [], 0, False
        batch.append(entry)
        size, has_example = size + len(entry.text) + 20, has_example or not entry.left_out
    if batch:
        yield batch


def _respelled(spans: list[Span], known: Source | None) -> list[Span]:
    """Return spans in which a label that is written like one of the model's is that label, which may be a number."""
    meanings = {str(label): label for label in (known or {}).get("labels", [])}
    return [(start, end, meanings.get(str(label), label)) for start, end, label in spans]


def _read_word_lists(reading: Reading) -> dict[str, list[str]]:
    lists = {}
    for path in reading.word_lists:
        name, text = Path(path).name.split(".")[0], open_text(path, reading.encoding)
        if name in lists:
            raise InputError(f"two word lists would be named {name!r:.40}; give their files different names")
        lists[name] = [phrase for _, line in text.lines if (phrase := line.strip())]
        if not lists[name]:
            raise InputError(f"{text.name} is empty; expected a word or a phrase on each line")
    return lists


def _check_destination(file: SpanFile, path: str, writing: Writing) -> None:
    """Refuse to join in one file what its tool could not read so."""
    if writing.into_folder and file.format != "brat":
        raise InputError("only brat's documents are written into a folder; name a file")
    if file.format == "brat" and not writing.into_folder and (writing.one_of_many or Path(path).is_dir()):
        raise InputError("brat has a file for each document, so name a folder for them with -o FOLDER/")


def _brat_files(path: str, entry: Entry, lines: list[str]) -> Iterator[OutputFile]:
    name = entry.record.relative_to(path) if Path(path).is_dir() else Path(entry.record.name)
    yield OutputFile(str(name.with_suffix(".txt")), entry.text, str(entry.record))
    yield OutputFile(str(name.with_suffix(".ann")), "\n".join([*lines, ""]), str(entry.record.with_suffix(".ann")))
