"""One fit, from data and parameters to a model: warm starts and checkpoints around the training loop."""

import copy
import math
import signal
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from margrave.errors import InputError, NoExamples
from margrave.examples import Examples
from margrave.features.columns import check_columns
from margrave.features.statistics import value_of
from margrave.fitting.knowledge import make_regulariser
from margrave.fitting.settings import check_total_weight, make_plan, saved_settings
from margrave.fitting.shards import Job, LocalShards, Shards, digest
from margrave.fitting.stages import ConcaveConvex, Convex
from margrave.report import Report
from margrave.runtime.activities import activity, reporting, write_line
from margrave.sparse_weights import in_use
from margrave.storage.atomic import PathLike, check_writable
from margrave.storage.container import Contents
from margrave.storage.model_file import Model, PriorModel, Resumable, parse_model, read_checkpoint, write_model
from margrave.structure import Structure
from margrave.structures.registry import as_structure, task_of
from margrave.training.checkpoint_schedule import CheckpointSchedule
from margrave.training.display import open_display
from margrave.training.interrupts import Interrupts, Stopping
from margrave.training.loop import Start

_FILLED_IN = " The objective is that of the data with its unannotated labels filled in."


class Outcome(NamedTuple):
    """The result of a fit: the model, any signal that cut training short, and whether to warn about the report."""

    model: Model
    signal: int | None
    warn: bool


def fit_model(
    params: dict[str, Any], data: Shards, previous: Model | None, source: dict[str, Any], same_code: bool = False
) -> Outcome:
    """Train a model with the estimator's `params`, continuing from the model `previous` if it is given.

    `same_code` says that none of the user's code can have changed since `previous` was trained.
    """
    with reporting(write_line, bool(params["verbose"])):
        return _fit(params, data, previous, source, same_code)


def _fit(
    params: dict[str, Any], data: Shards, previous: Model | None, source: dict[str, Any], same_code: bool
) -> Outcome:
    plan, checkpoint = make_plan(params), params["checkpoint"]
    saved = None if checkpoint is None else _open_checkpoint(checkpoint, params["resume"])
    structure = copy.copy(as_structure(params["problem"]))  # The structure of a fitted problem is another model's.
    resumed = parse_model(checkpoint, saved, structure.problem) if saved else None
    prior = params["prior"] if isinstance(params["prior"], PriorModel) else None
    for earlier in (each.structure for each in (previous, prior, resumed) if each):
        _check_same_task(earlier, structure)
        structure.continue_from(earlier)
    # The new model has the labels and features of a prior model, whose weights stand even where the data lacks them.
    basis = prior or previous
    before = basis.structure if basis else None
    with activity(lambda: "Checking the examples"):
        statistics = data.statistics(structure, before)
    if statistics is None:
        raise NoExamples("there are no examples")
    check_total_weight(statistics["weight"])
    if columns := statistics["columns"].value:
        known = basis.source.get("columns") if basis else None
        check_columns(columns[: len(known or ())], known, "X", "the model being continued")
        source = source | {"columns": columns}
    with activity(lambda: "Making the features"):
        structure = structure.fitted(statistics.pop("structure"), before)
    is_filled_in = data.fill_in(structure, partial(_teacher, params))
    with activity(lambda: "Making the features"):
        size = value_of(data.prepare(structure, params["rescaling"]), 0)
    regulariser = make_regulariser(params, structure, size)
    settings = saved_settings(params | {"prior": None} if prior else params)
    if prior:
        settings["prior"] = PriorModel(structure, regulariser.prior.vector(size), source)

    fingerprint = digest(data.fingerprints()) if checkpoint is not None or params["warm_start"] else None
    if resumed:
        previous = resumed
        if previous.resumable is None or previous.resumable.fingerprint != fingerprint:
            raise InputError(
                f"{checkpoint} was made with other data or shards, another problem or another rescaling; "
                "to start afresh, do not resume, or name another checkpoint"
            )
    start = None
    # Weights that were never measured may be too raw to complete outputs with.
    if previous and not (data.latent and previous.report.primal == math.inf):
        weights = regulariser.nearest_allowed(structure.carry_over(previous.structure, in_use(previous.weights), size))
        # A cut of other data is no lower bound for this data, and would make the certificate false.
        same = previous.resumable if previous.resumable and previous.resumable.fingerprint == fingerprint else None
        start = Start(weights, same.snapshot, same.why_uncertified, same_code) if same else Start(weights, None, None)

    def model(report: Report) -> Model:
        progress = Resumable(fingerprint, untouched or training.snapshot(), training.fault()) if fingerprint else None
        report = replace(report, message=report.message + _FILLED_IN * is_filled_in)
        return Model(structure, structure.readable(training.weights()), report, settings, source, progress)

    job = Job(float(params["C"]), bool(params["squared_slacks"]), regulariser, plan, checkpoint, bool(saved))
    checkpoints = _Checkpoints(checkpoint)
    with Interrupts() as interrupts, open_display(params["verbose"]) as display:
        stopping = Stopping(interrupts, plan.time_limit)
        training = (ConcaveConvex if data.latent else Convex)(data, job, start, stopping)
        # A signal that came while the saved cuts were being confirmed must not cost the rest of them.
        untouched = start.snapshot if start and interrupts.received else None
        schedule = CheckpointSchedule(lambda: checkpoints.write(lambda: model(training.report("interrupted"))))
        result = model(training.run(display, schedule))
        checkpoints.write(lambda: result)
    return Outcome(result, interrupts.received, not training.went_well(result.report))


def _teacher(params: dict[str, Any], shards: list[Examples]) -> Model:
    """Train a model that fills in labels. Its seed is fixed, so that a checkpoint meets the same data again."""
    plain = dict.fromkeys(("prior", "fixed", "signs", "checkpoint")) | {"resume": False, "warm_start": False}
    with warnings.catch_warnings(action="ignore"):  # The fit itself gives any warnings about the data.
        outcome = _fit(params | plain | {"random_state": 0}, LocalShards(shards), None, {}, False)
    if outcome.signal:
        raise KeyboardInterrupt if outcome.signal == signal.SIGINT else SystemExit(128 + outcome.signal)
    return outcome.model


class _Checkpoints:
    """The writer of a fit's checkpoint. A failure never ends the fit, and the next write is tried all the same."""

    def __init__(self, path: PathLike | None) -> None:
        self._path, self._failing = path, False

    def write(self, model: Callable[[], Model]) -> None:
        if self._path is None:
            return
        try:
            write_model(self._path, model())
            self._failing = False
        except (InputError, MemoryError) as error:
            if not self._failing:
                cause = str(error) if isinstance(error, InputError) else "there is not enough memory to write it"
                warnings.warn(f"the checkpoint is not up to date, but training goes on: {cause}", stacklevel=1)
            self._failing = True


def _check_same_task(earlier: Structure, structure: Structure) -> None:
    if (type(earlier), task_of(earlier.problem)) != (type(structure), task_of(structure.problem)):
        raise InputError(f"a model of {earlier.problem!r} cannot be continued as {structure.problem!r}")


def _open_checkpoint(path: PathLike, resume: bool) -> Contents | None:
    """Check that a checkpoint may be written at `path`. If `resume` is set, return any checkpoint already there."""
    check_writable(path)
    saved = read_checkpoint(path)
    return saved if resume else None
