"""Between the indices by which users name parts, and the parts' numbers.

The parts of an input are numbered kind after kind, and row by row within the array of each kind.
"""

import math
from collections.abc import Mapping, Set
from itertools import accumulate
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints

Shape = tuple[int, ...]

_NO_PARTS, _FLOAT = np.zeros(0, np.int64), np.dtype(np.float64)


class Numbering:
    """The numbers of the parts of an input whose kinds have these shapes. Inputs of one shape share an instance."""

    def __init__(self, shapes: dict[str, Shape]) -> None:
        self.shapes = shapes
        *firsts, self.size = accumulate(map(math.prod, shapes.values()), initial=0)
        self.firsts = dict(zip(shapes, firsts, strict=True))
        self._runs = [
            (kind, first, first + math.prod(shapes[kind]), shapes[kind]) for kind, first in self.firsts.items()
        ]

    def arrays(self, values: Floats, start: int = 0) -> dict[str, Floats]:
        """Return a view for each kind, in its shape, of a contiguous array with the parts' values from `start` on."""
        return {kind: np.ndarray(shape, _FLOAT, values, 8 * (start + first)) for kind, first, _, shape in self._runs}

    def numbers(self, given: Any, method: str, every_kind: bool = True) -> Ints:
        """Check the parts that a method returned, and return their numbers in ascending order."""
        if type(given) is not dict or given.keys() != self.shapes.keys():
            self._check_kinds(given, method, every_kind)
        each = [self.firsts[kind] + flat_places(given[kind], self.shapes[kind], kind, method) for kind in given]
        return np.sort(np.concatenate([_NO_PARTS, *each]))

    def indices(self, numbers: Ints) -> dict[str, Any]:
        """Return parts as users get them: for each kind, an array of indices for each axis, in ascending order."""
        numbers, parts = np.sort(numbers), dict[str, Any]()
        for kind, first, end, shape in self._runs:
            places = numbers[numbers.searchsorted(first) : numbers.searchsorted(end)] - first
            if len(shape) > 1:
                parts[kind] = np.unravel_index(places, shape) if len(places) else (places,) * len(shape)
            else:
                parts[kind] = places
        return parts

    def locate(self, number: int) -> tuple[str, tuple[int, ...]]:
        """Return the kind of a part, and its index along each axis."""
        kind, first, _, shape = next(run for run in self._runs if number < run[2])
        return kind, tuple(map(int, np.unravel_index(number - first, shape)))

    def name(self, number: int) -> str:
        """Return the name of a part, for a message."""
        return part_name(*self.locate(number))

    def _check_kinds(self, given: Any, method: str, every_kind: bool) -> None:
        expected = f"a dict with the indices of the parts of each kind, {list(self.shapes)!r:.200}"
        if not isinstance(given, Mapping):
            raise InputError(f"{method} returned {given!r:.60}; expected {expected}")
        for kind in sorted(given.keys() - self.shapes.keys(), key=repr)[:1]:
            raise InputError(f"{method} names the kind {kind!r:.60}, which parts(x) lacks; expected {expected}")
        for kind in [kind for kind in self.shapes if every_kind and kind not in given][:1]:
            raise InputError(f"{method} leaves out the kind {kind!r:.60}; if the output has no such part, give []")


def part_name(kind: str, indices: tuple[int, ...]) -> str:
    """Return a part as a user would index it."""
    return f"{kind}[{', '.join(map(str, indices))}]"


def flat_places(index: Any, shape: Shape, kind: str, method: str) -> Ints:
    """Return the places, counted row by row, of the parts that an index names within the array of one kind."""
    return checked_places(_axes(index, shape, kind, method), shape, kind, method).ravel()


def checked_places(axes: tuple[Any, ...], shape: Shape, kind: str, method: str) -> Ints:
    """Return the places of some parts, in the shape that their indices along each axis broadcast to."""
    try:
        given = [np.asarray(axis) for axis in axes]
        if all(axis.dtype.kind == "i" for axis in given):
            return np.asarray(np.ravel_multi_index(given, shape))
    except (TypeError, ValueError):
        pass  # The slower way below explains the fault, and takes empty lists and unsigned integers.
    about = f"{method} gives indices for the kind {kind!r:.60}, whose parts have the shape {shape}"
    if len(axes) != len(shape):
        raise InputError(f"{about}, but has {len(axes)} for each part; give a tuple with an array for each axis")
    try:
        arrays = np.broadcast_arrays(*axes)
    except ValueError:
        raise InputError(f"{about}, but they do not make arrays of one length: {axes!r:.100}") from None
    if not arrays[0].size:
        return np.zeros(arrays[0].shape, np.int64)
    if any(array.dtype == np.bool for array in arrays):
        raise InputError(f"{about}, but they are booleans; a mask must have that shape, and an edge takes none")
    if any(array.dtype.kind not in "iu" for array in arrays):
        raise InputError(f"{about}, but they are not whole numbers: {axes!r:.100}")
    outside = np.any([(array < 0) | (array >= length) for array, length in zip(arrays, shape, strict=True)], axis=0)
    if outside.any():
        part = ", ".join(str(array.flat[outside.argmax()]) for array in arrays)
        raise InputError(f"{about}, but {kind:.60}[{part}] is out of range")
    return np.asarray(np.ravel_multi_index([array.astype(np.int64) for array in arrays], shape))


def _axes(index: Any, shape: Shape, kind: str, method: str) -> tuple[Any, ...]:
    """Return an index as a tuple with the indices along each axis."""
    if index is Ellipsis:
        return tuple(np.indices(shape, sparse=True))
    if isinstance(index, tuple) and len(shape) > 1 and index:
        return index
    try:
        array = np.asarray(sorted(index) if isinstance(index, Set) else index)
    except (ValueError, TypeError):
        raise InputError(f"{method} gives {index!r:.60} for the kind {kind!r:.60}; expected indices") from None
    if array.dtype == np.bool and array.shape == shape:
        return array.nonzero()
    if len(shape) == 1 and array.ndim == 2 and array.size and min(array.shape[isinstance(index, list | Set) :]) > 1:
        raise InputError(
            f"{method} gives {index!r:.60} for the kind {kind!r:.60}, whose parts have only one axis, of length "
            f"{shape[0]}; name each part by one number, or give its features in a list of lists of rows"
        )
    if len(shape) == 1 or not array.size:
        return (array,) * len(shape)
    return tuple(array.T) if array.ndim == 2 else (array,)
