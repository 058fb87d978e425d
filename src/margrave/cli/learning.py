"""`train` and `tune`."""

import json
from pathlib import Path
from typing import Any

import click

from margrave import tuning
from margrave.cli.messages import say
from margrave.cli.tasks import Data, Reading, Task, check_distinct, known_source, task_named
from margrave.errors import InputError
from margrave.estimator import StructuredSVM
from margrave.report import Report
from margrave.settings import make_plan
from margrave.storage.atomic import check_writable
from margrave.storage.model_file import read_model
from margrave.training.display import percent


def train(task: str, file: str, output: str, warm_start: str | None, as_json: bool, **options: Any) -> None:
    """Fit a model to a file, and save it even if training is interrupted."""
    checkpoint = options["checkpoint"]
    check_distinct(output, file, task, checkpoint)
    check_distinct(checkpoint, file, task, warm_start)
    _check_model_path(output)
    chosen, reading, svm = _prepare(task, options)
    known = None
    if warm_start is not None:
        previous = read_model(warm_start, chosen.problem)
        known = known_source(previous)
        svm.set_params(warm_start=True)._adopt(previous)
        if getattr(previous.structure, "costs", None) is not None:
            say(f"Warning: {warm_start} has a cost matrix, but the command line trains with the default loss.")
        if previous.settings.get("signs") is not None:
            say(f"Warning: {warm_start} has sign constraints, but the command line trains without them.")
    if svm.resume and not Path(checkpoint).exists():
        say(f"There is no checkpoint {checkpoint} yet, so training starts from the beginning.")

    status = _fit_and_save(svm, chosen, chosen.read(file, reading, known, labels=True, grow=True), output)
    print(json.dumps(svm.report_.as_dict()) if as_json else _summary(svm.report_))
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
        check_distinct(output, file, task, validation)
        _check_model_path(output)
    chosen, reading, svm = _prepare(task, options)
    data = chosen.read(file, reading, None, labels=True, grow=True)
    held_out = chosen.read(validation, reading, data.source, labels=True, grow=False)[:2] if validation else None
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


def _check_model_path(output: str) -> None:
    if output == "-":
        raise InputError("a model cannot go to standard output; name a file")
    check_writable(output)


def _prepare(name: str, options: dict[str, Any]) -> tuple[Task, Reading, StructuredSVM]:
    """Check the options before a large file is read."""
    task = task_named(name, options.pop("no_intercept"))
    reading = Reading(options.pop("format"), options.pop("encoding"), options.pop("index_base"))
    svm = StructuredSVM(task.problem, verbose=not options.pop("quiet"), **options)
    make_plan(svm.get_params(deep=False))
    return task, reading, svm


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


def _summary(report: Report) -> str:
    measured = report.primal < float("inf")
    fields = {
        "primal": f"{report.primal:.8g}" if measured else "not measured",
        "dual": f"{report.dual:.8g}",
        "gap": percent(report.gap) if measured else "not measured",
        "certified": "yes" if report.certified else "no",
        "stop reason": report.stop_reason,
        "passes": report.passes,
        "seconds": f"{report.seconds:.2f}",
    }
    return "\n".join(f"{name:12} {value}" for name, value in fields.items())
