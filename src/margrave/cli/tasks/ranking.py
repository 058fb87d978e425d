"""The task `ranking`, on the svmlight files of LETOR, SVM-rank and LightGBM."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from margrave.cli.tasks.base import Data, Predicted, Reading, Source, counted, listed
from margrave.cli.tasks.predicted import single_fields
from margrave.cli.tasks.rows import read_rows, svmlight_rows
from margrave.cli.tasks.table_reader import TableReader
from margrave.cli.tasks.tables import TabularTask
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.input_list import InputList
from margrave.features.tables.frame import Frame
from margrave.formats.svmlight import qid_changes, with_qids
from margrave.formats.text import Text, open_text
from margrave.storage.model_file import Model
from margrave.structures.ranking.queries import into_queries


class RankingTask(TabularTask):
    """The task `ranking`: learning to rank the items of each query."""

    has_queries = True

    def open(self, path: str, reading: Reading) -> Text:
        text = open_text(path, reading.encoding)
        if any(qid_changes()(line) for _, line in text.sample):
            return text
        names = (f"{name}.query" for name in (path, re.sub(r"\.(gz|bz2|xz)$", "", path)))
        sizes = next((name for name in names if Path(name).is_file()), None)
        return with_qids(text, open_text(sizes, reading.encoding)) if sizes else text

    def may_cut(self, text: Text, reading: Reading, known: Source | None) -> Callable[[str], bool]:
        return qid_changes()

    def parse_rows(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        table, matrix, source = read_rows(text, reading, known, training)
        if table.qids and not any(table.qids):
            raise table.error(0, "no qid; write qid:N after each grade, or each query's size in a file FILE.query")
        for row, grade in enumerate(table.required_labels()):
            if isinstance(grade, str):
                raise table.error(row, f"the grade is {grade!r:.40}; expected a number, with higher for better")
        queries = table.sequences(matrix)
        X = listed(text, list(zip(table.lines[queries.starts[:-1]], queries, strict=True)))
        Y = table.label_sequences(queries)
        return Data(X, Y, source, f"Read {text.name}: {_count_queries(Y)}")

    def labelled(self, data: Data, frame: Frame, table: TableReader, known: Source | None, training: bool) -> Data:
        if not table.query:
            raise InputError(
                f"name the query's column with --query-column; {table.file.name} has {table.file.names!r:.400}"
            )
        grades, queries = table.filled_numbers(frame, table.labels[0]), frame.strings(table.find(table.query)).strings()
        if "" in queries:
            raise frame.error(queries.index(""), f"the query {table.query!r:.60} is empty")
        rows, Y, weights, *_ = into_queries(
            Examples(None, grades, data.weights), np.arange(len(grades)), len(grades), queries, None
        )
        X = InputList(
            [data.X[own] for own in rows], places=[f"{frame.place_of_row} {frame.rows[own[0]]}" for own in rows]
        )
        return data._replace(
            X=X,
            Y=Y,
            summary=f"{data.summary}\n{_count_queries(Y)}",
            for_matching=[*data.for_matching, rows],
            weights=weights,
        )

    def unlabelled_rows(self, text: Text, reading: Reading, model: Model) -> Iterator[tuple[Any, Sequence[int]]]:
        return svmlight_rows(text, reading, model)

    def predicted_lines(self, X: Any, model: Model) -> list[str]:
        # An item's score does not depend on the rest of its query.
        return list(map(repr, self.problem.argmax(X, model.weights)))

    def predicted_cells(self, X: Any, table: TableReader, model: Model) -> list[str]:
        return [repr(score).replace(".", table.decimals.of_file or ".") for score in model.predict(X).tolist()]

    def read_predicted_rows(self, text: Text) -> Iterator[Predicted]:
        return map(_as_score, single_fields(text, "a score"))

    def prediction_in(self, item: Predicted, known: Source | None) -> Predicted:
        return _as_score(item._replace(output=item.output.replace(",", ".")))

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        if not data.for_matching:
            return [[item.output for item in take(len(grades))] for grades in data.Y]
        scores = super().predictions_for(data, known, take)
        return [[scores[row] for row in rows] for rows in data.for_matching[-1]]  # These are the rows of each query.


def _count_queries(Y: list[Any]) -> str:
    counts = f"{counted(sum(map(len, Y)), 'item')} in {len(Y):,} queries"
    tied = sum(len(set(grades)) == 1 for grades in Y)
    return counts + f", of which {tied:,} have one grade only and are left out" * bool(tied)


def _as_score(item: Predicted) -> Predicted:
    with suppress(ValueError):
        if math.isfinite(score := float(item.output)):
            return item._replace(output=score)
    raise InputError(f"{item.place}: found {item.output!r:.40}; expected the item's score")
