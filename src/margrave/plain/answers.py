"""A plain problem's answers about one example, checked as they come."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from margrave.errors import InputError, name_place
from margrave.problem import Problem, defines
from margrave.runtime.arrays import Floats
from margrave.sparse_weights import check_size
from margrave.vectors import Vector, as_vector
from margrave.weights.settings import as_signs

_ROUND_OFF = 1e-9
"""A loss may fall so far below 0, as when a solver gives 1 + 1e-15 for 1, and is then taken as 0."""


class Output(NamedTuple):
    """An output's loss and joint features, which are all that training needs to know about it."""

    loss: float
    features: Vector


class Answer(NamedTuple):
    """An output that a search found, the value of its cut, and an upper bound on the value of any other."""

    output: Output
    value: float
    bound: float


class Example:
    """An input and its true output. `size` is that of Ψ, or None if this example is the first to show it.

    `whole` is the output that `gold` describes: y or, if the problem has hidden variables, its latest completion.
    """

    __slots__ = ("gold", "problem", "size", "whole", "x", "y")

    def __init__(self, problem: Problem, x: Any, y: Any, size: int | None) -> None:
        self.problem, self.x, self.y, self.size = problem, x, y, size
        self.whole = first_guess(problem, x, y)
        self.gold = self.describe(y) if self.whole is y else self.describe_completion(self.whole)
        self.size = self.gold.features.size
        if self.gold.loss != 0:
            advice = "; if that is round-off, round y or the loss" * (self.gold.loss < 1e-3)
            raise InputError(f"loss(y, y) is {self.gold.loss:g} for y = {y!r:.60}; the true output must cost 0{advice}")
        if self.size == 0:
            raise InputError("joint_feature returned an empty vector")
        check_size(self.size, "the joint features")

    def describe(self, y: Any) -> Output:
        """Return the loss Δ and the joint features Ψ of an output, after checking both."""
        features = as_vector(self.problem.joint_feature(self.x, y))
        if self.size is not None and features.size != self.size:
            raise InputError(
                f"joint_feature has size {features.size} for the output {y!r:.60}, but {self.size} elsewhere; "
                "it must have one size for every input and output"
            )
        if not np.isfinite(features.values).all():
            raise InputError(f"joint_feature holds NaN or infinity for the output {y!r:.60}")

        answer = self.problem.loss(self.y, y)
        try:
            loss = float(answer)
        except (TypeError, ValueError):
            raise InputError(f"loss returned {answer!r:.60}; it must return one number") from None
        if not -_ROUND_OFF <= loss < math.inf:
            advice = "; if that is a solver's round-off, round the output" * (-1e-3 < loss < 0)
            raise InputError(
                f"loss is {loss:g} between {self.y!r:.60} and {y!r:.60}; it must be finite and never negative{advice}"
            )
        return Output(max(loss, 0.0), features)

    def describe_completion(self, y: Any) -> Output:
        """Return Δ and Ψ of an output that the problem's `complete` gave, and check that its loss is zero."""
        output = self.describe(y)
        if output.loss != 0:
            raise InputError(
                f"complete gave {y!r:.60} for {self.y!r:.60}, with a loss of {output.loss:g}; it must agree with "
                "what is known, and the loss must not count what is hidden"
                + "; round the output"
                * (output.loss < 1e-3)
            )
        return output

    def describe_all(self, candidates: Iterable[Any]) -> list[Output]:
        """Return Δ and Ψ of every candidate output, and check that the true output is among them."""
        outputs = [self.describe(y) for y in candidates]
        if all(output.loss > 0 for output in outputs):
            raise InputError(f"outputs(x) lacks the true output {self.y!r:.60}; it must be a candidate")
        return outputs


def first_guess(problem: Problem, x: Any, y: Any) -> Any:
    """Return a whole true output before there are any weights: `y`, with anything hidden guessed by `complete`."""
    if not defines(problem, "complete"):
        return y
    try:
        return problem.complete(x, y, None)
    except Exception as error:
        error.add_note("complete is first called with w=None, for a guess that needs no weights.")
        raise


def make_examples(problem: Problem, X: list[Any], Y: list[Any]) -> list[Example]:
    """Return an `Example` for each input and its true output, and check that Ψ has one size for all of them."""
    examples, size = [], None
    for index, (x, y) in enumerate(zip(X, Y, strict=True)):
        with at_example(index):
            examples.append(Example(problem, x, y, size))
        size = examples[-1].size
    return examples


def random_weights(problem: Problem, size: int, random: "np.random.Generator") -> Floats:
    """Return random weights between −1 and 1, with the signs that the problem's decoders rely on."""
    return with_own_signs(problem, Vector(size, np.arange(size), random.uniform(-1.0, 1.0, size))).values


def with_own_signs(problem: Problem, w: Vector) -> Vector:
    """Return the weights, with any negated that lacks the sign that the problem's decoders rely on."""
    signs = as_signs(problem.weight_signs(), w.size, "weight_signs()", {})
    return w._replace(values=np.where(w.values * signs.at(w.indices) < 0, -w.values, w.values)) if signs else w


def read_only(w: Floats) -> Floats:
    """Return a view of the weights that a problem cannot write to."""
    view = w.view()
    view.flags.writeable = False
    return view


@contextmanager
def at_example(index: int) -> Iterator[None]:
    """Add the example's index to any error that is raised inside this context."""
    try:
        yield
    except Exception as error:
        blame(error, index)
        raise


def blame(error: Exception, index: int) -> None:
    """Add the example's index to an error about to be raised again. Raise InputError for a write to a read-only `w`."""
    if isinstance(error, ValueError) and not isinstance(error, InputError) and "read-only" in str(error):
        raise InputError(
            f"example {index}: the problem tried to modify a read-only array ({error}); "
            "w must not be mutated, so work on w.copy()"
        ) from error
    name_place(error, f"example {index}")
