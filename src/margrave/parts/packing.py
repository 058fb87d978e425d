"""A decoder's answers as bytes, so that compiled code can turn a whole round of them into part numbers.

NumPy takes longer to check and flatten one answer than a compiled decoder takes to find it. So arrays of indices are
only copied here, axis by axis, and `unpack` checks them.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from margrave.parts.numbering import Numbering
from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled
from margrave.sparse_vectors import SparseVectors, put, sort_entries

_INT64 = np.dtype(np.int64)
_MORE_AXES, _ENDS_KIND, _ENDS_ANSWER = range(3)


class Packer:
    """Collects answers. With `careful`, it checks each at once, and explains any fault."""

    def __init__(self, careful: bool) -> None:
        self._careful, self._indices, self._axes = careful, list[bytes](), list[bytes]()

    def add(self, given: Any, numbering: Numbering) -> None:
        """Copy what `decode` returned."""
        counts, axes, flat_axis = _describe_axes(numbering)
        if type(given) is dict and len(given) == len(counts) and not self._careful:
            packed = []
            for kind, count in counts:
                index = given.get(kind)
                for axis in (index,) if count == 1 else index if type(index) is tuple and len(index) == count else ():
                    if type(axis) is np.ndarray and axis.dtype is _INT64 and axis.ndim == 1:
                        packed.append(axis.tobytes())
            if 3 * 8 * len(packed) == len(axes):
                self._indices += packed
                self._axes.append(axes)
                return
        self._indices.append(numbering.numbers(given, "decode").tobytes())
        self._axes.append(flat_axis)

    def arrays(self) -> tuple[Ints, Ints, Ints]:
        """Return the first three arguments of `unpack`."""
        lengths = np.fromiter(map(len, self._indices), np.int64, len(self._indices)) // 8
        indices, axes = (np.frombuffer(bytearray().join(each), np.int64) for each in (self._indices, self._axes))
        return indices, lengths, axes.reshape(-1, 3)


@lru_cache(1024)
def _describe_axes(numbering: Numbering) -> tuple[list[tuple[str, int]], bytes, bytes]:
    """Return the number of axes of each kind, the rows of `axes` for them, and the row for plain part numbers."""
    rows = [
        [length, numbering.firsts[kind], _ENDS_KIND if axis == len(shape) else _MORE_AXES]
        for kind, shape in numbering.shapes.items()
        for axis, length in enumerate(shape, 1)
    ]
    rows[-1][2] = _ENDS_ANSWER
    axes, flat_axis = (np.array(each, np.int64).tobytes() for each in (rows, [numbering.size, 0, _ENDS_ANSWER]))
    return [(kind, len(shape)) for kind, shape in numbering.shapes.items()], axes, flat_axis


@compiled
def unpack(indices: Ints, lengths: Ints, axes: Ints, answers: SparseVectors, count: int) -> bool:
    """Add answers after the first `count`, with their parts in ascending order, and return whether all are sound.

    The indices along each axis lie end to end, with these `lengths`. A row of `axes` has the size of that axis, the
    first part of its kind, and what it ends.
    """
    end, source, is_first = answers.starts[count], 0, True
    for axis, length in enumerate(lengths):
        size, first_part, ends = axes[axis, 0], axes[axis, 1], axes[axis, 2]
        if not is_first and length != lengths[axis - 1]:
            return False
        for at in range(length):
            if not 0 <= indices[source + at] < size:
                return False
            place = indices[source + at] + (0 if is_first else answers.indices[end + at] * size)
            put(answers, end + at, place + (0 if ends == _MORE_AXES else first_part), 1.0)
        source, is_first = source + length, ends != _MORE_AXES
        end += length * is_first
        if ends == _ENDS_ANSWER:
            sort_entries(answers, answers.starts[count], end)
            count += 1
            answers.starts[count] = end
    return True
