"""Long lists of strings in which few are distinct, such as the words of a text or the cells of a column."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from margrave.features.spelling import are_composed, composed
from margrave.runtime.arrays import Ints


class Coded(NamedTuple):
    """Strings that are stored as codes: string i is `values[codes[i]]`."""

    codes: Ints
    values: list[str]

    def composed(self) -> "Coded":
        """Return the strings in their composed form, in which two spellings of a word have one code."""
        return self if are_composed(self.values) else self.mapped(composed)

    def mapped(self, function: Callable[[str], str]) -> "Coded":
        """Return what a function makes of each string. It is called once for each distinct one."""
        merged = coded(list(map(function, self.values)))
        return Coded(merged.codes[self.codes], merged.values)

    def select(self, indices: Ints | slice) -> "Coded":
        """Return some of the strings. The values stay the same, even those that no code has any longer."""
        return Coded(self.codes[indices], self.values)

    def compact(self) -> "Coded":
        """Return the same strings, with only the values that some code has."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Coded(codes, [self.values[code] for code in used.tolist()])

    def strings(self) -> list[str]:
        """Return the strings as a list."""
        return list(map(self.values.__getitem__, self.codes.tolist()))


def coded(strings: Sequence[str]) -> Coded:
    """Return some strings as codes, numbered in the order of first use."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    return Coded(np.fromiter(map(numbers.__getitem__, strings), np.int64, len(strings)), list(numbers))
