"""`predict` and `evaluate`."""

import json
import sys
from typing import Any

from margrave.cli.messages import printable, say
from margrave.cli.problem_file import ProblemFile
from margrave.cli.tasks import OwnTask, Reading, Task, check_distinct, known_source
from margrave.storage.atomic import check_writable, write_atomically
from margrave.storage.model_file import Model, read_model


def predict(model: str, file: str, output: str | None, problem: str | None, **reading: Any) -> None:
    """Write a prediction for each row of a file."""
    if output == "-":
        output = None
    if output is not None:
        check_distinct(output, model, file, problem)
        check_writable(output)
    task, saved = _open(model, problem)
    data = task.read(file, Reading(**reading), known_source(saved), labels=False, grow=False)
    with task.running():
        predictions = saved.structure.predict(saved.structure.inputs(data.X), saved.weights)
        text = "".join(f"{line}\n" for line in task.lines(predictions))
    if output is not None:
        write_atomically(output, text.encode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode(errors="backslashreplace"))


def evaluate(model: str, file: str, problem: str | None, as_json: bool, **reading: Any) -> None:
    """Print the mean loss and the task's metrics on a labelled file."""
    task, saved = _open(model, problem)
    data = task.read(file, Reading(**reading), known_source(saved), labels=True, grow=False)
    with task.running():
        inputs, outputs = saved.structure.pairs(data.X, data.Y)
        predictions = saved.structure.predict(inputs, saved.weights)
        loss = float(saved.structure.losses(outputs, predictions).mean())
    metrics = saved.structure.metrics(outputs, predictions)
    if as_json:
        print(json.dumps({"examples": len(outputs), "loss": loss} | metrics))
    else:
        print(f"{'examples':12} {len(outputs)}\n{'mean loss':12} {loss:.4f}")
        for name, value in metrics.items():
            print(f"{name.replace('_', ' '):12} {value:.2%}")


def _open(path: str, problem: str | None) -> tuple[Task, Model]:
    own = OwnTask(ProblemFile(problem)) if problem else None
    model = read_model(path, own.problem if own else None)
    if model.report.stop_reason == "interrupted":
        say(f"Warning: the training of {path} was interrupted.")
    return own or Task(model.structure), model
