"""Sign constraints on weights: 1 for "not negative", -1 for "not positive", 0 for free. Empty means none."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.runtime.arrays import Floats


def as_signs(given: Any, size: int, name: str) -> Floats:
    """Check signs given as None, as an array with one for each weight, or as {index: sign}, and return an array."""
    if given is None:
        return np.zeros(0)
    if isinstance(given, Mapping):
        for index in given:
            if isinstance(index, bool) or not isinstance(index, Integral) or not -size <= int(index) < size:
                raise InputError(f"{name} names weight {index!r}, but there are {size} weights")
        signs, values = np.zeros(size), _values(list(given.values()), name)
        if values.ndim != 1:
            raise InputError(f"{name} must map each index to one sign")
        signs[list(given)] = values
        return signs
    signs = _values(given, name)
    if signs.shape != (size,):
        raise InputError(f"{name} has shape {signs.shape}, but there are {size} weights; give one sign for each")
    return signs


def combine_signs(first: Floats, second: Floats) -> Floats:
    """Return the constraints of two arrays of signs together. Raise InputError where they ask for opposite signs."""
    if not len(first) or not len(second):
        return first if len(first) else second
    for index in np.flatnonzero(first * second < 0)[:1]:
        raise InputError(f"signs and the problem's weight_signs() ask for opposite signs of weight {index}")
    return np.sign(first + second)


def _values(given: Any, name: str) -> Floats:
    try:
        values = np.asarray(given)
    except ValueError:  # The nested lists differ in length.
        values = np.array(None)
    if values.dtype.kind not in "biuf" or not np.isin(values, (-1, 0, 1)).all():
        raise InputError(f"{name} must hold only 1 (not negative), -1 (not positive) and 0 (free)")
    return values.astype(np.float64)


def clip(w: Floats, signs: Floats) -> Floats:
    """Return the weights nearest to `w` that have the allowed signs. Without constraints, return `w` itself."""
    return np.where(w * signs < 0, 0.0, w) if len(signs) else w
