"""The task `chain`, on files in any of its formats."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from margrave.cli.tasks.base import (
    Data,
    Decision,
    Inputs,
    Predicted,
    Reading,
    Shown,
    Source,
    Writing,
    counted,
    known_source,
)
from margrave.cli.tasks.layouts import Layout, conll_layout, conllu_layout, split_columns
from margrave.cli.tasks.marking import Marker, predicted_lines
from margrave.cli.tasks.predicted import at_lines, label_reader, of_labels
from margrave.cli.tasks.rows import read_rows
from margrave.cli.tasks.texts import TextTask
from margrave.cli.tasks.warnings import (
    warn_if_no_label_repeats,
    warn_of_odd_columns,
    warn_of_odd_sentences,
    warn_of_other_words,
    warn_of_unknown_labels,
    warn_of_unknown_marks,
)
from margrave.errors import InputError, NoExamples
from margrave.features.sequences import FromFile, given_sequences
from margrave.formats import svmlight
from margrave.formats.conll import Conll, count_columns
from margrave.formats.crfsuite import Crfsuite
from margrave.formats.recognition import recognise
from margrave.formats.text import Text, open_text
from margrave.formats.tokens import check_labels, hide_labels
from margrave.storage.model_file import Model
from margrave.structures import Chain


class TaggingTask(TextTask):
    """The task `chain`: labelling each token of a sequence."""

    problem: Chain
    blank_between_files = True

    def may_cut(self, text: Text, reading: Reading, known: Source | None) -> Callable[[str], bool]:
        name = _format(text, reading, known)
        if name == "svmlight":
            return svmlight.qid_changes()
        return self._layout(name, text, reading, known, labelled=True).format.separates

    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        name, tokens = _format(text, reading, known), []
        if name == "svmlight":
            table, matrix, source = read_rows(text, reading, known, training)
            inputs = table.sequences(matrix)
            Y = table.label_sequences(inputs)
        else:
            layout = self._layout(name, text, reading, known, labelled=True)
            tagged, source = layout.format.read(text, (known or {}).get("labels", [])), layout.source
            mark = (known or {}).get("unknown") if reading.unknown is None else reading.unknown
            if mark in list(map(str, (known or {}).get("labels", []))):
                raise InputError(f"{mark!r:.40} is one of the model's labels, so it cannot mark an unknown one")
            if mark is not None:
                tagged, source = hide_labels(tagged, mark), source | {"unknown": mark}
            elif training and name == "conll":
                warn_of_unknown_marks(text.name, tagged.Y)
                warn_if_no_label_repeats(text.name, tagged.Y)
            check_labels(tagged, partial=mark is not None, is_opening=text.is_opening)
            if text.is_opening:
                warn_of_odd_sentences(tagged)
            if training and name != "crfsuite":
                self.problem.template = layout.template or (known or {}).get("template") or "default"
            if training and "further_label_columns" in source and self.problem.share_weights is None:
                self.problem.share_weights = True
            if name == "conll":
                warn_of_odd_columns(tagged, [], self.problem.template == "default")
            inputs = self.structure().check_inputs(FromFile(tagged.X, tagged.origin))
            Y, tokens = tagged.Y, [] if training or name == "crfsuite" else tagged.X
        labels, hidden = set(chain.from_iterable(Y)) - {None}, sum(y.count(None) for y in Y)
        if not training:
            warn_of_unknown_labels(text.name, labels, (known or {}).get("labels", []))
        self._spell_forbidden([*labels, *(known or {}).get("labels", [])])
        counts = (
            f"{counted(len(Y), 'sequence')}, {counted(inputs.starts[-1], 'token')}, {counted(len(labels), 'label')}"
        )
        counts += f"; the labels of {hidden:,} tokens are unknown" * ("unknown" in source)
        summary = "" if name == "svmlight" else f"Read {text.name} as {name}: {counts}"
        return Data(inputs, Y, source, summary, list(labels), tokens)

    def settle(self, params: dict[str, Any], labels: list[Any]) -> None:
        super().settle(params, labels)
        self._spell_forbidden(labels)

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only("k_best", "confidence", "probabilities", "labels_only", for_what="the task chain")
        for passage, inputs, marker in self._unlabelled(path, reading, model):
            yield predicted_lines(passage, inputs, model, marker, writing)

    def inputs(self, path: str, reading: Reading, model: Model) -> Iterator[Inputs]:
        for _, inputs, _ in self._unlabelled(path, reading, model):
            items, are_tokens, outline = given_sequences(inputs, self.problem.template)
            has_words = are_tokens and self.problem.template
            shown = [[token[0] for token in x] if has_words else [] for x in items]
            yield Inputs(inputs, list(map(outline.place, outline.starts[:-1])), shown)

    def decisions(self, *, y: Any, probabilities: Any) -> Iterable[Decision]:
        return map(Decision, of_labels(probabilities, y, self.problem.labels_), enumerate(y))

    def part_text(self, shown: Shown, part: Any) -> str:
        return f"token {part[0] + 1}" + (f" {shown[part[0]]!r:.40}" if shown else "") + f" as {part[1]}"

    def rival_text(self, shown: Shown, *, y: Any, rival: Any) -> str:
        return ", ".join(self.part_text(shown, part) for part in enumerate(rival) if part[1] != y[part[0]])

    def _unlabelled(self, path: str, reading: Reading, model: Model) -> Iterator[tuple[Text, Any, Marker]]:
        """Yield each passage of a file that need have no labels, with its inputs and the way to write it back."""
        text, known = open_text(path, reading.encoding), known_source(model)
        name = _format(text, reading, known)
        self._spell_forbidden(known["labels"])
        if name == "svmlight":
            marker = Marker(svmlight.relabel, str, lambda line, rank: line, lambda _: True)
            for passage in text.passages(svmlight.qid_changes()):
                table, matrix, _ = read_rows(passage, reading, known, False)
                yield passage, table.sequences(matrix), marker
            return
        format = self._layout(name, text, reading, known, labelled=False).format
        for passage in text.passages(format.separates):
            tagged = format.read(passage, known["labels"])
            if passage.is_opening:
                warn_of_odd_sentences(tagged)
            if name == "conll":
                warn_of_odd_columns(tagged, known["labels"], False)
                marks = {"_", "?", "-", reading.unknown, known.get("unknown")}
                warn_of_unknown_labels(text.name, set(chain(*tagged.Y)) - marks, known["labels"])
            yield passage, FromFile(tagged.X, tagged.origin), Marker.of(format)

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        text = open_text(path, reading.encoding)
        name = recognise(text)
        if name == "svmlight":
            return at_lines(text, _svmlight_labellings(text))
        if name == "conll":  # The prediction is the last column, wherever the true file has its label.
            columns = count_columns(text)
            labellings = Conll(columns, columns.width - 1, False).each_labelling(text)
            if 1 < columns.width == _label_columns(reading, known):  # These are the labels alone, of several columns.
                return at_lines(text, ((line, _joined(X, y)) for line, y, X in labellings))
            return at_lines(text, labellings)
        labellings = self._layout(name, text, reading, known, labelled=True).format.each_labelling(text)
        return at_lines(text, labellings if name == "conllu" else (labelling[:2] for labelling in labellings))

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        meaning, items = label_reader(data, known), take(len(data.Y))
        for start, y, (place, labels, _) in zip(data.X.starts.tolist(), data.Y, items, strict=False):
            if len(labels) != len(y):
                raise InputError(
                    f"{place}: {counted(len(labels), 'token')}, but the sequence at {data.X.place(start)} has "
                    f"{len(y)}; the two files must have the same sequences and tokens"
                )
            if None in labels:
                raise InputError(f"{place}: a token of the sequence that starts here has no label")
        warn_of_other_words(items, data.for_matching)
        return [[meaning(str(label)) for label in item.output] for item in items]

    def labels_in(self, outputs: list[Any]) -> Iterable[Any]:
        return chain.from_iterable(outputs)

    def _layout(self, name: str, text: Text, reading: Reading, known: Source | None, labelled: bool) -> Layout:
        if name != "crfsuite":
            return (conll_layout if name == "conll" else conllu_layout)(text, reading, known, labelled)
        reading.allow_only("format", "encoding", "unknown", for_what="crfsuite files")
        format = Crfsuite()
        if not labelled and (features := self.problem.features_):
            format = Crfsuite(set(map(str, self.problem.labels_)), set(features))
        return Layout(format, {"format": "crfsuite", "token_columns": 0}, None)

    def _spell_forbidden(self, labels: list[Any]) -> None:
        """Replace the text that `--forbidden` gives with the labels that it spells, which may be numbers."""
        meanings = {str(label): label for label in labels} | {label: label for label in labels}
        if self.problem.forbidden:
            self.problem.forbidden = [[meanings.get(each, each) for each in pair] for pair in self.problem.forbidden]


def _label_columns(reading: Reading, known: Source | None) -> int:
    if reading.label_column:
        return len(split_columns(reading.label_column[-1]))
    return 1 + len((known or {}).get("further_label_columns", []))


def _joined(tokens: list[Any], labels: list[Any]) -> list[str]:
    return [" ".join([*token, label]) for token, label in zip(tokens, labels, strict=True)]


def _svmlight_labellings(text: Text) -> Iterator[tuple[int, list[Any]]]:
    for passage in text.passages(svmlight.qid_changes()):
        table = svmlight.parse_svmlight(passage)
        sequences = table.sequences(table.matrix(0, 0))
        yield from zip(table.lines[sequences.starts[:-1]].tolist(), table.label_sequences(sequences), strict=True)


def _format(text: Text, reading: Reading, known: Source | None) -> str:
    reading.require_format("svmlight", "conll", "conllu", "crfsuite")
    if not text.sample:
        raise NoExamples(f"{text.name} has no examples")
    if known is None:
        return reading.format or recognise(text)
    fitting = {None: ["svmlight"], 0: ["crfsuite"]}.get(known.get("token_columns"), ["conll", "conllu"])
    if reading.format not in (None, *fitting):
        raise InputError(f"the model's features come from {' or '.join(fitting)} files, not from {reading.format}")
    found = recognise(text)
    return reading.format or known.get("format") or (found if found in fitting else fitting[0])
