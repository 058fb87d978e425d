"""One fit, from data and parameters to a model: warm starts and checkpoints around the training loop."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from margrave.cuts import Oracle
from margrave.errors import InputError
from margrave.features.columns import check_columns
from margrave.report import Report
from margrave.settings import as_sample_weights, make_plan, saved_settings
from margrave.signs import as_signs, combine_signs
from margrave.solvers.base import Objective
from margrave.solvers.snapshot import is_sound
from margrave.storage.atomic import PathLike, check_writable
from margrave.storage.container import Contents
from margrave.storage.model_file import Model, Resumable, parse_model, read_checkpoint, write_model
from margrave.structures.base import Structure
from margrave.structures.registry import as_structure
from margrave.training.display import open_display
from margrave.training.interrupts import Interrupts
from margrave.training.loop import Start, Training
from margrave.training.pacing import Pacer


class Outcome(NamedTuple):
    """A model, the signal that cut its training short, and whether its report calls for a warning."""

    model: Model
    signal: int | None
    warn: bool


def fit_model(
    params: dict[str, Any], X: Any, Y: Any, sample_weight: Any, previous: Model | None, source: dict[str, Any]
) -> Outcome:
    """Train with the estimator's `params`, continuing from `previous` if it is given."""
    plan, checkpoint = make_plan(params), params["checkpoint"]
    saved = None if checkpoint is None else _open_checkpoint(checkpoint, params["resume"])
    structure = as_structure(params["problem"])
    if previous and type(previous.structure) is not type(structure):
        raise InputError(f"a model of {previous.structure.problem!r} cannot be continued as {structure.problem!r}")
    inputs, outputs = structure.pairs(X, Y)
    if columns := structure.columns(X):
        known = previous.source.get("columns") if previous else None
        check_columns(columns[: len(known or ())], known, "X", "the model being continued")
        source = source | {"columns": columns}
    penalties = float(params["C"]) * as_sample_weights(sample_weight, len(outputs))
    structure = structure.fitted(inputs, outputs, previous.structure if previous else None)
    oracle = structure.oracle(inputs, outputs, params["rescaling"])
    signs = combine_signs(
        as_signs(params["signs"], oracle.size, "signs"),
        as_signs(structure.weight_signs(), oracle.size, "weight_signs()"),
    )

    fingerprint = _fingerprint(oracle) if checkpoint is not None or params["warm_start"] else None
    if saved:
        previous = parse_model(checkpoint, saved, structure.problem)
        if previous.resumable is None or previous.resumable.fingerprint != fingerprint:
            raise InputError(
                f"{checkpoint} was made with other data, another problem or another rescaling; "
                "to start afresh, do not resume, or name another checkpoint"
            )
    start = _start_from(previous, structure, oracle, fingerprint) if previous else None

    def model(report: Report) -> Model:
        # A heuristic's cuts are true ones, so an exact search that goes on from them may still be certified.
        fault = None if oracle.heuristic else training.doubt
        progress = Resumable(fingerprint, training.solver.snapshot(), fault) if fingerprint else None
        return Model(structure, training.weights(), report, saved_settings(params), source, progress)

    def write_checkpoint() -> None:
        if checkpoint is not None:
            write_model(checkpoint, model(training.report("interrupted")))

    objective = Objective(penalties, bool(params["squared_slacks"]), signs)
    with Interrupts() as interrupts, open_display(params["verbose"]) as display:
        training = Training(oracle, objective, plan, start, interrupts)
        result = model(training.run(display, Pacer(write_checkpoint)))
        if checkpoint is not None:
            write_model(checkpoint, result)
    expected = result.report.certified or (oracle.heuristic and result.report.stop_reason == "converged")
    return Outcome(result, interrupts.received, not expected)


def _open_checkpoint(path: PathLike, resume: bool) -> Contents | None:
    """Check that a checkpoint may be written at `path`, and give the one there if it is to be resumed."""
    check_writable(path)
    saved = read_checkpoint(path)
    return saved if resume else None


def _start_from(previous: Model, structure: Structure, oracle: Oracle, fingerprint: str | None) -> Start:
    weights = structure.carry_over(previous.structure, previous.weights, oracle.size)
    # A cut of other data is no lower bound for this data, and would make the certificate false.
    if previous.resumable is None or previous.resumable.fingerprint != fingerprint:
        return Start(weights, None, None)
    if not is_sound(previous.resumable.snapshot, oracle.examples, oracle.size, oracle.rows):
        raise InputError("the checkpoint is damaged: its cuts do not fit the data")
    return Start(weights, previous.resumable.snapshot, previous.resumable.doubt)


def _fingerprint(oracle: Oracle) -> str:
    digest = hashlib.sha256()
    for item in oracle.identity():
        array = np.asarray(item, order="C")
        digest.update(repr(array.shape).encode())
        digest.update(array.data)
    return digest.hexdigest()
