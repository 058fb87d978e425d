"""What a model file holds. A checkpoint is a model file that also holds the solver's progress."""

import json
import operator
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from margrave import __version__
from margrave.calibration import Calibration
from margrave.errors import InputError, NotCalibrated
from margrave.features.columns import check_columns, refuse_collections
from margrave.light.model import needs_load
from margrave.parts.listed import saved_weight_tables
from margrave.problem import Problem
from margrave.report import Report
from margrave.runtime.arrays import Ints
from margrave.runtime.packing import pack_integers, unpack_integers
from margrave.solvers.snapshot import SavedCuts, SavedPlanes, Snapshot
from margrave.sparse_weights import MAX_SPARSE_WEIGHTS, MAX_WEIGHTS, Weights, in_use
from margrave.storage.atomic import PathLike
from margrave.storage.container import Arrays, Contents, Readable, Writable, name_of, read_container, write_container
from margrave.storage.header import checked_calibration, checked_report, checked_settings, checked_source
from margrave.storage.values import decode, encode
from margrave.structure import Structure
from margrave.structures.registry import as_structure, built_in, task_names, task_of
from margrave.vectors import Vector
from margrave.weights.layout import Table
from margrave.weights.settings import named_by_position

_CUT_KEYS = [f"cuts.{'parts' if name == 'references' else name}" for name in SavedCuts._fields]
"""The key in a checkpoint of each field of `SavedCuts`. The format calls the feature references "parts"."""


class Resumable(NamedTuple):
    """A solver's progress, the fingerprint of its data and problem, and any reason why it cannot be certified."""

    fingerprint: str
    snapshot: Snapshot
    why_uncertified: str | None


@dataclass(frozen=True, eq=False)
class PriorModel:
    """A model as the prior of another: its weights, with the structure and the source that give them their names."""

    structure: Any
    weights: Vector
    source: dict[str, Any]

    def __repr__(self) -> str:
        return f"<a model with {len(self.weights.values):,} weights that are not zero>"


@dataclass(frozen=True)
class Model:
    """A trained model: the fitted structure, its weights, and the record of how it was trained."""

    structure: Structure
    weights: Weights
    report: Report
    settings: dict[str, Any]
    """The estimator's parameters at the time of the fit, less those that concern only the machine."""

    source: dict[str, Any]
    """How the training data was laid out: a file's format, index base and width, or a frame's columns."""

    resumable: Resumable | None = None
    calibration: Calibration | None = None

    def check_columns(self, X: Any) -> None:
        """Refuse a Dask collection, and a data frame whose columns are not those of training."""
        refuse_collections(X)
        check_columns(self.structure.columns(X), self.source.get("columns"), "X", "the model")

    def required_calibration(self) -> Calibration:
        """Return the calibration, or raise the error that says how to get one."""
        if type(self.structure).calibration is Structure.calibration:
            raise NotCalibrated(f"{type(self.structure.problem).__name__} gives no probabilities")
        if self.calibration is None:
            raise NotCalibrated(
                "the model has no probabilities yet; fit them on labelled data that it was not trained on, with "
                "calibrate(X, Y) in Python or margrave calibrate MODEL FILE"
            )
        return self.calibration

    def probabilities(self, X: Any) -> Any:
        """Check a user's inputs, and return what `StructuredSVM.predict_proba` does."""
        calibration = self.required_calibration()
        return self.structure.probabilities(self.structure.check_inputs(X), self.weights, calibration)

    def predict(self, X: Any) -> Any:
        """Check a user's inputs, and return the best output for each."""
        return self.structure.predict(self.structure.check_inputs(X), self.weights)

    def as_prior(self) -> PriorModel:
        """Return this model in the form that a fit takes as its `prior`."""
        return PriorModel(self.structure, in_use(self.weights), self.source)


class Outline(NamedTuple):
    """The facts in a model file that can be read without the user's code.

    `task` is the name of a built-in task, or of the class of the user's problem.
    """

    task: str
    size: int
    report: Report
    settings: dict[str, Any]
    tables: dict[str, Table]
    """The weights as named tables: empty for a plain problem, or a built-in one that takes a user's function."""

    model: Model | None
    """The whole model, or None if loading it needs the user's code."""


