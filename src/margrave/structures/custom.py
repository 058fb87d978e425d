"""A user's own problem, made to look like a built-in structure."""

import copy
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from margrave.cuts import Oracle, Rescaling
from margrave.errors import InputError
from margrave.features.labels import as_list
from margrave.features.statistics import Statistics
from margrave.oracles.audit import audit
from margrave.oracles.examples import at_example, make_examples, read_only
from margrave.oracles.plain import PlainOracle
from margrave.oracles.searches import require_methods
from margrave.problem import Problem
from margrave.runtime.arrays import Floats
from margrave.structures.bases.structure import Structure
from margrave.vectors import as_vector

_QUICK_EXAMPLES = 4
_QUICK_SCALES = [0.0, 0.3, 3.0, 30.0]


class Custom(Structure):
    """Works through the problem's plain methods, one example at a time."""

    def __init__(self, problem: Problem) -> None:
        require_methods(problem)
        self._problem = problem

    @property
    def problem(self) -> Problem:
        return self._problem

    def weight_signs(self) -> ArrayLike | None:
        return self._problem.weight_signs()

    def inputs(self, X: Any) -> list[Any]:
        if sparse.issparse(X):
            matrix = X.tocsr()
            return [matrix[row : row + 1] for row in range(matrix.shape[0])]
        return as_list(X, "X")

    def columns(self, X: Any) -> list[str] | None:
        # A frame that is one example reaches the problem whole, with its names.
        return None if isinstance(X, list | tuple) else super().columns(X)

    def statistics(self, inputs: list[Any], Y: list[Any], previous: Self | None) -> Statistics:
        return {}

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        return type(self)(copy.copy(self._problem))

    def oracle(self, inputs: list[Any], Y: list[Any], rescaling: Rescaling) -> Oracle:
        some = np.unique(np.linspace(0, len(Y) - 1, _QUICK_EXAMPLES).astype(int)).tolist()
        fault = audit(self._problem, inputs, Y, some, _QUICK_SCALES, seed=0)
        if fault:
            warnings.warn(f"{fault}. No result that rests on it is certified.", stacklevel=2)
        return PlainOracle(make_examples(self._problem, inputs, Y), rescaling, fault)

    def predict(self, inputs: list[Any], w: Floats) -> list[Any]:
        frozen, outputs = read_only(w), []
        for index, x in enumerate(inputs):
            with at_example(index):
                outputs.append(self._problem.argmax(x, frozen))
                # A decoder would use weights of another problem, or features with NaN, without a word.
                features = as_vector(self._problem.joint_feature(x, outputs[-1]))
                if features.size != len(w):
                    raise InputError(f"joint_feature has size {features.size}, but the model has {len(w)} weights")
                if not np.isfinite(features.values).all():
                    raise InputError("joint_feature holds NaN or infinity")
        return outputs

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        losses = np.empty(len(Y))
        for index, (y_true, y) in enumerate(zip(Y, predictions, strict=True)):
            with at_example(index):
                losses[index] = self._problem.loss(y_true, y)
        return losses

    def carry_over(self, previous: Self, w: Floats, size: int) -> Floats:
        if size < len(w):
            raise InputError(
                f"joint_feature has size {size}, but the model being continued has {len(w)} weights; "
                "keep its features, and add new ones at the end"
            )
        return np.pad(w, (0, size - len(w)))

    def state(self) -> dict[str, Any]:
        simple = (bool, int, float, str)
        params = {name: value for name, value in self._problem.get_params().items() if type(value) in simple}
        return {"class": type(self._problem).__name__, "params": params}

    def restore(self, state: dict[str, Any], size: int) -> None:
        if state != self.state():
            warnings.warn(
                f"the model was trained with {state['class']!r:.60} and parameters {state['params']!r:.200}, "
                f"but is being loaded with {self._problem!r}",
                stacklevel=2,
            )
