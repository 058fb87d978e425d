"""The tasks of problems that have no file format of their own, such as a user's."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from margrave.cli.problem_file import ProblemFile
from margrave.cli.tasks.base import Data, Decision, Inputs, Reading, Shown, Source, Task, Writing, known_source
from margrave.cli.tasks.marking import rank_heading
from margrave.cli.tasks.rows import read_rows
from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.formats.text import open_text
from margrave.parameters import as_k
from margrave.parts.numbering import part_name
from margrave.sparse_weights import check_size
from margrave.storage.model_file import Model


class GenericTask(Task):
    """A task that knows nothing of its problem. It reads svmlight files as dense rows, and prints each output."""

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        return self._read(path, reading, known, training, labelled=True)

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        writing.allow_only("k_best", "probabilities", for_what="a problem of your own")
        X, structure = self._read(path, reading, known_source(model), False, labelled=False).X, model.structure
        with self.running():
            if writing.k_best:
                lines = [
                    line
                    for choices in structure.k_best(structure.check_inputs(X), model.weights, as_k(writing.k_best))
                    for rank, (y, score) in enumerate(choices, 1)
                    for line in (rank_heading(rank, score), self._show(y))
                ]
            elif writing.probabilities:
                each = zip(model.predict(X), model.probabilities(X), strict=True)
                lines = [line for y, own in each for line in (_probability_heading(own), self._show(y))]
            else:
                lines = list(map(self._show, model.predict(X)))
        yield lines

    def inputs(self, path: str, reading: Reading, model: Model) -> Iterator[Inputs]:
        X = InputList.of(self._read(path, reading, known_source(model), False, labelled=False).X)
        yield Inputs(X, [path] * len(X), [[]] * len(X))

    def outputs(self, X: Any, model: Model) -> list[Any]:
        structure: Any = model.structure
        return structure.predicted_counts(X, model.weights) if len(X) else []

    def decisions(self, *, y: Any, probabilities: Any) -> Iterable[Decision]:
        for kind, own in probabilities.items():
            # A part that repeats has an expected count, which is no probability.
            certainty = np.where(np.maximum(own, y[kind]) > 1.0, 1.0, np.where(y[kind], own, 1.0 - own))
            for index in np.argwhere(certainty == certainty.min(initial=1.0))[:1].tolist():
                yield Decision(float(certainty[*index]), (kind, index), bool(y[kind][*index]))

    def part_text(self, shown: Shown, part: Any) -> str:
        return part_name(*part)

    def rival_text(self, shown: Shown, *, y: Any, rival: Any) -> str:
        return self._show(rival)

    def _read(self, path: str, reading: Reading, known: Source | None, training: bool, labelled: bool) -> Data:
        return _dense_rows(path, reading, known, training, labelled)

    def _show(self, y: Any) -> str:
        return str(y)


class OwnTask(GenericTask):
    """The task of a problem from a user's file, which may define `read(path)` and `show(y)`."""

    def __init__(self, file: ProblemFile) -> None:
        super().__init__(file.problem)
        self._file = file

    def settled(self) -> dict[str, Any]:
        return {}

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._file.explaining_errors():
            yield

    def _read(self, path: str, reading: Reading, known: Source | None, training: bool, labelled: bool) -> Data:
        read = self._file.function("read")
        if read is None:
            return super()._read(path, reading, known, training, labelled)
        reading.allow_only(for_what=f"{self._file.path}, which reads the data itself")
        with self.running():
            pair = read(path)
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"read(path) in {self._file.path} must return a pair (X, Y), not {pair!r:.60}")
        return Data(pair[0], pair[1], {})

    def _show(self, y: Any) -> str:
        return str((self._file.function("show") or str)(y))


def _probability_heading(probabilities: dict[str, Any]) -> str:
    return "# probabilities = " + json.dumps({kind: own.round(4).tolist() for kind, own in probabilities.items()})


def _dense_rows(path: str, reading: Reading, known: Source | None, training: bool, labelled: bool) -> Data:
    table, matrix, source = read_rows(open_text(path, reading.encoding), reading, known, training)
    check_size(matrix.shape[0] * matrix.shape[1], f"as dense rows for your problem, the features in {table.name}")
    if not any(table.qids):
        return Data(matrix.toarray(), table.required_labels() if labelled else None, source)
    sequences = table.sequences(matrix)
    return Data([x.toarray() for x in sequences], table.label_sequences(sequences) if labelled else None, source)
