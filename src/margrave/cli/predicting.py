"""The commands `predict` and `compile`, and the opening of a model, which other commands share."""

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

import click

from margrave.cli.messages import say
from margrave.cli.outputs import Folder, check_output, write_arrays, write_lines
from margrave.cli.pages import Page, Sections
from margrave.cli.places import open_place
from margrave.cli.problem_file import ProblemFile
from margrave.cli.quick_model import read_quickly
from margrave.cli.tasks import set_parameters, task_for
from margrave.cli.tasks.base import Output, OutputFile, Reading, Task, Writing, flag
from margrave.cli.tasks.own import OwnTask
from margrave.errors import InputError, NoExamples, in_shard
from margrave.features.expansion import compile_expansion
from margrave.parameters import as_jobs
from margrave.runtime.compiling import has_cache
from margrave.runtime.threads import threads
from margrave.storage.atomic import is_folder
from margrave.storage.model_file import Model, read_model

Batch = TypeVar("Batch")


def predict(
    model: str, files: tuple[str, ...], output: str | None, problem: str | None, n_jobs: int, **options: Any
) -> None:
    """Write the predictions for some files, one after another."""
    reading, writing = Reading.taken_from(options), Writing.taken_from(options)
    for first, second in combinations(filter(vars(writing).get, ("k_best", "confidence", "probabilities")), 2):
        raise click.UsageError(f"give {flag(first)} or {flag(second)}, not both")
    is_alone = n_jobs == 1 and not (options["workers"] or options["scheduler"])
    if output == "-":
        output = None
    with open_place(files, options) as place:
        task, saved = open_model(model, problem, options, quickly=is_alone)
        if writing.probabilities:
            saved.required_calibration()
        behind = [file for path in place.files for file in task.files_behind(path)]
        into_folder = output is not None and bool(behind) and any(map(is_folder, [output, *place.files]))
        if output is not None and not into_folder:
            check_output(output, model, *place.files, problem, *behind)
        if writing.html:
            check_output(writing.html, model, output, *place.files, problem, *behind)
        writing = replace(writing, into_folder=into_folder, one_of_many=len(place.files) > 1)
        work = _Work(task, saved, place.reading(reading), writing, as_jobs(n_jobs))
        if output is None or not output.lower().endswith(".npz"):
            page = Page(f"The spans that {model} finds", has_truth=False)
            folder = Folder(output or "", reading.encoding)
            lines = (_only_lines(outputs, page, folder) for outputs in place.each(work.lines))
            write_lines(
                _in_turn(lines, work.task.blank_between_files), None if into_folder else output, reading.encoding
            )
            if writing.html:
                page.write(writing.html)
        elif not writing.one_of_many:
            write_arrays(next(next(place.each(work.arrays))), output)
        else:
            raise InputError("the arrays of several files cannot go into one .npz file; predict for one at a time")


def compile_ahead(model: str, file: str, problem: str | None, **options: Any) -> None:
    """Predict for a sample file and drop the predictions, so that the code for such files is in the cache."""
    reading = Reading.taken_from(options)
    task, saved = open_model(model, problem, options)
    deque(task.predictions(file, reading, Writing(), saved), 0)
    if saved.calibration:
        deque((saved.probabilities(X) for X, *_ in task.inputs(file, reading, saved)), 0)
    compile_expansion()
    if not has_cache():
        raise InputError("no folder for compiled code can be written; name one with NUMBA_CACHE_DIR")
    say(f"The code that {model} needs for files such as {file} is compiled.")


class _Work(NamedTuple):
    """The prediction for each file."""

    task: Task
    model: Model
    reading: Reading
    writing: Writing
    jobs: int

    def lines(self, file: str) -> Iterator[Output]:
        outputs = self.task.predictions(file, self.reading, self.writing, self.model)
        return on_file(file, not self.writing.one_of_many, self.jobs, outputs)

    def arrays(self, file: str) -> Iterator[dict[str, Any]]:
        arrays = (self.task.arrays(each, self.reading, self.writing, self.model) for each in [file])
        return on_file(file, True, self.jobs, arrays)


def on_file(file: str, alone: bool, jobs: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield a file's batches, made on `jobs` threads. An empty file gives none, unless it is the only one (`alone`)."""
    # Nothing is yielded from inside a context, since a generator may be dropped there and closed from another.
    while True:
        batch = None
        with nullcontext() if alone else suppress(NoExamples), in_shard("" if alone else file), threads(jobs):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def _only_lines(outputs: Iterator[Output], page: Page, folder: Folder) -> Iterator[list[str]]:
    """Yield the lines among some outputs, and hand the others to the page and the folder."""
    for output in outputs:
        if isinstance(output, Sections):
            page.add(output)
        elif isinstance(output, OutputFile):
            folder.write(*output)
        else:
            yield output


def _in_turn(files: Iterator[Iterator[list[str]]], blank_between: bool) -> Iterator[list[str]]:
    last = ""
    for batches in files:
        if blank_between and last.strip():
            yield [last := ""]
        for lines in filter(None, batches):
            yield lines
            last = lines[-1]


def open_model(path: str, problem: str | None, options: dict[str, Any], quickly: bool = False) -> tuple[Task, Model]:
    """Read a model, and return it with its task. The `options` that are given set the problem's parameters."""
    own = OwnTask(ProblemFile(problem)) if problem else None
    model = read_quickly(path) if quickly and not own else read_model(path, own.problem if own else None)
    if model.report.stop_reason == "interrupted":
        say(f"Warning: the training of {path} was interrupted.")
    task = own or task_for(model.structure.problem)
    if any(given not in (None, ()) for given in options.values()):  # Finding the parameters imports every structure.
        set_parameters(task, options)
    return task, model
