"""`PartsProblem`, the contract of a structure whose outputs are made of parts."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from margrave.errors import InputError
from margrave.oracles.rescaling import MARGIN, SLACK
from margrave.parts.declaration import Parts
from margrave.parts.hypergraph import Hypergraph
from margrave.parts.listed import DECODERS, ListedStructure
from margrave.problem import Problem, check_signatures, defines, placeholder
from margrave.runtime.arrays import Floats

_SUPPLIED = ("joint_feature", "loss", "argmax", "loss_augmented_argmax", "slack_argmax", "argmax_per_loss", "complete")
_WRITTEN = ("parts", "to_parts", "from_parts", *DECODERS, "violated_constraints", "hidden_parts", "count_loss")


class PartsProblem(Problem):
    """A prediction task whose outputs are sets of parts, so that Ψ and Δ add up over the parts.

    Subclass it and write `parts`, `to_parts`, `from_parts`, and one of `decode`, `hypergraph` and `constraints`. The
    library supplies Ψ, Δ, the searches for both rescalings, the k best outputs and max-marginals, and keeps string
    features in the model file. The parts that have a cost must identify an output, apart from any that `hidden_parts`
    names.

    A set of parts is a dict with an entry for every kind. For a kind with one axis, the entry is an array or a list of
    indices. For a kind with several, it is a tuple with the indices along each axis, as NumPy takes them, or a list
    with a tuple for each part. A boolean array in the shape of the kind does too.

    Examples
    --------
    >>> from margrave import Parts, StructuredSVM
    >>> class Pair(PartsProblem):
    ...     '''Pick two of some words.'''
    ...     def parts(self, x): return {"word": Parts([[word] for word in x])}
    ...     def to_parts(self, x, y): return {"word": y}
    ...     def from_parts(self, x, parts): return parts["word"].tolist()
    ...     def decode(self, x, scores): return {"word": scores["word"].argsort()[-2:]}
    >>> svm = StructuredSVM(Pair(), rescaling="slack").fit([["an", "owl", "in", "flight"]], [[1, 3]])
    >>> svm.predict([["flight", "of", "an", "owl"]]), svm.report_.certified
    ([[0, 3]], True)
    """

    nearest_feasible: bool = False
    """Set this if the decoder cannot give some true outputs. Training then aims at the outputs with the least loss."""

    solve_time_limit: float | None = None
    """With `constraints`, the most seconds for one search of one example. Its bound then enters the duality gap."""

    @placeholder
    def parts(self, x: Any) -> Mapping[str, Parts]:
        """Declare the parts that an output for x may have. This is asked once for each example.

        Parameters
        ----------
        x
            An input.

        Returns
        -------
        dict
            A `Parts` for each kind of part, by a name of your choice. Every input must have the same kinds, in the
            same order.
        """
        raise self._missing("parts(x)")

    @placeholder
    def to_parts(self, x: Any, y: Any) -> Mapping[str, Any]:
        """Return the parts that an output is made of.

        Parameters
        ----------
        x
            An input.
        y
            An output for it.

        Returns
        -------
        dict
            The indices of the output's parts, for every kind. A part that occurs twice is named twice.
        """
        raise self._missing("to_parts(x, y)")

    @placeholder
    def from_parts(self, x: Any, parts: dict[str, Any]) -> Any:
        """Return the output that is made of some parts. This is the inverse of `to_parts`.

        Parameters
        ----------
        x
            An input.
        parts
            For each kind, the indices of its parts in ascending order: an array or, if the kind has several axes, a
            tuple with an array for each.

        Returns
        -------
        object
            The output, as `predict` is to give it.
        """
        raise self._missing("from_parts(x, parts)")

    @placeholder
    def decode(self, x: Any, scores: dict[str, Floats]) -> Mapping[str, Any]:
        """Return the parts of the output whose scores have the largest sum.

        The library adds the loss to the scores, and forces parts in or out by giving them very high or low ones. So
        the decoder must find the best output for any finite scores of the parts that have a cost.

        Parameters
        ----------
        x
            An input.
        scores
            For each kind, an array in its shape with the score of each part. The decoder may overwrite the arrays.

        Returns
        -------
        dict
            The indices of the best output's parts, as `to_parts` gives them.
        """
        raise self._missing("decode(x, scores)")

    @placeholder
    def hypergraph(self, x: Any) -> Hypergraph:
        """Describe the outputs for x as a dynamic program, in place of `decode`. This is asked once for each example.

        Parameters
        ----------
        x
            An input.

        Returns
        -------
        Hypergraph
            A hypergraph whose derivations are the outputs, and whose edges carry their parts.
        """
        raise self._missing("hypergraph(x)")

    @placeholder
    def constraints(self, x: Any) -> Any:
        """Describe the outputs for x as an integer program, in place of `decode`. This is asked once for each example.

        Every part is a variable that is 0 or 1. The columns of the constraints are the parts, kind after kind in the
        order of `parts(x)`, and within a kind as `numpy.ravel` orders its array.

        Parameters
        ----------
        x
            An input.

        Returns
        -------
        scipy.optimize.LinearConstraint, a list of them, or None
            The constraints that an output satisfies. Their matrices may be dense or sparse.
        """
        raise self._missing("constraints(x)")

    @placeholder
    def violated_constraints(self, x: Any, values: dict[str, Floats]) -> Any:
        """Optional, with `constraints`: give further constraints only when a solution breaks them.

        This suits constraints that are too many to list, such as transitivity. Every row must hold for every output.
        Rows that the values do not break are ignored. With `n_jobs`, several threads call this, on different inputs.

        Parameters
        ----------
        x
            An input.
        values
            For each kind, an array in its shape with the value of each part, from 0 to 1. If all are whole and they are
            no output, you must return a row that they break. For fractional values that is optional, but much quicker.

        Returns
        -------
        scipy.optimize.LinearConstraint, a list of them, or None
            The rows to add, with the columns that `constraints` has.
        """
        raise self._missing("violated_constraints(x, values)")

    @placeholder
    def hidden_parts(self, x: Any, y: Any) -> Mapping[str, Any] | None:
        """Optional, for latent variables: name the parts of which y does not say whether the output has them.

        Hidden parts add nothing to the loss. If an output has any, training completes it with the best parts that agree
        with its known ones, and `to_parts` need give only the known parts that have a cost.

        Parameters
        ----------
        x
            An input.
        y
            An output for it, which may be partial.

        Returns
        -------
        dict or None
            The indices of the hidden parts of any kinds, where `...` stands for all the parts of a kind.
        """
        raise self._missing("hidden_parts(x, y)")

    @placeholder
    def count_loss(self, missed: Any, false: Any, true: int) -> Any:
        """Optional, with `hypergraph`: give Δ as a function of the numbers of mistakes, in place of their sum.

        Every part must have a cost of 1, or of 0 if it does not count, and no other `miss_cost`. For 1 − F1, return
        `(missed + false) / (2 * true - missed + false)`.

        Parameters
        ----------
        missed, false
            Arrays of the numbers of true parts that an output lacks, and of false parts that it has.
        true
            The number of true parts.

        Returns
        -------
        numpy.ndarray
            The loss for each pair of numbers. It is zero where both are, and never negative.
        """
        raise self._missing("count_loss(missed, false, true)")

    def joint_feature(self, x: Any, y: Any) -> Any:
        return structure_of(self).joint_feature(x, y)

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        """Return Δ(y_true, y): the costs of the missed parts and of the false ones.

        Parameters
        ----------
        y_true, y
            The true output, and another.
        x
            Their input, which the parts and their costs depend on. A built-in structure does not need it.

        Returns
        -------
        float
            The loss.
        """
        if x is None:
            raise InputError(f"the loss of {type(self).__name__} depends on the input; call loss(y_true, y, x=x)")
        return structure_of(self).loss(x, y_true, y)

    def argmax(self, x: Any, w: Floats) -> Any:
        return structure_of(self).argmax(x, w)

    def loss_augmented_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        return structure_of(self).most_violating(x, y_true, w, MARGIN)

    def slack_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        return structure_of(self).most_violating(x, y_true, w, SLACK)

    def complete(self, x: Any, y_true: Any, w: Floats | None) -> Any:
        return structure_of(self).complete(x, y_true, w)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if fitted := vars(self).get("_fitted_structure"):
            vars(twin)["_fitted_structure"] = own = copy.copy(fitted)
            own.problem = twin
        return twin

    def __sklearn_clone__(self) -> Self:
        twin = copy.copy(self)
        vars(twin).pop("_fitted_structure", None)
        return twin

    def _new_structure(self) -> Any:
        """Return the unfitted structure of this problem, once its methods are found to keep the contract."""
        name, decoders = type(self).__name__, [each for each in DECODERS if defines(self, each)]
        missing = [each for each in _WRITTEN[:3] if not defines(self, each)]
        if missing := missing + ["decode, hypergraph or constraints"] * (not decoders):
            raise InputError(f"{name} must define {', '.join(missing)}")
        if len(decoders) > 1:
            raise InputError(f"{name} defines both {decoders[0]} and {decoders[1]}; keep one")
        if (defines(self, "violated_constraints") or self.solve_time_limit is not None) and decoders != ["constraints"]:
            raise InputError(f"{name} has violated_constraints or a solve_time_limit, which only go with constraints")
        if defines(self, "count_loss") and decoders != ["hypergraph"]:
            raise InputError(f"{name} defines count_loss, which only a hypergraph can be searched under")
        for method in [each for each in _SUPPLIED if getattr(type(self), each) is not getattr(PartsProblem, each)][:1]:
            raise InputError(
                f"{name} defines {method}, which training would ignore, as it follows from the parts and their costs; "
                "to write it yourself, extend Problem instead"
            )
        check_signatures(self, PartsProblem, _WRITTEN)
        return ListedStructure(self)


def structure_of(problem: PartsProblem) -> Any:
    """Return the structure behind a problem: the fitted one if it has been fitted, and otherwise a new one."""
    return vars(problem).get("_fitted_structure") or problem._new_structure()
