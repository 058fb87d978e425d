"""What the searches of a batch share. They work on NumPy arrays, and this module knows nothing of tensors."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.runtime.arrays import MAX_MAGNITUDE, Floats, Ints

PADDING = -1

Mask = NDArray[np.bool]


class Slopes(NamedTuple):
    """The gradient of each example's hinge with respect to a table of scores.

    Row i has its derivative `amounts[i, j]` at `places[i, j]` of the flattened table. Amounts of 0 fill the rows up.
    """

    places: Ints
    amounts: Floats


def no_slopes(examples: int, width: int) -> Slopes:
    """Return gradients of zero, with space for so many entries for each example."""
    return Slopes(np.zeros((examples, width), np.int64), np.zeros((examples, width)))


def checked(scores: Floats, place: str) -> Floats:
    """Check scores without padding, and return a copy. A score too low to add up becomes −∞, which forbids its part."""
    if not scores.max(initial=0.0) <= MAX_MAGNITUDE:
        raise InputError(f"{place} holds {scores.max():g}; a score must be −inf or a number up to {MAX_MAGNITUDE:g}")
    return np.ascontiguousarray(np.where(scores < -MAX_MAGNITUDE, -np.inf, scores))


def within(lengths: Ints, longest: int) -> Mask:
    """Check the lengths of some examples, and mark the places that are not padding."""
    for index in np.flatnonzero((lengths < 0) | (lengths > longest))[:1]:
        raise InputError(f"lengths[{index}] is {lengths[index]}; expected 0 to {longest}")
    return np.arange(longest) < lengths[:, None]


def checked_choices(given: Ints, name: str, kept: Mask, choices: int, otherwise: str) -> Ints:
    """Check the true choice at each place that is kept, and return them with `PADDING` at the other places."""
    if (is_bad := kept & ((given < 0) | (given >= choices))).any():
        index, at = np.argwhere(is_bad)[0]
        raise InputError(f"{name}[{index}, {at}] is {given[index, at]}; expected 0 to {choices - 1}, or {otherwise}")
    return np.where(kept, given, PADDING)


def warn_cut_short() -> None:
    """Warn that a search has run out of its budget, so that the loss may be too low."""
    message = "an example is too long for an exact search, so its loss is that of the most violating output found"
    warnings.warn(message, stacklevel=1)
