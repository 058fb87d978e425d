"""Tasks with one example on each row of an svmlight file."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from margrave.cli.tasks.base import Data, Decision, Predicted, Reading, Source, known_source
from margrave.cli.tasks.predicted import label_reader, single_fields
from margrave.cli.tasks.table_reader import TableReader
from margrave.cli.tasks.tables import TabularTask, as_cell
from margrave.cli.tasks.warnings import warn_of_unknown_labels
from margrave.errors import InputError, NoExamples
from margrave.features.matrices import Matrix
from margrave.features.tables.frame import Frame
from margrave.formats.svmlight import Table, parse_svmlight
from margrave.formats.table_labels import single_labels, with_point
from margrave.formats.text import Text
from margrave.storage.model_file import Model


class RowTask(TabularTask):
    """The tasks `binary` and `multiclass`: predicting one class for each row."""

    has_classes = True

    def parse_rows(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        table, matrix, source = read_rows(text, reading, known, training)
        if known and not training:
            warn_of_unknown_labels(table.name, table.labels, known.get("labels", []))
        self.check_labels(labels := table.required_labels(), table.error)
        return Data(matrix, labels, source, labels=list(set(labels)))

    def labelled(self, data: Data, frame: Frame, table: TableReader, known: Source | None, training: bool) -> Data:
        name, known_labels = table.file.name, (known or {}).get("labels", [])
        labels = single_labels(frame, table.labels[0], known_labels, name)
        if not training:
            warn_of_unknown_labels(name, labels, known_labels)
        self.check_labels(labels, frame.error)
        return data._replace(Y=labels, labels=list(set(labels)))

    def check_labels(self, labels: list[Any], error: Callable[[int, str], InputError]) -> None:
        """Refuse a label that the problem cannot have. `error` makes the error for a row."""

    def unlabelled_rows(self, text: Text, reading: Reading, model: Model) -> Iterator[tuple[Any, Sequence[int]]]:
        return svmlight_rows(text, reading, model)

    def predicted_lines(self, X: Any, model: Model) -> list[str]:
        return list(map(str, model.predict(X).tolist()))

    def decisions(self, *, y: Any, probabilities: Any) -> Iterable[Decision]:
        return [Decision(float(probabilities[self.problem.labels_.index(y)]), y)]

    def predicted_cells(self, X: Any, table: TableReader, model: Model) -> list[str]:
        return [as_cell(label, table) for label in model.predict(X).tolist()]

    def prediction_in(self, item: Predicted, known: Source | None) -> Predicted:
        is_known = item.output in (known or {}).get("labels", [])
        return item if is_known else item._replace(output=with_point(item.output))

    def read_predicted_rows(self, text: Text) -> Iterator[Predicted]:
        return single_fields(text, "a label")

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        return list(map(label_reader(data, known), super().predictions_for(data, known, take)))

    def labels_in(self, outputs: list[Any]) -> Iterable[Any]:
        return outputs


def svmlight_rows(text: Text, reading: Reading, model: Model) -> Iterator[tuple[Matrix, Sequence[int]]]:
    """Yield the features and the lines of some rows at a time, of an svmlight file that need have no labels."""
    for passage in text.passages(lambda line: True):
        table, matrix, _ = read_rows(passage, reading, known_source(model), False)
        yield matrix, table.lines.tolist()


def read_rows(
    text: Text, reading: Reading, known: Source | None, training: bool, sets: bool = False
) -> tuple[Table, Matrix, Source]:
    """Read an svmlight text, and return its table, its matrix of features and its source.

    The matrix has the columns that the `known` source has and, in `training`, any further ones.
    """
    reading.require_format("svmlight")
    reading.allow_only("format", "encoding", "index_base", for_what="svmlight files")
    try:
        table = parse_svmlight(text, sets, (known or {}).get("labels", []))
    except NoExamples:
        raise
    except InputError as error:
        if all(re.fullmatch(r"[^:,;]*[,;][^:]*", line) for _, line in text.sample[:3]):
            raise InputError(f"{error}; if the file is a table, name its label's column with --label-column") from None
        raise
    base = _index_base(table, reading, known)
    if known:
        table = table.with_labels_of(known.get("labels", []))
    width = known.get("features", 0) if known else 0
    if training or not width:
        width = max(width, table.width(base))
    if len(table.indices) and table.indices.min() >= base + width:
        warnings.warn(f"{table.name} has no feature that the model knows", stacklevel=1)
    return table, table.matrix(base, width), {"format": "svmlight", "index_base": base, "features": width}


def _index_base(table: Table, reading: Reading, known: Source | None) -> int:
    if known is None:
        base = table.lowest_index() if reading.index_base is None else reading.index_base
    elif reading.index_base is None and "index_base" not in known:
        raise InputError(
            "the model was not trained from a file, so it does not know whether feature indices start at 0 or at 1; "
            "say which with --index-base"
        )
    else:
        base = known["index_base"] if reading.index_base is None else reading.index_base
    if table.lowest_index() < base:
        warnings.warn(
            f"{table.name} uses feature index 0, which is ignored because indices are taken to start at 1; "
            "if they start at 0 in this file, say --index-base 0",
            stacklevel=1,
        )
    return base
