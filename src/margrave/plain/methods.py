"""The ways to find the most violating outputs of a plain problem, by the methods that it has."""

from collections.abc import Callable
from functools import partial

import numpy as np

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.oracles.rescaling import AIMS, MARGIN, SLACK, violation
from margrave.plain.answers import Answer, Example, Output, blame
from margrave.plain.over_lambda import OverLambda
from margrave.problem import Problem, candidates, check_signatures, defines
from margrave.rows import Rows, dot_rows, make_rows
from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import uncompiled
from margrave.vectors import Vector

_TABLE_BUDGET = 2**28
_METHODS = (
    "joint_feature",
    "loss",
    "outputs",
    "argmax",
    "loss_augmented_argmax",
    "slack_argmax",
    "argmax_per_loss",
    "complete",
    "weight_signs",
)


def choose_method(problem: Problem, rescaling: Rescaling) -> Callable[[dict[int, Example], Floats], list[Answer]]:
    """Return the best search that the problem's methods allow. It takes some examples by their numbers, and w."""
    if rescaling == "margin" and defines(problem, "loss_augmented_argmax"):
        return partial(_each, _loss_augmented)
    if rescaling == "slack" and defines(problem, "slack_argmax"):
        return partial(_each, _own_slack)
    if rescaling == "slack" and defines(problem, "argmax_per_loss"):
        return partial(_each, _per_loss)
    return Enumeration(AIMS[rescaling]) if defines(problem, "outputs") else OverLambda()


def require_methods(problem: Problem) -> None:
    """Refuse a problem that lacks a method or has one with the wrong arguments, before any work is done."""
    missing = [name for name in ("joint_feature", "loss") if not defines(problem, name)]
    if not defines(problem, "outputs"):
        decoders = [name for name in ("argmax", "loss_augmented_argmax") if not defines(problem, name)]
        missing += [f"{' and '.join(decoders)} (or outputs instead)"] if decoders else []
    if missing:
        raise InputError(f"{type(problem).__name__} must define {', '.join(missing)}")
    if defines(problem, "complete") and defines(problem, "slack_argmax"):
        raise InputError("slack_argmax cannot know what complete has chosen; write argmax_per_loss in its place")
    check_signatures(problem, Problem, _METHODS)


def _each(method: Callable[[Example, Floats], Answer], examples: dict[int, Example], w: Floats) -> list[Answer]:
    answers = []
    for index, example in examples.items():
        try:
            answers.append(method(example, w))
        except Exception as error:
            blame(error, index)
            raise
    return answers


def _loss_augmented(example: Example, w: Floats) -> Answer:
    return _best_of(example, [example.problem.loss_augmented_argmax(example.x, example.y, w)], w, MARGIN)


def _own_slack(example: Example, w: Floats) -> Answer:
    return _best_of(example, [example.problem.slack_argmax(example.x, example.y, w)], w, SLACK)


def _per_loss(example: Example, w: Floats) -> Answer:
    return _best_of(example, [example.whole, *example.problem.argmax_per_loss(example.x, example.y, w)], w, SLACK)


def _best_of(example: Example, choices: list[object], w: Floats, aim: int) -> Answer:
    true_score, outputs = example.gold.features.dot(w), [example.describe(y) for y in choices]
    values = [uncompiled(violation)(aim, loss, features.dot(w) - true_score) for loss, features in outputs]
    value = max(values)
    return Answer(outputs[values.index(value)], value, value)


class Enumeration:
    """Tries every output. Their Ψ and Δ are kept, up to a budget, so that later passes run no Python for them."""

    def __init__(self, aim: int) -> None:
        self._aim = aim
        self._tables: dict[Example, tuple[Rows, Floats]] = {}
        self._budget = _TABLE_BUDGET

    def __call__(self, examples: dict[int, Example], w: Floats) -> list[Answer]:
        return _each(self._answer, examples, w)

    def _answer(self, example: Example, w: Floats) -> Answer:
        rows, losses = self._tables.get(example) or self._tabulate(example)
        leads = dot_rows(rows, w) - example.gold.features.dot(w)
        values = uncompiled(violation)(self._aim, losses, leads)
        best = int(values.argmax())
        entries = slice(rows.starts[best], rows.starts[best + 1])
        output = Output(losses[best], Vector(len(w), rows.positions[entries], rows.values[entries]))
        return Answer(output, values[best], values[best])

    def _tabulate(self, example: Example) -> tuple[Rows, Floats]:
        outputs = example.describe_all(candidates(example.problem, example.x))
        losses = np.array([output.loss for output in outputs])
        rows = make_rows(
            np.cumsum([0] + [len(output.features.values) for output in outputs]),
            np.concatenate([output.features.indices for output in outputs]),
            np.concatenate([output.features.values for output in outputs]),
        )
        self._budget -= losses.nbytes + sum(array.nbytes for array in rows[:3])
        if self._budget >= 0:
            self._tables[example] = rows, losses
        return rows, losses
