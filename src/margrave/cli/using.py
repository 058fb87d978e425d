"""The commands `predict` and `evaluate`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from typing import Any, NamedTuple

import click

from margrave.cli import plots
from margrave.cli.messages import one_line, say
from margrave.cli.outputs import check_output, write_arrays, write_lines
from margrave.cli.places import open_place
from margrave.cli.problem_file import ProblemFile
from margrave.cli.tasks import set_parameters, task_for
from margrave.cli.tasks.base import Reading, Task, Writing, known_source
from margrave.cli.tasks.own import OwnTask
from margrave.errors import InputError, NoExamples, in_shard
from margrave.examples import Examples
from margrave.fitting.predicting import Predictions, join_predictions, predict_shard
from margrave.fitting.settings import as_jobs
from margrave.runtime.threads import threads
from margrave.storage.model_file import Model, read_model


def predict(
    model: str, files: tuple[str, ...], output: str | None, problem: str | None, n_jobs: int, **options: Any
) -> None:
    """Write the predictions for some files, one after another."""
    reading, writing = Reading.taken_from(options), Writing.taken_from(options)
    if writing.k_best and writing.confidence:
        raise click.UsageError("give --k-best or --confidence, not both")
    if output == "-":
        output = None
    with open_place(files, options) as place:
        if output is not None:
            check_output(output, model, *place.files, problem)
        work = _Work(
            *_open(model, problem, options), place.reading(reading), writing, as_jobs(n_jobs), len(place.files) == 1
        )
        if output is None or not output.lower().endswith(".npz"):
            write_lines(_in_turn(place.each(work.lines), work.task.blank_between_files), output, reading.encoding)
        elif work.alone:
            write_arrays(next(next(place.each(work.arrays))), output)
        else:
            raise InputError("the arrays of several files cannot go into one .npz file; predict for one at a time")


def evaluate(
    model: str,
    files: tuple[str, ...],
    problem: str | None,
    n_jobs: int,
    as_json: bool,
    plot_confusion: str | None,
    **options: Any,
) -> None:
    """Print the mean loss and the task's metrics on some labelled files, taken together."""
    reading = Reading.taken_from(options)
    with open_place(files, options) as place:
        if plot_confusion:
            plots.check_picture(plot_confusion, model, *place.files, problem)
        task, saved = _open(model, problem, options)
        work = _Work(task, saved, place.reading(reading), Writing(), as_jobs(n_jobs), len(place.files) == 1)
        outputs, predictions, _ = join_predictions(chain.from_iterable(place.each(work.predictions)))
    with task.running():
        results = saved.structure.evaluation(outputs, predictions)
    if plot_confusion:
        plots.confusion(saved.structure.confusion(outputs, predictions), plot_confusion)
    write_lines([[json.dumps(results)] if as_json else _evaluation_lines(**results)])


class _Work(NamedTuple):
    """The work that a command does on each file. An empty file gives nothing, unless it is the only one (`alone`)."""

    task: Task
    model: Model
    reading: Reading
    writing: Writing
    jobs: int
    alone: bool

    def lines(self, file: str) -> Iterator[list[str]]:
        # Nothing is yielded from inside a context, since a generator may be dropped there and closed from another.
        batches = self.task.predictions(file, self.reading, self.writing, self.model)
        while True:
            lines = None
            with self._on(file):
                lines = next(batches, None)
            if lines is None:
                return
            yield lines

    def arrays(self, file: str) -> Iterator[dict[str, Any]]:
        with self._on(file):
            arrays = self.task.arrays(file, self.reading, self.writing, self.model)
        yield arrays

    def predictions(self, file: str) -> Iterator[Predictions | None]:
        found = None
        with self._on(file):
            data = self.task.read(file, self.reading, known_source(self.model), training=False)
            with self.task.running():
                found = predict_shard(self.model, Examples(data.X, data.Y), self.jobs)
        yield found

    @contextmanager
    def _on(self, file: str) -> Iterator[None]:
        with (
            nullcontext() if self.alone else suppress(NoExamples),
            in_shard("" if self.alone else file),
            threads(self.jobs),
        ):
            yield


def _in_turn(files: Iterator[Iterator[list[str]]], blank_between: bool) -> Iterator[list[str]]:
    last = ""
    for batches in files:
        if blank_between and last.strip():
            yield [last := ""]
        for lines in filter(None, batches):
            yield lines
            last = lines[-1]


def _evaluation_lines(examples: int, loss: float, types: dict[str, Any] | None = None, **metrics: float) -> list[str]:
    width = max([12, *map(len, metrics)])
    lines = [f"{'examples':{width}} {examples}", f"{'mean loss':{width}} {loss:.4f}"]
    # A metric is a count or a fraction.
    lines += (
        f"{name.replace('_', ' '):{width}} {value:{'d' if type(value) is int else '.2%'}}"
        for name, value in metrics.items()
    )
    if types and set(types) != {""}:
        lines += ["", "precision   recall       f1    spans  type"]
        lines += (
            f"{row['precision']:9.2%} {row['recall']:8.2%} {row['f1']:8.2%} {row['spans']:8}  {one_line(name)}"
            for name, row in types.items()
        )
    return lines


def _open(path: str, problem: str | None, options: dict[str, Any]) -> tuple[Task, Model]:
    own = OwnTask(ProblemFile(problem)) if problem else None
    model = read_model(path, own.problem if own else None)
    if model.report.stop_reason == "interrupted":
        say(f"Warning: the training of {path} was interrupted.")
    task = own or task_for(model.structure.problem)
    set_parameters(task, options)
    return task, model
