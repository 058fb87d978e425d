"""`train` and `tune`."""

import json
from pathlib import Path
from typing import Any

import click

from margrave import tuning
from margrave.cli.messages import say
from margrave.cli.outputs import check_distinct, check_output
from margrave.cli.reports import report_fields
from margrave.cli.tasks import set_parameters, task_named
from margrave.cli.tasks.base import Data, Reading, Source, Task, known_source
from margrave.errors import InputError
from margrave.estimator import StructuredSVM
from margrave.settings import make_plan
from margrave.storage.model_file import read_model


def train(task: str, file: str, output: str, warm_start: str | None, as_json: bool, **options: Any) -> None:
    """Fit a model to a file, and save it even if training is interrupted."""
    checkpoint = options["checkpoint"]
    _check_model_path(output, file, task, checkpoint, options["template"])
    check_distinct(checkpoint, file, task, warm_start, options["template"])
    chosen, reading, svm = _prepare(task, options)
    known = None
    if warm_start is not None:
        previous = read_model(warm_start, chosen.problem)
        known = known_source(previous)
        svm.set_params(warm_start=True)._adopt(previous)
        if getattr(previous.structure, "costs", None) is not None:
            say(f"Warning: {warm_start} has a cost matrix, but the command line trains with the default loss.")
        for name in ("scheme", "forbidden"):
            if getattr(previous.structure, name, None) and not getattr(chosen.problem, name, None):
                say(f"Warning: the constraints of {warm_start} ({name}) are not kept unless they are given again.")
        if previous.settings.get("signs") is not None:
            say(f"Warning: {warm_start} has sign constraints, but the command line trains without them.")
    if svm.resume and not Path(checkpoint).exists():
        say(f"There is no checkpoint {checkpoint} yet, so training starts from the beginning.")

    status = _fit_and_save(svm, chosen, _read(chosen, file, reading, known, svm.verbose), output)
    summary = "\n".join(f"{name:12} {value}" for name, value in report_fields(svm.report_).items())
    print(json.dumps(svm.report_.as_dict()) if as_json else summary)
    if status:
        raise SystemExit(status)


def tune(
    task: str,
    file: str,
    output: str | None,
    Cs: tuple[str, ...],
    folds: int | None,
    validation: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score a path of C, and perhaps train with the best."""
    if folds is not None and validation is not None:
        raise click.UsageError("give --folds or --validation, not both")
    try:
        values = [float(value) for listed in Cs for value in listed.replace(",", " ").split()]
    except ValueError as error:
        raise click.UsageError(f"-C takes numbers separated by commas: {error}") from None
    if output is not None:
        _check_model_path(output, file, task, validation, options["template"])
    chosen, reading, svm = _prepare(task, options)
    data = _read(chosen, file, reading, None, svm.verbose)
    held_out = chosen.read(validation, reading, data.source, training=False)[:2] if validation else None
    with chosen.running():
        path = values if Cs else tuning.DEFAULT_CS
        found = tuning.tune(svm, data.X, data.Y, path, cv=5 if folds is None else folds, validation=held_out)

    means = found.scores.mean(axis=1).tolist()
    if as_json:
        print(json.dumps({"best_C": found.best_C, "Cs": found.Cs, "scores": means, "certified": found.certified}))
    else:
        print(f"{'C':10} {'score':>8}  certified")
        for C, mean, certified in zip(found.Cs, means, found.certified, strict=True):
            print(f"{C:<10g} {mean:8.4f}  {'yes' if certified else 'no'}")
        print(f"best C: {found.best_C:g}")
    if len(found.Cs) > 1 and found.best_C in (found.Cs[0], found.Cs[-1]):
        say("The best value is at one end of those tried; a better one may lie beyond it.")
    if output is not None and (status := _fit_and_save(svm.set_params(C=found.best_C), chosen, data, output)):
        raise SystemExit(status)


def _check_model_path(output: str, *others: str | None) -> None:
    if output == "-":
        raise InputError("a model cannot go to standard output; name a file")
    check_output(output, *others)


def _prepare(name: str, options: dict[str, Any]) -> tuple[Task, Reading, StructuredSVM]:
    """Check the options before a large file is read."""
    task, reading = task_named(name), Reading.taken_from(options)
    set_parameters(task, options)
    svm = StructuredSVM(task.problem, verbose=not options.pop("quiet"), **options)
    make_plan(svm.get_params(deep=False))
    return task, reading, svm


def _read(task: Task, file: str, reading: Reading, known: Source | None, verbose: bool) -> Data:
    data = task.read(file, reading, known, training=True)
    if verbose and data.summary:
        say(data.summary)
    return data


def _fit_and_save(svm: StructuredSVM, task: Task, data: Data, output: str) -> int:
    """Returns the exit status: that of the signal, if one interrupted the fit."""
    svm._source, before = data.source, getattr(svm, "report_", None)
    try:
        with task.running():
            status = 130 if svm.fit(data.X, data.Y).report_.stop_reason == "interrupted" else 0
    except SystemExit:
        if getattr(svm, "report_", None) is before:
            raise
        status = 143
    svm.save(output)
    if svm.verbose:
        say(f"Saved the model as {output}")
    return status
