"""The task `ranking`, on the svmlight files of LETOR, SVM-rank and LightGBM."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from margrave.cli.tasks.base import Data, Predicted, Reading, Source, Writing, counted, known_source, listed
from margrave.cli.tasks.predicted import single_fields
from margrave.cli.tasks.rows import read_rows
from margrave.cli.tasks.texts import TextTask
from margrave.errors import InputError
from margrave.formats.svmlight import qid_changes, with_qids
from margrave.formats.text import Text, open_text
from margrave.storage.model_file import Model


class RankingTask(TextTask):
    """The task `ranking`: learning to rank the items of each query."""

    def open(self, path: str, reading: Reading) -> Text:
        text = open_text(path, reading.encoding)
        if any(qid_changes()(line) for _, line in text.sample):
            return text
        names = (f"{name}.query" for name in (path, re.sub(r"\.(gz|bz2|xz)$", "", path)))
        sizes = next((name for name in names if Path(name).is_file()), None)
        return with_qids(text, open_text(sizes, reading.encoding)) if sizes else text

    def may_cut(self, text: Text, reading: Reading, known: Source | None) -> Callable[[str], bool]:
        return qid_changes()

    def parse(self, text: Text, reading: Reading, known: Source | None, training: bool) -> Data:
        table, matrix, source = read_rows(text, reading, known, training)
        if table.qids and not any(table.qids):
            raise table.error(0, "no qid; write qid:N after each grade, or each query's size in a file FILE.query")
        for row, grade in enumerate(table.required_labels()):
            if isinstance(grade, str):
                raise table.error(row, f"the grade is {grade!r:.40}; expected a number, with higher for better")
        queries = table.sequences(matrix)
        X = listed(text, list(zip(table.lines[queries.starts[:-1]], queries, strict=True)))
        Y = table.label_sequences(queries)
        summary = f"Read {text.name}: {counted(len(table.lines), 'item')} in {len(Y):,} queries"
        if tied := sum(len(set(grades)) == 1 for grades in Y):
            summary += f", of which {tied:,} have one grade only and are left out"
        return Data(X, Y, source, summary)

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only(for_what="the task ranking")
        for passage in open_text(path, reading.encoding).passages(lambda line: True):
            # An item's score does not depend on the rest of its query.
            _, matrix, _ = read_rows(passage, reading, known_source(model), False)
            yield list(map(repr, self.problem.argmax(matrix, model.weights)))

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        return map(_as_score, single_fields(open_text(path, reading.encoding), "a score"))

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        return [[item.output for item in take(len(grades))] for grades in data.Y]


def _as_score(item: Predicted) -> Predicted:
    with suppress(ValueError):
        if math.isfinite(score := float(item.output)):
            return item._replace(output=score)
    raise InputError(f"{item.place}: found {item.output!r:.40}; expected the item's score")
