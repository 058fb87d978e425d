"""The array types that compiled functions take, and functions for runs of items laid end to end."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def run_starts(counts: Ints) -> Ints:
    """Return the index where each run begins, if runs of the lengths `counts` lie end to end."""
    return np.cumsum(counts) - counts


def runs(starts: Ints, counts: Ints) -> Ints:
    """Return the indices of the ranges `starts[i]:starts[i] + counts[i]`, end to end."""
    return np.repeat(starts - run_starts(counts), counts) + np.arange(counts.sum())


def batches(items: Ints, size: int) -> list[Ints]:
    """Split the items, in order, into batches of up to `size`. An empty array gives one empty batch."""
    return np.split(items, range(size, len(items), size))


def largest(values: Floats) -> float:
    """Return the largest absolute value in `values`, or 0 if it is empty."""
    return float(max(values.max(initial=0.0), -values.min(initial=0.0)))


def inner(a: Floats, b: Floats) -> float:
    """Return ⟨a, b⟩ without BLAS, whose threads would make the rounding depend on the machine's load and size."""
    return float(np.einsum("i,i", a, b))
