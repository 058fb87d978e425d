"""The hinge and the decoder for any problem that lists its parts."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.oracles.rescaling import is_settled
from margrave.parts.given_scores import GivenScores
from margrave.parts.numbering import part_name
from margrave.parts.problem import PartsProblem
from margrave.runtime.arrays import MAX_MAGNITUDE, Floats
from margrave.torch import tensors
from margrave.torch.arrays import no_slopes, warn_cut_short

_STEPS_FOR_A_PART = 100


def parts_hinge(
    problem: PartsProblem, X: Any, scores: Any, Y: Any, *, rescaling: Rescaling = "margin", reduction: str = "mean"
) -> Tensor:
    """Return the structured hinge loss of some examples of a problem, from a network's scores for their parts.

    The problem gives the outputs and the loss Δ. The features that its `parts` declares are not used.

    Parameters
    ----------
    problem
        A `PartsProblem` of your own, or a `Matching`, an `IntegerProgram` or a `Spans` with its labels named.
    X
        The inputs, as `StructuredSVM.fit` takes them.
    scores
        For each input, a dict from the name of a kind of part to a tensor of finite scores in that kind's shape. A kind
        that is left out scores 0. If there is one kind only, the tensor may stand for the dict, and one tensor with a
        first axis for the inputs may stand for the list.
    Y
        The true outputs, as `StructuredSVM.fit` takes them.
    rescaling
        "margin" or "slack".
    reduction
        "mean" or "sum" over the examples, or "none" for a value each.

    Returns
    -------
    Tensor
        The loss, on the device of the scores, in float32 or, for scores in float64, in that. It is a scalar, or has
        shape (inputs,) if `reduction` is "none".
    """
    tensors.check_options(rescaling, reduction)
    if Y is None:
        raise InputError("Y is None; expected the true outputs")
    return tensors.reduced(_hinges(problem, X, scores, Y, rescaling), reduction)


def parts_decode(problem: PartsProblem, X: Any, scores: Any) -> list[Any]:
    """Return the output with the best score for each input of a problem, from a network's scores for the parts.

    Parameters
    ----------
    problem, X, scores
        As for `parts_hinge`.

    Returns
    -------
    list
        The outputs, as the problem's `from_parts` makes them.
    """
    return _decode(problem, X, scores)


@tensors.not_traced
def _hinges(problem: PartsProblem, X: Any, scores: Any, Y: Any, rescaling: Rescaling) -> Tensor:
    def search(values: Floats) -> list[Any]:
        cuts = given.cuts(values, rescaling)
        size = np.abs(values).max(initial=0.0)
        if not all(is_settled(value + size, bound + size, 1.0) for value, bound in zip(*cuts[-2:], strict=True)):
            warn_cut_short()
        counts = np.diff(cuts.starts)
        slopes, used = no_slopes(len(counts), counts.max()), np.arange(counts.max()) < counts[:, None]
        slopes.places[used], slopes.amounts[used] = cuts.references, -cuts.coefficients[: cuts.starts[-1]]
        return [cuts.values, *slopes]

    joined = _joined(given := GivenScores(problem, X, Y), scores)
    hinges, *slopes = tensors.like(joined, *_searched(given, joined, search))
    return hinges + tensors.change(joined, *slopes)


@tensors.not_traced
def _decode(problem: PartsProblem, X: Any, scores: Any) -> list[Any]:
    given = GivenScores(problem, X, None)
    return _searched(given, _joined(given, scores), given.predict)


def _searched(given: GivenScores, joined: Tensor, search: Callable[[Floats], list[Any]]) -> list[Any]:
    """Check the values of the scores, and return what a search makes of them."""
    results = []

    def run(values: Floats) -> None:
        for place in np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))[:1].tolist():
            raise InputError(
                f"{_name(given, place)} is {values[place]:g}; expected a finite score up to {MAX_MAGNITUDE:g} in size, "
                "so to forbid a part, leave it out of the problem's outputs"
            )
        with tensors.search_threads(len(values) * _STEPS_FOR_A_PART):
            results.extend(search(values))

    _Reader.apply(joined.detach(), run)
    return results


class _Reader(torch.autograd.Function):
    """Hands a tensor's values to a Python function. Within `torch.func.grad`, they can be read in no other place.

    A problem is Python code on inputs of any type, which a custom operator cannot take.
    """

    @staticmethod
    def forward(scores: Tensor, read: Callable[[Floats], None]) -> Tensor:
        read(tensors.as_array(scores))
        return scores.new_empty(0)

    @staticmethod
    def setup_context(*_: Any, **__: Any) -> None:
        """Keep nothing, as the scores are detached."""


def _joined(given: GivenScores, scores: Any) -> Tensor:
    """Check the form of the scores, and return them as the one vector that `GivenScores` takes."""
    if isinstance(scores, Mapping) or not np.iterable(scores):
        raise InputError(f"scores is a {type(scores).__name__}; expected a list with the scores of each input")
    if len(each := list(scores)) != given.count:
        raise InputError(f"X has {given.count} examples, but scores has {len(each)}")
    each = [_checked(given, index, own) for index, own in enumerate(each)]
    tensor = next((tensor for own in each for tensor in own.values()), torch.zeros(0))
    pieces = [
        own[kind].reshape(-1) if kind in own else tensor.new_zeros(math.prod(shape))
        for kind, shapes in given.shapes.items()
        for own, shape in zip(each, shapes, strict=True)
    ]
    return torch.cat([tensor.new_zeros(0), *pieces])


def _checked(given: GivenScores, index: int, scores: Any) -> Mapping[str, Tensor]:
    kinds = list(given.shapes)
    own = scores if isinstance(scores, Mapping) else {kinds[0]: scores} if len(kinds) == 1 else {}
    if not own or own.keys() - kinds:
        found = list(own) if own else f"a {type(scores).__name__}"
        raise InputError(f"scores[{index}] must be a dict with some of the kinds {kinds!r:.200}, not {found!s:.200}")
    for kind, tensor in own.items():
        name, shape = f"scores[{index}][{kind!r:.60}]", given.shapes[kind][index]
        tensors.check_scores(tensor, name, f"that of these parts, {shape}", len(shape))
        if tensor.shape != shape:
            raise InputError(f"{name} has shape {tuple(tensor.shape)}; expected that of these parts, {shape}")
    return own


def _name(given: GivenScores, place: int) -> str:
    """Return the name of one entry of the joined scores, for a message."""
    each = [(index, kind, shape) for kind, shapes in given.shapes.items() for index, shape in enumerate(shapes)]
    ends = np.cumsum([0, *(math.prod(shape) for *_, shape in each)])
    index, kind, shape = each[at := ends.searchsorted(place, "right") - 1]
    return f"example {index}: the score of {part_name(kind, tuple(np.unravel_index(place - ends[at], shape)))}"
