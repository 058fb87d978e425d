"""What the tasks share that take a table as well as svmlight rows."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, ClassVar

from margrave.cli.tasks.base import (
    Data,
    Inputs,
    Predicted,
    Reading,
    Source,
    Writing,
    joined,
    known_source,
    written_probability,
)
from margrave.cli.tasks.table_reader import TableReader, is_table_file
from margrave.cli.tasks.texts import TextTask
from margrave.cli.tasks.warnings import warn_of_other_rows
from margrave.errors import InputError
from margrave.features.tables.frame import Frame
from margrave.formats.tables import DELIMITERS, TableFile, as_text_cell, from_text_cell
from margrave.formats.text import PASSAGE, Text, open_text
from margrave.parameters import as_k
from margrave.storage.model_file import Model

_PREDICTED, _PROBABILITY = "predicted", "probability"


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
    def unlabelled_rows(self, text: Text, reading: Reading, model: Model) -> Iterator[tuple[Any, Sequence[int]]]:
        """Yield the features and the lines of some rows at a time, of a file that is not a table."""

    @abstractmethod
    def predicted_lines(self, X: Any, model: Model) -> list[str]:
        """Return the line to write for each of some such rows."""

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
        allowed = ["labels_only", "top_k", "probabilities"] * (not self.has_queries)
        writing.allow_only(*allowed, for_what=f"the task {type(self.problem).__name__.lower()}")
        text, known = open_text(path, reading.encoding), known_source(model)
        if is_table_file(text, reading, known):
            yield from self._predicted_table(TableReader(text, reading, known), writing, model)
            return
        for X, _ in self.unlabelled_rows(text, reading, model):
            top = _top_labels(model, X, writing.top_k)
            lines = self.predicted_lines(X, model) if top is None else [joined(best, ",") for best in top]
            if writing.probabilities:
                each = zip(lines, self._probabilities(X, top, model), strict=True)
                lines = [f"{line} # {' '.join(own)}" if own else line for line, own in each]
            yield lines

    def inputs(self, path: str, reading: Reading, model: Model) -> Iterator[Inputs]:
        text, known = open_text(path, reading.encoding), known_source(model)
        if is_table_file(text, reading, known):
            table = TableReader(text, reading, known)
            frames = (frame for _, frame in table.batches(PASSAGE))
            each = ((table.features(frame), frame.rows.tolist(), table.feature_cells(frame)) for frame in frames)
        else:
            each = ((X, lines, [[]] * len(lines)) for X, lines in self.unlabelled_rows(text, reading, model))
        return (Inputs(X, [f"{text.name}, line {line}" for line in lines], shown) for X, lines, shown in each)

    def chosen_labels(self, X: Any, model: Model) -> list[list[Any]]:
        """Return the labels that are predicted for each row, in the order in which they are written."""
        return [[label] for label in model.predict(X).tolist()]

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

    def _predicted_table(self, table: TableReader, writing: Writing, model: Model) -> Iterator[list[str]]:
        """Yield a table with its predictions last, where `evaluate` looks for them, and any probabilities before."""
        file, top_k = table.file, writing.top_k and min(writing.top_k, len(self.problem.labels_))
        places = [f" at {place}" for place in range(1, top_k + 1)] if top_k else [""]
        titles = [*[_PROBABILITY] * writing.probabilities, _PREDICTED]
        choices = ([f"{title}{f' {n}' * (n > 1)}{place}" for title in titles for place in places] for n in count(1))
        headings = [*file.headings, *next(names for names in choices if set(names).isdisjoint(file.names))]
        first = [file.line(headings)] if file.headings and not writing.labels_only else []
        for rows in table.batches(PASSAGE):
            if (top := _top_labels(model, X := table.features(rows.frame), top_k)) is None:
                added = [[as_text_cell(cell)] for cell in self.predicted_cells(X, table, model)]
            else:
                added = [[as_text_cell(as_cell(label, table)) for label in best] for best in top]
            for cells, own in zip(
                added, self._probabilities(X, top, model) if writing.probabilities else (), strict=False
            ):
                cells[:0] = (
                    cell.replace(".", table.decimals.of_file or ".") for cell in (own if top_k else [" ".join(own)])
                )
            pairs = zip(rows.cells, added, strict=True)
            yield first + [file.line(cells if writing.labels_only else [*row, *cells]) for row, cells in pairs]
            first = []

    def _probabilities(self, X: Any, top: list[list[Any]] | None, model: Model) -> list[list[str]]:
        """Return the probability of each label that is written for each row."""
        numbers = {label: number for number, label in enumerate(self.problem.labels_)}
        each = zip(model.probabilities(X), top or self.chosen_labels(X, model), strict=True)
        return [[written_probability(row[numbers[label]]) for label in labels] for row, labels in each]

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


def _top_labels(model: Model, X: Any, k: int | None) -> list[list[Any]] | None:
    if not k:
        return None
    ranked = model.structure.top_k(model.structure.check_inputs(X), model.weights, as_k(k))
    return [[label for label, _ in best] for best in ranked]


def as_cell(label: Any, table: TableReader) -> str:
    """Return a label as text, with the table's own decimal mark."""
    return str(label).replace(".", table.decimals.of_file or ".") if isinstance(label, float) else str(label)
