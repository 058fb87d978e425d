"""The commands `train` and `tune`.

`train` calls `fit_model` and not the estimator, whose import of scikit-learn can take longer than the fit.
"""

import json
import secrets
import tempfile
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from margrave.cli.costs import check_costs, class_weights, sample_weights, set_costs
from margrave.cli.messages import say
from margrave.cli.outputs import check_distinct, check_model_path
from margrave.cli.places import open_place
from margrave.cli.reports import report_fields
from margrave.cli.shards import check_unannotated
from margrave.cli.suggestions import suggesting_tasks
from margrave.cli.tasks import set_parameters, task_named
from margrave.cli.tasks.base import Reading, Source, Task, known_source
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.fitting.fit import Outcome, fit_model
from margrave.fitting.settings import make_plan
from margrave.fitting.shards import LocalShards, Shards
from margrave.runtime.activities import reporting
from margrave.runtime.threads import threads
from margrave.sparse_weights import in_use
from margrave.storage.header import SAVED_SETTINGS
from margrave.storage.model_file import Model, parse_model, read_checkpoint, read_model, write_model

_MOST_SUMMARIES = 4


def train(
    task: str, files: tuple[str, ...], output: str, warm_start: str | None, as_json: bool, **options: Any
) -> None:
    """Fit a model to some files, and save it even if training is interrupted."""
    if options["unannotated"] and (options["workers"] or options["scheduler"]):
        raise click.UsageError("--unannotated does not go with a cluster; train on one machine")
    with open_place(files, options) as place:
        checkpoint, prior_path, costs = options["checkpoint"], options["prior_model"], options["costs"]
        chosen, reading, params = _prepare(task, options)
        check_unannotated(reading, place.files)
        place.check(plan := make_plan(params))
        check_model_path(output, *place.files, task, checkpoint, prior_path, costs, *reading.files())
        check_distinct(checkpoint, *place.files, task, warm_start, prior_path, costs, *reading.files())
        prior = _take_prior(prior_path, chosen, params)
        previous = None if warm_start is None else _open_previous(warm_start, chosen, params)
        if params["resume"] and not Path(checkpoint).exists():
            say(f"There is no checkpoint {checkpoint} yet, so training starts from the beginning.")

        basis = prior or previous
        chosen.composes_text = _composes_text(checkpoint if params["resume"] else None, basis, chosen)
        with (
            reporting(say, params["verbose"]),
            suggesting_tasks(chosen.problem, place.files, reading),
            threads(plan.jobs),
            place.compiling_ahead(plan),
            place.dataset(chosen, reading, known_source(basis) if basis else None) as (data, notes),
        ):
            _summarise([note.summary for note in notes], params["verbose"])
            _settle_costs(chosen, costs, reading, [label for note in notes for label in note.labels], basis)
            outcome = _fit_and_save(params, chosen, data, notes[0].source, previous, output)
    if basis:
        _say_what_changed(basis, outcome.model, params["verbose"])
    report = outcome.model.report
    summary = "\n".join(f"{name:12} {value}" for name, value in report_fields(report).items())
    print(json.dumps(report.as_dict()) if as_json else summary)
    _pass_on_signal(outcome)


