"""Reading the settings that say something of each weight: `prior`, `fixed` and `signs`.

Each is an array that lines up with `coef_`, or a dict whose keys are indices of weights or names of blocks. It is read
into an array with an entry for each weight, or into an empty one if it says nothing.
"""

from collections.abc import Callable, Mapping, Set
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.runtime.arrays import Floats

Blocks = Callable[[Floats], dict[str, Floats]]
"""A function that gives a view of each named block of a weight vector, as a matrix."""

_SIGNS = "only 1 (not negative), -1 (not positive) and 0 (free)"
_MASK = "only True and False; to name weights by their indices, write {index: True}"


def as_signs(given: Any, size: int, name: str, blocks: Blocks = lambda w: {}) -> Floats:
    """Return 1 for each weight that must not be negative, -1 for each that must not be positive, and otherwise 0."""
    return _Reader(name, "sign", _SIGNS, lambda values: np.isin(values, (-1, 0, 1))).read(given, size, blocks)


def as_prior(given: Any, size: int, blocks: Blocks) -> Floats:
    """Return the value that each weight is pulled towards."""
    _refuse_named_series(given, "prior")
    return _Reader("prior", "number", "only finite numbers", np.isfinite).read(given, size, blocks)


def as_fixed(given: Any, size: int, blocks: Blocks) -> NDArray[np.bool]:
    """Return the mask of the fixed weights. The name of a block, or a list of such names, stands for all of it."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple | Set) and all(isinstance(name, str) for name in names):
        given = dict.fromkeys(names, True)
    if isinstance(given, Mapping) and any(isinstance(value, float | np.floating) for value in given.values()):
        raise InputError("fixed takes True or False for a weight; give the value that it is fixed at in prior")
    _refuse_named_series(given, "fixed")
    return _Reader("fixed", "flag", _MASK, lambda values: np.isin(values, (0, 1))).read(given, size, blocks) != 0


def named_by_position(given: Any, size: int, blocks: Blocks) -> NDArray[np.bool]:
    """Return a mask of the weights to which a setting gives a value of their own, and not that of a whole block."""
    if isinstance(given, Mapping):
        given = {key: value for key, value in given.items() if not isinstance(key, str) or np.ndim(value)}
    elif np.shape(given) != (size,) or np.asarray(given).dtype.kind not in "biuf":  # It is None, or names of blocks.
        given = None
    values = as_prior(given, size, blocks)
    return values != 0 if len(values) else np.zeros(size, bool)


def combine_signs(first: Floats, second: Floats) -> Floats:
    """Return the constraints of two arrays of signs together. Raise InputError where they ask for opposite signs."""
    if not len(first) or not len(second):
        return first if len(first) else second
    for index in np.flatnonzero(first * second < 0)[:1]:
        raise InputError(f"signs and the problem's weight_signs() ask for opposite signs of weight {index}")
    return np.sign(first + second)


def in_plain_types(given: Any) -> Any:
    """Return a setting that has been read without fault in the types that a model file can hold."""
    if isinstance(given, Mapping):
        return {key: in_plain_types(value) for key, value in given.items()}
    if isinstance(given, list | tuple | Set):
        return (tuple if isinstance(given, tuple) else list)(map(in_plain_types, given))
    return given if given is None or np.isscalar(given) else np.array(np.asarray(given))


def _refuse_named_series(given: Any, name: str) -> None:
    """Refuse a pandas series whose names would be ignored. `signs` takes one, as it has in every release."""
    keys = given.keys() if hasattr(given, "keys") and not isinstance(given, Mapping) else ()
    if any(isinstance(key, str) for key in keys):
        raise InputError(f"{name} has names, but would be read by position; give its values in coef_'s order")


class _Reader:
    """Reads one setting, whose values are each a `unit`, and must be as `expected` says and `is_valid` tests."""

    def __init__(self, name: str, unit: str, expected: str, is_valid: Callable[[Any], Any]) -> None:
        self._name, self._unit, self._expected, self._is_valid = name, unit, expected, is_valid

    def read(self, given: Any, size: int, blocks: Blocks) -> Floats:
        """Return an entry for each of `size` weights, or none at all if every entry would be zero."""
        if given is None:
            return np.zeros(0)
        if isinstance(given, Mapping):
            values = np.zeros(size)
            for key, value in given.items():
                if isinstance(key, str):
                    self._write_block(blocks(values), key, self._numbers(value))
                else:
                    self._write_weight(values, key, self._numbers(value))
        elif (values := self._numbers(given)).shape != (size,):
            raise InputError(
                f"{self._name} has shape {values.shape}, but there are {size} weights; give one {self._unit} for each, "
                "in the order of coef_, or a dict from the indices of some"
            )
        return values if values.any() else np.zeros(0)

    def _write_weight(self, values: Floats, index: Any, value: Floats) -> None:
        if isinstance(index, bool) or not isinstance(index, Integral) or not -len(values) <= int(index) < len(values):
            raise InputError(f"{self._name} names weight {index!r:.60}, but there are {len(values)} weights")
        if value.ndim:
            raise InputError(f"{self._name} must map each index to one {self._unit}")
        values[int(index)] = value

    def _write_block(self, blocks: dict[str, Floats], name: str, value: Floats) -> None:
        if name not in blocks:
            known = f"the blocks are {list(blocks)!r:.300}" if blocks else "this problem's weights have only indices"
            raise InputError(f"{self._name} names the block {name!r:.60}, but {known}")
        block = blocks[name]
        # The columns may come as several axes of labels, but a transposed matrix must not pass.
        if value.ndim and not (value.size == block.size and (value.ndim == 1 or len(value) == len(block))):
            raise InputError(
                f"{self._name} has shape {value.shape} for the block {name!r:.60}, whose shape is {block.shape}; "
                f"give that shape, or one {self._unit} for the whole block"
            )
        block[:] = value.reshape(block.shape) if value.ndim else value

    def _numbers(self, given: Any) -> Floats:
        try:
            values = np.asarray(given)
        except ValueError:  # The nested lists differ in length.
            values = np.array(None)
        if values.dtype.kind not in "biuf" or not self._is_valid(values).all():
            raise InputError(f"{self._name} must hold {self._expected}")
        return values.astype(np.float64)
