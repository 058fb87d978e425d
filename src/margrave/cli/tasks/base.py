"""What the commands ask of a task, and the options that they pass on to it."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from margrave.cli.pages import Sections
from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.features.labels import as_list
from margrave.features.sequences import Origin
from margrave.formats.npz import Archive, read_archive
from margrave.formats.text import Text, check_encoding
from margrave.problem import Problem
from margrave.runtime.arrays import batches
from margrave.storage.model_file import Model
from margrave.structure import Structure
from margrave.structures.registry import as_structure, task_of

Source = dict[str, Any]
"""What a model remembers of its training file, to read other files the same way."""

Shown = str | Sequence[str]
"""An input as its file shows it: a text, its tokens, or nothing."""

_FILES = ("template", "taxonomy", "class_names", "prior", "labels_xml")
_FLAGS = {"word_lists": "--word-list"}
_MAY_BE_MEANT = {
    "prior": "; for a model as the prior, use --prior-model",
    "k_best": "; for the best few classes or labels, use --top-k",
    "top_k": "; for the best few whole outputs, use --k-best",
}
_ARCHIVED_AT_ONCE = 32


class Data(NamedTuple):
    """A file's examples and source, an optional sentence on how the file was understood, and any labels in it."""

    X: Any
    Y: Any
    source: Source
    summary: str = ""
    labels: Sequence[Any] = ()
    for_matching: Sequence[Any] = ()
    """What the task needs to match a file of predictions with the examples, such as the tokens of each."""

    weights: Any = None


class Predicted(NamedTuple):
    """An item of a file of predictions, and its place there in words. It is most often one example's output."""

    place: str
    output: Any
    tokens: Sequence[Any] = ()


class Inputs(NamedTuple):
    """Some inputs of a file that need have no labels: their X, where each is, and each as its file shows it."""

    X: Any
    places: Sequence[str]
    shown: Sequence[Shown]


class Decision(NamedTuple):
    """How likely the model is to be right in having a part, or in leaving it out."""

    probability: float
    part: Any
    is_predicted: bool = True


class OutputFile(NamedTuple):
    """One file of an output that is a folder: its name there, its content, and the input that it must not replace."""

    name: str
    content: str
    original: str


Output = list[str] | OutputFile | Sections
"""What a prediction gives: lines to write, a file for the output's folder, or texts for the page of `--html`."""


@dataclass(frozen=True)
class _Options:
    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """Remove this group's options from a command's `options`, and return them as one object."""
        return cls(**{each.name: options.pop(each.name) for each in fields(cls) if each.name in options})

    def allow_only(self, *names: str, for_what: str) -> None:
        """Refuse any option that was given and is not among `names`, since it would be ignored.

        A field that has `compare=False` is always allowed.
        """
        for option in fields(self):
            if option.compare and option.name not in names and getattr(self, option.name) != option.default:
                meant = _MAY_BE_MEANT.get(option.name, "")
                raise InputError(f"{flag(option.name)} does not apply to {for_what}{meant}")


