"""Arrays of records, which hold the state of a compiled search."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]

NONE = -1
"""The integer that stands where there is no node, part or output."""


def records(count: int, floats: str, ints: str) -> Records:
    """Return uninitialised records with the named fields. Compiled code can change a record in place."""
    return np.empty(count, _record_type(floats, ints))


@cache
def _record_type(floats: str, ints: str) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in floats.split()] + [(name, np.int64) for name in ints.split()])
