"""`predict` and `evaluate`."""

import json
from typing import Any

import click

from margrave.cli import plots
from margrave.cli.messages import one_line, say
from margrave.cli.outputs import check_output, write_arrays, write_lines
from margrave.cli.problem_file import ProblemFile
from margrave.cli.tasks import set_parameters, task_for
from margrave.cli.tasks.base import Reading, Task, Writing, known_source
from margrave.cli.tasks.own import OwnTask
from margrave.settings import as_jobs
from margrave.storage.model_file import Model, read_model
from margrave.threads import threads


def predict(model: str, file: str, output: str | None, problem: str | None, n_jobs: int, **options: Any) -> None:
    """Write the predictions for a file."""
    reading, writing = Reading.taken_from(options), Writing.taken_from(options)
    if writing.k_best and writing.confidence:
        raise click.UsageError("give --k-best or --confidence, not both")
    if output == "-":
        output = None
    if output is not None:
        check_output(output, model, file, problem)
    task, saved = _open(model, problem, options)
    with threads(as_jobs(n_jobs)):
        if output is not None and output.lower().endswith(".npz"):
            write_arrays(task.arrays(file, reading, writing, saved), output)
        else:
            write_lines(task.predictions(file, reading, writing, saved), output, reading.encoding)


def evaluate(
    model: str, file: str, problem: str | None, n_jobs: int, as_json: bool, plot_confusion: str | None, **options: Any
) -> None:
    """Print the mean loss and the task's metrics on a labelled file."""
    reading = Reading.taken_from(options)
    if plot_confusion:
        plots.check_picture(plot_confusion, model, file, problem)
    task, saved = _open(model, problem, options)
    data = task.read(file, reading, known_source(saved), training=False)
    with task.running(), threads(as_jobs(n_jobs)):
        inputs, outputs = saved.structure.pairs(data.X, data.Y)
        predictions = saved.structure.predict(inputs, saved.weights)
        results = saved.structure.evaluation(outputs, predictions)
    if plot_confusion:
        plots.confusion(saved.structure.confusion(outputs, predictions), plot_confusion)
    write_lines([[json.dumps(results)] if as_json else _evaluation_lines(**results)])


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
    task = own or task_for(model.structure)
    set_parameters(task, options)
    return task, model