@dataclass(frozen=True)
class Reading(_Options):
    """The options that say how to read a file."""

    format: str | None = None
    encoding: str = "utf-8"
    index_base: int | None = None
    label_column: tuple[str, ...] = ()
    unknown: str | None = None
    allowed_labels: bool = False
    template: str | None = None
    taxonomy: str | None = None
    class_names: str | None = None
    prior: str | None = None
    labels_xml: str | None = None
    offsets: str | None = None
    word_lists: tuple[str, ...] = ()
    number_column: tuple[str, ...] = ()
    category_column: tuple[str, ...] = ()
    text_column: tuple[str, ...] = ()
    ignore_column: tuple[str, ...] = ()
    query_column: str | None = None
    weight_column: str | None = None
    no_header: bool = False
    decimal: str | None = None

    class_weight: tuple[str, ...] = field(default=(), compare=False)
    """The weights of classes, which hold for a file of any format."""

    unannotated: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Pairs of a file, or a pattern, and a label that nobody looked for there."""

    def __post_init__(self) -> None:
        check_encoding(self.encoding)

    def files(self) -> list[str | None]:
        """Return the files that these options name, with None for each that is not given."""
        return [*(getattr(self, name) for name in _FILES), *self.word_lists]

    def absolute(self) -> Self:
        """Return these options with absolute paths, for a process with another working folder."""
        paths: dict[str, Any] = {name: str(Path(path).absolute()) for name in _FILES if (path := getattr(self, name))}
        return replace(self, word_lists=tuple(str(Path(path).absolute()) for path in self.word_lists), **paths)

    def require_format(self, *names: str) -> None:
        """Raise InputError if `--format` is given and is not among `names`."""
        if self.format not in (None, *names):
            raise InputError(f"this task reads {' or '.join(names)} files here, and not the format {self.format}")


@dataclass(frozen=True)
class Writing(_Options):
    """The options that say what to write for a prediction."""

    k_best: int | None = None
    top_k: int | None = None
    confidence: bool = False
    probabilities: bool = False
    labels_only: bool = False
    html: str | None = None
    into_folder: bool = field(default=False, compare=False)

    one_of_many: bool = field(default=False, compare=False)
    """Whether other files are predicted into the same output."""


class Task(ABC):
    """A problem, with the files that it is trained on and writes."""

    blank_between_files: ClassVar[bool] = False
    """Whether the predictions for two files would run together without an empty line."""

    has_classes: ClassVar[bool] = False
    """Whether an output is one class."""

    has_pages: ClassVar[bool] = False
    """Whether the task can show its predictions on a page of HTML."""

    composes_text: bool | None = None
    """`Structure.composes_text` of any model that training continues."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @property
    def has_costs(self) -> bool:
        """Whether the problem is a built-in one that takes a matrix of costs between its labels."""
        return bool(task_of(self.problem)) and "costs" in self.problem.get_params()

    def structure(self) -> Structure:
        """Return the structure that checks this task's data."""
        structure = as_structure(self.problem)
        if self.composes_text is not None:
            structure.composes_text = self.composes_text
        return structure

    @abstractmethod
    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        """Read a labelled file, as the `known` source was read if there is one.

        In `training` the file may add features, and settles those of the problem's parameters that depend on it.
        """

    def batches(self, path: str, reading: Reading, known: Source | None) -> Iterator[Data]:
        """Yield the examples of a labelled file a few at a time, for evaluation."""
        data = self.read(path, reading, known, training=False)
        if not (isinstance(data.X, InputList) and data.X.places):
            yield data
            return
        for batch in batches(np.arange(len(data.X)), _ARCHIVED_AT_ONCE):
            yield data._replace(X=data.X.select(batch), Y=[data.Y[index] for index in batch])

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        """Yield the items of a file that `predict`, or another tool in the same way, has written."""
        raise InputError("the predictions of this task cannot be read back; evaluate the model without --predictions")

    def predictions_for(self, data: Data, known: Source | None, take: Callable[[int], list[Predicted]]) -> list[Any]:
        """Return the predicted output for each example of `data`. `take` gives so many of the next items."""
        return [item.output for item in take(len(data.Y))]

    def labels_in(self, outputs: list[Any]) -> Iterable[Any]:
        """Return the labels that some outputs hold, where the task has labels."""
        return ()

    def files_behind(self, path: str) -> list[str]:
        """Return any other files that are read for a path, so that no output replaces one."""
        return []

    def settled(self) -> dict[str, Any]:
        """Return the problem's parameters, as reading the training files has left them."""
        return self.problem.get_params()

    def settle(self, params: dict[str, Any], labels: list[Any]) -> None:
        """Set the parameters that a copy of this task has `settled`, once the labels of all the files are known."""
        self.problem.set_params(**params)

    @abstractmethod
    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[Output]:
        """Yield the predictions to write for a file, a batch at a time."""

    def inputs(self, path: str, reading: Reading, model: Model) -> Iterator[Inputs]:
        """Yield the inputs of a file a batch at a time, to be reviewed or explained."""
        raise InputError(f"the task {task_of(self.problem)} has no probabilities or explanations on the command line")

    def outputs(self, X: Any, model: Model) -> list[Any]:
        """Return the prediction for each checked input, in the form that `decisions` and `rival_text` take."""
        return as_list(model.predict(X), "the predictions")

    def decisions(self, *, y: Any, probabilities: Any) -> Iterable[Decision]:
        """Return what a prediction has decided, from its item of `predict_proba`."""
        raise NotImplementedError

    def part_text(self, shown: Shown, part: Any) -> str:
        """Return a part of an output in words, for an input as `inputs` shows it."""
        return str(part)

    def rival_text(self, shown: Shown, *, y: Any, rival: Any) -> str:
        """Return in words what a rival has in place of the prediction y."""
        return str(rival)

    def page_sections(self, X: Any, Y: list[Any] | None, predictions: list[Any]) -> Sections:
        """Return the inputs of a `Data` with their predictions and any true outputs, if the task `has_pages`."""
        raise NotImplementedError

    def arrays(self, path: str, reading: Reading, writing: Writing, model: Model) -> dict[str, Any]:
        """Return the predictions for a file, as the arrays of an .npz file."""
        raise InputError("the predictions for this file are text; give the output a name that does not end in .npz")

    def matrix(self, model: Model) -> list[str]:
        """Return the lines of the model's substitution matrix. Only an alignment model has one."""
        raise InputError("only a model of the task alignment has a substitution matrix")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Provide the context for work that may call the user's code, so that a task can explain its errors."""
        yield