def write_model(path: Writable, model: Model) -> None:
    """Write a model, with the solver's progress if it has any."""
    arrays, settings = _vector_arrays("weights", in_use(model.weights)), model.settings
    state = model.structure.state_of_used(_in_use(model)) if settings["l1_ratio"] else model.structure.state()
    if isinstance(prior := settings["prior"], PriorModel):
        arrays, settings = arrays | _vector_arrays("prior", prior.weights), settings | {"prior": None}
    task = task_of(model.structure.problem)
    params = model.structure.problem.get_params() if task else {}
    functions = [name for name, value in params.items() if callable(value)]
    header = {
        "written_by": __version__,
        "task": task,
        "weights": model.weights.size,
        "problem": _encode_each({name: value for name, value in params.items() if name not in functions}, arrays),
        "functions": functions,
        "state": _encode_each(state, arrays),
        "settings": _encode_each(settings, arrays),
        "composes_text": model.structure.composes_text,
        "source": model.source,
        "calibration": model.calibration and encode(list(model.calibration), arrays),
        "report": model.report.as_dict(),
        "fingerprint": model.resumable and model.resumable.fingerprint,
        "doubt": model.resumable and model.resumable.why_uncertified,
    }
    if model.resumable:
        arrays |= _snapshot_arrays(model.resumable.snapshot)
    write_container(path, header, arrays)


def write_cuts(path: PathLike, fingerprint: str, snapshot: Snapshot) -> None:
    """Write the progress of one worker of a cluster, which belongs with a checkpoint."""
    write_container(path, {"fingerprint": fingerprint, "doubt": None}, _snapshot_arrays(snapshot))


def read_cuts(path: PathLike, fingerprint: str) -> Snapshot | None:
    """Return the cuts that `write_cuts` wrote at `path`, or None if there is no file or its fingerprint differs."""
    if not Path(path).is_file():
        return None
    text, arrays = read_container(path)
    with explained(path):
        saved = _resumable(json.loads(text), arrays)
    return saved.snapshot if saved and saved.fingerprint == fingerprint else None


def read_model(path: Readable, problem: Problem | None) -> Model:
    """Read a model. `problem` is needed if it is not built in, since a file never causes an import."""
    return parse_model(name_of(path), read_container(path), problem)


def parse_model(path: PathLike, contents: Contents, problem: Problem | None) -> Model:
    """Return the model in `contents`, which were read from `path`."""
    with explained(path):
        fields, weights = model_fields(json.loads(contents[0]), contents[1], problem, lazily=False)
        return Model(weights=fields["structure"].readable(weights), **fields)


def model_fields(
    header: dict[str, Any], arrays: Arrays, problem: Problem | None, lazily: bool
) -> tuple[dict[str, Any], Vector]:
    """Return the fields of a file's `Model`, and its weights apart.

    With `lazily`, the model is for a `LightModel`, and the names of its features stay compressed.
    """
    structure, weights = as_structure(_problem(header, arrays, problem)), _vector("weights", header, arrays)
    if lazily and not structure.has_light:
        raise needs_load(f"the task {header['task']}")
    structure = structure.restore(_decode_each(header["state"], arrays, lazily), weights.size)
    structure.composes_text = bool(header.get("composes_text"))  # Format 1 has text as it was written.
    report, settings = _training(header, arrays, structure)
    fields = {
        "structure": structure,
        "report": report,
        "settings": settings,
        "source": checked_source(header["source"]),
    }
    calibration = checked_calibration(decode(header.get("calibration"), arrays), len(structure.learned_labels))
    return fields | {"resumable": _resumable(header, arrays), "calibration": calibration}, weights


def read_outline(path: PathLike) -> Outline:
    """Read the facts of a model file that can be known without the user's code."""
    text, arrays = read_container(path)
    with explained(path):
        header = json.loads(text)
        task, size = str(header["task"] or header["state"]["class"]), int(header["weights"])
        report, settings = _training(header, arrays, None)
        if not header["task"] and "parts" in header["state"]:
            tables = saved_weight_tables(_decode_each(header["state"], arrays), _vector("weights", header, arrays))
            return Outline(task, size, report, settings, tables, None)
    model = parse_model(path, (text, arrays), None) if header["task"] and not header.get("functions") else None
    return Outline(task, size, report, settings, model.structure.weight_tables(model.weights) if model else {}, model)


def read_checkpoint(path: PathLike) -> Contents | None:
    """Return the checkpoint at `path`, or None if the file is missing or empty.

    Any other kind of file is an error, because writing a checkpoint would replace it.
    """
    if not Path(path).is_file() or not Path(path).stat().st_size:
        return None
    try:
        text, arrays = read_container(path)
    except InputError as error:
        raise InputError(f"the checkpoint would replace another file, so name a new one: {error}") from None
    if "penalties" not in arrays:
        raise InputError(f"{path} is a finished model and not a checkpoint; name another file")
    return text, arrays


