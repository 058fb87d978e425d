"""Training data in several files, which must all be read the same way."""

import glob
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from margrave.cli.costs import class_weights, sample_weights
from margrave.cli.tasks.base import Data, Reading, Source, Task
from margrave.errors import InputError, NoExamples
from margrave.examples import Examples
from margrave.features.tables.frame import CATEGORY, IGNORE, NUMBER, TEXT
from margrave.structures.registry import as_structure

_GENERALITY = IGNORE, NUMBER, CATEGORY, TEXT


class FileShare(NamedTuple):
    """A worker's share of a file: all of it or, with more workers than files, one of `runs` runs of its examples."""

    path: str
    number: int = 0
    runs: int = 1


class Note(NamedTuple):
    """What was learned by reading a file: the fields of `Data`, and the parameters that it settled."""

    source: Source
    summary: str
    labels: list[Any]
    params: dict[str, Any]
    classes: Counter[Any]
    """How many examples have each class, if the classes are to be weighted."""


def expand(names: list[str]) -> list[str]:
    """Return the files that names and patterns stand for, in the order given, with each pattern's sorted by name."""
    files: list[str] = []
    for name in names:
        is_pattern = glob.escape(name) != name and not Path(name).exists()
        found = sorted(filter(_is_file, glob.glob(name, recursive=True))) if is_pattern else [name]  # noqa: PTH207
        if not found:
            raise InputError(f"no file matches {name}")
        files += found
    seen: dict[Path, str] = {}
    for file in files:
        if (path := Path(file).resolve()) in seen:
            raise InputError(f"{file} is named twice, so its examples would count twice")
        seen[path] = file
    return files


def check_unannotated(reading: Reading, files: list[str]) -> None:
    """Refuse an `--unannotated` that names a file which is not trained on."""
    for name, _ in reading.unannotated:
        if not _paths(name) <= {Path(file).resolve() for file in files}:
            raise InputError(
                f"--unannotated takes a training file and then a label, but {name} is not among the training files"
            )


def share_out(files: list[str], workers: int) -> list[list[FileShare]]:
    """Return each worker's share of the files: consecutive whole files or, if there are too few, a part of one."""
    if len(files) >= workers:
        return [[FileShare(files[index]) for index in run] for run in np.array_split(range(len(files)), workers)]
    counts = map(len, np.array_split(range(workers), len(files)))
    return [
        [FileShare(file, number, count)] for file, count in zip(files, counts, strict=True) for number in range(count)
    ]


class Reader:
    """A reader of some shares of files, which keeps their data until all files are known to be read the same way.

    An empty file is left out, unless it is the only file (`alone`).
    """

    def __init__(self, task: Task, reading: Reading, shares: list[FileShare], alone: bool) -> None:
        self._task, self._reading, self._shares, self._alone = task, reading, shares, alone
        self._data: dict[FileShare, Data] = {}

    def read(self, known: Source | None) -> list[Note]:
        """Read each share that has not yet been read as the source `known` says, and return a note on every share."""
        for share in self._shares:
            if share in self._data and known and self._data[share].source.items() <= known.items():
                continue
            try:
                self._data[share] = self._task.read(share.path, self._reading, known, training=True)
            except NoExamples:
                if self._alone:
                    raise
        params = self._task.settled()
        return [
            Note(data.source, data.summary * (not share.number), list(data.labels), params, self._classes(share, data))
            for share, data in self._data.items()
        ]

    def shards(self, class_weights: dict[Any, float]) -> list[Examples]:
        """Return the examples of each share. The reader no longer holds them afterwards."""
        return [self._shard(share, self._data.pop(share), class_weights) for share in list(self._data)]

    def _classes(self, share: FileShare, data: Data) -> Counter[Any]:
        return Counter(data.Y if self._reading.class_weight and not share.number else ())

    def _shard(self, share: FileShare, data: Data, class_weights: dict[Any, float]) -> Examples:
        weights = sample_weights(data, class_weights)
        if share.runs == 1:
            lacking = [label for name, label in self._reading.unannotated if Path(share.path).resolve() in _paths(name)]
            name = "" if self._alone else share.path
            return Examples(data.X, data.Y, weights, name, [lacking] * len(data.Y) if lacking else None)
        structure = as_structure(self._task.problem)
        X, Y, *_ = structure.check(Examples(data.X, data.Y))
        start, end = (len(Y) * number // share.runs for number in (share.number, share.number + 1))
        own = structure.select(X, np.arange(start, end)) if start < end else []
        name = f"{share.path} (counting from its example {start})"
        return Examples(own, Y[start:end], None if weights is None else weights[start:end], name)


def weights_of_classes(reading: Reading, notes: list[Note]) -> dict[Any, float]:
    """Return the weights that `--class-weight` gives the classes of all the files."""
    return class_weights(reading.class_weight, sum((note.classes for note in notes), Counter()))


def read_alike(task: Task, read: Callable[[Source | None], list[Note]], known: Source | None) -> list[Note]:
    """Read every file in the same way, settle the task's parameters, and return the notes, which have one source.

    A file whose first reading disagrees with the common source is read again.
    """
    notes = read(known)
    if not notes:
        raise NoExamples("the files have no examples")
    labels = list(dict.fromkeys(label for note in notes for label in note.labels))
    source = _common([note.source for note in notes])
    if any(note.source != source for note in notes):
        notes = read((known or {}) | source)
    task.settle(notes[0].params, [*labels, *(known or {}).get("labels", [])])
    return notes


def _common(sources: list[Source]) -> Source:
    """Return the first file's source, widened to cover the features of all the files."""
    common = dict(sources[0])
    if numbered := [source for source in sources if "index_base" in source and "index_base" in common]:
        common["index_base"] = min(source["index_base"] for source in numbered)
        common["features"] = max(each["index_base"] + each["features"] for each in numbered) - common["index_base"]
    if "columns" in common:
        common["columns"] = list(dict.fromkeys(name for source in sources for name in source.get("columns", [])))
    if "table" in common:  # A column gets the most general type that any file shows.
        each = [source["table"]["types"] for source in sources if "table" in source]
        types = {name: max((own.get(name, IGNORE) for own in each), key=_GENERALITY.index) for name in each[0]}
        common["table"] = common["table"] | {"types": types}
    return common


def _paths(name: str) -> set[Path]:
    return {Path(file).resolve() for file in expand([name])}


def _is_file(name: str) -> bool:
    return not Path(name).is_dir()
