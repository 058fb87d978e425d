"""The commands `calibrate`, `review` and `explain`, which tell how far a model's predictions can be trusted."""

import heapq
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.cli.messages import one_line, say
from margrave.cli.outputs import check_model_path, write_lines
from margrave.cli.predicting import open_model
from margrave.cli.tasks.base import Reading, Task, counted, known_source
from margrave.errors import InputError, NoExamples
from margrave.examples import Examples
from margrave.explanation import Reason
from margrave.fitting.explaining import reasons
from margrave.storage.model_file import Model, write_model

_MOST_SHOWN = 200


def calibrate(model: str, file: str, output: str | None, problem: str | None, **options: Any) -> None:
    """Fit a model's probabilities to a labelled file, and save it."""
    reading = Reading.taken_from(options)
    task, saved = open_model(model, problem, options)
    check_model_path(output := output or model, file, problem, *task.files_behind(file))
    data = task.read(file, reading, known_source(saved), training=False)
    with task.running():
        examples = saved.structure.check(Examples(data.X, data.Y))
        calibration = saved.structure.calibration(examples, saved.weights)
    write_model(output, replace(saved, calibration=calibration))
    say(f"Fitted probabilities to {counted(len(examples.Y), 'example')}, and saved the model as {output}")


def review(model: str, file: str, top: int, problem: str | None, as_json: bool, **options: Any) -> None:
    """Print the examples of a file whose predictions are least certain, the least certain first."""
    reading = Reading.taken_from(options)
    task, saved = open_model(model, problem, options)
    saved.required_calibration()
    with task.running():
        found = heapq.nsmallest(top, _least_certain(task, saved, file, reading), key=lambda row: row["probability"])
    if as_json:
        write_lines([[json.dumps({"examples": found})]])
        return
    for row in found:
        head = f"{row['probability']:.3f}  example {row['example']} ({row['place']}): {row['decision']}"
        write_lines([[one_line(head), *[one_line(f"       {row['input']:.{_MOST_SHOWN}}")] * bool(row["input"])]])


def explain(model: str, file: str, example: int, top: int, problem: str | None, as_json: bool, **options: Any) -> None:
    """Print the reasons for each part of the prediction for one example of a file."""
    reading = Reading.taken_from(options)
    task, saved = open_model(model, problem, options)
    with task.running():
        X, place, shown = _one_example(task, saved, file, reading, example)
        found, (y,) = reasons(saved, X), task.outputs(X, saved)
        parts = [_described(task, shown, y, reason) for reason in found]
    if as_json:
        write_lines([[json.dumps({"example": example, "place": place, "parts": parts})]])
        return
    lines = [f"Example {example} ({place})", *[f"{_as_text(shown):.{_MOST_SHOWN}}"] * bool(shown)]
    lines += [line for part in parts for line in ("", *_reason_lines(part, top))] or ["", "Nothing is predicted."]
    write_lines([list(map(one_line, lines))])


def _least_certain(task: Task, model: Model, file: str, reading: Reading) -> Iterator[dict[str, Any]]:
    """Yield the least certain decision of each example that has any."""
    number = 0
    for X, places, inputs in task.inputs(file, reading, model):
        X = model.structure.check_inputs(X)
        for probabilities, y, place, shown in zip(
            model.probabilities(X), task.outputs(X, model), places, inputs, strict=True
        ):
            number += 1
            decisions = task.decisions(y=y, probabilities=probabilities)
            if least := min(decisions, key=lambda each: each.probability, default=None):
                decision = "not " * (not least.is_predicted) + task.part_text(shown, least.part)
                row = {"probability": least.probability, "example": number, "place": place, "decision": decision}
                yield row | {"input": _as_text(shown)}
    if not number:
        raise NoExamples(f"{file} has no examples")


def _one_example(task: Task, model: Model, file: str, reading: Reading, number: int) -> tuple[Any, str, Any]:
    """Return one checked input as an X, with its place and how its file shows it. `number` counts from 1."""
    before = 0
    for X, places, inputs in task.inputs(file, reading, model):
        if (index := number - 1 - before) < len(places):
            one = model.structure.select(model.structure.check_inputs(X), np.array([index]))
            return one, places[index], inputs[index]
        before += len(places)
    raise InputError(f"{file} has {counted(before, 'example')}, so there is no example {number:,}")


def _described(task: Task, shown: Any, y: Any, reason: Reason) -> dict[str, Any]:
    has_rival = reason.margin < math.inf
    return {
        "part": task.part_text(shown, reason.part),
        "rival": task.rival_text(shown, y=y, rival=reason.rival) if has_rival else None,
        "margin": reason.margin if has_rival else None,
        "amounts": reason.amounts,
    }


def _reason_lines(part: dict[str, Any], top: int) -> Iterator[str]:
    if part["rival"] is None:
        yield f"{part['part']}, which every output has"
        return
    yield f"{part['part']} leads by {part['margin']:.3f} over {part['rival']}"
    amounts = list(part["amounts"].items())
    for_it, against = [each for each in amounts if each[1] > 0], [each for each in amounts if each[1] < 0]
    rest = [amount for _, amount in for_it[top:] + against[:-top]]
    others = [(f"({counted(len(rest), 'other feature')})", math.fsum(rest))] * bool(rest)
    yield from (f"  {amount:+8.3f}  {name}" for name, amount in for_it[:top] + others + against[-top:])


def _as_text(shown: Any) -> str:
    return shown if isinstance(shown, str) else " ".join(shown)
