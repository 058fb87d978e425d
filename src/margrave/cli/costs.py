"""The options that make some mistakes count more than others: `--costs` and `--class-weight`."""

import math
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np

from margrave.cli.tasks.base import Data, Task
from margrave.errors import InputError
from margrave.features.labels import Labels, in_order
from margrave.formats.decimal_marks import DecimalMarks
from margrave.formats.table_labels import label_meanings
from margrave.formats.tables import TableFile
from margrave.formats.text import open_text
from margrave.runtime.arrays import Floats
from margrave.sparse_weights import check_size

_ORDERED = "ordered"


def check_costs(task: Task, given: str | None) -> None:
    """Refuse `--costs` for a task that has none."""
    if given is not None and not task.has_costs:
        raise InputError("--costs applies to the tasks multiclass and chain; for two classes, see --class-weight")


def set_costs(task: Task, given: str | None, encoding: str, labels: list[Any]) -> None:
    """Give a task's problem the costs that `--costs` stands for, once all its labels are known."""
    if given is None:
        return
    labels = in_order(set(labels))
    kind, _, order = given.partition(":")
    if kind.lower() == _ORDERED:
        named, costs = _distances(order, labels)
    else:
        named, costs = _read_matrix(given, encoding, labels)
    for label in [label for label in labels if label not in named][:1]:
        raise InputError(f"--costs {given} lacks the label {label!r:.60}; it has {named!r:.200}")
    try:
        Labels(named, costs)
    except InputError as error:
        raise InputError(f"--costs {given}: {error}") from None
    task.problem.set_params(labels=named, costs=costs)


def class_weights(given: tuple[str, ...], counts: Counter[Any]) -> dict[Any, float]:
    """Return the weight of each class that `--class-weight` names. `counts` has the number of examples of each."""
    if [each.lower() for each in given] == ["balanced"]:
        return {label: counts.total() / len(counts) / count for label, count in counts.items()}
    weights = {}
    for each in given:
        written, _, number = each.rpartition("=")
        label = label_meanings([written], list(counts), "--class-weight")[written]
        try:
            weights[label] = float(number)
        except ValueError:
            weights[label] = math.nan
        if not (written and 0 <= weights[label] < math.inf):
            raise InputError(f"--class-weight is {each!r:.60}; expected balanced alone, or LABEL=WEIGHT such as spam=2")
        if label not in counts:
            raise InputError(f"--class-weight names {written!r:.60}, but the labels are {in_order(counts)!r:.200}")
    return weights


def sample_weights(data: Data, of_classes: dict[Any, float]) -> Any:
    """Return the weights of a file's examples, each times that of its class, or None if all are 1."""
    if not of_classes:
        return data.weights
    return np.array([of_classes.get(label, 1.0) for label in data.Y]) * (1.0 if data.weights is None else data.weights)


def _distances(order: str, labels: list[Any]) -> tuple[list[Any], Floats]:
    if order:
        written = [name.strip() for name in order.split(",")]
        labels = list(map(label_meanings(written, labels, "--costs").__getitem__, written))
    elif odd := [label for label in labels if not isinstance(label, Real)]:
        raise InputError(
            f"--costs {_ORDERED} needs labels that are numbers, not {odd[0]!r:.40}; give their order, as in "
            f"--costs {_ORDERED}:low,medium,high"
        )
    check_size(len(labels) ** 2, f"the costs between {len(labels):,} labels")
    grades = np.array(range(len(labels)) if order else labels, np.float64)
    return labels, np.abs(grades[:, None] - grades)


def _read_matrix(path: str, encoding: str, labels: list[Any]) -> tuple[list[Any], Floats]:
    """Read a table with a row for each true label, which its first cell names, and a column for each predicted one."""
    file = TableFile(open_text(path, encoding), [])
    frame = next((rows.frame for rows in file.batches(math.inf)), None)
    true, predicted = frame.strings(file.names[0]).strings() if frame else [], file.names[1:]
    meanings = label_meanings([*true, *predicted], labels, file.name)
    rows, columns = ([meanings[each] for each in written] for written in (true, predicted))
    if frame is None or Counter(rows) != Counter(set(columns)) or len(rows) != len(columns):
        raise InputError(
            f"{file.name} must have the same labels down its first column as along its first row, after one cell in "
            f"the corner; they are {true!r:.200} and {predicted!r:.200}"
        )
    marks = DecimalMarks(None, None, file.delimiter)
    marks.take_evidence(frame, predicted)
    costs = np.column_stack([frame.numbers(name, marks.of_column(frame, name)) for name in predicted])
    costs = costs[[rows.index(label) for label in columns]]
    np.fill_diagonal(costs, np.nan_to_num(costs.diagonal()))  # A right answer may be left empty.
    return columns, costs
