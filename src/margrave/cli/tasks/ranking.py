"""The task `ranking`, on the svmlight files of LETOR and SVM-rank."""

from collections.abc import Iterator

from margrave.cli.tasks.base import Data, Reading, Source, Task, Writing, counted, known_source, listed
from margrave.cli.tasks.rows import read_rows
from margrave.formats.text import open_text
from margrave.storage.model_file import Model


class RankingTask(Task):
    """The task `ranking`: learning to rank the items of each query."""

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        text = open_text(path, reading.encoding)
        table, matrix, source = read_rows(text, reading, known, training)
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
