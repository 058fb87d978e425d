"""The task `multilabel`, on svmlight and ARFF files."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from margrave.cli.tasks.base import Data, Reading, Source, Task, Writing, known_source
from margrave.cli.tasks.doubts import doubt_labels
from margrave.cli.tasks.rows import read_rows
from margrave.errors import InputError
from margrave.features.label_sets import as_label_sets
from margrave.features.matrices import Matrix
from margrave.formats.arff import Relation, is_arff, read_arff, read_label_names
from margrave.formats.text import Text, open_text
from margrave.storage.model_file import Model
from margrave.structures import Multilabel


class MultilabelTask(Task):
    """Sets of labels."""

    problem: Multilabel

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        text = open_text(path, reading.encoding)
        if _is_arff(text, reading):
            return _read_relation(read_arff(text), path, reading, known, training)
        table, matrix, source = read_rows(text, _for_svmlight(reading, known), known, training, sets=True)
        Y = table.label_sets((known or {}).get("labels", []))
        if not any(Y):
            raise InputError(f"{text.name} has no labels; expected them at the start of each line, as in 0,4")
        if known and not training:
            doubt_labels(text.name, chain(*Y), known.get("labels", []))
        return Data(matrix, Y, source, labels=list(set().union(*Y)))

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only("labels_only", for_what="the task multilabel")
        labels, known = self.problem.labels_, known_source(model)
        places = {label: place for place, label in enumerate(labels)}
        for matrix in _matrices(open_text(path, reading.encoding), reading, known):
            found = as_label_sets(self.problem.predict(self.problem.inputs(matrix), model.weights), labels, None)
            yield [_line(sorted(y, key=places.__getitem__)) for y in found]


def _matrices(text: Text, reading: Reading, known: Source) -> Iterator[Matrix]:
    if _is_arff(text, reading):
        relation = read_arff(text)
        yield relation.take(_features(relation, known["labels"], known, False), "feature")
        return
    for passage in text.passages(lambda line: True):
        yield read_rows(passage, _for_svmlight(reading, known), known, False, sets=True)[1]


def _is_arff(text: Text, reading: Reading) -> bool:
    reading.require_format("svmlight", "arff")
    found = reading.format == "arff" if reading.format else is_arff(text)
    if found:
        reading.allow_only("format", "encoding", "labels_xml", for_what="ARFF files")
    return found


def _for_svmlight(reading: Reading, known: Source | None) -> Reading:
    if known and known.get("format") == "arff" and reading.index_base is None:
        raise InputError("the model was trained on an ARFF file, and this is not one; for svmlight, give --index-base")
    return replace(reading, format=None)


def _read_relation(relation: Relation, path: str, reading: Reading, known: Source | None, training: bool) -> Data:
    known_labels = (known or {}).get("labels", [])
    if reading.labels_xml or not known_labels:
        xml = reading.labels_xml or (None if relation.marked_labels() else _xml_beside(path))
        labels = read_label_names(xml) if xml else relation.marked_labels()
    else:
        labels, xml = known_labels, None
    indicators, columns = relation.take(labels, "label"), _features(relation, labels, known, training)
    for row in (indicators != indicators.astype(bool)).nonzero()[0][:1]:
        raise InputError(f"{relation.place(row)}: a label's value must be 0 or 1")
    Y = [set(y) for y in as_label_sets(indicators, labels, None)]
    summary = f"Read {relation.file}: {len(Y):,} rows, {len(columns):,} features and {len(labels):,} labels"
    source = {"format": "arff", "columns": columns}
    return Data(relation.take(columns, "feature"), Y, source, summary + f", named in {xml}" * bool(xml), labels)


def _features(relation: Relation, labels: list[Any], known: Source | None, training: bool) -> list[str]:
    """They are found by name, so their order in a later file does not matter."""
    if known and "columns" not in known:
        raise InputError("the model's features have no names, so it cannot read an ARFF file; use svmlight")
    taken = set(labels)
    own = [column for column in relation.columns() if column not in taken] if training else []
    return list(dict.fromkeys([*(known["columns"] if known else []), *own]))


def _xml_beside(path: str) -> str:
    """Mulan keeps scene.xml beside scene-train.arff."""
    stem = re.sub(r"\.arff(\.\w+)?$", "", path, flags=re.IGNORECASE)
    for xml in (f"{stem}.xml", re.sub("[-_.](train|test)$", "", stem) + ".xml"):
        if Path(xml).is_file():
            return xml
    raise InputError(f"an ARFF file does not say which attributes are labels, and there is no {xml}; give --labels-xml")


def _line(labels: list[Any]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(labels)
    return line.getvalue()
