"""What the tasks share that take a table as well as svmlight rows."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, ClassVar

from margrave.cli.tasks.base import Data, Predicted, Reading, Source, Writing, known_source
from margrave.cli.tasks.table_reader import TableReader, is_table_file
from margrave.cli.tasks.texts import TextTask
from margrave.cli.tasks.warnings import warn_of_other_rows
from margrave.errors import InputError
from margrave.features.tables.frame import Frame
from margrave.fitting.settings import as_k
from margrave.formats.tables import DELIMITERS, TableFile, as_text_cell, from_text_cell
from margrave.formats.text import PASSAGE, Text, open_text
from margrave.storage.model_file import Model

_PREDICTED = "predicted"


class TabularTask(TextTask):
    """A task with an input on each row of a file, which is a table or has a format of the task's own."""

    problem: Any

    most_label_columns: ClassVar[float] = 1
    has_queries: ClassVar[bool] = False
    """Whether an example is all the rows of a query, which may lie anywhere in a table."""

    @abstractmethod
    def parse_rows(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        """Do as `parse`, for a file that is not a table."""

    @abstractmethod
    def predict_rows(self, text: Text, reading: Reading, model: Model, top_k: int | None) -> Iterator[list[str]]:
        """Do as `predictions`, for a file that is not a table."""

    @abstractmethod
    def read_predicted_rows(self, text: Text) -> Iterator[Predicted]:
        """Do as `read_predictions`, for a file that is not a table."""

    @abstractmethod
    def labelled(self, data: Data, frame: Frame, table: TableReader, known: Source | None, training: bool) -> Data:
        """Complete the `data` of some rows of a table, which has all but their outputs and labels."""

    @abstractmethod
    def predicted_cells(self, X: Any, table: TableReader, model: Model) -> list[str]:
        """Return the prediction for each of some rows of a table, as text."""

    def prediction_in(self, item: Predicted, known: Source | None) -> Predicted:
        """Return the item that `read_predicted_rows` would give, from one whose output is a table's cell."""
        return item

    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        if not is_table_file(text, reading, known):
            return self.parse_rows(text, reading, known, training)
        (data,) = self._table_batches(text, reading, known, training, math.inf)
        return data

    def parse_passages(self, text: Text, reading: Reading, known: Source | None) -> Iterator[Data]:
        if not is_table_file(text, reading, known):
            return self.parse_row_passages(text, reading, known)
        return self._table_batches(text, reading, known, False, math.inf if self.has_queries else PASSAGE)

    def parse_row_passages(self, text: Text, reading: Reading, known: Source | None) -> Iterator[Data]:
        """Do as `parse_passages`, for a file that is not a table."""
        return super().parse_passages(text, reading, known)

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        allowed = ["labels_only", "top_k"] * (not self.has_queries)
        writing.allow_only(*allowed, for_what=f"the task {type(self.problem).__name__.lower()}")
        text, known = open_text(path, reading.encoding), known_source(model)
        if not is_table_file(text, reading, known):
            yield from self.predict_rows(text, reading, model, writing.top_k)
            return
        table = TableReader(text, reading, known)
        file = table.file
        names = (_PREDICTED + f" {number}" * (number > 1) for number in count(1))
        name = next(name for name in names if not {name, f"{name} at 1"} & set(file.names))
        places = range(1, 1 + self._top(writing))
        headings = [*file.headings, *([f"{name} at {place}" for place in places] or [name])]
        first = [file.line(headings)] if file.headings and not writing.labels_only else []
        for rows in table.batches(PASSAGE):
            X = table.features(rows.frame)
            if writing.top_k:
                added = [[as_cell(label, table) for label in best] for best in top_labels(model, X, writing.top_k)]
            else:
                added = [[cell] for cell in self.predicted_cells(X, table, model)]
            pairs = zip(rows.cells, ([*map(as_text_cell, cells)] for cells in added), strict=True)
            yield first + [file.line(cells if writing.labels_only else [*row, *cells]) for row, cells in pairs]
            first = []

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        text = open_text(path, reading.encoding)
        last_heading = re.compile(rf'.*[{DELIMITERS}]"?{_PREDICTED}(?: \d+)?"?\s*', re.IGNORECASE)
        if any(re.search(rf"{_PREDICTED}(?: \d+)? at \d+\W*$", line) for _, line in text.sample[:1]):
            raise InputError(f"{text.name} has the top k labels; to score those, give evaluate the model and --top-k")
        has_headings = any(last_heading.fullmatch(line) for _, line in text.sample[:5])
        lacks_headings = reading.no_header or not (known or {}).get("table", {}).get("headings", True)
        if not (has_headings or (lacks_headings and any(set(line) & set(DELIMITERS) for _, line in text.sample))):
            yield from self.read_predicted_rows(text)
            return
        file = TableFile(text, [_PREDICTED], has_headings)
        for cells, frame in file.batches(PASSAGE):
            for line, row in zip(frame.rows.tolist(), cells, strict=True):
                others = list(zip(file.names[:-1], row, strict=False))
                item = Predicted(f"{text.name}, line {line}", from_text_cell(row[-1].strip()), others)
                yield self.prediction_in(item, known)

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        """Return the prediction for each row. For a table, `for_matching` begins with its frame."""
        if not data.for_matching:
            return super().predictions_for(data, known, take)
        items = take(len((frame := data.for_matching[0]).rows))
        warn_of_other_rows(items, frame)
        return [item.output for item in items]

    def _top(self, writing: Writing) -> int:
        return min(writing.top_k, len(self.problem.labels_)) if writing.top_k else 0

    def _table_batches(
        self, text: Text, reading: Reading, known: Source | None, training: bool, size: float
    ) -> Iterator[Data]:
        table = TableReader(text, reading, known)
        if table.query and not self.has_queries:
            raise InputError("--query-column applies only to the task ranking")
        table.require_labels(self.most_label_columns)
        for _, frame in table.batches(size):
            if training:
                table.settle_types(frame)
                self.problem.column_types = table.settled_types()
            # Predictions that are given are scored without a look at the features.
            X = table.features(frame) if known or training else Frame({}, frame.rows, frame.place_of_row)
            summary, weights = (table.summary(frame), table.weights(frame)) if training else ("", None)
            yield self.labelled(
                Data(X, [], table.source(), summary, (), [] if training else [frame], weights),
                frame,
                table,
                known,
                training,
            )


def top_labels(model: Model, X: Any, k: int) -> list[list[Any]]:
    """Return the k labels that score highest for each row, the best first."""
    ranked = model.structure.top_k(model.structure.check_inputs(X), model.weights, as_k(k))
    return [[label for label, _ in best] for best in ranked]


def as_cell(label: Any, table: TableReader) -> str:
    """Return a label as text, with the table's own decimal mark."""
    return str(label).replace(".", table.decimals.of_file or ".") if isinstance(label, float) else str(label)
