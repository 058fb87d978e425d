"""An in-place sort for compiled code, which cannot call NumPy's sort because that allocates."""

from typing import Any

from numpy.typing import NDArray

from margrave.runtime.compiling import compiled


@compiled
def sort_pairs(keys: NDArray[Any], values: NDArray[Any]) -> None:
    """Sort `keys` in ascending order and move `values` with them.

    Shell's method: quick on the short, nearly sorted runs that are usual, and O(n^1.5) at worst.
    """
    gap = 1
    while gap < len(keys) // 9:
        gap = 3 * gap + 1
    while gap > 0:
        for item in range(gap, len(keys)):
            key, value = keys[item], values[item]
            hole = item
            while hole >= gap and keys[hole - gap] > key:
                keys[hole], values[hole] = keys[hole - gap], values[hole - gap]
                hole -= gap
            keys[hole], values[hole] = key, value
        gap //= 3