def known_source(model: Model) -> Source:
    """Return the source that says how to read files for a model. One trained in Python has no format or index base."""
    problem, vocabulary = model.structure.problem, getattr(model.structure, "vocabulary", None)
    if not task_of(problem):  # The attributes of a user's class may mean anything.
        return {"features": 0, "labels": [], "template": None, "token_columns": None} | model.source
    return {
        "features": getattr(problem, "n_features_", 0),
        "labels": getattr(problem, "labels_", []),
        "template": getattr(problem, "template", None),
        "column_types": getattr(problem, "column_types_", None),
        "word_lists": getattr(problem, "word_lists", None),
        "token_columns": vocabulary and vocabulary.columns,
    } | model.source


def listed(text: Text, examples: list[tuple[int, Any]]) -> InputList:
    """Return the inputs of a text from (first line, input) pairs, so that an error can name the line."""
    return InputList([x for _, x in examples], Origin(text.name, np.array([line for line, _ in examples], np.int64)))


def open_archive(path: str, reading: Reading, kinds: list[str]) -> Archive:
    """Check the options for reading, and open an .npz file with arrays of the given kinds."""
    reading.require_format("npz")
    reading.allow_only("format", for_what=".npz files")
    return read_archive(path, kinds)


def archived(archive: Archive, examples: list[Any]) -> InputList:
    """Return the inputs of an archive with their places in it, so that an error can name the place."""
    return InputList(examples, places=list(map(archive.place, archive.examples)))


def in_batches(examples: Iterator[Any]) -> Iterator[list[Any]]:
    """Yield the examples in small batches, so that prediction holds only one batch of a file at a time."""
    while batch := list(islice(examples, 256)):
        yield batch


def joined(labels: list[Any], separator: str) -> str:
    """Join labels into one line, with quotes around any label that holds the separator."""
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(labels)
    return line.getvalue().removesuffix("\r\n")


def written_probability(probability: float) -> str:
    """Return a probability as every file has it."""
    return f"{probability:.4f}"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 pair" or "2,000 pairs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def flag(option: str) -> str:
    """Return an option as the user types it, such as "--index-base" for "index_base"."""
    return _FLAGS.get(option) or "--" + option.replace("_", "-")
