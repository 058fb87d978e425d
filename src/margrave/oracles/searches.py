"""The ways to find an example's most violating output, by what the problem offers."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.oracles.examples import Example, Output
from margrave.oracles.lambda_search import search_lambda
from margrave.problem import Problem, candidates, defines
from margrave.rows import Rows, dot_rows, make_rows
from margrave.runtime.arrays import Floats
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


class Found(NamedTuple):
    """An output, the value of its cut, and an upper bound on the value of any other."""

    output: Output
    value: float
    bound: float


Search = Callable[[Example, Floats], Found]


def choose_search(problem: Problem, rescaling: Rescaling) -> Search:
    """The best search that the problem's methods allow."""
    if rescaling == "margin":
        return _loss_augmented if defines(problem, "loss_augmented_argmax") else Enumeration(slack=False)
    if defines(problem, "slack_argmax"):
        return _own_slack
    if defines(problem, "argmax_per_loss"):
        return _per_loss
    return Enumeration(slack=True) if defines(problem, "outputs") else _over_lambda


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
    for name in _METHODS:
        arguments = list(inspect.signature(getattr(Problem, name)).parameters)
        try:
            given = inspect.signature(getattr(problem, name)).bind(*arguments[1:]).arguments
            fits = all(given.get(argument, argument) == argument for argument in {"w", "y_true"} & set(arguments))
        except TypeError:
            fits = False
        except ValueError:  # A compiled function need not show its signature.
            fits = True
        if not fits:
            raise InputError(f"{type(problem).__name__}.{name} must be a method of ({', '.join(arguments)})")


def _loss_augmented(example: Example, w: Floats) -> Found:
    output = example.describe(example.problem.loss_augmented_argmax(example.x, example.y, w))
    value = output.loss + output.features.dot(w) - example.gold.features.dot(w)
    return Found(output, value, value)


def _own_slack(example: Example, w: Floats) -> Found:
    return _best_for_slack(example, [example.problem.slack_argmax(example.x, example.y, w)], w)


def _per_loss(example: Example, w: Floats) -> Found:
    return _best_for_slack(example, [example.whole, *example.problem.argmax_per_loss(example.x, example.y, w)], w)


def _best_for_slack(example: Example, choices: list[object], w: Floats) -> Found:
    base = 1.0 - example.gold.features.dot(w)
    outputs = [example.describe(y) for y in choices]
    values = [output.loss * (base + output.features.dot(w)) for output in outputs]
    value = max(values)
    return Found(outputs[values.index(value)], value, value)


def _over_lambda(example: Example, w: Floats) -> Found:
    return Found(*search_lambda(example, w))


class Enumeration:
    """Tries every output. Their Ψ and Δ are kept, up to a budget, so that later passes run no Python for them."""

    def __init__(self, slack: bool) -> None:
        self._slack = slack
        self._tables: dict[Example, tuple[Rows, Floats]] = {}
        self._room = _TABLE_BUDGET

    def __call__(self, example: Example, w: Floats) -> Found:
        rows, losses = self._tables.get(example) or self._tabulate(example)
        leads = dot_rows(rows, w) - example.gold.features.dot(w)
        values = losses * (1.0 + leads) if self._slack else losses + leads
        best = int(values.argmax())
        entries = slice(rows.starts[best], rows.starts[best + 1])
        output = Output(losses[best], Vector(len(w), rows.positions[entries], rows.values[entries]))
        return Found(output, values[best], values[best])

    def _tabulate(self, example: Example) -> tuple[Rows, Floats]:
        outputs = example.describe_all(candidates(example.problem, example.x))
        losses = np.array([output.loss for output in outputs])
        rows = make_rows(
            np.cumsum([0] + [len(output.features.values) for output in outputs]),
            np.concatenate([output.features.indices for output in outputs]),
            np.concatenate([output.features.values for output in outputs]),
        )
        self._room -= losses.nbytes + sum(array.nbytes for array in rows)
        if self._room >= 0:
            self._tables[example] = rows, losses
        return rows, losses
