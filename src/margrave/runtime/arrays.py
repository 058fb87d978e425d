"""The array types that compiled functions take, and functions for runs of items laid end to end."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_MAGNITUDE = 1e100
"""The largest weight or score. Below it no sum overflows, which would lead a decoder out of its chart."""


class InBlocks(NamedTuple):
    """A flat array that is too large to hold, as its size and a function that yields its blocks in order."""

    size: int
    blocks: Callable[[], Iterable[NDArray[Any]]]


def run_starts(counts: Ints) -> Ints:
    """Return the index where each run begins, if runs of the lengths `counts` lie end to end."""
    return np.cumsum(counts) - counts


def runs(starts: Ints, counts: Ints) -> Ints:
    """Return the indices of the ranges `starts[i]:starts[i] + counts[i]`, end to end."""
    return np.repeat(starts - run_starts(counts), counts) + np.arange(counts.sum())


def batches(items: Ints, size: int) -> list[Ints]:
    """Split the items, in order, into batches of up to `size`. An empty array gives one empty batch."""
    return np.split(items, range(size, len(items), size))


def writable(value: Any) -> Any:
    """Return `value` with a copy in place of each read-only array that it holds, also within margrave's own objects."""
    if isinstance(value, np.ndarray):
        return value if value.flags.writeable else np.array(value)
    if type(value) is dict:
        return {name: writable(item) for name, item in value.items()}
    if type(value) in (list, tuple) and value and not isinstance(value[0], str):
        return type(value)(map(writable, value))
    if type(value).__module__.startswith(("margrave.", "scipy.sparse")):
        if isinstance(value, tuple):
            return type(value)(*map(writable, value))
        getattr(value, "__dict__", {}).update(writable(getattr(value, "__dict__", {})))
    return value


def largest(values: NDArray[Any]) -> float:
    """Return the largest absolute value in `values`, or 0 if it is empty."""
    return float(max(values.max(initial=0.0), -values.min(initial=0.0)))


def inner(a: Floats, b: Floats) -> float:
    """Return ⟨a, b⟩ without BLAS, whose threads would make the rounding depend on the machine's load and size."""
    return float(np.einsum("i,i", a, b))


def keep_entries(array: NDArray[Any], mask: NDArray[np.bool]) -> int:
    """Move the entries that a mask marks to the start of an array, clear the rest of its span, and count them."""
    kept = 0
    for start in range(0, len(mask), 2**16):  # Short runs need no large copy.
        marks = mask[start : start + 2**16]
        run = array[start : start + len(marks)].compress(marks)
        array[kept : kept + len(run)], kept = run, kept + len(run)
    array[kept : len(mask)] = 0
    return kept
