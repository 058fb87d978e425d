"""The array types that kernels take, and runs of items laid end to end."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def run_starts(counts: Ints) -> Ints:
    """Where each run begins, if runs of these lengths lie end to end."""
    return np.cumsum(counts) - counts


def runs(starts: Ints, counts: Ints) -> Ints:
    """The ranges `starts[i]:starts[i] + counts[i]`, end to end."""
    return np.repeat(starts - run_starts(counts), counts) + np.arange(counts.sum())


def batches(items: Ints, size: int) -> list[Ints]:
    """The items in their order, `size` at a time. No items give one empty batch."""
    return np.split(items, range(size, len(items), size))


def largest(values: Floats) -> float:
    """The largest size of any of the values, or 0 for none."""
    return float(max(values.max(initial=0.0), -values.min(initial=0.0)))