def tune(
    task: str,
    file: str,
    output: str | None,
    Cs: tuple[str, ...],
    folds: int | None,
    validation: str | None,
    metric: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score each value of C and, if there is an `output`, train and save a model with the best."""
    from margrave import tuning
    from margrave.estimator import StructuredSVM

    if folds is not None and validation is not None:
        raise click.UsageError("give --folds or --validation, not both")
    try:
        values = [float(value) for listed in Cs for value in listed.replace(",", " ").split()]
    except ValueError as error:
        raise click.UsageError(f"-C takes numbers separated by commas: {error}") from None
    prior_path, costs = options["prior_model"], options["costs"]
    chosen, reading, params = _prepare(task, options)
    if output is not None:
        check_model_path(output, file, task, validation, prior_path, costs, *reading.files())
    prior = _take_prior(prior_path, chosen, params)
    chosen.composes_text = _composes_text(None, prior, chosen)
    with reporting(say, params["verbose"]), suggesting_tasks(chosen.problem, [file], reading):
        data = chosen.read(file, reading, known_source(prior) if prior else None, training=True)
    _summarise([data.summary], params["verbose"])
    _settle_costs(chosen, costs, reading, list(data.labels), prior)
    weights = sample_weights(data, class_weights(reading.class_weight, Counter(data.Y if chosen.has_classes else ())))
    known = data.source | {"labels": data.labels}
    held_out = chosen.read(validation, reading, known, training=False)[:2] if validation else None
    with chosen.running():
        path, cv = values if Cs else tuning.DEFAULT_CS, 5 if folds is None else folds
        found = tuning.tune(
            StructuredSVM(**params),
            data.X,
            data.Y,
            path,
            cv=cv,
            validation=held_out,
            sample_weight=weights,
            metric=metric,
        )

    means = found.scores.mean(axis=1).tolist()
    if as_json:
        print(json.dumps({"best_C": found.best_C, "Cs": found.Cs, "scores": means, "certified": found.certified}))
    else:
        name = metric or "score"
        print(f"{'C':10} {name:>8}  certified")
        for C, mean, certified in zip(found.Cs, means, found.certified, strict=True):
            print(f"{C:<10g} {mean:{max(len(name), 8)}.4f}  {'yes' if certified else 'no'}")
        print(f"best C: {found.best_C:g}")
    if len(found.Cs) > 1 and found.best_C in (found.Cs[0], found.Cs[-1]):
        say("The best value is at one end of those tried; a better one may lie beyond it.")
    if output is not None:
        whole = LocalShards([Examples(data.X, data.Y, weights)])
        _pass_on_signal(_fit_and_save(params | {"C": found.best_C}, chosen, whole, data.source, None, output))


def _prepare(name: str, options: dict[str, Any]) -> tuple[Task, Reading, dict[str, Any]]:
    """Check the options before a large file is read. Return the task, how to read, and the estimator's parameters."""
    task, reading, verbose = task_named(name), Reading.taken_from(options), not options.pop("quiet")
    check_costs(task, options.pop("costs"))
    if reading.class_weight and not task.has_classes:
        raise InputError("--class-weight applies to the tasks binary, multiclass and taxonomy")
    set_parameters(task, options)
    del options["prior_model"]
    without_option = SAVED_SETTINGS | {"warm_start": False, "checkpoint": None, "resume": False}
    assert options.keys() <= {*without_option, "n_jobs"}, "an option was declared, but nothing took it"
    params = without_option | options | {"problem": task.problem, "verbose": verbose}
    make_plan(params)
    return task, reading, params


def _open_previous(path: str, task: Task, params: dict[str, Any]) -> Model:
    """Read the model of a warm start, and warn of whatever it was trained with that this command leaves out."""
    previous = _open_earlier(path, task)
    if previous.settings["prior"] is not None and params["prior"] is None:
        say(f"Warning: {path} was trained with a prior, which is not kept unless --prior-model gives it again.")
    if previous.settings["l1_ratio"] and not params["l1_ratio"]:
        say(f"Warning: {path} was trained with --l1-ratio, which is not kept unless it is given again.")
    return previous


def _take_prior(path: str | None, task: Task, params: dict[str, Any]) -> Model | None:
    """Read any prior model, and make it the prior in `params`."""
    if path is None:
        return None
    model = _open_earlier(path, task)
    params["prior"] = model.as_prior()
    return model


def _open_earlier(path: str, task: Task) -> Model:
    earlier = read_model(path, task.problem)
    for name in ("scheme", "forbidden"):
        if getattr(earlier.structure.problem, name, None) and not getattr(task.problem, name, None):
            say(f"Warning: the constraints of {path} ({name}) are not kept unless they are given again.")
    for name, what in (("signs", "sign constraints"), ("fixed", "fixed weights")):
        if earlier.settings[name] is not None:
            say(f"Warning: {path} has {what}, but the command line trains without them.")
    return earlier


def _settle_costs(task: Task, given: str | None, reading: Reading, labels: list[Any], basis: Model | None) -> None:
    """Set any `--costs`, for the labels of the data and of the model that is continued."""
    set_costs(task, given, reading.encoding, labels + (basis.structure.learned_labels if basis else []))
    if basis and given is None and getattr(basis.structure.problem, "costs", None) is not None:
        say("Warning: the earlier model has a cost matrix, which is not kept unless --costs gives it again.")


def _composes_text(checkpoint: str | None, basis: Model | None, task: Task) -> bool:
    """Return whether the files' text is to be composed, as it is unless the checkpoint or model continued does not."""
    saved = read_checkpoint(checkpoint) if checkpoint else None
    earlier = parse_model(str(checkpoint), saved, task.problem) if saved else basis
    return earlier.structure.composes_text if earlier else True


def _summarise(summaries: list[str], verbose: bool) -> None:
    said = list(filter(None, summaries)) if verbose else []
    for summary in said[:_MOST_SUMMARIES]:
        say(summary)
    if len(said) > _MOST_SUMMARIES:
        say(f"Read {len(said):,} files in all")


def _fit_and_save(
    params: dict[str, Any], task: Task, data: Shards, source: Source, previous: Model | None, output: str
) -> Outcome:
    with task.running():
        outcome = fit_model(params | {"warm_start": bool(previous)}, data, previous, source)
    if outcome.signal and not len(in_use(outcome.model.weights).values) and Path(output).exists():
        say(f"Interrupted before anything was learned, so {output} is left as it was.")
        _pass_on_signal(outcome)
    _save(replace(outcome.model, resumable=None), output)
    if outcome.warn:
        warnings.warn(outcome.model.report.message, stacklevel=1)
    elif params["verbose"]:
        say(outcome.model.report.message)
    if params["verbose"]:
        say(f"Saved the model as {output}")
    return outcome


def _say_what_changed(earlier: Model, model: Model, verbose: bool) -> None:
    """Name the labels that a model has beyond the one it came from, as they may be misspelt, and a lost calibration."""
    known = set(earlier.structure.learned_labels)
    if verbose and (new := [str(label) for label in model.structure.learned_labels if label not in known]):
        say(f"The earlier model lacked the labels {', '.join(new):.200}")
    if earlier.calibration:
        say("The earlier model's probabilities do not hold for the new weights; run margrave calibrate again.")


def _save(model: Model, output: str) -> None:
    """Write a trained model. If its place has become full or has gone, keep it in the temporary folder, and fail."""
    try:
        write_model(output, model)
    except InputError as error:
        with suppress(InputError, OSError):
            rescue = Path(tempfile.gettempdir(), f"margrave-{secrets.token_hex(4)}.mgv")
            write_model(rescue, model)
            error.args = (f"{error}; the model is saved as {rescue} instead",)
        raise


def _pass_on_signal(outcome: Outcome) -> None:
    if outcome.signal:
        raise SystemExit(128 + outcome.signal)
