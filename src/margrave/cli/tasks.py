"""A task on the command line: a problem, and how its data is read and its predictions written."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from os.path import realpath
from typing import Any, NamedTuple

from margrave.cli.problem_file import ProblemFile, names_a_file
from margrave.errors import InputError
from margrave.formats.svmlight import Table, read_svmlight
from margrave.problem import Problem
from margrave.rows import check_size
from margrave.storage.model_file import Model
from margrave.structures import Chain
from margrave.structures.registry import BUILT_IN


class Data(NamedTuple):
    """A file's examples, and what a model must remember to read other files the same way."""

    X: Any
    Y: Any
    source: dict[str, Any]


@dataclass(frozen=True)
class Reading:
    """The options that say how to read a file."""

    format: str | None
    encoding: str
    index_base: int | None


class Task:
    """A built-in structure, on svmlight files."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def read(self, path: str, reading: Reading, known: dict[str, Any] | None, *, labels: bool, grow: bool) -> Data:
        """Read a file. `known` is the source of an existing model, whose columns are kept, or added to if `grow`."""
        table = read_svmlight(path, reading.encoding)
        base = _index_base(table, reading, known)
        if known and labels:
            table = table.with_labels_of(known.get("labels", []))
        width = known.get("features", 0) if known else 0
        if grow or not width:
            width = max(width, table.width(base))
        if len(table.indices) and table.indices.min() >= base + width:
            warnings.warn(f"{table.name} has no feature that the model knows", stacklevel=1)
        X, Y = self._arrange(table, base, width, labels)
        return Data(X, Y, {"format": "svmlight", "index_base": base, "features": width})

    def lines(self, predictions: Any) -> Iterable[str]:
        """One line for each row of the input."""
        return map(str, chain.from_iterable(predictions) if isinstance(self.problem, Chain) else predictions.tolist())

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds work that may call the user's code."""
        yield

    def _arrange(self, table: Table, base: int, width: int, labels: bool) -> tuple[Any, Any]:
        matrix = table.matrix(base, width)
        if not isinstance(self.problem, Chain):
            return matrix, table.required_labels() if labels else None
        sequences = table.sequences(matrix)
        return sequences, table.label_sequences(sequences) if labels else None


class OwnTask(Task):
    """A user's problem. Its file may define `read(path)` and `show(y)`; otherwise it gets svmlight data."""

    def __init__(self, file: ProblemFile) -> None:
        super().__init__(file.problem)
        self._file = file

    def read(self, path: str, reading: Reading, known: dict[str, Any] | None, *, labels: bool, grow: bool) -> Data:
        read = self._file.function("read")
        if read is None:
            return super().read(path, reading, known, labels=labels, grow=grow)
        if reading != Reading(None, "utf-8", None):
            raise InputError(
                f"{self._file.path} reads the data itself, so --format, --encoding and --index-base do not apply"
            )
        with self.running():
            pair = read(path)
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"read(path) in {self._file.path} must return a pair (X, Y), not {pair!r:.60}")
        return Data(*pair, {})

    def lines(self, predictions: Any) -> Iterable[str]:
        show = self._file.function("show") or str
        return (str(show(y)) for y in predictions)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._file.explaining_errors():
            yield

    def _arrange(self, table: Table, base: int, width: int, labels: bool) -> tuple[Any, Any]:
        check_size(len(table.lines) * width, f"as dense rows for your problem, the features in {table.name}")
        matrix = table.matrix(base, width)
        if not any(table.qids):
            return matrix.toarray(), table.required_labels() if labels else None
        sequences = table.sequences(matrix)
        return [x.toarray() for x in sequences], table.label_sequences(sequences) if labels else None


def task_named(name: str, no_intercept: bool) -> Task:
    """The task that TASK names."""
    if names_a_file(name):
        if no_intercept:
            raise InputError("--no-intercept is for the built-in tasks; your problem's joint_feature decides that")
        return OwnTask(ProblemFile(name))
    if name.lower() not in BUILT_IN:
        raise InputError(
            f"there is no task {name!r}; use {', '.join(BUILT_IN)}, or a Python file with your own problem"
        )
    return Task(BUILT_IN[name.lower()]().set_params(intercept=not no_intercept))


def known_source(model: Model) -> dict[str, Any]:
    """How to read files for a model. One that was trained in Python does not know an index base."""
    structure = model.structure
    return {
        "features": getattr(structure, "n_features_", 0),
        "labels": getattr(structure, "labels_", []),
    } | model.source


def check_distinct(output: str | None, *others: str | None) -> None:
    """Refuse an output that would overwrite another file of the same command."""
    for other in others:
        if output and other and realpath(output) == realpath(other):
            raise InputError(f"{output} is named twice, and writing it would destroy its contents; name another file")


def _index_base(table: Table, reading: Reading, known: dict[str, Any] | None) -> int:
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
