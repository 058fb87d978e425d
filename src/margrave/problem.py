"""The contract between margrave and whoever writes Ψ, Δ and the search for the best output themselves."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike

from margrave.errors import InputError
from margrave.runtime.arrays import Floats
from margrave.vectors import as_vector

MAX_OUTPUTS = 100_000

Method = TypeVar("Method", bound=Callable[..., Any])

_placeholders: set[Callable[..., Any]] = set()


def placeholder(method: Method) -> Method:
    """Mark a method of a base class that only stands in for one that a problem may write."""
    _placeholders.add(method)
    return method


class Problem:
    """A prediction task: a joint feature map Ψ, a loss Δ, and a way to search the outputs.

    Subclass it and write `joint_feature`, `loss`, and either `outputs` or both `argmax` and
    `loss_augmented_argmax`. Inputs `x` and outputs `y` may be any Python objects. No method may change
    its arguments. Constructor arguments that are stored under their own names are the problem's
    parameters, which a grid search can set as `problem__name`.

    Where Ψ and Δ add up over the parts of an output, a `PartsProblem` is shorter to write and much quicker to train.

    Examples
    --------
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
    """Set this if the problem's decoder may miss the maximum. Training then goes on without a certificate."""

    @placeholder
    def joint_feature(self, x: Any, y: Any) -> Any:
        """Return the joint feature vector Ψ(x, y).

        Parameters
        ----------
        x
            An input.
        y
            An output for it.

        Returns
        -------
        array, list or SciPy sparse vector
            Ψ, which has the same size for every x and y.
        """
        raise self._missing("joint_feature(x, y)")

    @placeholder
    def loss(self, y_true: Any, y: Any) -> float:
        """Return the loss Δ(y_true, y).

        Parameters
        ----------
        y_true, y
            The true output, and another.

        Returns
        -------
        float
            Zero for the same output, and a positive number for a different one.
        """
        raise self._missing("loss(y_true, y)")

    @placeholder
    def outputs(self, x: Any) -> Iterable[Any]:
        """List every candidate output. This alone makes training exact under both rescalings.

        Parameters
        ----------
        x
            An input.

        Returns
        -------
        iterable
            The outputs for x, with the true one among them.
        """
        raise self._missing("outputs(x), nor both argmax(x, w) and loss_augmented_argmax(x, y_true, w)")

    @placeholder
    def argmax(self, x: Any, w: Floats) -> Any:
        """Find the output with the best score. By default it is found among `outputs(x)`.

        Parameters
        ----------
        x
            An input.
        w
            The weights.

        Returns
        -------
        object
            The y that maximises ⟨w, Ψ(x, y)⟩.
        """
        return max(candidates(self, x), key=lambda y: _score(self, x, y, w))

    @placeholder
    def loss_augmented_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        """Find the most violating output under margin rescaling. By default it is found among `outputs(x)`.

        Parameters
        ----------
        x, y_true
            An input, and its true output.
        w
            The weights.

        Returns
        -------
        object
            The y that maximises Δ(y_true, y) + ⟨w, Ψ(x, y)⟩.
        """
        return max(candidates(self, x), key=lambda y: self.loss(y_true, y) + _score(self, x, y, w))

    @placeholder
    def slack_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        """Optional: find the most violating output under slack rescaling.

        Parameters
        ----------
        x, y_true
            An input, and its true output.
        w
            The weights.

        Returns
        -------
        object
            The y that maximises Δ(y_true, y) · (1 + ⟨w, Ψ(x, y) − Ψ(x, y_true)⟩).
        """
        raise self._missing("slack_argmax(x, y_true, w)")

    @placeholder
    def argmax_per_loss(self, x: Any, y_true: Any, w: Floats) -> Iterable[Any]:
        """Optional: find the output with the best score for each value of the loss.

        Parameters
        ----------
        x, y_true
            An input, and its true output.
        w
            The weights.

        Returns
        -------
        iterable
            For each value that Δ(y_true, y) can take, the y with that loss that maximises ⟨w, Ψ(x, y)⟩.
        """
        raise self._missing("argmax_per_loss(x, y_true, w)")

    @placeholder
    def complete(self, x: Any, y_true: Any, w: Floats | None) -> Any:
        """Optional, for hidden (latent) variables: fill in a partial output.

        Y may then hold partial outputs, which the other methods get as `y_true`.

        Parameters
        ----------
        x, y_true
            An input, and what is known of its true output.
        w
            The weights. Before there are any, w is None, and the answer is a first guess.

        Returns
        -------
        object
            Of the outputs that have a loss of zero against y_true, the one that maximises ⟨w, Ψ(x, y)⟩.
        """
        raise self._missing("complete(x, y_true, w)")

    def weight_signs(self) -> ArrayLike | None:
        """Optional: give the signs of the weights that the decoder relies on.

        Returns
        -------
        array or None
            For each weight, 1 if it must not be negative, -1 if it must not be positive, and otherwise 0.
        """
        return None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the problem's parameters, as scikit-learn's model selection expects.

        Parameters
        ----------
        deep
            Has no effect, since a problem's parameters are not searched for parameters of their own.

        Returns
        -------
        dict
            The constructor arguments that are stored under their own names.
        """
        names = inspect.signature(type(self).__init__).parameters
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, as scikit-learn's model selection does.

        Parameters
        ----------
        **params
            New values, by the names that `get_params` gives.

        Returns
        -------
        Problem
            This problem.
        """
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
    """Return whether a problem has a method, and not only the placeholder for it."""
    return getattr(getattr(problem, method), "__func__", None) not in _placeholders


def check_signatures(problem: Problem, base: type[Problem], methods: Iterable[str]) -> None:
    """Refuse a problem whose version of one of a base class's methods takes other arguments."""
    for name in methods:
        arguments = list(inspect.signature(getattr(base, name)).parameters)
        try:
            given = inspect.signature(getattr(problem, name)).bind(*arguments[1:]).arguments
            fits = all(given.get(argument, argument) == argument for argument in {"w", "y_true"} & set(arguments))
        except TypeError:
            fits = False
        except ValueError:  # A compiled function need not show its signature.
            fits = True
        if not fits:
            raise InputError(f"{type(problem).__name__}.{name} must be a method of ({', '.join(arguments)})")


def candidates(problem: Problem, x: Any) -> Iterator[Any]:
    """Yield the problem's `outputs(x)`, and refuse them if there are none or too many."""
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
