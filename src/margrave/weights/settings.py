"""Reading the settings that say something of each weight: `prior`, `fixed` and `signs`.

Each is an array that lines up with `coef_`, dense or sparse, or a dict whose keys are indices of weights or names of
blocks. It is read into `Runs`.
"""

import math
from collections.abc import Callable, Mapping, Set
from numbers import Integral
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.lazy_scipy import sparse
from margrave.vectors import as_vector
from margrave.weights.runs import Runs, all_edges, overlaid, runs_of_array, runs_of_vector

Blocks = Mapping[str, tuple[int, tuple[int, int]]]
"""The index of the first weight of each named block, and the block's shape."""

_SIGNS = "only 1 (not negative), -1 (not positive) and 0 (free)"
_MASK = "only True and False; to name weights by their indices, write {index: True}"


def as_signs(given: Any, size: int, name: str, blocks: Blocks) -> Runs:
    """Return 1 for each weight that must not be negative, -1 for each that must not be positive, and otherwise 0."""
    return _Reader(name, "sign", _SIGNS, lambda values: np.isin(values, (-1, 0, 1))).read(given, size, blocks)


def as_prior(given: Any, size: int, blocks: Blocks) -> Runs:
    """Return the value that each weight is pulled towards."""
    _refuse_named_series(given, "prior")
    return _Reader("prior", "number", "only finite numbers", np.isfinite).read(given, size, blocks)


def as_fixed(given: Any, size: int, blocks: Blocks) -> Runs:
    """Return 1 for each fixed weight. The name of a block, or a list of such names, stands for all of it."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple | Set) and all(isinstance(name, str) for name in names):
        given = dict.fromkeys(names, True)
    if isinstance(given, Mapping) and any(isinstance(value, float | np.floating) for value in given.values()):
        raise InputError("fixed takes True or False for a weight; give the value that it is fixed at in prior")
    _refuse_named_series(given, "fixed")
    return _Reader("fixed", "flag", _MASK, lambda values: np.isin(values, (0, 1))).read(given, size, blocks)


def named_by_position(given: Any, size: int, blocks: Blocks) -> Ints:
    """Return the weights to which a setting gives a value of their own, and not that of a whole block."""
    if isinstance(given, Mapping):
        given = {key: value for key, value in given.items() if not isinstance(key, str) or np.ndim(value)}
    elif np.shape(given) != (size,) or not (sparse.issparse(given) or np.asarray(given).dtype.kind in "biuf"):
        given = None  # It is None, or names of blocks.
    return as_prior(given, size, blocks).vector(size).indices.astype(np.int64)


def combine_signs(first: Runs, second: Runs) -> Runs:
    """Return two sets of constraints on signs together. Raise InputError where they ask for opposite signs."""
    edges = all_edges(first, second)
    for index in edges[first.at(edges) * second.at(edges) < 0][:1]:
        raise InputError(f"signs and the problem's weight_signs() ask for opposite signs of weight {index}")
    return Runs(edges, np.sign(first.at(edges) + second.at(edges))[:-1])


def in_plain_types(given: Any) -> Any:
    """Return a setting that has been read without fault in the types that a model file can hold."""
    if isinstance(given, Mapping):
        return {key: in_plain_types(value) for key, value in given.items()}
    if isinstance(given, list | tuple | Set):
        return (tuple if isinstance(given, tuple) else list)(map(in_plain_types, given))
    if sparse.issparse(given):
        return sparse.csr_array(given, copy=True)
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

    def read(self, given: Any, size: int, blocks: Blocks) -> Runs:
        """Return the value of each of `size` weights."""
        if given is None:
            return Runs()
        if isinstance(given, Mapping):
            return overlaid(
                [
                    self._block(blocks, key, value) if isinstance(key, str) else self._weight(size, key, value)
                    for key, value in given.items()
                ]
            )
        values = given if sparse.issparse(given) else self._numbers(given)
        if values.shape != (size,):
            raise InputError(
                f"{self._name} has shape {values.shape}, but there are {size} weights; give one {self._unit} for each, "
                "in the order of coef_, or a dict from the indices of some"
            )
        if not sparse.issparse(values):
            return runs_of_array(values)
        (values := sparse.csr_array(values, copy=True)).sum_duplicates()
        self._numbers(values.data)
        return runs_of_vector(as_vector(values))

    def _weight(self, size: int, index: Any, given: Any) -> Runs:
        value = self._numbers(given)
        if isinstance(index, bool) or not isinstance(index, Integral) or not -size <= int(index) < size:
            raise InputError(f"{self._name} names weight {index!r:.60}, but there are {size} weights")
        if value.ndim:
            raise InputError(f"{self._name} must map each index to one {self._unit}")
        return Runs(int(index) % size + np.arange(2), value.ravel())

    def _block(self, blocks: Blocks, name: str, given: Any) -> Runs:
        value = self._numbers(given)
        if name not in blocks:
            known = f"the blocks are {list(blocks)!r:.300}" if blocks else "this problem's weights have only indices"
            raise InputError(f"{self._name} names the block {name!r:.60}, but {known}")
        start, shape = blocks[name]
        if not value.ndim:
            return Runs(np.array([start, start + math.prod(shape)]), value.ravel())
        # The columns may come as several axes of labels, but a transposed matrix must not pass.
        if not (value.size == math.prod(shape) and (value.ndim == 1 or len(value) == shape[0])):
            raise InputError(
                f"{self._name} has shape {value.shape} for the block {name!r:.60}, whose shape is {shape}; "
                f"give that shape, or one {self._unit} for the whole block"
            )
        return runs_of_array(value.ravel(), start)

    def _numbers(self, given: Any) -> Floats:
        try:
            values = np.asarray(given)
        except ValueError:  # The nested lists differ in length.
            values = np.array(None)
        if values.dtype.kind not in "biuf" or not self._is_valid(values).all():
            raise InputError(f"{self._name} must hold {self._expected}")
        return values.astype(np.float64)