@contextmanager
def explained(path: PathLike) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file's contents into an error that names the file."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, zlib.error) as error:
        raise InputError(f"{path} is damaged: its parts do not agree ({error!r:.200})") from None


def _training(header: dict[str, Any], arrays: Arrays, structure: Structure | None) -> tuple[Report, dict[str, Any]]:
    settings = checked_settings(_decode_each(header["settings"], arrays))
    if "prior.values" in arrays:
        settings["prior"] = PriorModel(structure, _vector("prior", header, arrays), header["source"])
    return checked_report(header["report"]), settings


def _in_use(model: Model) -> Ints:
    """Return the weights that are not zero, or that a setting would lose if their features had no names."""
    used = [in_use(model.weights).indices]
    for given in (model.settings[name] for name in ("prior", "fixed", "signs")):
        if isinstance(given, PriorModel):
            used.append(given.weights.indices)
        else:
            used.append(named_by_position(given, model.weights.size, model.structure.weight_blocks()))
    return np.concatenate(used, dtype=np.int64)


def _vector_arrays(name: str, w: Vector) -> Arrays:
    """Return the arrays that hold a weight vector, whose indices ascend. Most weights are often zero."""
    gaps = np.diff(w.indices.astype(np.int64), prepend=-1)
    return {f"{name}.gaps": np.frombuffer(pack_integers(gaps), np.uint8), f"{name}.values": w.values}


def _vector(name: str, header: dict[str, Any], arrays: Arrays) -> Vector:
    size, values = operator.index(header["weights"]), arrays[f"{name}.values"]
    if not 0 <= size <= (MAX_SPARSE_WEIGHTS if header["task"] or "parts" in header["state"] else MAX_WEIGHTS):
        raise ValueError(f"there cannot be {size} weights")
    if (used := arrays.get(f"{name}.used")) is None:
        indices = np.cumsum(unpack_integers(arrays[f"{name}.gaps"].tobytes(), values.size)) - 1
    elif used.shape == ((size + 7) // 8,):  # Format 1 has a bit for each weight.
        indices = np.flatnonzero(np.unpackbits(used, count=size).view(np.bool))
    else:
        raise ValueError(f"there are not {size} weights")
    if values.dtype != np.float64 or values.shape != indices.shape or not np.isfinite(values).all():
        raise ValueError("the weights are not a vector of finite numbers")
    if not (np.all((indices >= 0) & (indices < size)) and np.all(indices[1:] > indices[:-1])):
        raise ValueError("the weights are not in order")
    return Vector(size, indices, np.require(values, requirements="W"))


def _problem(header: dict[str, Any], arrays: Arrays, problem: Problem | None) -> Problem:
    task = header["task"]
    if task is None:
        if problem is None or task_of(problem):
            raise InputError(
                f"the model is for a problem of your own, {header['state']['class']!r:.60}; name it again, with "
                "load(path, problem=...) or on the command line with --problem FILE.py"
            )
        return problem
    if task not in task_names():
        raise InputError(f"the model is for the task {task!r:.60}, which this margrave lacks; upgrade margrave")
    if problem is not None and type(problem) is not built_in(task):
        raise InputError(f"the model is for the built-in task {task}, not for {type(problem).__name__}")
    functions = {name: problem and problem.get_params().get(name) for name in header.get("functions", [])}
    for name in (name for name, function in functions.items() if not callable(function)):
        raise InputError(
            f"the model's {name:.60} is a function, which a file cannot hold; give it again in Python, with "
            f"load(path, problem={built_in(task).__name__}({name:.60}=...))"
        )
    return built_in(task)(**_decode_each(header["problem"], arrays), **functions)


def _snapshot_arrays(snapshot: Snapshot) -> Arrays:
    penalties, cuts, planes = snapshot
    return (
        {"penalties": penalties}
        | dict(zip(_CUT_KEYS, list[Any](cuts), strict=True))
        | {f"planes.{name}": array for name, array in planes._asdict().items()}
    )


def _resumable(header: dict[str, Any], arrays: Arrays) -> Resumable | None:
    if header["fingerprint"] is None:
        return None
    cuts = SavedCuts._make(arrays[key] for key in _CUT_KEYS)
    planes = SavedPlanes._make(arrays[f"planes.{name}"] for name in SavedPlanes._fields)
    return Resumable(header["fingerprint"], Snapshot(arrays["penalties"], cuts, planes), header["doubt"])


def _encode_each(values: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    return {name: encode(value, arrays) for name, value in values.items()}


def _decode_each(forms: dict[str, Any], arrays: Arrays, lazily: bool = False) -> dict[str, Any]:
    return {name: decode(form, arrays, lazily) for name, form in forms.items()}
