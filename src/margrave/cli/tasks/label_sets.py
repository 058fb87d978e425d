"""The task `multilabel`, on svmlight files, ARFF files and tables."""

import csv
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from margrave.cli.tasks.base import Data, Decision, Predicted, Reading, Shown, Source, counted, joined, known_source
from margrave.cli.tasks.predicted import at_lines, label_reader
from margrave.cli.tasks.rows import read_rows
from margrave.cli.tasks.table_reader import TableReader
from margrave.cli.tasks.tables import TabularTask
from margrave.errors import InputError
from margrave.features.label_sets import as_label_sets
from margrave.features.matrices import Matrix
from margrave.features.tables.frame import Frame
from margrave.formats.arff import Relation, is_arff, read_arff, read_arff_in_batches, read_label_names
from margrave.formats.svmlight import Table
from margrave.formats.table_labels import (
    SEPARATORS,
    label_meanings,
    listed_labels,
    marked_labels,
    separator_in,
    split_labels,
)
from margrave.formats.text import Text
from margrave.storage.model_file import Model
from margrave.structures import Multilabel


class MultilabelTask(TabularTask):
    """The task `multilabel`: predicting a set of labels for each row."""

    problem: Multilabel
    if_all_empty = "has no labels; expected them at the start of each line, as in 0,4, or in a table's column"
    most_label_columns = math.inf

    def parse_rows(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        if _is_arff(text, reading):
            return _read_relation(read_arff(text), reading, known, training)
        table, matrix, source = _read_rows(text, reading, known, training)
        Y = table.label_sets((known or {}).get("labels", []))
        return Data(matrix, Y, source, labels=list(set().union(*Y)))

    def parse_row_passages(self, text: Text, reading: Reading, known: Source | None) -> Iterator[Data]:
        if _is_arff(text, reading):
            return (_read_relation(relation, reading, known, False) for relation in read_arff_in_batches(text))
        return super().parse_row_passages(text, reading, known)

    def labelled(self, data: Data, frame: Frame, table: TableReader, known: Source | None, training: bool) -> Data:
        labels, name, source = (known or {}).get("labels", []), table.file.name, data.source
        if len(table.labels) > 1:
            Y = marked_labels(frame, label_meanings(table.labels, labels, name))
        else:
            separator = _separator(frame.strings(table.labels[0]).values, known)
            Y = listed_labels(frame, table.labels[0], separator, labels, name)
            source = source | {"label_separator": separator}
        return data._replace(Y=Y, source=source, labels=list(set().union(*Y)))

    def predicted_cells(self, X: Any, table: TableReader, model: Model) -> list[str]:
        separators = (known_source(model).get("label_separator", ""), *SEPARATORS)
        written = "".join(map(str, self.problem.labels_))
        separator = next((each for each in separators if each not in written), SEPARATORS[0])
        return [separator.join(map(str, y)) for y in self.chosen_labels(X, model)]

    def prediction_in(self, item: Predicted, known: Source | None) -> Predicted:
        return item._replace(output=split_labels(item.output, _separator([item.output], known)))

    def read_predicted_rows(self, text: Text) -> Iterator[Predicted]:
        return at_lines(text, ((number, _split_labels(text, number, line)) for number, line in text.lines))

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        meaning = label_reader(data, known)
        return [set(map(meaning, written)) for written in super().predictions_for(data, known, take)]

    def labels_in(self, outputs: list[Any]) -> Iterable[Any]:
        return set().union(*outputs)

    def unlabelled_rows(self, text: Text, reading: Reading, model: Model) -> Iterator[tuple[Any, Sequence[int]]]:
        known = known_source(model)
        if _is_arff(text, reading):
            for relation in read_arff_in_batches(text):
                yield relation.take(_features(relation, known["labels"], known, False), "feature"), relation.lines
            return
        for passage in text.passages(lambda line: True):
            table, matrix, _ = _read_rows(passage, reading, known, False)
            yield matrix, table.lines.tolist()

    def predicted_lines(self, X: Any, model: Model) -> list[str]:
        return [joined(y, ",") for y in self.chosen_labels(X, model)]

    def decisions(self, *, y: Any, probabilities: Any) -> Iterable[Decision]:
        each = zip(self.problem.labels_, probabilities.tolist(), strict=True)
        return (Decision(own if label in y else 1.0 - own, label, label in y) for label, own in each)

    def outputs(self, X: Any, model: Model) -> list[Any]:
        return self.chosen_labels(X, model)

    def rival_text(self, shown: Shown, *, y: Any, rival: Any) -> str:
        changes = [
            *(f"with {label}" for label in rival if label not in y),
            *(f"without {label}" for label in y if label not in rival),
        ]
        return "the set " + ", ".join(sorted(changes))

    def chosen_labels(self, X: Any, model: Model) -> list[list[Any]]:
        places = {label: place for place, label in enumerate(self.problem.labels_)}
        return [sorted(y, key=places.__getitem__) for y in as_label_sets(model.predict(X), self.problem.labels_, None)]


def _separator(cells: list[str], known: Source | None) -> str:
    """Return what parts the labels in some cells: that of the model's training file if they have it, or their own."""
    usual = (known or {}).get("label_separator")
    return (
        usual
        if usual and any(usual in cell for cell in cells)
        else separator_in(cells, (known or {}).get("labels", []))
    )


def _split_labels(text: Text, number: int, line: str) -> list[str]:
    try:
        labels = list(filter(None, map(str.strip, next(csv.reader([line], skipinitialspace=True), []))))
    except csv.Error as error:
        raise text.error(number, error) from None
    if len(set(labels)) < len(labels):
        raise text.error(number, f"{line!r:.40} repeats a label; list those that apply, not 0 or 1 for each")
    return labels


def _is_arff(text: Text, reading: Reading) -> bool:
    reading.require_format("svmlight", "arff")
    found = reading.format == "arff" if reading.format else is_arff(text)
    if found:
        reading.allow_only("format", "encoding", "labels_xml", for_what="ARFF files")
    return found


def _read_rows(text: Text, reading: Reading, known: Source | None, training: bool) -> tuple[Table, Matrix, Source]:
    if known and known.get("format") == "arff":
        raise InputError("the model was trained on an ARFF file, whose features have names; give it another such file")
    return read_rows(text, reading, known, training, sets=True)


def _read_relation(relation: Relation, reading: Reading, known: Source | None, training: bool) -> Data:
    labels, xml = (known or {}).get("labels", []), reading.labels_xml
    marked = relation.marked_labels() if training or not known else []
    if (training or not known) and not xml and not marked:
        xml = _xml_beside(relation.file)
    labels = read_label_names(xml) if xml else marked or labels
    if not labels:
        raise InputError(
            f"{relation.file} does not say which attributes are labels, and no XML is beside it; give --labels-xml"
        )
    indicators, columns = relation.labels(labels), _features(relation, labels, known, training or not known)
    if training and (texts := [each.name for each in relation.attributes if not each.columns()]):
        warnings.warn(f"{relation.file}: strings and dates, such as {texts[0]!r:.60}, are left out", stacklevel=1)
    Y = [set(y) for y in as_label_sets(indicators, labels, None)]
    counts = map(counted, map(len, (Y, columns, labels)), ("row", "feature", "label"))
    summary = "Read {}: {}, {} and {}".format(relation.file, *counts)
    source = {"format": "arff", "columns": columns}
    return Data(relation.take(columns, "feature"), Y, source, summary + f", named in {xml}" * bool(xml), labels)


def _features(relation: Relation, labels: list[Any], known: Source | None, training: bool) -> list[str]:
    """Return the names of the feature columns. Features are found by name, so a later file may have another order."""
    if known and "columns" not in known:
        raise InputError("the model's features have no names, so it cannot read an ARFF file; use svmlight")
    taken = set(labels)
    own = [column for column in relation.columns() if column not in taken] if training else []
    return list(dict.fromkeys([*(known["columns"] if known else []), *own]))


def _xml_beside(path: str) -> str | None:
    """Return the path of Mulan's list of labels beside an ARFF file, as scene.xml for scene-train.arff, or None."""
    stem = re.sub(r"\.arff(\.\w+)?$", "", path, flags=re.IGNORECASE)
    names = f"{stem}.xml", re.sub("[-_.](train|test)$", "", stem) + ".xml"
    return next((name for name in names if Path(name).is_file()), None)
