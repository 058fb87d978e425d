"""The structure of a plain problem, and what it shares with that of any other problem of the user's own."""

import copy
import warnings
from typing import Any, Self

import numpy as np

from margrave.cuts import Oracle, Rescaling
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.input_list import InputList
from margrave.features.statistics import Statistics
from margrave.oracles.oracle import SearchOracle
from margrave.plain.answers import at_example, make_examples, read_only
from margrave.plain.audit import audit
from margrave.plain.methods import require_methods
from margrave.plain.search import PlainSearch
from margrave.problem import Problem
from margrave.runtime.arrays import Floats, Ints
from margrave.structure import Structure
from margrave.vectors import Vector, as_vector

QUICK_SCALES = [0.0, 0.3, 3.0, 30.0]
"""The sizes of the random weights in the short audit that every fit begins with."""

_QUICK_EXAMPLES = 4


class PlainStructure(Structure):
    """Works through the problem's own methods, one example at a time."""

    def __init__(self, problem: Problem) -> None:
        require_methods(problem)
        super().__init__(problem)

    def check_inputs(self, X: Any) -> InputList:
        return InputList.of(list(X) if isinstance(X, str) else X)

    def columns(self, X: Any) -> list[str] | None:
        # A frame that is one example reaches the problem whole, with its names.
        return None if isinstance(X, list | tuple) else super().columns(X)

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        return {}

    def fitted(self, statistics: Statistics, previous: Self | None) -> Self:
        return type(self)(copy.copy(self.problem))

    def oracle(self, examples: Examples, rescaling: Rescaling) -> Oracle:
        X, Y = examples.X.items, examples.Y
        if fault := audit(self.problem, X, Y, quick_sample(len(Y)).tolist(), QUICK_SCALES, seed=0):
            warn_of_fault(fault)
        each = make_examples(self.problem, X, Y)
        return SearchOracle(PlainSearch(each, rescaling, fault), each[0].gold.features.size, rescaling)

    def audit(self, examples: Examples, scales: list[float], seed: int) -> str | None:
        return audit(self.problem, examples.X.items, examples.Y, range(len(examples.Y)), scales, seed)

    def predict(self, X: InputList, w: Floats) -> list[Any]:
        frozen, outputs = read_only(w), []
        for index, x in enumerate(X):
            with at_example(index):
                outputs.append(self.problem.argmax(x, frozen))
                # A decoder would use weights of another problem, or features with NaN, without a word.
                features = as_vector(self.problem.joint_feature(x, outputs[-1]))
                if features.size != len(w):
                    raise InputError(f"joint_feature has size {features.size}, but the model has {len(w)} weights")
                if not np.isfinite(features.values).all():
                    raise InputError("joint_feature holds NaN or infinity")
        return outputs

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        losses = np.empty(len(Y))
        for index, (y_true, y) in enumerate(zip(Y, predictions, strict=True)):
            with at_example(index):
                losses[index] = self.problem.loss(y_true, y)
        return losses

    def carry_over(self, previous: Self, w: Vector, size: int) -> Vector:
        if size < w.size:
            raise InputError(
                f"joint_feature has size {size}, but the model being continued has {w.size} weights; "
                "keep its features, and add new ones at the end"
            )
        return w._replace(size=size)

    def state(self) -> dict[str, Any]:
        return describe_problem(self.problem)

    def restore(self, state: dict[str, Any], size: int) -> Self:
        if "parts" in state:
            raise InputError(f"the model is for a PartsProblem, {state['class']!r:.60}, and not for a plain Problem")
        warn_if_another_problem(state, self.problem)
        return self


def quick_sample(examples: int) -> Ints:
    """Return the numbers of the examples that the short audit tries."""
    return np.unique(np.linspace(0, examples - 1, _QUICK_EXAMPLES).astype(np.int64))


def warn_of_fault(fault: str) -> None:
    """Warn of what the short audit has found in a decoder."""
    warnings.warn(f"{fault}. No result that rests on it is certified.", stacklevel=3)


def describe_problem(problem: Problem) -> dict[str, Any]:
    """Return the class and the simple parameters of a user's problem, by which its model file knows it again."""
    params = {name: value for name, value in problem.get_params().items() if type(value) in (bool, int, float, str)}
    return {"class": type(problem).__name__, "params": params}


def warn_if_another_problem(state: dict[str, Any], problem: Problem) -> None:
    """Warn if a model is being loaded with another problem than it was trained with."""
    if not describe_problem(problem).items() <= state.items():
        warnings.warn(
            f"the model was trained with {state['class']!r:.60} and parameters {state['params']!r:.200}, "
            f"but is being loaded with {problem!r}",
            stacklevel=2,
        )
