"""The contract between margrave and whoever defines a structure."""

import copy
import inspect
import math
from collections.abc import Iterable, Iterator
from typing import Any, Self

from numpy.typing import ArrayLike

from margrave.errors import InputError
from margrave.runtime.arrays import Floats
from margrave.vectors import as_vector

MAX_OUTPUTS = 100_000


class Problem:
    """A prediction task: a joint feature map Ψ, a loss Δ, and a way to search the outputs.

    Subclass it and write `joint_feature`, `loss`, and either `outputs` or both `argmax` and
    `loss_augmented_argmax`. Inputs `x` and outputs `y` may be any Python objects. No method may change
    its arguments. Constructor arguments that are stored under their own names are the problem's
    parameters, which a grid search can set as `problem__name`.

    >>> import numpy as np
    >>> from margrave import StructuredSVM
    >>> class Largest(Problem):
    ...     '''Pick one row of a matrix.'''
    ...     def outputs(self, x): return range(len(x))
    ...     def joint_feature(self, x, y): return x[y]
    ...     def loss(self, y_true, y): return float(y != y_true)
    >>> X = [np.array([[1.0], [3.0]]), np.array([[5.0], [2.0], [4.0]])]
    >>> StructuredSVM(Largest()).fit(X, [1, 0]).predict([np.array([[7.0], [9.0], [8.0]])])
    [1]
    """

    heuristic: bool = False
    """Set this if an argmax method may miss the maximum. Training then goes on without a certificate."""

    def joint_feature(self, x: Any, y: Any) -> Any:
        """Ψ(x, y): an array, a list or a SciPy sparse vector, of the same size for every x and y."""
        raise self._missing("joint_feature(x, y)")

    def loss(self, y_true: Any, y: Any) -> float:
        """Δ(y_true, y): zero for the same output, and positive for a different one."""
        raise self._missing("loss(y_true, y)")

    def outputs(self, x: Any) -> Iterable[Any]:
        """Every candidate output for x. This alone makes training exact under both rescalings."""
        raise self._missing("outputs(x), nor both argmax(x, w) and loss_augmented_argmax(x, y_true, w)")

    def argmax(self, x: Any, w: Floats) -> Any:
        """The y that maximises ⟨w, Ψ(x, y)⟩. By default it is found among `outputs(x)`."""
        return max(candidates(self, x), key=lambda y: _score(self, x, y, w))

    def loss_augmented_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        """The y that maximises Δ(y_true, y) + ⟨w, Ψ(x, y)⟩. By default it is found among `outputs(x)`."""
        return max(candidates(self, x), key=lambda y: self.loss(y_true, y) + _score(self, x, y, w))

    def slack_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        """Optional: the y that maximises Δ(y_true, y) · (1 + ⟨w, Ψ(x, y) − Ψ(x, y_true)⟩)."""
        raise self._missing("slack_argmax(x, y_true, w)")

    def argmax_per_loss(self, x: Any, y_true: Any, w: Floats) -> Iterable[Any]:
        """Optional: for each value that Δ(y_true, y) can take, the y with that loss and the best score."""
        raise self._missing("argmax_per_loss(x, y_true, w)")

    def complete(self, x: Any, y_true: Any, w: Floats | None) -> Any:
        """Optional, for hidden variables: of the outputs that agree with y_true, the one that maximises ⟨w, Ψ(x, y)⟩.

        Y may then hold partial outputs, which the other methods get as `y_true`. To agree is to have a loss of zero.
        Before there are any weights, w is None, and the answer is a first guess.
        """
        raise self._missing("complete(x, y_true, w)")

    def weight_signs(self) -> ArrayLike | None:
        """Optional: for each weight, 1 if it must not be negative, -1 if it must not be positive, else 0."""
        return None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor arguments that are stored under their own names."""
        names = inspect.signature(type(self).__init__).parameters
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, as scikit-learn's model selection does."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f"{type(self).__name__} has no parameter {name!r}; it has {sorted(known)}")
            setattr(self, name, value)
        return self

    def __sklearn_clone__(self) -> Self:
        # A copy asks nothing of the constructor, and does not duplicate a lexicon or a connection.
        return copy.copy(self)

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self).__init__).parameters
        shown = [
            f"{name}={value!r:.200}"
            for name, value in self.get_params().items()
            if value is not defaults[name].default and not (type(value) is int and value == defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _missing(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {what}")


def defines(problem: Problem, method: str) -> bool:
    """Whether a problem has its own version of one of `Problem`'s methods."""
    return getattr(getattr(problem, method), "__func__", None) is not getattr(Problem, method)


def candidates(problem: Problem, x: Any) -> Iterator[Any]:
    """The problem's `outputs(x)`, refused if there are none or too many."""
    count = 0
    for count, y in enumerate(problem.outputs(x), 1):
        if count > MAX_OUTPUTS:
            raise InputError(
                f"outputs(x) gives more than {MAX_OUTPUTS:,} candidates; write argmax and loss_augmented_argmax instead"
            )
        yield y
    if count == 0:
        raise InputError("outputs(x) gives no candidate")


def _score(problem: Problem, x: Any, y: Any, w: Floats) -> float:
    features = as_vector(problem.joint_feature(x, y))
    if features.size != len(w):
        raise InputError(f"joint_feature has size {features.size}, but there are {len(w)} weights")
    score = features.dot(w)
    if not math.isfinite(score):
        raise InputError(f"joint_feature holds NaN or infinity for the output {y!r:.60}")
    return score
